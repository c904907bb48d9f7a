"""The program, with a stopwatch on every turn of its event loop. Each long one is a line in the file that is
named first."""

import asyncio
import sys
import time

from bot.cli.main import main

stalls, run = open(sys.argv.pop(1), "a", buffering=1), asyncio.Handle._run  # noqa: SIM115


def timed(handle):
    began, cpu = time.perf_counter(), time.thread_time()
    run(handle)
    if (seconds := time.perf_counter() - began) > 0.005:
        task = getattr(handle._callback, "__self__", None)
        what = task.get_coro().__qualname__ if isinstance(task, asyncio.Task) else "a callback"
        print(time.time() - seconds, seconds, time.thread_time() - cpu, what, sep="\t", file=stalls)


asyncio.Handle._run = timed
main()

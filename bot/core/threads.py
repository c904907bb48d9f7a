"""This file also runs on SSH hosts, so it keeps to Python 3.9."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")


async def in_daemon_thread(work: Callable[[], Result]) -> Result:
    """An executor's thread would hold up the exit for as long as a download or a large copy takes."""
    result: Future[Result] = Future()
    result.set_running_or_notify_cancel()

    def perform() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=perform, daemon=True).start()
    return await asyncio.wrap_future(result)


def end_if_cancelled() -> None:
    """A library can turn a task's cancellation into an error of its own, after which a retry would never end."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError

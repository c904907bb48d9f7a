"""How long a person waits."""

import asyncio
import os
import signal
import time
from functools import partial

from tests.benchmarks.ductor import WiderTelegram, ductor
from tests.benchmarks.floor import Floor
from tests.benchmarks.rig import REST, median, milliseconds, ratio, report, rigged
from tests.fakes.model import bash
from tests.fakes.sshd import Sshd


async def _warm(bridge):
    """The first word of a slow answer, and an instant answer."""
    await bridge.turn()
    return await median(partial(bridge.turn, slow=True)), await median(bridge.turn)


def _memory(process):
    return f"{process.memory_info().rss / 2**20:.0f} MB"


def _report_bridge(name, times, floor, process):
    report(f"{name}: first word of a 2 s answer", ratio(times[0], floor[0], "floor"))
    report(f"{name}: an instant answer", ratio(times[1], floor[1], "floor"))
    report(f"{name}: the bot's own memory", _memory(process))


async def replies():
    async with rigged() as rig:
        bare = Floor(rig)
        async with bare.session():
            floor = await _warm(bare)
        report("floor: first word of a 2 s answer", milliseconds(floor[0]))
        report("floor: an instant answer", milliseconds(floor[1]))
        rig.world.put("clients/acme/.claude/settings.json", '{"permissions": {"ask": ["Bash(date:*)"]}}')
        await rig.serve()
        _report_bridge("Farhand", await _warm(rig), floor, rig.bot)
        report(
            "Farhand: a tap to its command starting",
            ratio(await median(partial(_tap, rig)), floor[1], "floor"),
        )
        report(
            "floor: an approval to its command starting",
            milliseconds(await median(partial(_allow, rig, bare))),
        )
    async with rigged() as rig:
        del os.environ["FARHAND_WEB__PORT"]
        await rig.serve()
        for _ in range(11):
            await rig.turn(rest=1)
        report("Farhand: its memory with Telegram only, and no dashboard", _memory(rig.bot))
    async with rigged(WiderTelegram) as rig, ductor(rig) as process:
        _report_bridge("ductor", await _warm(rig), floor, process)


def _stamping(rig):
    """A cue for a command that writes down when it starts, and the file that it writes."""
    stamp = rig.world.acme / f"started-{time.time_ns()}"
    rig.model.on(stamp.name, bash(f"date +%s.%N > {stamp.name}"))
    return stamp


async def _tap(rig):
    stamp = _stamping(rig)
    card = await rig.owner.ask(stamp.name, "wants to run")
    await asyncio.sleep(REST)
    tapped_at = time.time()
    rig.telegram.push_tap(rig.owner, card, card.button("Approve"))
    await asyncio.sleep(2 * REST)
    await rig.owner.sees("Done.")
    return float(stamp.read_text()) - tapped_at


async def _allow(rig, bare):
    stamp = _stamping(rig)
    async with bare.session():
        await bare.ask(stamp.name, "Done.")
    return float(stamp.read_text()) - bare.allowed_at


async def cold():
    async with rigged() as rig:

        async def first_message():
            await rig.serve()
            await rig.owner.ask("/new", "New conversation")
            await asyncio.sleep(REST)
            seconds = await rig.turn(rest=0)
            await rig.world.kill(signal.SIGTERM)
            return seconds

        async def help_page():
            began = time.perf_counter()
            await rig.world.cli("--help")
            return time.perf_counter() - began

        floor = await median(Floor(rig).cold_turn)
        report("floor: a cold start, to the answer", milliseconds(floor))
        report("Farhand: the first message after a start", ratio(await median(first_message), floor, "floor"))
        os.environ["FARHAND_START_AHEAD"] = "false"
        report("  with start_ahead = false", ratio(await median(first_message), floor, "floor"))
        report("farhand --help", milliseconds(await median(help_page)))


async def ssh():
    async with rigged() as rig, Sshd(rig.world.folder / "far").serving() as sshd:
        await rig.world.cli("client", "add", "far", *sshd.options(rig.world.acme))
        await rig.serve()
        await rig.turn()
        local = await median(rig.turn)
        await rig.owner.ask("/client far", "Working for")
        await rig.turn()
        report("a warm turn over SSH", ratio(await median(rig.turn), local, "local"))

"""Gives runs their turn: in order within a conversation, side by side across them."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from functools import partial

from bot.core.errors import UserError
from bot.core.logs import run_id
from bot.core.work import Run
from bot.runs.attempt import Attempt
from bot.runs.caps import Cap
from bot.runs.conclusion import Halt
from bot.runs.endings import Ending, failure
from bot.runs.workshop import Workshop
from bot.store.patience import patiently

log = logging.getLogger(__name__)

_FINISH_GRACE = 3


class Dispatcher:
    def __init__(self, shop: Workshop) -> None:
        self._shop = shop
        self._attempts: dict[int, Attempt] = {}  # By conversation.
        self._set_aside: list[int] = []
        self._stopped: list[Run] = []
        self._closing = False
        self._idle = asyncio.Event()
        self._idle.set()

    def attempt_in(self, conversation_id: int) -> Attempt | None:
        return self._attempts.get(conversation_id)

    def is_full(self) -> bool:
        return (
            sum(not attempt.waiting for attempt in self._attempts.values())
            >= self._shop.settings.limits.parallel_runs
        )

    def conclude_stopped(self, run: Run) -> None:
        """For a run that has no process. It may have left files."""
        self._stopped.append(run)

    async def run(self) -> None:
        shop = self._shop
        await patiently(shop.outages.try_now, shop.clock)
        async with asyncio.TaskGroup() as tasks:
            for run in await shop.store.runs.open():
                if run.state != "queued":
                    self._on_the_side(run, partial(shop.conclusion.recover, run), tasks)
            with shop.store.watch("runs", "questions") as changed:
                while True:
                    changed.clear()
                    await shop.clock.wait(changed, await patiently(lambda: self._dispatch(tasks), shop.clock))

    def _on_the_side(self, run: Run, work: Callable[[], Awaitable[None]], tasks: asyncio.TaskGroup) -> None:
        """Its host may be slow to answer, which must hold up only its own conversation."""

        async def perform() -> None:
            await patiently(work, self._shop.clock)
            self._set_aside.remove(run.conversation_id)
            self._shop.store.announce("runs")

        self._set_aside.append(run.conversation_id)
        tasks.create_task(perform())

    async def _dispatch(self, tasks: asyncio.TaskGroup) -> float | None:
        """Returns when to look again if nothing changes."""
        shop = self._shop
        for attempt in list(self._attempts.values()):
            if (await shop.store.runs.get(attempt.run.id)).state == "stopped":
                attempt.halt(Halt("stopped"))
        while self._stopped:
            if (run := await shop.store.runs.get(self._stopped.pop().id)).state == "stopped":
                limit = channel.upload_limit if (channel := shop.channels.get(run.place.platform)) else 0
                work = partial(shop.conclusion.conclude, run, Halt("stopped"), "", False, limit, set())
                self._on_the_side(run, work, tasks)
        outage = await shop.outages.present()
        # Taken before the query: an attempt that ends meanwhile would make its run look ready.
        busy = {*self._attempts, *self._set_aside}
        held_until = [outage.until] if outage and outage.until > shop.clock.now() else []
        is_held = bool(held_until)
        for run in await shop.store.runs.ready():
            if self._closing or self.is_full():
                break
            # In an outage, one run at a time finds out whether it is over.
            if outage and (is_held or self._attempts) and not run.request.is_free:
                continue
            if run.conversation_id in busy or run.place.platform not in shop.channels:
                continue
            if until := await self._host_held_until(run):
                held_until.append(until)
            else:
                await self._start(run, tasks)
        return min(held_until, default=None)

    async def _start(self, run: Run, tasks: asyncio.TaskGroup) -> None:
        shop = self._shop
        working = [
            (a.run, a.run.usd + a.allowance) for a in self._attempts.values() if not a.run.request.is_free
        ]
        allowance = await shop.caps.allowance(run, working)
        is_due_routine = run.request.firing and not run.request.firing.by_hand and not run.request.chain_id
        if isinstance(allowance, Cap) and is_due_routine and not run.changed:
            async with shop.store.transaction():
                await shop.endings.end(
                    run, Ending("stopped", cause=f"skipped at {allowance.title}"), quietly=True
                )
                notice = f"⏸ Routines are skipped, since {allowance} is reached."
                await shop.caps.tell_once(f"skipped:{allowance.key}", notice)
        elif isinstance(allowance, Cap):
            cause = f"{allowance} is reached. Continue raises it by ${shop.caps.per_run(run):.2f}."
            await shop.endings.interrupt(run, cause, allowance.key)
        elif allowance and not self._closing:
            attempt = self._attempts[run.conversation_id] = Attempt(run, shop, allowance)
            self._idle.clear()
            tasks.create_task(self._perform(attempt))

    async def _host_held_until(self, run: Run) -> float | None:
        try:
            pause = await self._shop.outages.of_host(self._shop.workspace.client(run.client))
        except UserError:
            return None  # The run's outcome will say so.
        return pause.until if pause and pause.until > self._shop.clock.now() else None

    async def _perform(self, attempt: Attempt) -> None:
        run_id.set(attempt.run.id)
        try:
            await attempt.perform()
        except* Exception:
            log.exception("the run could not be concluded")
            await patiently(lambda: self._give_up(attempt.run), self._shop.clock)
        finally:
            del self._attempts[attempt.run.conversation_id]
            if not self._attempts:
                self._idle.set()
            self._shop.store.announce("runs")

    async def _give_up(self, run: Run) -> None:
        await self._shop.endings.end(
            run, failure(run, "I could not store this run's result. Is the disk full?")
        )

    async def wind_down(self) -> None:
        """Defers open questions, lets short runs finish, and cuts off the rest."""
        self._closing = True
        for attempt in self._attempts.values():
            attempt.release()
        await self._wait_for_idle()
        for attempt in self._attempts.values():
            attempt.halt(Halt("shutdown"))
        await self._wait_for_idle()  # What outlasts this is recovered at the next start.

    async def _wait_for_idle(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._idle.wait(), _FINISH_GRACE)

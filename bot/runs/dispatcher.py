"""Gives runs their turn: in order within a conversation, side by side across them."""

import asyncio
import contextlib
import logging

from bot.core.logs import run_id
from bot.core.work import Run
from bot.runs.attempt import Attempt, Workshop
from bot.runs.conclusion import Halt
from bot.runs.endings import failure
from bot.store.patience import patiently

log = logging.getLogger(__name__)

_FINISH_GRACE = 3


class Dispatcher:
    def __init__(self, shop: Workshop) -> None:
        self._shop = shop
        self._attempts: dict[int, Attempt] = {}  # By conversation.
        self._closing = False
        self._idle = asyncio.Event()
        self._idle.set()

    def attempt_in(self, conversation_id: int) -> Attempt | None:
        return self._attempts.get(conversation_id)

    def is_full(self) -> bool:
        return (
            sum(not attempt.waiting for attempt in self._attempts.values()) >= self._shop.limits.parallel_runs
        )

    async def run(self) -> None:
        shop = self._shop
        await patiently(self._recover, shop.clock)
        async with asyncio.TaskGroup() as tasks:
            with shop.store.watch("runs", "questions") as changed:
                while True:
                    changed.clear()
                    await shop.clock.wait(changed, await self._dispatch(tasks))

    async def _recover(self) -> None:
        await self._shop.outages.try_now()
        for run in await self._shop.store.runs.open():
            if run.state != "queued":
                await self._shop.conclusion.recover(run)

    async def _dispatch(self, tasks: asyncio.TaskGroup) -> float | None:
        """Returns when to look again if nothing changes."""
        shop = self._shop
        for attempt in list(self._attempts.values()):
            if (await shop.store.runs.get(attempt.run.id)).state == "stopped":
                attempt.halt(Halt("stopped"))
        outage = await shop.outages.present()
        if outage and outage.until > shop.clock.now():
            return outage.until
        # Taken before the query: an attempt that ends meanwhile would make its run look ready.
        busy = set(self._attempts)
        for run in await shop.store.runs.ready():
            # In an outage, one run at a time finds out whether it is over.
            if self._closing or self.is_full() or (outage and self._attempts):
                break
            if run.conversation_id not in busy and run.place.platform in shop.channels:
                attempt = self._attempts[run.conversation_id] = Attempt(
                    run, shop, run.request.terms.max_usd or 5
                )
                self._idle.clear()
                tasks.create_task(self._perform(attempt))
        return None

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
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FINISH_GRACE):
                await self._idle.wait()
        for attempt in self._attempts.values():
            attempt.halt(Halt("shutdown"))
        await self._idle.wait()

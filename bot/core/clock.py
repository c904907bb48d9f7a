import asyncio
import contextlib
import time

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR


class Clock:
    """The source of time and of timed waits, so that tests can skip days."""

    def now(self) -> float:
        return time.time()

    async def wait(self, event: asyncio.Event, until: float | None = None) -> bool:
        """Waits for `event`, at most until the time `until`. Returns whether it is set."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None if until is None else until - self.now()):
                await event.wait()
        return event.is_set()

    async def sleep(self, seconds: float) -> None:
        await self.wait(asyncio.Event(), self.now() + seconds)

import asyncio
import inspect
import time

from bot.core.clock import Clock


async def until(condition, what=None, timeout=30):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        assert time.monotonic() < deadline, f"waited in vain: {what() if callable(what) else what}"
        await asyncio.sleep(0.01)


class SkippingClock(Clock):
    """Real time, plus whatever a test skips."""

    def __init__(self):
        self.skipped = 0.0

    def now(self):
        return time.time() + self.skipped

    def skip(self, seconds):
        self.skipped += seconds

    def skip_to(self, hour):
        self.skip((hour * 3600 - self.now()) % 86400)

    async def wait(self, event, until=None):
        if until is None:
            return await super().wait(event)
        while not event.is_set() and self.now() < until:
            await super().wait(event, min(until, self.now() + 0.02))
        return event.is_set()

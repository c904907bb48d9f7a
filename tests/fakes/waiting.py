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

    look_every = 0.02

    def __init__(self):
        self.skipped = self.error = 0.0

    def now(self):
        return time.time() + self.skipped + self.error

    def monotonic(self):
        return time.monotonic() + self.skipped

    def skip(self, seconds):
        self.skipped += seconds

    def skip_to(self, hour):
        self.skip((hour * 3600 - self.now()) % 86400)

    def set_off_by(self, seconds):
        """No time passes: the machine's clock is set."""
        self.error = seconds

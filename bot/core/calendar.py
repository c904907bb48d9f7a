"""Days, weeks and months, in the owner's time zone."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from bot.core.clock import Clock

Period = Literal["day", "week", "month"]


@dataclass(slots=True)
class Calendar:
    """There is one, and /settings changes its time zone."""

    clock: Clock
    timezone: ZoneInfo
    quiet_hours: tuple[time, time] | None = None

    def local(self, at: float) -> datetime:
        return datetime.fromtimestamp(at, self.timezone)

    def now(self) -> datetime:
        return self.local(self.clock.now())

    def today(self) -> date:
        return self.now().date()

    def at(self, day: date, hour: time = time.min) -> float:
        return datetime.combine(day, hour, self.timezone).timestamp()

    def start_of(self, period: Period) -> float:
        today = self.today()
        return self.at(today - timedelta({"day": 0, "week": today.weekday(), "month": today.day - 1}[period]))

    def last_quiet(self) -> tuple[float, float] | None:
        """When the quiet hours last began, and when those end."""
        if self.quiet_hours is None:
            return None
        start, end = self.quiet_hours
        day = self.today() - timedelta(self.now().time() < start)
        return self.at(day, start), self.at(day + timedelta(end <= start), end)

    def is_quiet(self) -> bool:
        quiet = self.last_quiet()
        return quiet is not None and self.clock.now() < quiet[1]

    def next_morning(self) -> float | None:
        """When quiet hours next end."""
        if self.quiet_hours is None:
            return None
        end = self.quiet_hours[1]
        return self.at(self.today() + timedelta(self.now().time() >= end), end)

    def held_until(self) -> float:
        """When something that can wait may be said: 0 is at once. The morning's summary comes first."""
        return (self.next_morning() or 0) + 2 if self.is_quiet() else 0

"""Decides how much a run may spend."""

from collections.abc import Iterable
from dataclasses import dataclass

from bot.core.calendar import Calendar, Period
from bot.core.messages import Post
from bot.core.text import text
from bot.core.work import Run
from bot.outbox.outbox import Outbox
from bot.people.access import Access
from bot.settings import Settings
from bot.store.store import Store

_WARN_AT = 0.8
_NOTHING = 0.0001


@dataclass(frozen=True, slots=True)
class Cap:
    key: str  # It names the period too.
    title: str
    usd: float
    spent: float
    client: str | None = None
    routine: str | None = None

    @property
    def is_reached(self) -> bool:
        return self.usd - self.spent < _NOTHING

    def covers(self, run: Run) -> bool:
        routine = run.request.firing.routine if run.request.firing else ""
        return self.client in (None, run.client) and self.routine in (None, routine)

    def __str__(self) -> str:
        return f"{self.title} of ${self.usd:.2f}"


class Caps:
    def __init__(
        self, store: Store, outbox: Outbox, access: Access, settings: Settings, calendar: Calendar
    ) -> None:
        self._store = store
        self._outbox = outbox
        self._access = access
        self._settings = settings
        self._calendar = calendar

    async def _cap(
        self, title: str, usd: float, period: Period, client: str | None, routine: str | None
    ) -> Cap:
        since = self._calendar.start_of(period)
        key = f"cap:{period}:{since:.0f}:{client or routine or ''}"
        spent = await self._store.spend.total(since, client, routine)
        return Cap(key, title, max(usd, await self._store.marks.raised(key)), spent, client, routine)

    async def monthly(self) -> Cap:
        return await self._cap("the monthly cap", self._settings.budget.monthly_usd, "month", None, None)

    async def daily(self, client: str) -> Cap:
        usd = self._settings.for_client(client).daily_usd or self._settings.budget.client_daily_usd
        return await self._cap(f"{client}'s daily cap", usd, "day", client, None)

    async def weekly(self, routine: str, usd: float) -> Cap:
        usd = usd or self._settings.budget.routine_weekly_usd
        return await self._cap(f"{routine}'s weekly cap", usd, "week", None, routine)

    async def over(self, run: Run) -> list[Cap]:
        if run.request.is_free:
            return []
        caps = [await self.daily(run.client), await self.monthly()]
        if run.request.firing:
            caps.insert(0, await self.weekly(run.request.firing.routine, run.request.terms.weekly_usd))
        return caps

    def per_run(self, run: Run) -> float:
        return run.request.terms.max_usd or self._settings.budget.run_usd

    async def allowance(self, run: Run, working: Iterable[tuple[Run, float]]) -> float | Cap | None:
        """Dollars, or the cap that is reached, or None while other runs may still spend what is left.

        `working` has each run that has a process, with the total that it may reach.
        """
        # Read before the totals, so that money spent in between counts twice rather than not at all.
        held = [(other, max(0, most - (await self._store.runs.get(other.id)).usd)) for other, most in working]
        amounts = [max(_NOTHING, self.per_run(run) - run.usd)]
        for cap in await self.over(run):
            if cap.is_reached:
                return cap
            amounts.append(cap.usd - cap.spent - sum(usd for other, usd in held if cap.covers(other)))
        return min(amounts) if min(amounts) >= _NOTHING else None

    async def lift(self, run: Run) -> None:
        """Makes room for one more run's worth under each cap that is reached."""
        for cap in await self.over(run):
            if cap.is_reached:
                await self._store.marks.raise_to(cap.key, cap.spent + self.per_run(run))

    async def warn(self, run: Run) -> None:
        for cap in await self.over(run):
            if cap.spent >= _WARN_AT * cap.usd and not (cap.routine and cap.is_reached):
                await self.tell_once(
                    f"warned:{cap.key}", f"⚠️ About ${cap.spent:.2f} is spent, against {cap}."
                )

    async def tell_once(self, mark: str, notice: str) -> None:
        async with self._store.transaction():
            if await self._store.marks.is_first(mark):
                for place in await self._access.owner_chats():
                    await self._outbox.say(place, Post(text(notice), not_before=self._calendar.held_until()))

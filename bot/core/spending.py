"""Whether a run may start: what the engine asks about money."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from bot.core.work import Request, Run

NOTHING_LEFT = 0.0001


@dataclass(frozen=True, slots=True)
class Cap:
    key: str  # It names the period too.
    title: str
    usd: float
    spent: float
    client: str | None = None
    budget: str | None = None

    @property
    def is_reached(self) -> bool:
        return self.usd - self.spent < NOTHING_LEFT

    def covers(self, run: Run) -> bool:
        return self.client in (None, run.client) and self.budget in (None, run.request.origin.budget)

    def __str__(self) -> str:
        return f"{self.title} of ${self.usd:.2f}"


class Spending(Protocol):
    async def allowance(self, run: Run, working: Iterable[tuple[Run, float]]) -> float | Cap | None:
        """Dollars, or the cap that is reached, or None while other runs may still spend what is left.

        `working` has each run that has a process, with the total that it may reach.
        """

    async def reached(self, client: str, request: Request) -> Cap | None:
        """The cap that would hold that request back."""

    def per_run(self, run: Run) -> float: ...

    async def charge(self, run: Run, usd: float) -> None: ...

    async def lift(self, run: Run) -> None:
        """Makes room for one more run's worth under each cap that is reached."""

    async def daily(self, client: str) -> Cap: ...

from typing import NamedTuple

from bot.store.database import Table


class Enabling(NamedTuple):
    fingerprint: str
    person_id: int
    paused: bool
    fired_until: float


class RoutineTable(Table):
    async def all(self) -> dict[str, Enabling]:
        return {row[0]: Enabling(*row[1:]) for row in await self._db.all("SELECT * FROM routines")}

    async def enable(self, name: str, fingerprint: str, person_id: int) -> None:
        await self._db.change(
            "INSERT OR REPLACE INTO routines VALUES (?, ?, ?, 0, ?)",
            name,
            fingerprint,
            person_id,
            self._clock.now(),
            topic="routines",
        )

    async def disable(self, name: str, fingerprint: str) -> None:
        await self._db.change("DELETE FROM routines WHERE name = ? AND fingerprint = ?", name, fingerprint)

    async def set_paused(self, name: str, paused: bool) -> None:
        await self._db.change(
            "UPDATE routines SET paused = ?, fired_until = ? WHERE name = ?",
            paused,
            self._clock.now(),
            name,
            topic="routines",
        )

    async def mark_fired(self, name: str, until: float) -> None:
        await self._db.change("UPDATE routines SET fired_until = ? WHERE name = ?", until, name)

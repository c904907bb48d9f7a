from typing import NamedTuple

from bot.store.database import Table


class Pause(NamedTuple):
    until: float
    reason: str


class PauseTable(Table):
    """Waits that must outlast a restart."""

    async def get(self, name: str) -> Pause | None:
        row = await self._db.one("SELECT until, reason FROM pauses WHERE name = ?", name)
        return Pause(*row) if row else None

    async def set(self, name: str, until: float, reason: str = "") -> None:
        await self._db.change(
            "INSERT OR REPLACE INTO pauses VALUES (?, ?, ?)", name, until, reason, topic="runs"
        )

    async def clear(self, name: str) -> None:
        await self._db.change("DELETE FROM pauses WHERE name = ?", name, topic="runs")

import json
from dataclasses import dataclass

from bot.core.work import Run
from bot.store.database import Row, Table


@dataclass(frozen=True, slots=True)
class WriteWindow:
    """A stretch of time in which a run could change files."""

    id: int
    run_id: int
    started_at: float
    ended_at: float | None
    opaque_since: float | None
    top_names: frozenset[str]
    written: frozenset[str]


def _window(row: Row) -> WriteWindow:
    return WriteWindow(
        row["id"],
        row["run_id"],
        row["started_at"],
        row["ended_at"],
        row["opaque_since"],
        frozenset(json.loads(row["top_names"])),
        frozenset(json.loads(row["written"])),
    )


class WriteWindowTable(Table):
    async def begin(self, run: Run, at: float, top_names: list[str]) -> None:
        await self._db.change(
            "INSERT INTO shifts (run_id, client, started_at, top_names) VALUES (?, ?, ?, ?)",
            run.id,
            run.client,
            at,
            json.dumps(top_names),
        )

    async def present(self, run_id: int) -> WriteWindow | None:
        row = await self._db.one("SELECT * FROM shifts WHERE run_id = ? AND ended_at IS NULL", run_id)
        return _window(row) if row else None

    async def note_write(self, run_id: int, path: str) -> None:
        await self._db.change(
            "UPDATE shifts SET written = json_insert(written, '$[#]', ?) WHERE run_id = ? AND ended_at IS NULL",
            path,
            run_id,
        )

    async def note_opaque(self, run_id: int, at: float) -> None:
        await self._db.change(
            "UPDATE shifts SET opaque_since = coalesce(opaque_since, ?) WHERE run_id = ? AND ended_at IS NULL",
            at,
            run_id,
        )

    async def beside(self, client: str, window: WriteWindow) -> list[WriteWindow]:
        """Other runs' windows in the same folder that overlap this one."""
        found = await self._db.all(
            "SELECT * FROM shifts WHERE client = ? AND run_id != ? AND (ended_at >= ? OR (ended_at IS NULL"
            " AND (SELECT state FROM runs WHERE id = run_id) IN ('queued', 'running', 'waiting')))",
            client,
            window.run_id,
            window.started_at,
        )
        return [_window(row) for row in found]

    async def end(self, window: WriteWindow, at: float) -> None:
        await self._db.change("UPDATE shifts SET ended_at = ? WHERE id = ?", at, window.id)

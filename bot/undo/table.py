from typing import NamedTuple

from bot.core.work import ROOT, Run
from bot.store.database import Table

_OPEN = "after IS NULL AND problem = ''"


class Pair(NamedTuple):
    before: str | None
    after: str | None
    problem: str
    overlapped: bool


class SnapshotTable(Table):
    async def is_open(self, run_id: int) -> bool:
        return await self._db.one(f"SELECT 1 FROM snapshots WHERE run_id = ? AND {_OPEN}", run_id) is not None

    async def begin(self, run: Run, before: str | None, problem: str) -> None:
        async with self._db.transaction():
            # The root's folder holds every other.
            beside = await self._db.change(
                f"UPDATE snapshots SET overlapped = 1 WHERE {_OPEN} AND (client IN (?, ?) OR ?)"
                " AND (SELECT state FROM runs WHERE id = run_id) IN ('running', 'waiting') RETURNING id",
                run.client,
                ROOT,
                run.client == ROOT,
            )
            await self._db.change(
                "INSERT INTO snapshots VALUES (NULL, ?, ?, ?, NULL, ?, ?)",
                run.id,
                run.client,
                before,
                problem,
                bool(beside),
            )

    async def end(self, run_id: int, after: str | None, problem: str) -> None:
        await self._db.change(
            f"UPDATE snapshots SET after = ?, problem = ? WHERE run_id = ? AND {_OPEN}",
            after,
            problem,
            run_id,
        )

    async def of_run(self, run_id: int) -> list[Pair]:
        found = await self._db.all(
            "SELECT before, after, problem, overlapped FROM snapshots WHERE run_id = ? ORDER BY id", run_id
        )
        return [Pair(*row) for row in found]

    async def last_run(self, client: str) -> int | None:
        row = await self._db.one(
            "SELECT run_id FROM snapshots WHERE client = ? AND (after IS NULL OR before != after)"
            " ORDER BY id DESC LIMIT 1",
            client,
        )
        return int(row[0]) if row else None

    async def forget(self, run_id: int) -> None:
        await self._db.change("DELETE FROM snapshots WHERE run_id = ?", run_id)

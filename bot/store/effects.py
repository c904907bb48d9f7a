import math
import posixpath

from bot.core.authorship import HEARTBEAT, Authorship, Effect
from bot.core.clients import Client
from bot.core.work import ROOT, Run
from bot.store.database import Table


class EffectTable(Table):
    """When each run was changing files."""

    async def begin(self, run: Run, path: str | None, at: float) -> int:
        (row,) = await self._db.change(
            "INSERT INTO effects VALUES (NULL, ?, ?, ?, ?, ?, 1) RETURNING id",
            run.id,
            run.client,
            path,
            at,
            at + HEARTBEAT,
        )
        return int(row[0])

    async def extend(self, effect_id: int, until: float, is_open: bool) -> None:
        await self._db.change(
            "UPDATE effects SET ended_at = ?, is_open = ? WHERE id = ? AND is_open", until, is_open, effect_id
        )

    async def close_cut_off(self, run_id: int) -> None:
        """Each ends where it was last known to go on."""
        if await self._db.one("SELECT 1 FROM effects WHERE is_open AND run_id = ?", run_id):
            await self._db.change("UPDATE effects SET is_open = 0 WHERE is_open AND run_id = ?", run_id)

    async def note_ours(self, client: Client, path: str) -> None:
        """Farhand has just written the file, and a command that is running must not be taken for its author."""
        running = "SELECT 1 FROM effects WHERE is_open AND path IS NULL AND client IN (?, ?)"
        if await self._db.one(running, client.name, ROOT):
            now = await client.host.now()
            await self._db.change(
                "INSERT INTO effects VALUES (NULL, NULL, ?, ?, ?, ?, 0)",
                client.name,
                path,
                now - HEARTBEAT,
                now + HEARTBEAT,
            )

    async def authorship(self, run: Run, beside_root: bool = True) -> Authorship:
        own = await self._db.all("SELECT path, started_at, ended_at FROM effects WHERE run_id = ?", run.id)
        others = await self._db.all(
            "SELECT client, path, started_at, ended_at + is_open * ? FROM effects WHERE run_id IS NOT ?"
            " AND ended_at >= ? AND started_at <= ? AND (client IN (?, ?) OR ?)",
            HEARTBEAT,
            run.id,
            min((row[1] for row in own), default=math.inf),
            max((row[2] for row in own), default=0),
            run.client,
            ROOT if beside_root else run.client,
            run.client == ROOT,
        )
        return Authorship(
            [Effect(*row) for row in own],
            [Effect(_seen_by(run.client, client, path), *times) for client, path, *times in others],
        )


def _seen_by(viewer: str, client: str, path: str | None) -> str | None:
    """The root's folder holds every other."""
    if viewer == client:
        return path
    if viewer == ROOT:
        return f"clients/{client}/{path or ''}"
    return path and posixpath.relpath(path, f"clients/{viewer}")

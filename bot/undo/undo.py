"""Records what each run changes in its client's folder, and takes it back."""

import asyncio
import contextlib
import logging
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from bot.approvals.paths import is_secret
from bot.core.clients import Client, Clients
from bot.core.errors import UserError
from bot.core.work import Run
from bot.runs.hooks import RunWatcher
from bot.settings import Settings
from bot.store.store import Store
from bot.undo.snapshots import NEVER_KEPT, Change, Repository, Snapshot, snapshots_folder
from bot.undo.table import SnapshotTable
from bot.workspace.layout import INBOX
from bot.workspace.notes import DAILY_NOTE

log = logging.getLogger(__name__)
_SNAPSHOT = TypeAdapter(Snapshot)
_NEVER_UNDONE = (".git", *(name.rstrip("/") for name in NEVER_KEPT))


@dataclass(frozen=True, slots=True)
class Changes:
    run: Run
    files: list[Change]
    overlapped: bool


def _was_sent_meanwhile(change: Change) -> bool:
    return change.verb == "added" and change.path.startswith(f"{INBOX}/")


class Undo(RunWatcher):
    def __init__(
        self, *, store: Store, clients: Clients, snapshots: SnapshotTable, settings: Settings
    ) -> None:
        self._store = store
        self._clients = clients
        self._snapshots = snapshots
        self._settings = settings
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._prepared: set[str] = set()
        self._latest: dict[
            str, tuple[str, str]
        ] = {}  # A snapshot, with the digest of the folder that it shows.

    @contextlib.asynccontextmanager
    async def _repository(self, client: Client) -> AsyncIterator[Repository]:
        async with self._locks[client.name]:
            yield await Repository.open(self._settings, client)

    async def _take(self, client: Client) -> tuple[str | None, str]:
        """Work goes on without a snapshot, and /undo then says why there is none."""
        try:
            digest = await client.host.digest(client.folder, _NEVER_UNDONE, DAILY_NOTE.pattern)
            known_digest, snapshot = self._latest.get(client.name, ("", ""))
            if not digest or digest != known_digest:
                async with self._repository(client) as repository:
                    snapshot = _SNAPSHOT.dump_json(await repository.take()).decode()
                self._latest[client.name] = (digest, snapshot)
            return snapshot, ""
        except (UserError, OSError) as error:
            log.warning("no snapshot of %s could be taken: %s", client.name, error)
            return None, str(error)

    async def started(self, run: Run, client: Client) -> None:
        if client.state not in self._prepared:
            await client.host.prepare(snapshots_folder(client), [], {})
            self._prepared.add(client.state)

    async def before_effect(self, run: Run, client: Client, written: str | None) -> None:
        if not await self._snapshots.is_open(run.id):
            await self._snapshots.begin(run, *await self._take(client))

    async def after_effects(self, run: Run, client: Client) -> None:
        if await self._snapshots.is_open(run.id):
            await self._snapshots.end(run.id, *await self._take(client))

    async def while_waiting(self, run: Run, client: Client) -> None:
        """A snapshot that is taken while a card waits need not delay its tap."""
        await self._take(client)

    async def last(self, client: Client) -> Changes:
        run_id = await self._snapshots.last_run(client.name)
        if run_id is None:
            raise UserError("No run has changed anything here that I could undo.")
        return await self.changes(await self._store.runs.get(run_id), client)

    async def changes(self, run: Run, client: Client) -> Changes:
        pairs = await self._snapshots.of_run(run.id)
        if not pairs:
            raise UserError("That run has already been undone.")
        if run.state in ("queued", "running", "waiting"):
            raise UserError("The last run is still going. Wait for it, or /stop it first.")
        files: dict[str, Change] = {}
        async with self._repository(client) as repository:
            for pair in pairs:
                if pair.before is None or pair.after is None:
                    raise UserError(
                        f"I have no snapshot of the last run: {pair.problem or 'its machine could not be reached'}."
                    )
                sides = map(_SNAPSHOT.validate_json, (pair.before, pair.after))
                for change in await repository.changes(*sides):
                    # What someone did while the run waited is theirs, and stays.
                    earlier = files.get(change.path)
                    continued = earlier and earlier.after == change.before
                    files[change.path] = (
                        replace(change, before=earlier.before) if earlier and continued else change
                    )
        changed = [c for c in files.values() if c.before != c.after and not _was_sent_meanwhile(c)]
        return Changes(run, changed, any(pair.overlapped for pair in pairs))

    async def patch(self, changes: Changes, client: Client) -> str:
        async with self._repository(client) as repository:
            return await repository.patch([change for change in changes.files if not is_secret(change.path)])

    async def revert(self, run: Run, client: Client) -> tuple[list[Change], list[Change]]:
        """Returns what was restored, and what was left alone."""
        if any(
            other.client == client.name and other.state == "running"
            for other in await self._store.runs.open()
        ):
            raise UserError("A run is working in this folder. Wait for it, or /stop it first.")
        changes = await self.changes(run, client)
        async with self._repository(client) as repository:
            left = await repository.revert(changes.files)
        return [change for change in changes.files if change not in left], left

    async def prune(self, _: float) -> None:
        for name in self._clients.names():
            try:
                if await self._snapshots.last_run(name):
                    async with self._repository(self._clients.client(name)) as repository:
                        await repository.prune(self._settings.limits.keep_days)
            except (UserError, OSError) as error:
                log.warning("the snapshots of %s were not pruned: %s", name, error)

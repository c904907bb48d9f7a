"""Looks at a client's folder before each change that a run makes, and after its last."""

import asyncio
import contextlib
import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from bot.core.clients import Client, Clients
from bot.core.errors import cause_of
from bot.core.host import HostDown
from bot.core.text import counted, megabytes
from bot.core.work import Run
from bot.hosts import files
from bot.outbox.notices import Notices
from bot.runs.hooks import RunWatcher
from bot.settings import Limits
from bot.store.store import Store
from bot.supervisor import Supervisor
from bot.undo import copies
from bot.undo.table import SnapshotTable

log = logging.getLogger(__name__)


def copies_folder(client: Client) -> str:
    return f"{client.state}/undo"


class Recorder(RunWatcher):
    def __init__(
        self,
        *,
        store: Store,
        clients: Clients,
        snapshots: SnapshotTable,
        limits: Limits,
        notices: Notices,
        supervisor: Supervisor,
    ) -> None:
        self._supervisor = supervisor
        self._notices = notices
        self._store = store
        self._clients = clients
        self._snapshots = snapshots
        self._limit = int(limits.undo_megabytes * 2**20)
        self._gaps: dict[str, str] = {}
        self.locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def look(self, client: Client, paths: Sequence[str] | None, keep_all: bool = False) -> int:
        """Call it under the client's lock. Returns the journal's position."""
        limit = 2**62 if keep_all else self._limit
        position, unkept = await client.host.call(
            copies.look, client.folder, copies_folder(client), paths, limit
        )
        if unkept:
            cause = (
                f"the folder is past the limit of {megabytes(self._limit)} (limits.undo_megabytes), or I "
                "cannot read all of it"
            )
            await self._tell_of_gap(
                client, f"/undo cannot bring back {counted(unkept, 'file')}: {cause}", "limit"
            )
        elif paths is None:
            self._gaps.pop(client.name, None)
        return int(position)

    async def _tell_of_gap(self, client: Client, gap: str, kind: str) -> None:
        self._gaps[client.name] = gap
        await self._notices.tell_once(f"undo:{client.name}:{kind}", f"⚠️ For {client.name}, {gap}.")

    async def status(self, client: Client) -> str:
        return f"⚠️ {self._gaps[client.name]}." if client.name in self._gaps else ""

    async def before_effect(self, run: Run, client: Client, written: str | None) -> None:
        async with self.locks[client.name]:
            try:
                position = await self.look(client, None if written is None else [written])
            except HostDown:
                raise
            except OSError as error:  # The work goes on, since it was approved.
                await self._snapshots.begin(run, 0, problem=cause_of(error))
                await self._tell_of_gap(client, f"/undo has no copies: {cause_of(error)}", cause_of(error))
                return
            if not await self._snapshots.is_open(run.id):
                await self._snapshots.begin(run, position)

    async def after_effects(self, run: Run, client: Client) -> None:
        """Where it fails, /undo does it later."""
        try:
            await self.close(run, client)
        except OSError as error:
            log.warning("the changes of run %d are not yet recorded: %s", run.id, error)

    async def close(self, run: Run, client: Client) -> None:
        if await self._snapshots.is_open(run.id):
            authorship = await self._store.effects.authorship(run)
            async with self.locks[client.name]:
                position = await self.look(client, None if authorship.ran_programs else authorship.written)
                await self._snapshots.end(run.id, position)

    async def while_waiting(self, run: Run, client: Client) -> None:
        """What is copied while a card waits need not delay its tap."""
        async with self.locks[client.name]:
            with contextlib.suppress(OSError):  # It is tried again, and reported, before the change.
                await self.look(client, None)

    async def prune(self, before: float) -> None:
        for name in self._clients.names():
            self._supervisor.aside(f"pruning the copies of {name}", partial(self._prune, name, before))

    async def _prune(self, name: str, before: float) -> None:
        client = self._clients.client(name)
        with contextlib.suppress(HostDown):
            async with self.locks[name]:
                await client.host.call(copies.prune, copies_folder(client), before)
            if not await self._snapshots.has_git_trees(name):
                await client.host.call(files.remove, client.state, ["snapshots"])

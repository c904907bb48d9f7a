"""Records when a run's tools change files, and lets the features prepare for that."""

import asyncio
import time
from collections.abc import Sequence
from typing import NamedTuple

from bot.core.authorship import HEARTBEAT
from bot.core.clients import Clients
from bot.core.host import CLOCK_LAG
from bot.core.work import Run
from bot.runs.hooks import RunFiles, RunWatcher
from bot.store.store import Store


class _Open(NamedTuple):
    id: int
    host_offset: float  # The host's time, less our monotonic one.


class Effects:
    """One is made for each stay of a run in a process."""

    def __init__(
        self, run: Run, *, store: Store, clients: Clients, files: RunFiles, watchers: Sequence[RunWatcher]
    ) -> None:
        self._run = run
        self._store = store
        self._clients = clients
        self._files = files
        self._watchers = watchers
        self._open: dict[str, _Open] = {}
        self._one_at_a_time = asyncio.Lock()
        self._beat_at = 0.0

    @property
    def are_under_way(self) -> bool:
        return bool(self._open)

    async def begin(self, call_id: str, written: str | None) -> None:
        """`written` is the file about to be written, or None for a tool that does not say."""
        async with self._one_at_a_time:
            await self.end(call_id)
            client = self._clients.client(self._run.client)
            for watcher in self._watchers:
                await watcher.before_effect(self._run, client, written)
            await self._files.before_effect(self._run, client)
            asked_at, now = time.monotonic(), await client.host.now()
            number = await self._store.effects.begin(self._run, written, now)
            self._open[call_id] = _Open(number, now + CLOCK_LAG - asked_at)

    async def end(self, call_id: str) -> None:
        if effect := self._open.get(call_id):
            await self._store.effects.extend(effect.id, time.monotonic() + effect.host_offset, is_open=False)
            self._open.pop(call_id, None)

    async def end_all(self) -> None:
        for call_id in list(self._open):
            await self.end(call_id)

    async def beat(self) -> None:
        """After a crash, what changed later than the last beat is not taken for the run's doing."""
        if self._open and time.monotonic() >= self._beat_at:
            self._beat_at = time.monotonic() + HEARTBEAT / 2
            for effect in list(self._open.values()):
                await self._store.effects.extend(
                    effect.id, time.monotonic() + effect.host_offset + HEARTBEAT, is_open=True
                )

    async def settle(self, tidy: bool = False) -> None:
        """Notes what the run has made. `tidy` also files what it left lying about."""
        await self.end_all()
        await self._store.effects.close_cut_off(self._run.id)
        run, client = self._run, self._clients.client(self._run.client)
        await self._files.collect(run, client)
        if tidy and (moves := await self._files.strays(run, client)):
            for path, target in moves.items():
                await self.begin("from", path)
                await self.begin("to", target)
                await self._files.move(run, client, path, target)
                await self.end_all()
            await self._files.collect(run, client)
        async with self._one_at_a_time:
            for watcher in self._watchers:
                await watcher.after_effects(run, client)

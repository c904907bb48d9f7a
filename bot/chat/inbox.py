"""Commits what the channels receive, then hands it on, in order within each place."""

import asyncio
import contextlib
import logging
from collections.abc import Mapping, Sequence

from bot.chat.gathering import gather
from bot.chat.router import Router
from bot.core.channel import Channel, ChannelError, Part
from bot.core.clock import DAY, Clock
from bot.core.messages import Account, Incoming, Message, Place
from bot.core.text import text
from bot.people.access import Access
from bot.store.patience import StoreError, patiently
from bot.store.store import Store

log = logging.getLogger(__name__)
_IN_USE_FOR = 7 * DAY


class Inbox:
    def __init__(
        self, channels: Mapping[str, Channel], store: Store, router: Router, access: Access, clock: Clock
    ) -> None:
        self._access = access
        self._channels = channels
        self._store = store
        self._router = router
        self._clock = clock
        self._workers: dict[Place, asyncio.Event] = {}

    async def receive(self, events: Sequence[Incoming]) -> None:
        try:
            await self._store.inbox.add(events)
        except StoreError as error:
            await self._warn_directly(events, error)
            await patiently(lambda: self._store.inbox.add(events), self._clock)

    async def _warn_directly(self, events: Sequence[Incoming], error: StoreError) -> None:
        """The one thing said without the outbox, which cannot be written either."""
        warning = text(
            f"⚠️ I cannot store anything ({error}). Free some disk space; I take your message then."
        )
        for place in {
            e.place for e in events if isinstance(e, Message) and await self._access.may_enter(e.sender)
        }:
            with contextlib.suppress(*ChannelError):
                await self._channels[place.platform].send(place, Part("", warning))

    async def bookmark(self, platform: str) -> str:
        return await self._store.inbox.bookmark(platform)

    async def set_bookmark(self, platform: str, message_id: str) -> None:
        await patiently(lambda: self._store.inbox.set_bookmark(platform, message_id), self._clock)

    async def listened_places(self, platform: str) -> list[Place]:
        places = [
            *await self._store.places.bound(platform),
            *await self._store.places.in_use(since=self._clock.now() - _IN_USE_FOR),
            *(account.private_chat for account in await self._access.accounts()),
        ]
        return [place for place in dict.fromkeys(places) if place.platform == platform]

    async def suggest(self, sender: Account, place: Place, command: str, typed: str) -> list[str]:
        return await self._router.suggest(sender, place, command, typed)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            with self._store.watch("inbox") as changed:
                while True:
                    changed.clear()
                    for place in await self._store.inbox.pending_places():
                        if place in self._workers:
                            self._workers[place].set()
                        elif place.platform in self._channels:
                            self._workers[place] = asyncio.Event()
                            tasks.create_task(self._work(place))
                    await changed.wait()

    async def _work(self, place: Place) -> None:
        try:
            await patiently(lambda: self._drain(place), self._clock)
        finally:
            del self._workers[place]

    async def _drain(self, place: Place) -> None:
        arrived = self._workers[place]
        while True:
            arrived.clear()
            if pending := await self._store.inbox.pending(place):
                gathered = gather(pending)
                if gathered.wait_until > self._clock.now():
                    await self._clock.wait(arrived, gathered.wait_until)
                else:
                    await self._router.handle(gathered.events)
            elif not arrived.is_set():
                return

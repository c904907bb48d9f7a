"""Keeps one sender running for each chat that has something to send."""

import asyncio
import logging
from collections.abc import Mapping

from bot.core.channel import Channel
from bot.core.clock import Clock
from bot.core.messages import Place
from bot.outbox.frames import Frames
from bot.outbox.outbox import Outbox
from bot.outbox.sender import Sender
from bot.people.access import Access
from bot.store.outbox import Letter
from bot.store.patience import patiently
from bot.store.store import Store

log = logging.getLogger(__name__)

_UNREPORTED = "undelivered"


class Delivery:
    def __init__(
        self,
        channels: Mapping[str, Channel],
        store: Store,
        outbox: Outbox,
        frames: Frames,
        access: Access,
        clock: Clock,
    ) -> None:
        self._channels = channels
        self._store = store
        self._outbox = outbox
        self._frames = frames
        self._access = access
        self._clock = clock
        self._senders: dict[Place, Sender] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            self._frames.on_offer = lambda chat: self._wake(chat, tasks)
            try:
                with self._store.watch("outbox") as changed:
                    while True:
                        changed.clear()
                        release = await self._store.outbox.next_release()
                        for chat in await self._store.outbox.pending_chats():
                            self._wake(chat, tasks)
                        await self._clock.wait(changed, release)
            finally:
                self._frames.on_offer = lambda _: None

    async def drained(self) -> None:
        """Returns once nothing is left that could be sent."""
        while any(chat.platform in self._channels for chat in await self._store.outbox.pending_chats()):
            await asyncio.sleep(0.02)

    def _wake(self, chat: Place, tasks: asyncio.TaskGroup) -> None:
        if chat in self._senders:
            self._senders[chat].wake.set()
        elif channel := self._channels.get(chat.platform):
            self._senders[chat] = Sender(chat, channel, self._store, self._frames, self._clock, self._report)
            tasks.create_task(self._serve(chat))

    async def _serve(self, chat: Place) -> None:
        try:
            await patiently(self._senders[chat].run, self._clock)
        finally:
            del self._senders[chat]

    async def _report(self, letter: Letter, cause: str) -> None:
        log.warning("cannot deliver to %s: %s", letter.place.key, cause)
        if letter.subject == _UNREPORTED or letter.place.platform == "terminal":
            return
        kind = "topic" if letter.place.thread else "chat"
        notice = (
            f"I cannot deliver to {f'the {letter.client}' if letter.client else 'a'} {kind} on "
            f"{letter.place.platform.title()} ({letter.place.chat}): {cause}. "
            "What waits for it goes out when someone writes there again, and files are in /outputs."
        )
        for place in await self._access.owner_chats():
            if place != letter.place:
                await self._outbox.say(place, notice, subject=_UNREPORTED)

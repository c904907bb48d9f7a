"""Keeps every platform listening, with its command menu up to date."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence

from bot.core.channel import Channel, ChannelError, MenuEntry, Receiver, SlowDown
from bot.core.clock import MINUTE, Clock
from bot.core.errors import UserError
from bot.core.messages import TERMINAL
from bot.outbox.outbox import Outbox
from bot.people.access import Access

log = logging.getLogger(__name__)
_MENU_EVERY = 10 * MINUTE  # Discord allows 200 new commands a day.


class Listening:
    def __init__(
        self,
        channels: Mapping[str, Channel],
        receiver: Receiver,
        menu: Callable[[], Awaitable[Sequence[MenuEntry]]],
        access: Access,
        outbox: Outbox,
        clock: Clock,
    ) -> None:
        self._channels = channels
        self._receiver = receiver
        self._menu = menu
        self._access = access
        self._outbox = outbox
        self._clock = clock
        self._working = set(channels) - {TERMINAL.platform}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for channel in self._channels.values():
                tasks.create_task(self._listen(channel, tasks.create_task(self._keep_menu(channel))))

    async def _listen(self, channel: Channel, menu: asyncio.Task[None]) -> None:
        """A platform that needs a person ends the program only if it is the last."""
        try:
            await channel.serve(self._receiver)
        except UserError as error:
            menu.cancel()
            self._working.discard(channel.name)
            if not self._working:
                raise
            log.error("%s", error)
            for place in await self._access.owner_chats():
                if place.platform in self._working:
                    await self._outbox.say(place, f"⚠️ {error} Then restart me.")

    async def _keep_menu(self, channel: Channel) -> None:
        shown = None
        while True:
            wait: float = _MENU_EVERY
            try:
                if (menu := await self._menu()) != shown:
                    await channel.set_menu(menu)
                    shown = menu
            except ChannelError as error:
                log.info("the command menu on %s could not be set: %s", channel.name, error)
                wait = error.seconds if isinstance(error, SlowDown) else MINUTE
            await self._clock.sleep(wait)

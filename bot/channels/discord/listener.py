"""One connection to Discord's gateway, from the messages that we missed to its end."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from dataclasses import replace
from datetime import UTC, datetime

import discord

from bot.channels.discord import wire
from bot.channels.discord.events import (
    MENTION,
    PLATFORM,
    command_of,
    origin_of,
    place_of,
    quote_of,
    read_command,
    read_message,
    read_tap,
    replied_to,
    words_of,
)
from bot.core.channel import ChannelError, Receiver, Rejected, Unreachable
from bot.core.clock import Clock
from bot.core.messages import Account, Message, Place

log = logging.getLogger(__name__)
_INTENTS = discord.Intents(
    guilds=True, guild_messages=True, dm_messages=True, message_content=True, typing=True
)
# Ten seconds, in message ids. Channels are not in strict order with each other, and a repeat is harmless.
_OVERLAP = 10_000 << 22
_MOST_SUGGESTIONS = 25
_MOST_MENTIONS = 30
Source = discord.TextChannel | discord.Thread


class Listener(discord.Client):
    def __init__(self, receiver: Receiver, taps: dict[str, discord.Interaction], clock: Clock) -> None:
        super().__init__(
            intents=_INTENTS,
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,
            guild_ready_timeout=0.5,
        )
        self._receiver = receiver
        self._taps = taps
        self._clock = clock
        # None marks a new session, before which Discord has kept nothing for us.
        self._arrivals: asyncio.Queue[discord.Message | discord.RawMessageUpdateEvent | None] = (
            asyncio.Queue()
        )

    async def on_connect(self) -> None:
        self._arrivals.put_nowait(None)

    async def on_message(self, message: discord.Message) -> None:
        if not message.author.bot:
            self._arrivals.put_nowait(message)

    async def on_raw_message_edit(self, edit: discord.RawMessageUpdateEvent) -> None:
        if (
            edit.message.edited_at and not edit.message.author.bot
        ):  # A link's preview also counts as an update.
            self._arrivals.put_nowait(edit)

    async def on_raw_typing(self, typing: discord.RawTypingEvent) -> None:
        channel = self.get_channel(typing.channel_id) or discord.Object(typing.channel_id)
        place = place_of(channel, typing.user_id, in_server=typing.guild_id is not None)
        await self._receiver.typing(Account(PLATFORM, str(typing.user_id)), place)

    async def relay(self) -> None:
        """Commits messages in order. The bookmark moves only past what is committed."""
        while True:
            arrival = await self._arrivals.get()
            is_edit = isinstance(arrival, discord.RawMessageUpdateEvent)
            message = arrival.message if isinstance(arrival, discord.RawMessageUpdateEvent) else arrival
            with wire.translated_errors():
                messages = [await self._placed(message)] if message else await self._missed()
                events = [event for found in messages if (event := await self._read(found, is_edit))]
            await self._receiver.receive(events)
            if messages and not is_edit:
                await self._receiver.set_bookmark(PLATFORM, str(messages[-1].id))

    async def _read(self, message: discord.Message, is_edit: bool) -> Message | None:
        assert self.user
        if not await self._receiver.may_enter(Account(PLATFORM, str(message.author.id))):
            return read_message(message, self.user.id, {})  # A stranger's message is worth no look-ups.
        opener = await self._opener(message)
        names = await self._names([found for found in (message, replied_to(message), opener) if found])
        event = read_message(message, self.user.id, names)
        if event and is_edit and message.edited_at:
            return replace(event, key=f"{event.key}:{message.edited_at.timestamp()}", is_edit=True)
        return event and replace(event, opener=quote_of(opener, names) if opener else None)

    async def _opener(self, message: discord.Message) -> discord.Message | None:
        """The message that a person made this thread from. It has the thread's id."""
        thread = message.channel
        if not isinstance(thread, discord.Thread) or (self.user and thread.owner_id == self.user.id):
            return None
        with contextlib.suppress(discord.NotFound, discord.Forbidden):
            return await self.get_partial_messageable(thread.parent_id).fetch_message(thread.id)
        return None

    async def _names(self, messages: list[discord.Message]) -> dict[str, str]:
        names, guild = {}, messages[0].guild
        users = {user.id: user.display_name for message in messages for user in message.mentions}
        for found in list(MENTION.finditer("\n".join(map(words_of, messages))))[:_MOST_MENTIONS]:
            number = int(found[2])
            if found[1] in ("#", "@&"):
                named = guild and (guild.get_channel_or_thread if found[1] == "#" else guild.get_role)(number)
                names[found[0]] = found[1][0] + named.name if named else found[0]
                continue
            with contextlib.suppress(discord.NotFound):
                known = (
                    users.get(number) or (self.get_user(number) or await self.fetch_user(number)).display_name
                )
                users[number], names[found[0]] = known, f"@{known}"
        return names

    async def _placed(self, message: discord.Message) -> discord.Message:
        if message.guild and isinstance(message.channel, discord.PartialMessageable):
            # A thread that was archived when we connected is not in the library's cache.
            message.channel = await self.fetch_channel(message.channel.id)  # type: ignore[assignment]
        return message

    async def _missed(self) -> list[discord.Message]:
        bookmark = await self._receiver.bookmark(PLATFORM)
        if not bookmark:  # What was said before the first start was not said to us.
            now = discord.utils.time_snowflake(datetime.fromtimestamp(self._clock.now(), UTC))
            await self._receiver.set_bookmark(PLATFORM, str(now))
            return []
        await self.wait_until_ready()
        since = discord.Object(max(0, int(bookmark) - _OVERLAP))
        found = []
        for source in {source.id: source async for source in self._sources(since)}.values():
            try:
                with wire.translated_errors():
                    found += [message async for message in source.history(after=since, limit=None)]
            except (Rejected, Unreachable) as error:
                log.warning("the history of Discord channel %s cannot be read: %s", source.id, error)
        return sorted(found, key=lambda message: message.id)

    async def _sources(self, since: discord.Object) -> AsyncIterator[Source | discord.DMChannel]:
        listened = await self._receiver.listened_places(PLATFORM)
        chats = {place.chat for place in listened}
        for guild in self.guilds:
            cached: list[Source] = [*guild.text_channels, *guild.threads]
            for source in cached:
                is_ours = str(getattr(source, "parent_id", source.id)) in chats
                has_news = (source.last_message_id or since.id + is_ours) > since.id
                if has_news and (
                    is_ours or (guild.me and source.permissions_for(guild.me).read_message_history)
                ):
                    yield source
        for place in listened:
            try:
                with wire.translated_errors():
                    async for known in self._sources_at(place, since):
                        yield known
            except (Rejected, Unreachable) as error:
                log.info("%s cannot be looked up: %s", place.key, error)

    async def _sources_at(
        self, place: Place, since: discord.Object
    ) -> AsyncIterator[Source | discord.DMChannel]:
        number = int(place.thread or place.chat)
        if place.private:
            yield await self.create_dm(discord.Object(number))
            return
        channel = self.get_channel(number) or await self.fetch_channel(number)
        if isinstance(channel, discord.TextChannel | discord.Thread):
            yield channel
        if isinstance(channel, discord.TextChannel):
            async for thread in channel.archived_threads(limit=None):
                if thread.archive_timestamp < since.created_at:
                    break
                yield thread

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        try:
            with wire.translated_errors():
                if interaction.type is discord.InteractionType.autocomplete:
                    await self._complete(interaction)
                elif interaction.type is discord.InteractionType.application_command:
                    await self._take_command(interaction)
                else:
                    await self._take_tap(interaction)
        except ChannelError as error:
            log.warning("a Discord interaction could not be answered: %s", error)

    async def _complete(self, interaction: discord.Interaction) -> None:
        place, sender = origin_of(interaction)
        names = await self._receiver.suggest(sender, place, *command_of(interaction))
        choices = [discord.app_commands.Choice(name=name, value=name) for name in names if len(name) <= 100]
        await interaction.response.autocomplete(choices[:_MOST_SUGGESTIONS])

    async def _take_command(self, interaction: discord.Interaction) -> None:
        """The answer is an ordinary message, since an interaction lasts only 15 minutes."""
        await interaction.response.defer(ephemeral=True)
        await self._receiver.receive([read_command(interaction)])
        await interaction.delete_original_response()

    async def _take_tap(self, interaction: discord.Interaction) -> None:
        tap = read_tap(interaction)
        data, asks, title = tap.data.partition(wire.ASKS_FOR_TEXT)
        if asks:
            await interaction.response.send_modal(wire.text_box(data, title))
            return
        try:
            await interaction.response.defer()
            self._taps[tap.key] = interaction
        finally:
            await self._receiver.receive([tap])

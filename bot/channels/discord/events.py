"""Reads Discord's messages and interactions as our events."""

import re
from collections.abc import Mapping
from typing import Any

import discord

from bot.core.messages import Account, Attachment, Message, Place, Quote, Tap

PLATFORM = "discord"
_SPOKEN = (discord.MessageType.default, discord.MessageType.reply)
MENTION = re.compile(r"<(@!?|@&|#)(\d{1,20})>")


def read_message(message: discord.Message, me: int, names: Mapping[str, str]) -> Message | None:
    """`names` has what each mention in it stands for."""
    if message.author.bot or message.webhook_id or message.type not in _SPOKEN:
        return None
    forward = next(iter(message.message_snapshots), None)
    # The picker offers the bot's role beside the bot, under the same name.
    role = message.guild.self_role if message.guild else None
    mention = re.compile(rf"<@!?{me}>" + (f"|<@&{role.id}>" if role else ""))
    content = _with_names(mention.sub("", words_of(message)), names).strip()
    attachments = _attachments(message)
    replied = replied_to(message)
    quote = None
    if message.reference and not forward:
        quote = quote_of(replied, names) if replied else Quote(str(message.reference.message_id), "")
    return Message(
        f"{PLATFORM}:{message.id}",
        place_of(message.channel, message.author.id, in_server=message.guild is not None),
        _account(message.author),
        content,
        message.created_at.timestamp(),
        str(message.id),
        attachments,
        quote,
        "another chat" if forward else "",
        addressed=bool(mention.search(message.content) or (replied and replied.author.id == me)),
        more_may_follow=forward is not None,  # Its comment comes as a message of its own.
        unusable=""
        if content or attachments or message.content
        else "a sticker"
        if message.stickers
        else "this kind of message",
    )


def replied_to(message: discord.Message) -> discord.Message | None:
    resolved = message.reference.resolved if message.reference and not message.message_snapshots else None
    return resolved if isinstance(resolved, discord.Message) else None


def quote_of(message: discord.Message, names: Mapping[str, str]) -> Quote:
    return Quote(
        str(message.id),
        _with_names(words_of(message), names),
        () if message.author.bot else _attachments(message),
    )


def words_of(message: discord.Message) -> str:
    forward = next(iter(message.message_snapshots), None)
    source = forward or message
    # On a message of one's own, an embed is only the preview of a link.
    embeds = source.embeds if forward or message.author.bot else []
    parts = [
        source.content,
        *(
            part
            for embed in embeds
            for part in (embed.title, embed.description, *(f"{f.name}: {f.value}" for f in embed.fields))
        ),
    ]
    if poll := message.poll:
        parts.append(
            f"(A poll: {poll.question} Its options: {'; '.join(answer.text for answer in poll.answers)})"
        )
    return "\n".join(filter(None, parts))


def _with_names(content: str, names: Mapping[str, str]) -> str:
    return MENTION.sub(lambda found: names.get(found[0], found[0]), content)


def _attachments(message: discord.Message) -> tuple[Attachment, ...]:
    source = next(iter(message.message_snapshots), message)
    return tuple(_attachment(message, file) for file in source.attachments)


def read_command(interaction: discord.Interaction) -> Message:
    name, typed = command_of(interaction)
    return Message(
        f"{PLATFORM}:{interaction.id}",
        *origin_of(interaction),
        f"/{name} {typed}".strip(),
        interaction.created_at.timestamp(),
        addressed=True,
    )


def read_tap(interaction: discord.Interaction) -> Tap:
    data: Any = interaction.data
    boxes = [box for row in data.get("components", ()) for box in row.get("components") or [row["component"]]]
    typed = "".join(box["value"] for box in boxes)
    return Tap(f"{PLATFORM}:{interaction.id}", *origin_of(interaction), data["custom_id"], typed)


def command_of(interaction: discord.Interaction) -> tuple[str, str]:
    data: Any = interaction.data
    return data["name"], " ".join(str(option["value"]) for option in data.get("options", ()))


def origin_of(interaction: discord.Interaction) -> tuple[Place, Account]:
    channel = interaction.channel or discord.Object(interaction.channel_id or 0)
    place = place_of(channel, interaction.user.id, in_server=interaction.guild_id is not None)
    return place, _account(interaction.user)


def _account(user: discord.User | discord.Member) -> Account:
    return Account(PLATFORM, str(user.id), user.global_name or user.name)


def place_of(channel: discord.abc.Snowflake, user_id: int, in_server: bool) -> Place:
    if not in_server:
        return Place(PLATFORM, str(user_id), private=True)
    if isinstance(channel, discord.Thread):
        return Place(PLATFORM, str(channel.parent_id), False, str(channel.id))
    return Place(PLATFORM, str(channel.id), private=False)


def _attachment(message: discord.Message, file: discord.Attachment) -> Attachment:
    handle = f"{message.channel.id} {message.id} {file.id} {file.url}"
    if file.is_voice_message():
        return Attachment(PLATFORM, handle, "the voice note", file.size, "voice")
    # `filename` has lost any letters that are not ASCII. `title` has them, without the suffix.
    name = f"{file.title}.{file.filename.rpartition('.')[2]}" if file.title else file.filename
    return Attachment(PLATFORM, handle, name, file.size, "paste" if name == "message.txt" else "document")

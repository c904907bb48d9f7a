"""Reads Telegram's updates as our events."""

import re

import telegram as tg

from bot.core.messages import Account, Attachment, ChatMoved, Incoming, Message, Place, Quote, Tap

PLATFORM = "telegram"
UPDATE_KINDS = ("message", "callback_query")
# Apps look for a place to split a long paste from half the limit onwards.
_MAY_BE_SPLIT = 2000


def read_update(update: tg.Update, me: tg.User) -> Incoming | None:
    key = f"{PLATFORM}:{me.id}:{update.update_id}"
    if query := update.callback_query:
        sender = _account(query.from_user)
        place = _place(query.message) if query.message else sender.private_chat
        return Tap(f"{key}:{query.id}", place, sender, query.data or "")
    message = update.message
    if message is None:
        return None
    if message.migrate_to_chat_id:
        return ChatMoved(key, _place(message), str(message.migrate_to_chat_id))
    # With `sender_chat` the user is a placeholder that every anonymous admin shares.
    if message.from_user is None or message.sender_chat:
        return None
    content, attachments = _words(message), _attachments(message)
    if not content and not attachments:
        return None
    mention = re.compile(rf"@{me.username}\b", re.I)
    if re.match(r"/\w+@", content) and not mention.search(content.split()[0]):
        return None  # A command for another bot.
    replied = message.reply_to_message
    if replied and replied.forum_topic_created:
        replied = None  # Every message in a topic "replies" to its start.
    return Message(
        key,
        _place(message),
        _account(message.from_user),
        mention.sub("", content).strip() if mention.search(content) else content,
        message.date.timestamp(),
        str(message.message_id),
        attachments,
        Quote(str(replied.message_id), message.quote.text if message.quote else _words(replied))
        if replied
        else None,
        _origin(message.forward_origin),
        addressed=bool(
            mention.search(content) or (replied and replied.from_user and replied.from_user.id == me.id)
        ),
        more_may_follow=bool(
            message.media_group_id or message.forward_origin or len(content) >= _MAY_BE_SPLIT
        ),
    )


def _account(user: tg.User) -> Account:
    return Account(PLATFORM, str(user.id), user.full_name)


def _place(message: tg.MaybeInaccessibleMessage) -> Place:
    # Outside topics, the thread id only marks a chain of replies.
    in_topic = isinstance(message, tg.Message) and message.is_topic_message
    thread = str(message.message_thread_id) if isinstance(message, tg.Message) and in_topic else ""
    return Place(PLATFORM, str(message.chat.id), message.chat.type == "private", thread)


def _words(message: tg.Message) -> str:
    if place := message.location:
        return f"(A location: {place.latitude}, {place.longitude})"
    if contact := message.contact:
        return f"(A contact: {contact.first_name} {contact.last_name or ''} {contact.phone_number})"
    links = [entity.url for entity in (*message.entities, *message.caption_entities) if entity.url]
    return "\n".join([message.text or message.caption or "", *(f"(Link: {link})" for link in links)])


def _attachments(message: tg.Message) -> tuple[Attachment, ...]:
    if message.photo:
        photo = max(message.photo, key=lambda size: size.width * size.height)
        return (Attachment(PLATFORM, photo.file_id, "photo.jpg", photo.file_size or 0, "photo"),)
    if note := message.voice or message.video_note:
        return (Attachment(PLATFORM, note.file_id, "the voice note", note.file_size or 0, "voice"),)
    if file := message.document or message.audio or message.video:
        name = file.file_name or f"file.{(file.mime_type or '/bin').rpartition('/')[2]}"
        return (Attachment(PLATFORM, file.file_id, name, file.file_size or 0, "document"),)
    return ()


def _origin(origin: tg.MessageOrigin | None) -> str:
    match origin:
        case None:
            return ""
        case tg.MessageOriginUser():
            return origin.sender_user.full_name
        case tg.MessageOriginHiddenUser():
            return origin.sender_user_name
        case tg.MessageOriginChannel():
            return origin.chat.title or "a channel"
    return "a group"

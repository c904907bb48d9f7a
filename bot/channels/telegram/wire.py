"""Telegram's formatting, keyboards and errors."""

import contextlib
import warnings
from collections.abc import Iterator
from datetime import timedelta

import telegram as tg
from telegram import error

from bot.core.channel import Moved, Part, Rejected, SlowDown, Unavailable, Unreachable
from bot.core.text import Text, utf16_length

LONGEST_MESSAGE = 4096
MOST_ENTITIES = 100
_MOST_LINK_BYTES = 8000
_ENTITY_TYPES = {
    "bold": "bold",
    "italic": "italic",
    "strike": "strikethrough",
    "code": "code",
    "block": "pre",
}
_BUTTON_STYLES = {"good": "success", "bad": "danger"}
_CLOSED = ("chat not found", "thread not found", "topic_closed", "topic_deleted", "not enough rights to send")


class Contested(Unavailable):
    """Another program is reading this bot's messages, by polling or through a webhook."""


class Unchanged(Rejected):
    """The message already reads so."""


class SignedOut(Unavailable):
    """The token no longer works."""


def fits(content: Text) -> bool:
    return (
        utf16_length(str(content)) <= LONGEST_MESSAGE
        and sum(len(piece.styles) + bool(piece.url) for piece in content.pieces) <= MOST_ENTITIES
        and sum(len(piece.url) for piece in content.pieces) <= _MOST_LINK_BYTES
    )


def entities(content: Text) -> list[tg.MessageEntity]:
    found, offset = [], 0
    for piece in content.pieces:
        length = utf16_length(piece.text)
        if piece.text.strip():
            language = piece.language or None
            found += [
                tg.MessageEntity(_ENTITY_TYPES[s], offset, length, language=language) for s in piece.styles
            ]
            if piece.url:
                found.append(tg.MessageEntity("text_link", offset, length, url=piece.url))
        offset += length
    return found


def keyboard(part: Part) -> tg.InlineKeyboardMarkup | None:
    """Telegram has no text box for a button. A reply to the message does that job."""
    rows = [
        [
            tg.InlineKeyboardButton(button.label, callback_data=data, style=_BUTTON_STYLES.get(button.style))
            for button, data in row
            if not button.asks_for
        ]
        for row in part.buttons
    ]
    return tg.InlineKeyboardMarkup([row for row in rows if row]) if any(rows) else None


@contextlib.contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except error.RetryAfter as limit:
        with warnings.catch_warnings(action="ignore"):  # Reading it warns that its type will change.
            wait = limit.retry_after
        raise SlowDown(wait.total_seconds() if isinstance(wait, timedelta) else wait) from None
    except error.ChatMigrated as move:
        raise Moved(str(move.new_chat_id)) from None
    except error.Conflict:
        raise Contested("another program is reading this bot's messages (409)") from None
    except error.Forbidden as refusal:
        raise Unreachable(refusal.message.removeprefix("Forbidden: ")) from None
    except error.BadRequest as refusal:  # Before NetworkError, which is its base class.
        cause = refusal.message.lower()
        if "not modified" in cause:
            raise Unchanged(cause) from None
        raise (Unreachable if any(sign in cause for sign in _CLOSED) else Rejected)(cause) from None
    except error.TelegramError as failure:
        for_good = any(sign in failure.message.lower() for sign in ("method not found", "too large"))
        passing = SignedOut if isinstance(failure, error.InvalidToken) else Unavailable
        raise (Rejected if for_good else passing)(failure.message) from None

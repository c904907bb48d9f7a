"""Formatted text that belongs to no platform. It is never parsed, so what is put in stays text."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

Style = Literal["bold", "italic", "strike", "code", "block"]
NOT_UTF8 = "it is not saved as UTF-8"
MODEL_NAME = re.compile(r"\w[\w.:/@\[\]-]{0,200}(?<![.:/-])", re.ASCII)


@dataclass(frozen=True, slots=True)
class Piece:
    text: str
    styles: tuple[Style, ...] = ()
    url: str = ""
    language: str = ""


@dataclass(frozen=True, slots=True)
class Text:
    pieces: tuple[Piece, ...] = ()

    def __str__(self) -> str:
        return "".join(piece.text for piece in self.pieces)

    def __len__(self) -> int:
        return sum(len(piece.text) for piece in self.pieces)

    def __getitem__(self, span: slice) -> "Text":
        start, stop, _ = span.indices(len(self))
        kept = []
        for piece in self.pieces:
            if part := piece.text[max(start, 0) : max(stop, 0)]:
                kept.append(replace(piece, text=part))
            start -= len(piece.text)
            stop -= len(piece.text)
        return Text(tuple(kept))

    def map(self, change: Callable[[str], str]) -> "Text":
        return Text(tuple(replace(p, text=change(p.text), url=change(p.url)) for p in self.pieces))


def text(*parts: str | Text) -> Text:
    pieces: list[Piece] = []
    for part in parts:
        for piece in (Piece(part),) if isinstance(part, str) else part.pieces:
            if pieces and replace(pieces[-1], text=piece.text) == piece:
                pieces[-1] = replace(piece, text=pieces[-1].text + piece.text)
            elif piece.text:
                pieces.append(piece)
    return Text(tuple(pieces))


def joined(separator: str, parts: Iterable[str | Text]) -> Text:
    """Joins the parts that are not empty."""
    return text(*[item for part in parts if part for item in (separator, part)][1:])


def lines(*parts: str | Text) -> Text:
    return joined("\n", parts)


def paragraphs(*parts: str | Text) -> Text:
    return joined("\n\n", parts)


def bold(content: str) -> Text:
    return Text((Piece(content, ("bold",)),))


def italic(content: str) -> Text:
    return Text((Piece(content, ("italic",)),))


def code(content: str) -> Text:
    return Text((Piece(content, ("code",)),))


def link(label: str, url: str) -> Text:
    return Text((Piece(label, url=url),))


def block(content: str, language: str = "") -> Text:
    return Text((Piece(content, ("block",), language=language),))


def shortened(content: str, limit: int) -> str:
    """One line of at most `limit` characters."""
    line = " ".join(content.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def megabytes(size: int) -> str:
    return f"{size / 2**20:.1f}".removesuffix(".0") + " MB"


def size_in_words(size: int) -> str:
    return megabytes(size) if size >= 2**20 else counted(size, "byte")


def utf16_length(content: str) -> int:
    return len(content.encode("utf-16-le")) // 2


def decode(data: bytes) -> str:
    """Raises UnicodeError for anything but UTF-8. UTF-16 with no mark shows by its zero bytes."""
    if b"\0" in data:
        raise UnicodeError(NOT_UTF8)
    return data.decode("utf-8-sig")

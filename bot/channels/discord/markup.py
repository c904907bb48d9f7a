"""Writes Text in Discord's Markdown, so that only our own styles have a meaning."""

import re

from bot.core.text import Piece, Text

_MARKS = {"bold": "**", "italic": "*", "strike": "~~"}
_INVISIBLE = "\u200b"
# An address is matched first and left alone, since a backslash would become part of it.
_MEANINGFUL = re.compile(
    r"(?P<address>https?://[^\s<>\[\]*~`|\\]+)|[\\*_~`|\[]|<(?=[@#/:]|\w+:)|^[ \t]*(?:[#>]|-(?=[ #]))", re.M
)


def markup(content: Text) -> str:
    written = ""
    for piece in content.pieces:
        shown = _piece(piece)
        # Two runs of marks would read as one.
        if written[-1:] in tuple("*`~") and shown[:1] == written[-1:]:
            written += _INVISIBLE
        written += shown
    return written


def _piece(piece: Piece) -> str:
    if "block" in piece.styles:
        return f"```{piece.language}\n{_without_fence(piece.text)}\n```"
    core = piece.text.strip()
    if not core:
        return piece.text
    before, _, after = piece.text.partition(core)
    if "code" in piece.styles:
        core = f"`` {_without_fence(core)} ``" if "`" in core else f"`{core}`"
    else:
        core = _MEANINGFUL.sub(lambda found: found["address"] or f"{found[0][:-1]}\\{found[0][-1]}", core)
    for style in piece.styles:
        core = _MARKS.get(style, "") + core + _MARKS.get(style, "")
    if piece.url:
        core = f"[{core.replace(']', '］')}](<{piece.url.replace('>', '%3E')}>)"
    return before + core + after


def _without_fence(source: str) -> str:
    """Nothing can be escaped inside code."""
    return re.sub(r"`(?=`)", f"`{_INVISIBLE}", source)

"""The agent's Markdown as HTML, with no HTML of its own and nothing loaded from elsewhere."""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from bot.core.text import counted

LONGEST_PREVIEW = 100_000
_PARSER = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
_FRONT_MATTER = re.compile(r"\A---\r?\n(.*?\n)---\r?\n", re.S)
_CHECKBOX = re.compile(r"(?m)^(\s*[-*+] )\[([ xX])\] ")
_NEARBY = re.compile(r"(?!/)[^:?#\\]+")


def as_html(source: str) -> Markup:
    if (rest := len(source) - LONGEST_PREVIEW) > 0:
        source = f"{source[:LONGEST_PREVIEW]}\n\n*… and {counted(rest, 'more character')}.*"
    source = _CHECKBOX.sub(lambda box: box[1] + ("☐ " if box[2] == " " else "☑ "), source)
    tokens = _PARSER.parse(_FRONT_MATTER.sub(r"````yaml\n\1````\n", source))
    for token in tokens:
        token.attrs.pop("style", None)  # A column's alignment, which the content security policy refuses.
        for child in token.children or ():
            _make_harmless(child)
    return Markup(_PARSER.renderer.render(tokens, _PARSER.options, {}))


def _make_harmless(token: Token) -> None:
    if token.type != "image":
        return
    source = str(token.attrs["src"])
    if _NEARBY.fullmatch(source):
        token.attrs["src"] = f"{source}?as=image"
    else:
        token.type, token.content = "text", f"{token.content} ({source})"

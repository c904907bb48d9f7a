"""A client's queue of ideas, kept in `ideas.md`. The top open one is built next."""

import re

from bot.workspace.notes import items, one_line

IDEAS = "ideas.md"
_RANKS = {"high": 0, "normal": 1, "low": 2}
_WORDS = {"p1": "high", "!": "high", "urgent": "high", "p2": "normal", "medium": "normal", "p3": "low"}
# A bare word is part of the idea, as in "high tea menu".
_PRIORITY = re.compile(
    r"^(?:[(\[!#](?=\w+)|(?=\w+:|p\d\b|! )|priority[:= ]+)(high|urgent|normal|medium|low|p[123]|!)(?!\w)[)\]:]*\s+"
    r"|\s+(?:[(\[!#]|(?=p\d)|priority[:= ]+)(high|urgent|normal|medium|low|p[123])[)\]]?$",
    re.I,
)


def waiting(content: str) -> list[str]:
    return [idea for mark, idea in items(content) if mark in ("", " ")]


def _priority(idea: str) -> str:
    found = _PRIORITY.search(idea)
    word = (found[1] or found[2]).casefold() if found else "normal"
    return _WORDS.get(word, word)


def _line_of(lines: list[str], idea: str) -> int | None:
    return next((at for at, line in enumerate(lines) if waiting(line) == [idea]), None)


def _joined(lines: list[str], like: str) -> str:
    return "".join(line + ("\r\n" if "\r\n" in like else "\n") for line in lines)


def added(content: str, typed: str) -> str:
    """It goes behind the last idea that is as urgent."""
    priority, words = _priority(one_line(typed)), _PRIORITY.sub("", one_line(typed))
    lines = content.splitlines() or ["# Ideas", ""]
    open_ones = [
        (at, _RANKS[_priority(found[0])]) for at, line in enumerate(lines) if (found := waiting(line))
    ]
    ahead = [at + 1 for at, rank in open_ones if rank <= _RANKS[priority]]
    at = max(ahead) if ahead else open_ones[0][0] if open_ones else len(lines)
    lines.insert(at, f"- [ ] {words}" + f" ({priority})" * (priority != "normal"))
    return _joined(lines, content)


def first(content: str, idea: str) -> str:
    lines = content.splitlines()
    if (at := _line_of(lines, idea)) is None:
        return content
    top = _line_of(lines, waiting(content)[0]) or 0
    lines.insert(top, lines.pop(at))
    return _joined(lines, content)


def marked(content: str, idea: str, mark: str, folder: str) -> str:
    lines = content.splitlines()
    if (at := _line_of(lines, idea)) is None:
        return content
    lines[at] = f"- [{mark}] {idea} → {folder}/"
    return _joined(lines, content)

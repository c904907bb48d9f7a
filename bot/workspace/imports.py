"""What a CLAUDE.md names with `@`. Claude Code drops the root's in a client's folder, so we hand them over."""

import glob
import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from bot.core.host import Host
from bot.workspace.documents import Document, Documents
from bot.workspace.names import is_secret

_DEEPEST = 5
_MOST = 100
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.S)
_IMPORT = re.compile(r"(?<!\S)@((?:[\w~./-]|\\ )*[./](?:[\w/-]|\\ |\.(?=[\w/]))+)")


class Imports(NamedTuple):
    files: list[Document]
    private: list[str]  # As they are written.


def _named_in(file: Document) -> list[str]:
    return [found.replace("\\ ", " ") for found in _IMPORT.findall(_CODE.sub("", file.content))]


async def imports_of(host: Host, starts: Sequence[Document]) -> Imports:
    """Private is whatever lies outside the importing folder, in a client's, or holds keys."""
    found, seen, level = Imports([], []), {file.path for file in starts}, list(starts)
    for _ in range(_DEEPEST):
        named = [(file, written) for file in level for written in _named_in(file)][: _MOST - len(found.files)]
        level = []
        for file, written in named:
            path = posixpath.join(file.folder, posixpath.dirname(file.path), written)
            real = await host.resolve([path, file.folder], [])
            relative = posixpath.relpath(real[path][0], real[file.folder][0])
            if (
                written[0] == "~"
                or relative.split("/")[0] in ("..", "clients")
                or is_secret(relative)
                or relative == ".mcp.json"
            ):
                found.private.append(written)
            elif relative not in seen:
                seen.add(relative)
                level += await Documents().matching(host, file.folder, [glob.escape(relative)])
        found.files.extend(level)
    return found

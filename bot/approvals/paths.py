"""Which paths a tool call touches, and what kind of place each one is."""

import fnmatch
import glob
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from bot.approvals.readers import Use, paths_read
from bot.approvals.shell import Command, Word, plain_commands, rough_commands
from bot.core.agent import OUR_SERVER
from bot.core.host import Zone, within
from bot.core.work import ToolCall

_FILE_TOOLS: dict[str, tuple[str, Use]] = {
    "Read": ("file_path", "read"),
    "Write": ("file_path", "write"),
    "Edit": ("file_path", "write"),
    "NotebookEdit": ("notebook_path", "write"),
}
_SECRET_NAMES = (
    *(".env", ".env.*", "*.env", ".envrc", "*.pem", "*.key", "*.p12", "*.pfx", "*[_-]key", "id_rsa"),
    *("id_ecdsa", "id_ed25519", ".netrc", ".npmrc", ".pypirc", ".git-credentials", "*credentials.json"),
    "client_secret*.json",
)
_SAMPLE_SUFFIXES = (".example", ".sample", ".template", ".pub")
_STEERING_ANYWHERE = {"claude.md", "claude.local.md", "agents.md", ".mcp.json", ".claude", ".cursor", ".git"}
_STEERING_AT_TOP = {"cron", "systems", "scripts"}
_MOST_MENTIONS = 200

_OUR_TOOL = re.compile(rf"mcp__{OUR_SERVER}__[a-z]+(?:_[a-z]+)*")

Real = Mapping[str, list[str]]


@dataclass(frozen=True, slots=True)
class Scope:
    folder: str
    workspace: str
    home: str
    zones: tuple[Zone, ...]
    scratch: tuple[str, ...] = ()  # Where writing steers nothing.
    run_later: tuple[str, ...] = ()  # Scripts that hooks, servers or skills run.
    unattended: bool = False
    plans: str = "/dev/null"

    def zone_of(self, path: str) -> Zone | None:
        around = [zone for zone in self.zones if within(path, zone.path)]
        return max(reversed(around), key=lambda zone: len(zone.path), default=None)

    def absolute(self, path: str) -> str:
        return posixpath.join(self.folder, self.home + path[1:] if path == "~" or path[:2] == "~/" else path)


@dataclass(frozen=True, slots=True)
class TouchedPath:
    path: str
    use: Use
    is_glob: bool = False


def is_ours(call: ToolCall) -> bool:
    return bool(_OUR_TOOL.fullmatch(call.tool))


def file_of(call: ToolCall) -> TouchedPath | None:
    """The one file that a tool works on, as the call spells it."""
    if call.tool in _FILE_TOOLS:
        key, use = _FILE_TOOLS[call.tool]
        return TouchedPath(str(call.input.get(key, "")), use)
    return TouchedPath(str(call.input["path"]), "read") if is_ours(call) and "path" in call.input else None


def is_secret(path: str) -> bool:
    name = posixpath.basename(path).lower()
    named = "/.ssh/" in path or any(fnmatch.fnmatchcase(name, pattern) for pattern in _SECRET_NAMES)
    return named and not name.endswith(_SAMPLE_SUFFIXES)


def steers(relative: str) -> bool:
    parts = relative.lower().split("/")
    return parts[0] in _STEERING_AT_TOP or not _STEERING_ANYWHERE.isdisjoint(parts)


def touched_paths(call: ToolCall, scope: Scope) -> list[TouchedPath]:
    if file := file_of(call):
        path = scope.absolute(file.path.replace("\0", ""))
        # Claude Code folds `..` before it opens a file, and the kernel after following a symlink.
        return [
            TouchedPath(spelling, file.use) for spelling in dict.fromkeys([path, posixpath.normpath(path)])
        ]
    if call.tool != "Bash":
        return []
    source = str(call.input.get("command", ""))
    if commands := plain_commands(source, scope.home):
        return [touched for _, found in touched_by_command(commands, scope) for touched in found]
    words = dict.fromkeys(
        word for words in rough_commands(source) for word in words if "/" in word or "." in word
    )
    return [
        TouchedPath(scope.absolute(word), "mention")
        for word in list(words)[:_MOST_MENTIONS]
        if word.isprintable()
    ]


def touched_by_command(commands: list[Command], scope: Scope) -> Iterator[tuple[Command, list[TouchedPath]]]:
    # A `cd` may fail or be in a pipeline, so each folder so far stays possible.
    folders = [scope.folder]
    for command in commands:
        read = paths_read(command)
        used: list[tuple[Word, Use]] = [(word, "mention") for word in command] if read is None else read
        yield (
            command,
            [touched for word, use in used for folder in folders for touched in _touched(word, use, folder)],
        )
        if command[0].text == "cd" and read:
            folders += [posixpath.normpath(posixpath.join(folder, read[0][0].text)) for folder in folders]


def _touched(word: Word, use: Use, folder: str) -> Iterator[TouchedPath]:
    path = posixpath.join(folder, word.text)
    pattern = posixpath.join(glob.escape(folder), word.pattern or glob.escape(word.text))
    searches = use in ("search", "search-visible")
    yield TouchedPath(path, "read" if searches else use)
    if word.pattern:
        yield TouchedPath(pattern, "read" if searches else use, is_glob=True)
    if searches:
        yield TouchedPath(f"{pattern}/**", use, is_glob=True)


def real_paths(touched: TouchedPath, real: Real) -> list[str]:
    paths = real[touched.path]
    if touched.use != "search-visible":
        return paths
    return [path for path in paths if not posixpath.basename(path).startswith(".")]

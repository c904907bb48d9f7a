"""Reads the files that steer Claude Code in a client's folder."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from bot.core.clients import Client
from bot.core.errors import UserError
from bot.core.host import Entry
from bot.workspace.documents import Document
from bot.workspace.layout import STARTER
from bot.workspace.notes import RULE_FILES
from bot.workspace.skills import in_force

_LARGEST_FILE = 2**20
_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")
_PROMPTS = (".claude/skills/*/SKILL.md", ".claude/commands/**/*.md", ".claude/agents/**/*.md")
_WATCHED = (
    *("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "context/USER.md", "context/SOUL.md", ".mcp.json"),
    *RULE_FILES,
    *(".claude/CLAUDE.md", ".claude/rules/**/*.md", ".claude/hooks/**/*", "scripts/*", *_SETTINGS, *_PROMPTS),
)
# Every other key of a settings file may start a program or redirect Claude Code.
_HARMLESS_SETTINGS = {
    *("$schema", "permissions", "model", "outputStyle", "language", "effortLevel", "alwaysThinkingEnabled"),
    *("attribution", "includeCoAuthoredBy", "cleanupPeriodDays", "respectGitignore", "spinnerTipsEnabled"),
    *("enableAllProjectMcpServers", "enabledMcpjsonServers", "disabledMcpjsonServers", "statusLine"),
}
_INLINE_SHELL = re.compile(r"!`[^`]+`|```!.*?```", re.S)
_FRONT_MATTER_HOOKS = re.compile(r"\A\s*---(?:(?!\n---).)*?(?:hooks|mcpServers)\W*:.*?\n---", re.S)

_STARTER_HOOKS = [json.loads(path.read_text()) for path in STARTER.glob("*/.claude/settings.json")]
ExtensionKind = Literal["hooks", "servers", "shell"]


@dataclass(frozen=True, slots=True)
class Extension:
    """Something that Claude Code would run with no tool call to judge. `listing` shows all of it."""

    kind: ExtensionKind
    listing: str


@dataclass(frozen=True, slots=True)
class Instructions:
    method: tuple[tuple[str, str], ...]  # Instructions that Claude Code would miss here, by name.
    notes: tuple[tuple[str, str], ...]  # The same for what is known of the person and the client.
    settings: tuple[dict[str, Any], ...]  # The keys of the client's settings files that need approval.
    servers: dict[str, Any]
    extensions: tuple[Extension, ...]
    scripts: tuple[str, ...]  # What the extensions run.
    denied: tuple[str, ...]
    ignored_allows: tuple[str, ...]


Listing = dict[str, list[Entry]]


async def list_instructions(client: Client) -> Listing:
    """Cheap enough for every turn. It differs once any of the files has changed."""
    folders = dict.fromkeys([client.workspace, client.folder])
    return {folder: await client.host.scan(folder, _WATCHED) for folder in folders}


async def read_instructions(client: Client, listing: Listing) -> Instructions:
    files = _Files(client, listing)
    every_settings = [await files.json(folder, name) for folder in listing for name in _SETTINGS]
    active = [
        {key: value for key, value in settings.items() if key not in _HARMLESS_SETTINGS and value}
        for settings in every_settings[-len(_SETTINGS) :]
    ]
    servers: dict[str, Any] = {}
    for folder in listing:
        servers |= (await files.json(folder, ".mcp.json")).get("mcpServers", {})
    documents = await files.prompts()
    prompts = [(files.name(document.folder, document.path), document.content) for document in documents]
    skills = in_force((document for document in documents if "/agents/" not in document.path), client)
    shown: dict[ExtensionKind, list[str]] = {
        "hooks": [
            *(f"{name}\n{_shown(keys)}" for name, keys in zip(_SETTINGS, active, strict=True) if keys),
            *(f"{name}\n{head[0]}" for name, body in prompts if (head := _FRONT_MATTER_HOOKS.match(body))),
        ],
        "servers": [_shown(servers)] if servers else [],
        "shell": [
            "\n".join([name, *found]) for name, body in prompts if (found := _INLINE_SHELL.findall(body))
        ],
    }
    if len(shown["hooks"]) == 1 and active[0] in _STARTER_HOOKS:
        shown["hooks"] = []  # It gives a terminal what we give anyway, so it stays off and needs no card.
    scripts = {kind: scripts_named_in("\n".join(parts)) for kind, parts in shown.items() if parts}
    extensions = [
        Extension(kind, "\n\n".join([*shown[kind], *await files.listed(paths)]))
        for kind, paths in scripts.items()
    ]
    return Instructions(
        await files.unloaded(["AGENTS.md"], []),
        await files.unloaded(["context/USER.md", "context/SOUL.md"], RULE_FILES),
        tuple(active),
        servers,
        tuple(extensions),
        tuple(path for paths in scripts.values() for path in paths),
        (*_rules(every_settings, "deny"), *(f"Skill({skill.name})" for skill in skills if skill.retired)),
        _rules(every_settings, "allow"),
    )


def scripts_named_in(commands: str) -> list[str]:
    """An approval covers a script as it now reads, not just its name."""
    words = re.findall(
        r"[\w./-]+\.(?:sh|bash|py|js|mjs|cjs|ts|rb|pl)\b|(?:\.claude/hooks|scripts)/[\w./-]+", commands
    )
    paths = {re.sub(r"^(?:CLAUDE_PROJECT_DIR)?(?:\.{0,2}/)*", "", word) for word in words}
    return sorted(path for path in paths if ".." not in path)


def _shown(value: object) -> str:
    return json.dumps(value, indent=1, ensure_ascii=False)


def _rules(every_settings: list[dict[str, Any]], effect: str) -> tuple[str, ...]:
    lists = [settings.get("permissions", {}).get(effect, []) for settings in every_settings]
    if not all(isinstance(rules, list) for rules in lists):
        raise UserError(f"permissions.{effect} in a .claude/settings.json must be a list of rules.")
    return tuple(dict.fromkeys(str(rule) for rules in lists for rule in rules))


class _Files:
    def __init__(self, client: Client, listing: Listing) -> None:
        self._client = client
        self._paths = {
            folder: [e.path for e in entries if not e.is_folder] for folder, entries in listing.items()
        }

    def name(self, folder: str, path: str) -> str:
        return path if folder == self._client.folder else f"{path} (shared)"

    async def _read(self, folder: str, path: str) -> str:
        try:
            return (await self._client.host.read(folder, path, _LARGEST_FILE)).decode("utf-8-sig", "replace")
        except OSError as error:
            raise UserError(f"{self.name(folder, path)} cannot be read: {error.strerror}.") from error

    async def _text(self, folder: str, path: str) -> str:
        return await self._read(folder, path) if path in self._paths[folder] else ""

    async def json(self, folder: str, path: str) -> dict[str, Any]:
        """A file that cannot be read stops the run, since it may hold deny rules."""
        try:
            value = json.loads((await self._text(folder, path)).strip() or "{}")
        except ValueError as error:
            raise UserError(f"{self.name(folder, path)} is not valid UTF-8 JSON: {error}.") from error
        tables = ("permissions", "mcpServers", "env", "enabledPlugins")
        if not isinstance(value, dict) or not all(isinstance(value.get(key, {}), dict) for key in tables):
            raise UserError(
                f"{self.name(folder, path)} must be a JSON object, as must its {', '.join(tables)}."
            )
        return value

    async def prompts(self) -> list[Document]:
        prefixes = tuple(pattern.partition("*")[0] for pattern in _PROMPTS)
        return [
            Document(folder, path, 0, await self._read(folder, path))
            for folder, paths in self._paths.items()
            for path in paths
            if path.startswith(prefixes)
        ]

    async def listed(self, paths: list[str]) -> list[str]:
        return [
            f"{self.name(folder, entry.path)}\n{await self._read(folder, entry.path)}"
            for folder in self._paths
            for entry in await self._client.host.scan(folder, paths)
            if not entry.is_folder
        ]

    async def unloaded(self, shared: Sequence[str], own: Sequence[str]) -> tuple[tuple[str, str], ...]:
        client = self._client
        loaded = await self._text(client.folder, "CLAUDE.md")
        wanted = [(client.workspace, path) for path in shared] + [
            (client.folder, path) for path in (*shared, *own)
        ]
        has_claude_md = any("CLAUDE.md" in paths for paths in self._paths.values())
        found = [
            (self.name(folder, path), content)
            for folder, path in dict.fromkeys(wanted)
            if not (folder == client.folder and f"@{path}" in loaded)
            if has_claude_md or path != "AGENTS.md" or folder != client.folder
            if (content := (await self._text(folder, path)).strip())
        ]
        return tuple(found)

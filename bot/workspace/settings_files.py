"""Reads a workspace's `.claude/settings.json` and `.mcp.json`."""

import difflib
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bot.core.errors import UserError
from bot.core.secrets import secrets_in
from bot.workspace.documents import Document

SETTINGS_FILES = (".claude/settings.json", ".claude/settings.local.json")
_DEEPEST = 50
_TABLES = ("permissions", "mcpServers", "env", "enabledPlugins")
_EFFECTS = ("allow", "ask", "deny")
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?', re.S)


def read_json(file: Document, name: str) -> dict[str, Any]:
    """One that cannot be read stops the run, since it may hold deny rules. `name` is what the message calls it."""
    try:
        if file.problem:
            raise UserError(file.problem)
        depths = itertools.accumulate(
            1 if mark in "[{" else -1 for mark in re.findall(r"[\[\]{}]", _STRING.sub("", file.content))
        )
        if any(depth > _DEEPEST for depth in depths):
            raise UserError(f"it is nested past the limit of {_DEEPEST} levels")
        value = json.loads(file.content.strip() or "{}", object_pairs_hook=_once_each)
        if isinstance(value, dict):
            value = _respelt(value, ["permissions"])
        if not isinstance(value, dict) or not all(isinstance(value.get(key, {}), dict) for key in _TABLES):
            raise UserError(f"it must be a JSON object, as must its {', '.join(_TABLES)}")
        if "deny" in map(str.casefold, value):
            raise UserError("“deny” belongs inside “permissions”")
        permissions = _respelt(value.get("permissions", {}), _EFFECTS)
        for effect in _EFFECTS:
            if not isinstance(permissions.get(effect, []), list):
                raise UserError(f"permissions.{effect} must be a list of rules")
    except ValueError as error:
        raise UserError(f"{name} is not valid UTF-8 JSON: {error}.") from error
    except UserError as error:
        raise UserError(f"{name} cannot be read: {error}.") from None
    return {**value, "permissions": permissions}


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1 and key in ("permissions", *_EFFECTS):
            raise UserError(f"“{key}” is given twice")
    return dict(pairs)


def _respelt(table: dict[str, Any], known: Sequence[str]) -> dict[str, Any]:
    """A key that differs in case or spaces is read as meant. One that is merely close is refused."""
    pairs = []
    for key, value in table.items():
        plain = key.strip().casefold()
        if plain not in known:
            for meant in difflib.get_close_matches(plain, known, 1, 0.75) or [
                k for k in known if plain[:3] == k[:3] == "den"
            ]:
                raise UserError(f"“{key}” is not a key, and may be meant as “{meant}”")
        pairs.append((plain if plain in known else key, value))
    return _once_each(pairs)


def rules_in(every_settings: Iterable[dict[str, Any]], effect: str) -> tuple[str, ...]:
    lists = (settings.get("permissions", {}).get(effect, []) for settings in every_settings)
    return tuple(dict.fromkeys(str(rule) for rules in lists for rule in rules))


def keys_in(servers: Mapping[str, Any]) -> list[str]:
    """What MCP servers are given to log in with."""
    tables = (
        server.get(key)
        for server in servers.values()
        if isinstance(server, dict)
        for key in ("env", "headers")
    )
    return [
        secret
        for table in tables
        if isinstance(table, dict)
        for name, value in table.items()
        for secret in secrets_in(name, str(value))
    ]

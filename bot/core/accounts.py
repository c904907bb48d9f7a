"""What the engine asks about a client's accounts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from bot.core.clients import Client
from bot.core.work import Run


@dataclass(frozen=True, slots=True)
class Key:
    id: str
    name: str
    hosts: tuple[str, ...]
    value: str = field(repr=False)
    is_usable: bool = True  # One that a member's run may not use is still taken out of its replies.

    @property
    def placeholder(self) -> str:
        return f"farhand_placeholder_{self.id}"

    def is_for(self, host: str, port: int) -> bool:
        return any(
            named in (host, f"{host}:{port}") or (named.startswith("*.") and host.endswith(named[1:]))
            for named in self.hosts
        )


class Keys(Protocol):
    async def of(self, client: Client) -> list[Key]: ...

    async def variables(self, client: Client) -> dict[str, str]:
        """For a jail behind the border. They hold placeholders."""

    async def note_use(self, key: Key, host: str, was_refused: bool) -> None: ...


@dataclass(frozen=True, slots=True)
class RemoteTool:
    name: str
    description: str
    schema: Mapping[str, Any]
    only_reads: bool


@dataclass(frozen=True, slots=True)
class Connector:
    """A remote MCP server. Farhand calls it, so its login never enters the jail."""

    name: str
    tools: tuple[RemoteTool, ...]

    def call_name(self, tool: RemoteTool) -> str:
        """As Claude Code spells it."""
        return f"mcp__{self.name}__{re.sub(r'[^A-Za-z0-9_-]', '_', tool.name)}"


@dataclass(frozen=True, slots=True)
class Permit:
    """Leave for one call of a connector's tool."""

    run: Run
    word: str  # Who or what allowed it.


class Connectors(Protocol):
    async def of(self, client: Client) -> Sequence[Connector]: ...

    async def call(
        self, permit: Permit, client: Client, connector: str, tool: str, arguments: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Returns `content` and `is_error`. May raise UserError."""

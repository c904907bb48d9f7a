"""What passes between Claude Code and the rest of the bot."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

from bot.core.work import ToolCall

Trouble = Literal["credential", "limit", "billing", "context", "budget", "other"]


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str
    images: tuple[tuple[str, bytes], ...] = ()  # Media type and content.
    command: str = ""


@dataclass(frozen=True, slots=True)
class Began:
    session_id: str


@dataclass(frozen=True, slots=True)
class Wrote:
    text: str  # Empty for any other sign of life.


@dataclass(frozen=True, slots=True)
class ToolStarted:
    call: ToolCall


@dataclass(frozen=True, slots=True)
class ToolEnded:
    call_id: str
    failed: bool


@dataclass(frozen=True, slots=True)
class Spent:
    usd: float


@dataclass(frozen=True, slots=True)
class Ended:
    """The end of a turn."""

    text: str
    deferred: bool = False
    trouble: Trouble | None = None
    resets_at: float | None = None
    model: str = ""
    context_used: int = 0
    context_window: int = 0


Event = Began | Wrote | ToolStarted | ToolEnded | Spent | Ended


class ProcessGone(Exception):
    """Claude Code ended without being asked to."""


class SessionGone(ProcessGone):
    """Claude Code no longer has the session that it was to resume."""


@dataclass(frozen=True, slots=True)
class Refuse:
    reason: str


class Gate(Protocol):
    async def before(self, call: ToolCall) -> Literal["ask", "defer"] | Refuse:
        """Sees every call first. It never allows: a workspace's hook may still rewrite the input."""

    async def permit(self, call: ToolCall) -> dict[str, Any] | Refuse:
        """Sees the final input, and returns what may run."""


class Tools(Protocol):
    """What our own tools do. Each returns what Claude is told, or raises UserError."""

    async def send_file(self, path: str) -> str: ...

    async def recall(self, query: str) -> str: ...

    async def propose_routine(self, name: str, content: str) -> str: ...

    async def propose_rule(
        self, rule: str, confidence: float, sources: list[str], contradicts: str
    ) -> str: ...

    async def save_open_threads(self) -> None: ...

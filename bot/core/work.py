"""Runs and questions, the two things that Farhand keeps track of."""

from dataclasses import dataclass
from typing import Any, Literal

from bot.core.messages import Attachment, Place, Post

ROOT = "root"

RunState = Literal["queued", "running", "waiting", "done", "failed", "stopped", "interrupted"]
QuestionKind = Literal["call", "choice", "trust", "continue"]
QuestionState = Literal["open", "approved", "denied", "expired", "void"]


@dataclass(frozen=True, slots=True)
class Person:
    id: int
    name: str
    owner: bool
    clients: frozenset[str] = frozenset()

    def may_use(self, client: str) -> bool:
        return self.owner or client in self.clients


@dataclass(frozen=True, slots=True)
class Request:
    text: str
    attachments: tuple[Attachment, ...] = ()
    files: tuple[str, ...] = ()  # Attachments that have been saved in the client's folder.
    quoted: str = ""
    command: str = ""  # One of Claude Code's slash commands. Message text never becomes one.
    note: str = ""  # From us to Claude.


@dataclass(frozen=True, slots=True)
class Run:
    id: int
    conversation_id: int
    client: str
    person_id: int
    place: Place
    request: Request
    state: RunState
    created_at: float
    changed: bool
    usd: float


@dataclass(frozen=True, slots=True)
class Conversation:
    id: int
    client: str
    title: str
    session_id: str
    model: str
    answered_by: str
    context_used: int
    context_window: int
    notes: str
    used_at: float

    @property
    def context_share(self) -> float:
        return min(1.0, self.context_used / self.context_window) if self.context_window else 0.0


@dataclass(frozen=True, slots=True)
class ToolCall:
    tool: str
    input: dict[str, Any]
    id: str = ""
    from_subagent: bool = False


@dataclass(frozen=True, slots=True)
class Inquiry:
    """What a question asks. Two with the same `fingerprint` ask the same thing."""

    kind: QuestionKind
    fingerprint: str
    summary: str
    card: Post
    call: ToolCall | None = None
    rules: tuple[str, ...] = ()  # What Always grants.
    options: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Question:
    id: int
    run_id: int | None
    client: str
    place: Place
    inquiry: Inquiry
    state: QuestionState
    answer: str
    decided_by: str
    call_id: str
    deferred: bool
    spent: bool
    created_at: float

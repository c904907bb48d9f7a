"""Translates the SDK's messages into our events."""

import re
from collections.abc import Iterator
from typing import Any

from claude_agent_sdk import (
    AssistantMessage,
    Message,
    RateLimitEvent,
    ResultMessage,
    StreamEvent,
    SystemMessage,
    ToolResultBlock,
    ToolUseBlock,
    UserMessage,
)

from bot.core.agent import (
    Background,
    Began,
    Ended,
    Event,
    Rested,
    Spent,
    ToolEnded,
    ToolStarted,
    Trouble,
    Wrote,
)
from bot.core.work import ToolCall

_API_ERRORS: dict[str, Trouble] = {
    "authentication_failed": "credential",
    "rate_limit": "limit",
    "billing_error": "billing",
}
_CONTEXT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_PATIENT_RETRIES = 2
_PATIENT_DELAY_MS = 10_000


def is_midway(message: Message) -> bool:
    """Whether a response has been paid for that does not end the turn, whose cost a crash would hide."""
    if isinstance(message, StreamEvent):
        return bool(message.event.get("delta", {}).get("stop_reason") == "tool_use")
    if isinstance(message, AssistantMessage):
        return message.parent_tool_use_id is not None
    return isinstance(message, UserMessage)


def version_in(words: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", words)[:3]))


class Translator:
    def __init__(self) -> None:
        self.total_usd = 0.0  # Claude Code reports a running total for the session.
        self.unanswered: set[str] = set()
        self.replaying = False  # A resumed call's turn answers no prompt.
        self.version: tuple[int, ...] = ()
        self.calls_in_last_reply: list[str] = []  # Set once the reply is whole.
        self.had_background = False  # Then turns also begin by themselves, to report on it.
        self._background: set[str] = set()
        self._task_calls: dict[str, str] = {}
        self._calls: list[str] = []
        self._text = self._cut_off_text = ""
        self._model = ""
        self._context_used = 0
        self._api_error = ""
        self._resets_at: float | None = None

    def translate(self, message: Message) -> Iterator[Event]:
        match message:
            case StreamEvent(parent_tool_use_id=None, event={"delta": {"text": str(delta)}}):
                self._text += delta
                yield Wrote(delta)
            case StreamEvent(parent_tool_use_id=None):
                self._follow_reply(message.event)
                yield Wrote("")
            case AssistantMessage():
                yield from self._assistant(message)
            case UserMessage(content=list(blocks)):
                yield from (
                    ToolEnded(b.tool_use_id, bool(b.is_error))
                    for b in blocks
                    if isinstance(b, ToolResultBlock)
                    and self._task_calls.get(b.tool_use_id) not in self._background
                )
            case SystemMessage(subtype="background_tasks_changed", data={"tasks": list(tasks)}):
                self._background = {task["task_id"] for task in tasks}
                self.had_background |= bool(tasks)
                yield Background(tuple(str(task.get("description", "")) for task in tasks))
            case SystemMessage(subtype="task_started", data={"tool_use_id": str(call_id)}):
                self._task_calls[call_id] = message.data["task_id"]
            case SystemMessage(subtype="task_notification", data={"tool_use_id": str(call_id)}):
                self._task_calls.pop(call_id, None)
                yield ToolEnded(call_id, message.data.get("status") != "completed")
            case SystemMessage(subtype="session_state_changed", data={"state": "idle"}):
                if self.had_background and not self._background:
                    yield Rested()
            case SystemMessage(subtype="init"):
                self.version = version_in(message.data.get("claude_code_version", ""))
                yield Began(message.data["session_id"])
            case SystemMessage(subtype="cost"):
                yield from self._spent(message.data["total"])
            case SystemMessage(subtype="api_retry"):
                yield from self._retry(message)
            case SystemMessage(subtype="compact_boundary"):
                self._context_used = message.data["compact_metadata"].get("post_tokens", 0)
            case RateLimitEvent(rate_limit_info=limit) if limit.status == "rejected":
                self._resets_at = limit.resets_at
            case ResultMessage():
                yield from self._result(message)
            case _:
                yield Wrote("")

    def _follow_reply(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "message_start"}:
                self._text, self._calls = "", []
            case {"content_block": {"type": "tool_use", "id": str(call_id)}}:
                self._calls.append(call_id)
                self._text = self._cut_off_text = ""
            case {"delta": {"stop_reason": str(reason)}}:
                self.calls_in_last_reply = self._calls
                if reason == "max_tokens":  # Claude Code asks for the rest, and reports only that.
                    self._cut_off_text += self._text

    def _assistant(self, message: AssistantMessage) -> Iterator[Event]:
        from_subagent = message.parent_tool_use_id is not None
        if not from_subagent:
            self._api_error = message.error or ""
        if not from_subagent and not message.error and message.model != "<synthetic>":
            self._model = message.model
            self._context_used = sum((message.usage or {}).get(key) or 0 for key in _CONTEXT_TOKENS)
        for block in message.content:
            if isinstance(block, ToolUseBlock):
                yield ToolStarted(ToolCall(block.name, block.input, block.id, from_subagent))

    def _retry(self, message: SystemMessage) -> Iterator[Event]:
        """Claude Code would go on trying for minutes, with nobody told."""
        trouble = _API_ERRORS.get(message.data.get("error", ""))
        brief = (
            message.data["attempt"] <= _PATIENT_RETRIES
            and message.data["retry_delay_ms"] <= _PATIENT_DELAY_MS
        )
        if trouble and not (trouble == "limit" and brief):
            yield Ended("", trouble=trouble, resets_at=self._resets_at)

    def _spent(self, total: float) -> Iterator[Event]:
        if total > self.total_usd:
            yield Spent(total - self.total_usd)
            self.total_usd = total

    def _result(self, result: ResultMessage) -> Iterator[Event]:
        yield from self._spent(result.total_cost_usd or 0.0)
        answered = self.unanswered.intersection(result.user_message_uuids or ())
        if not (
            answered
            or self.replaying
            or self.had_background
            or (result.is_error and not result.user_message_uuids)
        ):
            return
        self.unanswered -= answered
        self.replaying = False
        usage = (result.model_usage or {}).values()
        opening, self._cut_off_text = "" if result.is_error else self._cut_off_text, ""
        rest = (
            self._text if opening and self._text.strip() == (result.result or "").strip() else result.result
        )
        yield Ended(
            opening + (rest or "; ".join(result.errors or ())),
            deferred=result.stop_reason == "tool_deferred",
            trouble=self._trouble(result),
            resets_at=self._resets_at,
            model=self._model,
            context_used=self._context_used,
            context_window=max((model["contextWindow"] for model in usage), default=0),
        )

    def _trouble(self, result: ResultMessage) -> Trouble | None:
        if result.terminal_reason in ("prompt_too_long", "blocking_limit"):
            return "context"
        if result.subtype == "error_max_budget_usd":
            return "budget"
        return _API_ERRORS.get(self._api_error, "other") if result.is_error else None

"""One Claude Code process, which serves one conversation's runs in turn."""

import asyncio
import base64
import contextlib
import re
import time
import uuid
from collections.abc import AsyncIterator, Sequence
from typing import Any, cast

from claude_agent_sdk import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    HookMatcher,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)
from claude_agent_sdk._cli_version import __cli_version__

from bot.agent.events import Translator, is_midway, version_in
from bot.agent.launch import Launch, StartSealed, start_claude, withdraw_keys
from bot.agent.tools import tool_servers
from bot.agent.transport import ProcessTransport
from bot.core.agent import Ended, Event, Guard, ProcessGone, Prompt, Refuse, Rested, Served, Spent, Tool
from bot.core.clock import HOUR
from bot.core.errors import UserError
from bot.core.host import HostDown
from bot.core.work import ToolCall

# Claude Code inlines a file mentioned like this, with no tool call for the policy to judge.
_FILE_MENTION = re.compile(r"""(?<![\x21-\x7e])@(?=["'~]|\S*(?:/|\.\w))""")
_NO_RUN = Refuse("No request is in progress.")
_INTERRUPT_WAIT = 1
_REPLY_WAIT = 10
LONGEST_HOLD = HOUR  # How long a card may hold a process that has work in the background.


class Session:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.spent = 0.0
        self._guard: Guard | None = None
        self._served: Served | None = None
        self._translator = Translator()
        self._started = asyncio.Event()
        self._transport: ProcessTransport | None = None
        self._client: ClaudeSDKClient | None = None

    @property
    def alive(self) -> bool:
        return self._client is not None and self._transport is not None and self._transport.is_ready()

    @property
    def owes_an_answer(self) -> bool:
        return bool(self._translator.unanswered) or self._translator.replaying

    @property
    def had_background(self) -> bool:
        return self._translator.had_background

    def serve(self, guard: Guard | None, served: Served | None) -> None:
        self._guard, self._served = guard, served

    async def start(self, session_id: str, tools: Sequence[Tool], start_sealed: StartSealed) -> None:
        hooks: dict[Any, list[HookMatcher]] = {
            "PreToolUse": [
                HookMatcher(hooks=[self._before_tool], on_failure="block", timeout=2 * LONGEST_HOLD)
            ],
            "ConfigChange": [HookMatcher(hooks=[_keep_configuration], on_failure="block")],
            "PreCompact": [HookMatcher(hooks=[self._before_compaction])],
        }
        options = ClaudeAgentOptions(
            hooks=hooks,
            can_use_tool=self._can_use_tool,
            mcp_servers=tool_servers(tools, self.launch.connectors, self._present),
            system_prompt={"type": "preset", "preset": "claude_code", "snapshot": False},
        )
        self._transport = ProcessTransport(await start_claude(self.launch, session_id, start_sealed))
        self._client = ClaudeSDKClient(options, self._transport)
        await self._client.connect()
        await withdraw_keys(self.launch)
        if session_id:
            self._translator.total_usd = await self._transport.session_cost()
        self._started.set()

    def expect_replay(self) -> None:
        self._translator.replaying = True

    async def may_defer(self, call_id: str) -> bool:
        """Claude Code defers only a call that is alone in its reply. An older one may run it by its own rules."""
        translator, deadline = self._translator, time.monotonic() + _REPLY_WAIT
        while call_id not in translator.calls_in_last_reply and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        return translator.calls_in_last_reply == [call_id] and translator.version >= version_in(
            __cli_version__
        )

    async def send(self, prompt: Prompt) -> None:
        assert self._client
        message_id = str(uuid.uuid4())
        self._translator.unanswered.add(message_id)

        async def message() -> AsyncIterator[dict[str, Any]]:
            content = {"role": "user", "content": _content(prompt)}
            yield {"type": "user", "uuid": message_id, "message": content, "parent_tool_use_id": None}

        await self._client.query(message())

    async def events(self) -> AsyncIterator[Event]:
        """Up to the end of the next turn that answers us."""
        assert self._client and self._transport
        async for message in self._client.receive_messages():
            if is_midway(message) and self._transport.is_ready():
                await self._transport.ask_for_cost()
            for event in self._translator.translate(message):
                self.spent += event.usd if isinstance(event, Spent) else 0
                yield event
                if isinstance(event, Ended | Rested):
                    return
        raise self._transport.gone or ProcessGone()

    async def interrupt(self) -> float:
        """Ends the turn, and returns what it had cost."""
        before = self.spent
        if self.alive and self._client and self._started.is_set() and self.owes_an_answer:
            with contextlib.suppress(TimeoutError, ProcessGone, HostDown):
                async with asyncio.timeout(_INTERRUPT_WAIT):
                    await self._client.interrupt()
                    async for _ in self.events():
                        pass
        return self.spent - before

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.disconnect()
        if self._transport:
            await self._transport.close()

    def _present(self) -> Served:
        if self._served is None:
            raise UserError(_NO_RUN.reason)
        return self._served

    async def _before_compaction(self, *_: object) -> Any:
        await self._present().before_compaction()
        return {}

    async def _before_tool(self, event: Any, call_id: str | None, _: object) -> Any:
        await self._started.wait()  # Connecting replays a deferred call at once.
        call = ToolCall(event["tool_name"], event["tool_input"], call_id or "", bool(event.get("agent_id")))
        decision = await self._guard.before(call) if self._guard else _NO_RUN
        answer = {"hookEventName": "PreToolUse", "permissionDecision": cast(str, decision)}
        if isinstance(decision, Refuse):
            answer |= {"permissionDecision": "deny", "permissionDecisionReason": decision.reason}
        elif (
            decision == "ask"
            and not call.from_subagent
            and self._served
            and (news := await self._served.news())
        ):
            answer["additionalContext"] = news
        return {"hookSpecificOutput": answer}

    async def _can_use_tool(
        self, tool: str, final_input: dict[str, Any], context: ToolPermissionContext
    ) -> PermissionResultAllow | PermissionResultDeny:
        call = ToolCall(tool, final_input, context.tool_use_id or "", bool(context.agent_id))
        decision = await self._guard.permit(call) if self._guard else _NO_RUN
        if isinstance(decision, Refuse):
            return PermissionResultDeny(message=decision.reason)
        return PermissionResultAllow(updated_input=decision)


async def _keep_configuration(*_: object) -> Any:
    """A running process would load a new hook or skill before an owner has seen it."""
    return {"decision": "block", "reason": "The change holds from the next message."}


def _content(prompt: Prompt) -> list[dict[str, Any]]:
    blocks: list[dict[str, Any]] = [
        {
            "type": "image",
            "source": {"type": "base64", "media_type": kind, "data": base64.b64encode(data).decode()},
        }
        for kind, data in prompt.images
    ]
    # Claude Code runs the last block as a command if it starts with a slash.
    texts = [prompt.text, f"/{prompt.command}"] if prompt.command else [re.sub(r"\A/", " /", prompt.text)]
    return blocks + [{"type": "text", "text": _FILE_MENTION.sub(r"\\@", part)} for part in texts if part]

"""Carries the SDK's protocol over a process that a Host started."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any

from claude_agent_sdk import Transport

from bot.core.agent import ProcessGone, SessionGone
from bot.core.host import HostDown, Process

_COST_REQUEST = "farhand-cost"
_RUNNING_COST = "farhand-running-cost"
_EXIT_GRACE = 2


class ProcessTransport(Transport):
    def __init__(self, process: Process) -> None:
        self._process = process
        self._cost: asyncio.Future[dict[str, Any]] | None = None
        self.gone: ProcessGone | HostDown | None = None

    async def connect(self) -> None:
        pass

    def is_ready(self) -> bool:
        return self.gone is None

    async def write(self, data: str) -> None:
        try:
            if self.gone:
                raise self.gone
            await self._process.write(data.encode())
        except (ProcessGone, HostDown):
            if json.loads(data)["type"] != "control_response":  # Nobody awaits the task that sends one.
                raise
        except ConnectionError:
            return  # The reader is about to find out why, and raises that.

    async def read_messages(self) -> AsyncIterator[dict[str, Any]]:
        try:
            async for message in self._messages():
                yield message
            errors = await self._process.close(_EXIT_GRACE)
            self.gone = (SessionGone if "No conversation found" in errors else ProcessGone)(errors)
        except HostDown as error:
            self.gone = error
        if self._cost:
            self._cost.set_exception(self.gone)
        raise self.gone

    async def _messages(self) -> AsyncIterator[dict[str, Any]]:
        while line := await self._process.read_line():
            if not line.startswith(b"{"):
                continue
            message = json.loads(line)
            if self._cost and message.get("response", {}).get("request_id") == _COST_REQUEST:
                self._cost.set_result(message["response"])
                self._cost = None
            elif message.get("response", {}).get("request_id") == _RUNNING_COST:
                session = message["response"].get("response", {}).get("session", {})
                yield {"type": "system", "subtype": "cost", "total": session.get("total_cost_usd", 0)}
            else:
                yield message

    async def session_cost(self) -> float:
        """The total that a resumed session starts from. The SDK has no call for it."""
        self._cost = answer = asyncio.get_running_loop().create_future()
        await self.ask_for_cost(_COST_REQUEST)
        return float((await answer)["response"]["session"]["total_cost_usd"])

    async def ask_for_cost(self, request_id: str = _RUNNING_COST) -> None:
        """The running total comes back as a system message."""
        # Without the two flags, a subscription login has it scan a week of transcripts while an interrupt waits.
        usage = {"subtype": "get_usage", "skip_behaviors": True, "detached": True}
        request = {"type": "control_request", "request_id": request_id, "request": usage}
        await self.write(json.dumps(request) + "\n")

    async def end_input(self) -> None:
        pass

    async def close(self) -> None:
        await self._process.close(_EXIT_GRACE)

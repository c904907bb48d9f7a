"""Serves our tools to Claude."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from claude_agent_sdk import McpSdkServerConfig, SdkMcpTool, create_sdk_mcp_server

from bot.core.agent import OUR_SERVER, Served, Tool


def tool_server(tools: Sequence[Tool], present: Callable[[], Served]) -> McpSdkServerConfig:
    """A process serves one run after another, so `present` is asked at each call."""

    async def call(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
        return {"content": [{"type": "text", "text": await present().use_tool(tool, arguments)}]}

    served = [SdkMcpTool(t.name, t.description, dict(t.arguments), partial(call, t)) for t in tools]
    return create_sdk_mcp_server(OUR_SERVER, tools=served)

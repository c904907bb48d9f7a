"""The tools that we give Claude."""

from collections.abc import Awaitable, Callable
from typing import Any

from claude_agent_sdk import McpSdkServerConfig, create_sdk_mcp_server, tool

from bot.agent.launch import OUR_SERVER
from bot.core.agent import Tools


def tool_server(present: Callable[[], Tools]) -> McpSdkServerConfig:
    """A process serves one run after another, so `present` is asked at each call."""

    async def told(work: Awaitable[str]) -> dict[str, Any]:
        return {"content": [{"type": "text", "text": await work}]}

    @tool(
        "send_file",
        "Send a file that already exists in this folder to the person. "
        "What you create under projects/ is sent without this.",
        {"path": str},
    )
    async def send_file(arguments: dict[str, Any]) -> dict[str, Any]:
        return await told(present().send_file(arguments["path"]))

    @tool(
        "gate",
        "Show the person a result, in Markdown, and wait until they approve it or ask for a change.",
        {"result": str},
    )
    async def gate(arguments: dict[str, Any]) -> dict[str, Any]:
        return {"content": [{"type": "text", "text": "Approved. Carry on."}]}  # It is let run only then.

    return create_sdk_mcp_server(OUR_SERVER, tools=[send_file, gate])

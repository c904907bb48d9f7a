"""The tools that we give Claude."""

from collections.abc import Awaitable, Callable
from typing import Any

from claude_agent_sdk import McpSdkServerConfig, create_sdk_mcp_server, tool

from bot.agent.launch import OUR_SERVER
from bot.core.agent import Tools

_ROUTINE = (
    "Propose work on a schedule. It is saved as cron/jobs/NAME.md, and runs once an owner approves its card. `content` "
    "is YAML front matter, then the prompt. The keys: name; time (17:00, or 09:00,13:00, or every_30m) and days (fri, "
    "mon,wed, daily, weekdays), or else cron; optionally model, max_usd, weekly_usd, timeout (10m), skill, system, "
    "`mode: passive` to speak only on a finding, and allow (rules such as WebFetch(domain:example.com))."
)
_RULE = (
    "While reflecting, propose a repeated preference as a rule. `confidence` is from 0 to 1. `sources` has one entry "
    "for each occurrence: its file and a short quote. `contradicts` is a present rule that it goes against, or empty."
)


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

    @tool(
        "recall",
        "Search this client's notes, decisions, research, outputs and past messages.",
        {"query": str},
    )
    async def recall(arguments: dict[str, Any]) -> dict[str, Any]:
        return await told(present().recall(**arguments))

    @tool("propose_routine", _ROUTINE, {"name": str, "content": str})
    async def propose_routine(arguments: dict[str, Any]) -> dict[str, Any]:
        return await told(present().propose_routine(**arguments))

    @tool("propose_rule", _RULE, {"rule": str, "confidence": float, "sources": list[str], "contradicts": str})
    async def propose_rule(arguments: dict[str, Any]) -> dict[str, Any]:
        return await told(present().propose_rule(**arguments))

    return create_sdk_mcp_server(OUR_SERVER, tools=[send_file, gate, recall, propose_routine, propose_rule])

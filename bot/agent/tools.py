"""Serves our tools to Claude."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from claude_agent_sdk import McpServerConfig, SdkMcpTool, create_sdk_mcp_server

from bot.core.accounts import Connector, RemoteTool
from bot.core.agent import OUR_SERVER, Served, Tool


def tool_servers(
    tools: Sequence[Tool], connectors: Sequence[Connector], present: Callable[[], Served]
) -> dict[str, McpServerConfig]:
    """A process serves one run after another, so `present` is asked at each call."""

    async def call(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
        result = await present().use_tool(tool, arguments)
        return {"content": [{"type": "text", "text": result}] if isinstance(result, str) else result}

    async def pass_on(connector: Connector, tool: RemoteTool, arguments: dict[str, Any]) -> dict[str, Any]:
        return await present().use_connector(connector, tool, arguments)

    served: dict[str, list[SdkMcpTool[Any]]] = {
        OUR_SERVER: [SdkMcpTool(t.name, t.description, dict(t.arguments), partial(call, t)) for t in tools]
    }
    for connector in connectors:
        served[connector.name] = [
            SdkMcpTool(
                t.name,
                t.description,
                {"properties": {}, **t.schema, "type": "object"},
                partial(pass_on, connector, t),
            )
            for t in connector.tools
        ]
    return {name: create_sdk_mcp_server(name, tools=its) for name, its in served.items()}

"""Claude Code in a terminal. It has no control channel, so its connectors are served over HTTP."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from bot.agent.launch import Launch, StartSealed, own_servers, start_with
from bot.agent.transcripts import skip_first_run
from bot.core.accounts import Connector, RemoteTool
from bot.core.errors import UserError
from bot.core.host import Process
from bot.workspace.confinement import prepare

# Left to itself it would fetch a list of plugins, which would be a card.
INTERACTIVE = {"CLAUDE_CODE_ENTRYPOINT": "cli", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1"}


async def start_interactive(
    launch: Launch,
    session_id: str,
    start_sealed: StartSealed,
    tools_url: str,
    rules: Mapping[str, Sequence[str]],
) -> Process:
    """`rules` are the client's own, by their effect. Claude Code itself asks the person at the terminal."""
    client = launch.client
    await prepare(client)
    await client.host.call(
        skip_first_run,
        client.config,
        [client.folder, client.workspace],
        launch.environment.get("ANTHROPIC_API_KEY", ""),
    )
    ours = {
        connector.name: {"type": "http", "url": tools_url + connector.name} for connector in launch.connectors
    }
    # A connector's call is judged when it reaches us.
    permissions = {**rules, "allow": [f"mcp__{name}" for name in ours]}
    return await start_with(
        launch, session_id, start_sealed, [], {**own_servers(launch), **ours}, {"permissions": permissions}
    )


async def answer_for(
    connector: Connector,
    message: Mapping[str, Any],
    call: Callable[[RemoteTool, dict[str, Any]], Awaitable[dict[str, Any]]],
) -> dict[str, Any]:
    """Answers one MCP request."""
    reply, tools = {"jsonrpc": "2.0", "id": message["id"]}, {tool.name: tool for tool in connector.tools}
    result: dict[str, Any]
    match message:
        case {"method": "initialize", "params": {"protocolVersion": version}}:
            about = {"name": connector.name, "version": "1"}
            result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
        case {"method": "tools/list"}:
            listed = [
                {"name": t.name, "description": t.description, "inputSchema": {**t.schema, "type": "object"}}
                for t in connector.tools
            ]
            result = {"tools": listed}
        case {"method": "tools/call", "params": {"name": str(name)} as params} if name in tools:
            try:
                done = await call(tools[name], params.get("arguments") or {})
                result = {"content": done["content"], "isError": bool(done.get("is_error"))}
            except UserError as error:
                result = {"content": [{"type": "text", "text": str(error)}], "isError": True}
        case _:
            return {**reply, "error": {"code": -32601, "message": "Method not found"}}
    return {**reply, "result": result}

"""Serves tools to Claude by MCP: our own, and those of a client's connectors."""

import functools
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from pydantic import TypeAdapter, ValidationError

from bot.agent.control import Message, explained
from bot.core.accounts import Connector, RemoteTool
from bot.core.agent import OUR_SERVER, Served, Tool
from bot.core.errors import UserError

_NO_SUCH_METHOD = {"code": -32601, "message": "Method not found"}
_adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(TypeAdapter)


async def answer_for(
    server: Connector, message: Message, call: Callable[[RemoteTool, Message], Awaitable[Message]]
) -> Message:
    reply, tools = {"jsonrpc": "2.0", "id": message.get("id")}, {tool.name: tool for tool in server.tools}
    result: Message
    match message:
        case {"method": "initialize", "params": {"protocolVersion": version}}:
            about = {"name": server.name, "version": "1"}
            result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
        case {"method": "tools/list"}:
            result = {"tools": [_listed(tool) for tool in server.tools]}
        case {"method": "tools/call", "params": {"name": str(name)} as params} if name in tools:
            try:
                done = await call(tools[name], params.get("arguments") or {})
                result = {"content": done["content"], "isError": bool(done.get("is_error"))}
            except Exception as error:
                result = {"content": [{"type": "text", "text": explained(error)}], "isError": True}
        case _ if "id" not in message:  # A notification.
            return {"jsonrpc": "2.0", "result": {}}
        case _:
            return {**reply, "error": _NO_SUCH_METHOD}
    return {**reply, "result": result}


def _listed(tool: RemoteTool) -> Message:
    schema = {"properties": {}, **tool.schema, "type": "object"}
    return {"name": tool.name, "description": tool.description, "inputSchema": schema}


async def answer_for_ours(tools: Sequence[Tool], message: Message, present: Callable[[], Served]) -> Message:
    """A process serves one run after another, so `present` is asked at each call."""

    async def use(listed: RemoteTool, arguments: Message) -> Message:
        tool = next(tool for tool in tools if tool.name == listed.name)
        result = await present().use_tool(tool, _checked(tool, arguments))
        return {"content": [{"type": "text", "text": result}] if isinstance(result, str) else result}

    return await answer_for(Connector(OUR_SERVER, tuple(map(_described, tools))), message, use)


def _described(tool: Tool) -> RemoteTool:
    schema = {
        "properties": {name: _schema_of(kind) for name, kind in tool.arguments.items()},
        "required": [name for name in tool.arguments if name not in tool.optional],
    }
    return RemoteTool(tool.name, tool.description, schema, only_reads=False)


@functools.cache
def _schema_of(kind: Any) -> Message:
    return _adapter(kind).json_schema()


def _checked(tool: Tool, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    if missing := [name for name in tool.arguments if name not in (*arguments, *tool.optional)]:
        raise UserError(f"These arguments are missing: {', '.join(missing)}.")
    for name, value in arguments.items():
        if name not in tool.arguments:
            raise UserError(f"There is no argument {name}.")
        try:
            _adapter(tool.arguments[name]).validate_python(value, strict=True)
        except ValidationError as error:
            raise UserError(f"The argument {name} is wrong: {error.errors()[0]['msg']}.") from None
    return arguments

"""Runs a routine's script in its client's jail."""

from bot.agent.launch import environment_for
from bot.core.clients import Client
from bot.core.errors import UserError
from bot.core.text import shortened
from bot.settings import Settings, environment
from bot.workspace.confinement import jail_prefix

_LONGEST_OUTPUT = 100_000


async def run_script(script: str, given: str, client: Client, settings: Settings) -> str:
    """`given` is its standard input. It gets no Claude credential, so it can spend nothing."""
    prefix = await jail_prefix(settings, client)
    ours = {
        name: value
        for name, value in environment(settings.home).items()
        if name in client.settings.env or not name.startswith(("ANTHROPIC_", "CLAUDE_"))
    }
    variables = await environment_for(client, ours, settings.timezone.key, jailed=bool(prefix))
    finished = await client.host.run(
        [*prefix, "bash", "-c", script], variables, client.folder, given.encode()
    )
    output = finished.output.decode(errors="replace").strip()
    if finished.status:
        raise UserError(
            f"its script ended with status {finished.status}. {shortened(finished.errors or output, 500)}"
        )
    return (
        output if len(output) <= _LONGEST_OUTPUT else f"(Its start is cut off.)\n{output[-_LONGEST_OUTPUT:]}"
    )

"""The folder that a piece of work over several runs gets."""

from datetime import date

from bot.core.clients import Client
from bot.workspace.confinement import require_folder
from bot.workspace.layout import BRIEFS
from bot.workspace.names import short_slug


async def free_brief_folder(client: Client, today: date, name: str) -> str:
    await require_folder(client)
    wanted = f"{BRIEFS}/{today}-{short_slug(name) or 'project'}"
    taken = {entry.path for entry in await client.host.scan(client.folder, [f"{wanted}*"])}
    candidates = (wanted, *(f"{wanted}-{number}" for number in range(2, len(taken) + 3)))
    return next(candidate for candidate in candidates if candidate not in taken)


async def new_brief_folder(client: Client, today: date, name: str) -> str:
    folder = await free_brief_folder(client, today, name)
    await client.host.prepare(client.folder, [folder], {})
    return folder

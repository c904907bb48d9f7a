"""How a client's notes link to each other, by `[[Name]]` or by a Markdown link."""

import asyncio
import glob
import posixpath
import re
from urllib.parse import unquote

from bot.core.clients import Client
from bot.core.errors import UserError
from bot.core.host import Entry
from bot.memory.recall import list_notes, read_note

LINK = re.compile(r"\[\[([^\[\]|#\n]+)[^\[\]\n]*\]\]|\]\(<?([^()<>:#\n]+\.(?:md|txt))\b")


class Links:
    def __init__(self) -> None:
        self._known: dict[str, dict[Entry, list[str]]] = {}

    async def graph(self, client: Client) -> tuple[list[str], list[tuple[int, int]]]:
        """The notes' paths, and each link as two positions among them."""
        entries, known = await list_notes(client), self._known.get(client.name, {})
        fresh = [entry for entry in entries if entry not in known]
        known = known | dict(
            zip(fresh, await asyncio.gather(*(_targets(client, e) for e in fresh)), strict=True)
        )
        self._known[client.name] = {entry: known[entry] for entry in entries}

        names = [_name(entry.path) for entry in entries]
        by_path = {name: at for at, name in enumerate(names)}
        by_stem = {posixpath.basename(name): at for at, name in enumerate(names)}
        links = set()
        for at, entry in enumerate(entries):
            for target in known[entry]:
                beside = posixpath.normpath(posixpath.join(posixpath.dirname(names[at]), target))
                other = by_path.get(beside, by_path.get(target, by_stem.get(target, at)))
                if other != at:
                    links.add((min(at, other), max(at, other)))
        return [entry.path for entry in entries], sorted(links)


async def note_called(client: Client, name: str, named_in: str) -> str:
    """As Obsidian finds it: beside the note that names it, from the top, or by its name alone."""
    target, notes = (
        _name(name.partition("#")[0]),
        {_name(entry.path): entry.path for entry in await list_notes(client)},
    )
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(_name(named_in)), target))
    for path in filter(
        None,
        (
            notes.get(beside),
            notes.get(target),
            *(path for key, path in notes.items() if key.endswith(f"/{target}")),
        ),
    ):
        return path
    if ".." not in name.split("/") and await client.host.scan(client.folder, [glob.escape(name)]):
        return name
    raise UserError(f"{client.name} has no note called “{name}”.")


async def _targets(client: Client, entry: Entry) -> list[str]:
    return [_name(wiki or unquote(path)) for wiki, path in LINK.findall(await read_note(client, entry) or "")]


def _name(path: str) -> str:
    return path.strip().casefold().removesuffix(".md")

"""What a client can start by name, and the requests that start it."""

from dataclasses import replace
from datetime import date

from bot.automation.systems import System, read_system
from bot.core.errors import UserError
from bot.core.work import Request
from bot.workspace.confinement import require_folder
from bot.workspace.documents import Document, Documents, read_text
from bot.workspace.front_matter import near
from bot.workspace.layout import BRIEFS, Client, slug
from bot.workspace.notes import Notes, section
from bot.workspace.skills import Skill, find_skill, skills_of


class Catalogue:
    def __init__(self, documents: Documents, notes: Notes) -> None:
        self._documents = documents
        self._notes = notes

    async def skills(self, client: Client) -> list[Skill]:
        return await skills_of(client, self._documents)

    async def system_files(self, client: Client) -> dict[str, Document]:
        found = await self._documents.layered(client, ["systems/*.[mM][dD]"])
        return {slug(file.stem): file for file in found if file.stem != "README" and file.stem[0] != "_"}

    async def system(self, client: Client, name: str) -> System | None:
        file = (await self.system_files(client)).get(slug(name))
        return read_system(file, await self.skills(client)) if file else None

    async def names(self, client: Client) -> list[str]:
        return [*await self.system_files(client), *(skill.name for skill in await self.skills(client))]

    async def skill(self, client: Client, name: str) -> Skill:
        if skill := find_skill(name, await self.skills(client)):
            return skill
        raise UserError(f"There is no skill called {name}.{near(name, await self.names(client))}")

    async def invoking(self, client: Client, skill: Skill, request: Request) -> Request:
        """Makes `request`, whose text is the arguments, run the skill."""
        learned = section(await read_text(client, await self._notes.rules_file(client)), skill.name)
        notes = [request.note, f"Corrections to earlier runs of this skill:\n{learned}" if learned else ""]
        if not skill.is_native:
            body = skill.body.replace("$ARGUMENTS", request.text)
            notes.append(f"Follow this skill, which is {skill.source.folder}/{skill.source.path}:\n{body}")
        terms = request.terms
        return replace(
            request,
            skill=skill.name,
            command=f"{skill.name} {request.text}".strip() if skill.is_native else "",
            note="\n".join(filter(None, notes)),
            terms=replace(
                terms,
                model=terms.model or ("" if skill.is_native else skill.model),
                folder=terms.folder or f"projects/{skill.name.replace(':', '-')}",
                document=terms.document or short_slug(request.text) or slug(skill.name),
            ),
        )


def short_slug(words: str) -> str:
    return "-".join(slug(words).split("-")[:5])[:40].strip("-")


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

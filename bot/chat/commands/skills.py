"""Finding, starting and judging skills and systems."""

from dataclasses import replace

from bot.approvals.questions import Questions
from bot.automation.catalogue import Catalogue, new_brief_folder
from bot.automation.chains import Chains
from bot.automation.systems import System
from bot.chat.requests import Requests
from bot.chat.visit import PAGE, Visit, button, command, page_buttons
from bot.core.calendar import Calendar
from bot.core.chains import Course
from bot.core.errors import UserError
from bot.core.messages import Button, Post, rows
from bot.core.text import bold, code, joined, lines, shortened, text
from bot.core.work import Request, Terms
from bot.store.skills import SkillUse
from bot.workspace.layout import Client, Workspace
from bot.workspace.notes import Notes


class SkillCommands:
    def __init__(
        self,
        catalogue: Catalogue,
        chains: Chains,
        requests: Requests,
        questions: Questions,
        notes: Notes,
        workspace: Workspace,
        calendar: Calendar,
    ) -> None:
        self._catalogue = catalogue
        self._chains = chains
        self._requests = requests
        self._questions = questions
        self._notes = notes
        self._workspace = workspace
        self._calendar = calendar

    @command("skills", "Pick a skill or a system", "everyone", "SEARCH | report")
    async def skills(self, visit: Visit, search: str) -> None:
        await self.page(visit, f"{search} 0")

    @button("skills", "everyone")
    async def page(self, visit: Visit, argument: str) -> None:
        search, _, number = argument.rpartition(" ")
        client, page = self._workspace.client(visit.client), int(number)
        used = await visit.store.skill_calls.counts(client.name)
        skills = sorted(
            await self._catalogue.skills(client), key=lambda s: -used.get(s.name, SkillUse()).calls
        )
        entries = [(skill.name, skill.description) for skill in skills]
        at = sum(skill.name in used for skill in skills)
        entries[at:at] = [
            (name, "A system of several steps") for name in await self._catalogue.system_files(client)
        ]
        found = [
            e for e in entries if all(word in " ".join(e).casefold() for word in search.casefold().split())
        ]
        shown = found[page * PAGE :][:PAGE]
        content = lines(*(joined(": ", [bold(name), shortened(about, 70)]) for name, about in shown))
        buttons = rows([Button(shortened(name, 40), "command", f"run {name}") for name, _ in shown], 2)
        nothing = (
            "No skill matches that." if search else "There are no skills yet. They go in .claude/skills/."
        )
        paging = page_buttons("skills", page, len(found) > (page + 1) * PAGE, f"{search} ")
        await visit.show(Post(content or text(nothing), buttons + paging))

    @command("run", "Start a skill or a system", "everyone", "NAME ARGUMENTS")
    async def run(self, visit: Visit, argument: str) -> None:
        name, *rest = argument.split(maxsplit=1) or [""]
        arguments = "".join(rest)
        if not name:
            await self.skills(visit, "")
            return
        client = self._workspace.client(visit.client)
        if not arguments and not visit.attachments and not await self._catalogue.system(client, name):
            skill = await self._catalogue.skill(client, name.removeprefix("/"))
            if skill.takes:
                prompt = f"{skill.name} needs {shortened(skill.takes, 200)}. Type it."
                await self._requests.ask_for_text(
                    visit, prompt, "start", skill.name, Button("Run without", "bare")
                )
                return
        await self.start(replace(visit, typed=arguments), name)

    @button("start", "everyone")
    async def start(self, visit: Visit, name: str) -> None:
        """What was typed is the arguments."""
        client = self._workspace.client(visit.client)
        if system := await self._catalogue.system(client, name):
            await self._start_system(visit, client, system)
            return
        skill = await self._catalogue.skill(client, name.removeprefix("/"))
        request = await self._catalogue.invoking(client, skill, Request(visit.typed, visit.attachments))
        await self._requests.submit(
            await self._requests.moved_in(visit, request.title), request, visit.sent_at
        )

    async def _start_system(self, visit: Visit, client: Client, system: System) -> None:
        if visit.attachments:
            raise UserError(
                "A system takes no files. Send the file first, and then name it in the arguments."
            )
        await self._requests.check_isolation(visit)
        folder = await new_brief_folder(client, self._calendar.today(), system.name)
        course = Course(system.name, system.text, visit.typed, system.steps, Terms(folder=folder))
        visit = await self._requests.moved_in(visit, f"{system.name} {visit.typed}")
        async with visit.store.transaction():
            await self._chains.begin(client.name, visit.person.id, visit.place, course)
            await visit.finish()

    @button("bare", "everyone")
    async def without_arguments(self, visit: Visit, argument: str) -> None:
        number = int(argument.partition(":")[0])
        if question := await self._questions.settle(number, "approved", visit.person.name, "nothing"):
            await self.start(visit, question.inquiry.argument)

    @button("rate", "everyone")
    async def rate(self, visit: Visit, argument: str) -> str:
        run_id, rating = map(int, argument.split())
        await visit.store.skill_calls.rate(await visit.store.runs.get(run_id), rating)
        return "Noted." if rating > 0 else "Noted. “Correct it…” tells the skill what to do differently."

    @button("correct", "everyone")
    async def correct(self, visit: Visit, run_id: str) -> None:
        run = await visit.store.runs.get(int(run_id))
        skill = run.request.skill
        if not visit.typed:
            await self._requests.ask_for_text(
                visit, f"What should {skill} do differently?", "correct", run_id
            )
            return
        path = await self._notes.learn(self._workspace.client(run.client), visit.typed, skill)
        await visit.reply(text("Added to ", code(path), ", for the next run of ", bold(skill), "."))

    @button("stop-chain", "everyone")
    async def stop_chain(self, visit: Visit, chain_id: str) -> str:
        return "" if await self._chains.stop(int(chain_id), visit.person.name) else "That has ended."

    @button("resume-chain", "owners")
    async def resume_chain(self, visit: Visit, chain_id: str) -> str:
        return "" if await self._chains.resume(int(chain_id)) else "That is not paused."

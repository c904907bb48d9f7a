"""Plans at three sizes."""

from bot.automation import builds
from bot.automation.catalogue import new_brief_folder, short_slug
from bot.automation.chains import Chains
from bot.chat.requests import Requests
from bot.chat.visit import PAGE, Visit, button, command, page_buttons
from bot.core.calendar import Calendar
from bot.core.chains import Course
from bot.core.errors import UserError
from bot.core.messages import Button, Post, rows
from bot.core.text import bold, code, lines, shortened, text
from bot.core.work import Request, Terms
from bot.workspace.documents import Documents
from bot.workspace.layout import BRIEFS, Workspace
from bot.workspace.notes import Notes, ticked

_BRIEF = (
    "Write the brief for a project that will take several conversations: its goal, what done means, and its "
    "steps as `- [ ]` checkboxes. Do none of the steps. Your answer is saved as its brief.md."
)


class PlanCommands:
    def __init__(
        self,
        requests: Requests,
        chains: Chains,
        documents: Documents,
        notes: Notes,
        workspace: Workspace,
        calendar: Calendar,
    ) -> None:
        self._requests = requests
        self._chains = chains
        self._documents = documents
        self._notes = notes
        self._workspace = workspace
        self._calendar = calendar

    async def _opened(self, visit: Visit, task: str) -> tuple[Visit, str]:
        await self._requests.check_isolation(visit)
        folder = await new_brief_folder(self._workspace.client(visit.client), self._calendar.today(), task)
        return await self._requests.moved_in(visit, task), folder

    @command("plan", "Plan a task, and do it once you approve", "everyone", "TASK")
    async def plan(self, visit: Visit, task: str) -> None:
        # The folder is made only once the plan is approved.
        folder = f"{BRIEFS}/{self._calendar.today()}-{short_slug(_given(task, 'plan')) or 'plan'}"
        request = Request(task, visit.attachments, terms=Terms("plan", folder=folder))
        await self._requests.submit(await self._requests.moved_in(visit, task), request, visit.sent_at)

    @command("project", "Write a brief for work over several days", "everyone", "TASK")
    async def project(self, visit: Visit, task: str) -> None:
        visit, folder = await self._opened(visit, _given(task, "project"))
        request = Request(task, visit.attachments, note=_BRIEF, terms=Terms(folder=folder, document="brief"))
        await self._requests.submit(visit, request, visit.sent_at)

    @command("build", "Plan, do and verify a large task, phase by phase", "everyone", "TASK")
    async def build(self, visit: Visit, task: str) -> None:
        if visit.attachments:
            raise UserError("A build takes no files. Send the file first, and then name it in the task.")
        visit, folder = await self._opened(visit, _given(task, "build"))
        course = Course(shortened(task, 40), "", task, (builds.PHASES,), Terms(folder=folder))
        async with visit.store.transaction():
            await self._chains.begin(visit.client, visit.person.id, visit.place, course)
            await visit.finish()

    @command("projects", "Briefs and their progress", "everyone")
    async def projects(self, visit: Visit, _: str) -> None:
        await self.page(visit, "0")

    @button("projects", "everyone")
    async def page(self, visit: Visit, argument: str) -> None:
        client, page = self._workspace.client(visit.client), int(argument)
        briefs = (await self._documents.matching(client.host, client.folder, [f"{BRIEFS}/*/brief.md"]))[::-1]
        entries, buttons = [], []
        for number, brief in list(enumerate(briefs, start=1))[page * PAGE :][:PAGE]:
            name, (done, total) = brief.path.split("/")[2], ticked(brief.content)
            entries.append(text(f"{number}. ", bold(name), f" {brief.problem or f'{done} of {total}'}"))
            if done == total and visit.person.owner:
                buttons.append(Button(f"Archive {number}", "archive", name))
        paging = page_buttons("projects", page, len(briefs) > (page + 1) * PAGE)
        content = lines(*entries) or text("There are no projects. /project TASK starts one.")
        await visit.show(Post(content, rows(buttons, 4) + paging))

    @button("archive", "owners")
    async def archive(self, visit: Visit, name: str) -> None:
        client = self._workspace.client(visit.client)
        moved = await client.host.move(client.folder, f"{BRIEFS}/{name}", f"archives/{name}")
        await self._notes.decide(client, self._calendar.today(), f"Archived {name}", "It is finished", moved)
        await visit.show(text("Archived as ", code(moved), "."))


def _given(task: str, name: str) -> str:
    if not task:
        raise UserError(f"Send /{name} and the task, as in /{name} a page for the spring offer.")
    return task

"""Asks owners to enable a routine."""

from bot.approvals.questions import US, Questions
from bot.automation.routine_cards import routine_inquiry
from bot.automation.routine_file import JOBS, read_job
from bot.automation.routines import Routine, Routines
from bot.core.calendar import Calendar
from bot.core.errors import UserError
from bot.core.messages import Place
from bot.core.work import Run
from bot.settings import Budget
from bot.store.store import Store
from bot.workspace.documents import Document
from bot.workspace.layout import Client, slug


class Offers:
    def __init__(
        self, routines: Routines, questions: Questions, store: Store, budget: Budget, calendar: Calendar
    ) -> None:
        self._routines = routines
        self._questions = questions
        self._store = store
        self._budget = budget
        self._calendar = calendar

    async def offer(self, routine: Routine, place: Place, again: bool = False) -> None:
        inquiry = routine_inquiry(routine, self._budget, self._calendar.clock.now())
        async with self._store.transaction():
            if not again and await self._store.questions.was_asked(routine.client, routine.fingerprint):
                return
            for earlier in await self._store.questions.open():
                if (earlier.inquiry.kind, earlier.inquiry.argument) == ("routine", routine.key):
                    await self._questions.settle(earlier.id, "void", US, "a newer card replaces it")
            await self._questions.ask(inquiry, routine.client, place)

    async def withdraw_needless(self, routines: list[Routine]) -> None:
        """`farhand routines enable` may have answered a card."""
        approved = {routine.fingerprint for routine in routines if routine.is_approved}
        for question in await self._store.questions.open() if approved else ():
            if question.inquiry.fingerprint in approved:
                await self._questions.settle(question.id, "void", US, "it has been enabled meanwhile")

    async def propose(self, run: Run, client: Client, name: str, content: str) -> str:
        """For Claude's tool. It adds a file, and never replaces one."""
        if run.request.terms.unattended or run.request.terms.mode == "read":
            raise UserError("This run cannot make routines. Suggest it in your answer.")
        path = f"{JOBS}/{slug(name.removesuffix('.md'))[:60] or 'routine'}.md"
        read_job(Document(client.folder, path, 0, content), client.name, self._calendar.timezone)
        if await client.host.scan(client.folder, [path]):
            raise UserError(f"{path} is there already. Edit it, or choose another name.")
        path = await client.host.create(client.folder, path, content.encode())
        await self.offer(await self._routines.get(f"{client.name}/{path.rpartition('/')[2]}"), run.place)
        return f"Saved as {path}. It stays off until an owner approves its card."

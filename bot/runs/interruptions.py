"""The question whether a run that was cut off should go on."""

from collections.abc import Awaitable, Callable

from bot.commands import Caller, button
from bot.core.errors import UserError
from bot.core.messages import Button, Post
from bot.core.people import People
from bot.core.spending import Spending
from bot.core.text import bold, italic, lines, shortened, text
from bot.core.work import Inquiry, Person, Run
from bot.questions.kinds import QuestionKind
from bot.questions.questions import Questions
from bot.store.store import Store


class ContinueQuestion(QuestionKind):
    name = "continue"
    approval = "Continued"
    denial = "Discarded"

    def __init__(
        self,
        *,
        repeat: Callable[[Run, Person], Awaitable[bool]],
        store: Store,
        people: People,
        spending: Spending,
        questions: Questions,
    ) -> None:
        self._store = store
        self._people = people
        self._spending = spending
        self._questions = questions
        self._repeat = repeat

    @button("continue", "owners")
    async def tap(self, caller: Caller, argument: str) -> str:
        async with self._store.transaction():
            question, choice = await self._questions.tapped(argument)
            notice = await self._questions.answer(
                caller, question, "approved" if choice == "yes" else "denied"
            )
            if not notice and choice == "yes" and question.run_id:
                run = await self._store.runs.get(question.run_id)
                requester = await self._people.person(run.person_id)
                if requester is None:
                    raise UserError("The person who asked for this no longer has access.")
                if question.inquiry.argument:
                    await self._spending.lift(run)
                await self._repeat(run, requester)
            return notice


def continue_inquiry(run: Run, cause: str, cap: str) -> Inquiry:
    summary = shortened(run.request.title, 200)
    card = lines(text(bold(run.client), f": {cause}"), italic(summary))
    buttons = ((Button("Continue", "continue", "yes", "good"), Button("Discard", "continue", "no", "bad")),)
    return Inquiry(
        ContinueQuestion.name,
        f"run:{run.id}",
        summary,
        Post(card, buttons, outcome="interrupted"),
        argument=cap,
    )

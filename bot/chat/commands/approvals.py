"""Answering cards."""

from bot.approvals.cards import outcome_of
from bot.approvals.questions import Questions
from bot.chat.requests import Requests
from bot.chat.visit import Visit, button, command
from bot.core.errors import UserError
from bot.core.work import Question, QuestionState
from bot.people.access import Access
from bot.runs.caps import Caps
from bot.runs.queue import RunQueue
from bot.store.store import Store


class CardButtons:
    def __init__(
        self,
        questions: Questions,
        queue: RunQueue,
        access: Access,
        requests: Requests,
        caps: Caps,
        store: Store,
    ) -> None:
        self._caps = caps
        self._requests = requests
        self._questions = questions
        self._queue = queue
        self._access = access
        self._store = store

    async def _tapped(self, argument: str) -> tuple[Question, str]:
        number, _, choice = argument.partition(":")
        return await self._store.questions.get(int(number)), choice

    async def _settle(self, visit: Visit, question: Question, state: QuestionState, answer: str = "") -> str:
        async with self._store.transaction():
            settled = await self._questions.settle(question.id, state, visit.person.name, answer)
            await visit.finish()
            return "" if settled else outcome_of(await self._store.questions.get(question.id))

    @command("approvals", "Show every open card again", "private")
    async def approvals(self, visit: Visit, _: str) -> None:
        async with self._store.transaction():
            shown = [
                q
                for q in await self._store.questions.open()
                if q.inquiry.kind != "input" and (visit.place.private or q.client == visit.client)
            ]
            for question in shown:
                await self._questions.show(question, visit.place)
            await (visit.finish() if shown else visit.reply("Nothing is waiting for you."))

    @button("answer", "owners")
    @button("trust", "owners")
    async def answer(self, visit: Visit, argument: str) -> str:
        question, choice = await self._tapped(argument)
        if choice in ("no", "why"):
            return await self._settle(visit, question, "denied", visit.typed)
        return await self._settle(visit, question, "approved", choice if choice in ("always", "run") else "")

    @button("gate", "owners")
    async def gate(self, visit: Visit, argument: str) -> str:
        async with self._store.transaction():
            question, choice = await self._tapped(argument)
            notice = await self._settle(visit, question, "approved" if choice == "yes" else "denied")
            if not notice and choice == "stop" and question.run_id:
                await self._queue.stop(await self._store.runs.get(question.run_id), visit.person.name)
            return notice

    @button("revise", "owners")
    async def revise(self, visit: Visit, argument: str) -> str:
        question, _ = await self._tapped(argument)
        if visit.typed or question.state != "open":
            return await self._settle(visit, question, "denied", visit.typed)
        await self._requests.ask_for_text(visit, "What should change? Type it.", "revise", argument)
        return ""

    @button("choose", "everyone")
    async def choose(self, visit: Visit, argument: str) -> str:
        question, choice = await self._tapped(argument)
        if choice == "skip":
            return await self._settle(visit, question, "denied")
        if question.state != "open":
            return outcome_of(question)
        picked = question.answer.split() if choice == "ticked" else [choice]
        if not picked:
            return "Tick at least one, or type an answer."
        return await self._settle(
            visit, question, "approved", ", ".join(question.inquiry.options[int(i)] for i in picked)
        )

    @button("tick", "everyone")
    async def tick(self, visit: Visit, argument: str) -> str:
        async with self._store.transaction():
            question, choice = await self._tapped(argument)
            if question.state != "open":
                return outcome_of(question)
            await self._questions.tick(question, choice)
            await visit.finish()
            return ""

    @button("continue", "owners")
    async def carry_on(self, visit: Visit, argument: str) -> str:
        async with self._store.transaction():
            question, choice = await self._tapped(argument)
            notice = await self._settle(visit, question, "approved" if choice == "yes" else "denied")
            if not notice and choice == "yes" and question.run_id:
                run = await self._store.runs.get(question.run_id)
                requester = await self._access.person(run.person_id)
                if requester is None:
                    raise UserError("The person who asked for this no longer has access.")
                if question.inquiry.argument:
                    await self._caps.lift(run)
                await self._queue.repeat(run, requester)
            return notice

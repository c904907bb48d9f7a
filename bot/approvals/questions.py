"""Asks people, settles each question once, and keeps every copy of its card true."""

import asyncio
from dataclasses import replace

from bot.approvals.cards import open_card, settled_card, trust_inquiry
from bot.core.calendar import Calendar
from bot.core.clock import DAY, HOUR, MINUTE
from bot.core.messages import Place, Post
from bot.core.secrets import Secrets
from bot.core.text import Text, italic, lines, text
from bot.core.work import Inquiry, Question, QuestionState
from bot.outbox.outbox import Outbox, Priority
from bot.people.access import Access
from bot.store.store import Store
from bot.workspace.instructions import Extension, ExtensionKind

RECALL_AFTER = 3 * HOUR
EXPIRE_AFTER = 3 * DAY
US = "Farhand"


def card_subject(question_id: int) -> str:
    return f"question:{question_id}"


def _lifetime(question: Question) -> float:
    """A forgotten request for input must not swallow a later message."""
    return 15 * MINUTE if question.inquiry.kind == "input" else EXPIRE_AFTER


class Questions:
    def __init__(
        self, store: Store, outbox: Outbox, access: Access, secrets: Secrets, calendar: Calendar
    ) -> None:
        self._calendar = calendar
        self._store = store
        self._outbox = outbox
        self._access = access
        self._secrets = secrets
        self._clock = calendar.clock

    async def ask(
        self, inquiry: Inquiry, client: str, place: Place, run_id: int | None = None, can_wait: bool = False
    ) -> Question:
        inquiry = replace(
            inquiry, summary=self._secrets.mask(inquiry.summary), card=self._outbox.masked(inquiry.card)
        )
        async with self._store.transaction():
            question = await self._store.questions.add(inquiry, client, place, run_id)
            places = await self._places(question)
            unattended = run_id and (await self._store.runs.get(run_id)).request.terms.unattended
            for card_place in places:
                await self.show(question, card_place, can_wait=can_wait or bool(unattended))
            if (run_id or inquiry.kind == "gate") and place not in places and not unattended:
                await self._outbox.say(place, "This needs an owner's go-ahead. I have asked.", client)
            return question

    async def _places(self, question: Question) -> list[Place]:
        if question.inquiry.kind in ("choice", "input"):
            return [question.place]
        return await self._access.card_places(question.place, question.client)

    async def show(self, question: Question, place: Place, heading: str = "", can_wait: bool = False) -> None:
        card = open_card(question)
        not_before = self._calendar.held_until() if can_wait else 0
        card = replace(card, text=lines(italic(heading), card.text), not_before=not_before)
        await self._outbox.say(place, card, question.client, card_subject(question.id), Priority.CARD)

    async def settle(
        self, question_id: int, state: QuestionState, by: str, answer: str = ""
    ) -> Question | None:
        """Returns the question to the first caller, and None to every later one."""
        async with self._store.transaction():
            question = await self._store.questions.settle(question_id, state, answer, by)
            if question is None:
                return None
            always = question.inquiry.kind == "call" and (state, answer) == ("approved", "always")
            granted = question.inquiry.rules if always else ()
            for rule in granted:
                await self._store.grants.add(question.client, "allow", rule, by)
            await self._outbox.revise_all(card_subject(question.id), settled_card(question))
            await self._store.audit.add(
                client=question.client,
                run_id=question.run_id,
                who=by,
                what=question.inquiry.summary,
                decision=state,
                rule=self._secrets.mask(" ".join([f"card {question.id}", answer, *granted]).strip()),
            )
            return question

    async def tell_owners(self, notice: Text | str) -> None:
        for place in await self._access.owner_chats():
            await self._outbox.say(place, Post(text(notice), not_before=self._calendar.held_until()))

    async def withdraw_for(self, run_id: int, cause: str) -> None:
        for question in await self._store.questions.of_run(run_id):
            await self.settle(question.id, "void", US, cause)

    async def tick(self, question: Question, option: str) -> None:
        selection = " ".join(sorted({option} ^ set(question.answer.split())))
        async with self._store.transaction():
            await self._store.questions.set_selection(question.id, selection)
            await self._outbox.revise_all(
                card_subject(question.id), open_card(replace(question, answer=selection))
            )

    async def wait(self, question: Question, until: float, give_up: asyncio.Event) -> Question:
        """Returns it as it then stands, settled or not. Whoever sets `give_up` announces "questions"."""
        with self._store.watch("questions") as changed:
            while True:
                changed.clear()
                question = await self._store.questions.get(question.id)
                if question.state != "open" or give_up.is_set() or self._clock.now() >= until:
                    return question
                await self._clock.wait(changed, until)

    async def trusted(
        self, extensions: tuple[Extension, ...], client: str, place: Place
    ) -> frozenset[ExtensionKind]:
        """The kinds that an owner has approved as they now read. Asks about the others, once."""
        approved = set()
        earlier = await self._store.questions.of_trust(client) if extensions else []
        for extension in extensions:
            inquiry = trust_inquiry(extension, client)
            states = {q.state for q in earlier if q.inquiry.fingerprint == inquiry.fingerprint}
            if "approved" in states:
                approved.add(extension.kind)
            elif states.isdisjoint({"open", "denied"}):
                await self._ask_about_trust(inquiry, client, place)
        return frozenset(approved)

    async def _ask_about_trust(self, inquiry: Inquiry, client: str, place: Place) -> None:
        async with self._store.transaction():
            for other in await self._store.questions.of_trust(client):
                if other.state == "open" and other.inquiry.fingerprint == inquiry.fingerprint:
                    return  # Another conversation of the client was quicker.
                if other.inquiry.summary == inquiry.summary:
                    await self.settle(other.id, "void", US, "they have changed since")
            await self.ask(inquiry, client, place)

    async def tend(self) -> None:
        """Recalls each open question once, and lets it expire."""
        with self._store.watch("questions") as changed:
            while True:
                changed.clear()
                now = self._clock.now()
                deadlines = []
                for question in await self._store.questions.open():
                    deadlines += [
                        question.created_at + RECALL_AFTER,
                        question.created_at + _lifetime(question),
                    ]
                    if deadlines[-1] <= now:
                        await self.settle(question.id, "expired", US)
                if any(deadline <= now for deadline in deadlines):
                    await self._recall(now)
                await self._clock.wait(changed, min((at for at in deadlines if at > now), default=None))

    async def _recall(self, now: float) -> None:
        async with self._store.transaction():
            for question in await self._store.questions.take_for_recall(now - RECALL_AFTER):
                cards = await self._store.outbox.about(card_subject(question.id))
                is_unseen = any(card.post and card.post.not_before > now for card in cards)
                for place in [] if is_unseen else await self._places(question):
                    await self.show(question, place, "Still waiting", can_wait=True)

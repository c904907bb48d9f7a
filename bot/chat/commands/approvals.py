"""Answering cards, and the rules and record that they leave."""

from datetime import datetime
from zoneinfo import ZoneInfo

from bot.approvals.cards import outcome_of
from bot.approvals.questions import Questions
from bot.approvals.rules import typed_rule
from bot.chat.requests import Requests
from bot.chat.visit import PAGE, Visit, button, command, page_buttons
from bot.core.errors import UserError
from bot.core.messages import Button, Post, rows
from bot.core.text import Text, bold, code, italic, lines, shortened, text
from bot.core.work import Question, QuestionState
from bot.people.access import Access
from bot.runs.caps import Caps
from bot.runs.queue import RunQueue
from bot.settings import Settings
from bot.store.grants import Effect
from bot.store.store import Store

_EFFECTS: dict[str, Effect] = {"allow": "allow", "ask": "ask", "deny": "deny"}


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


class RuleCommands:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._timezone: ZoneInfo = settings.timezone

    @command("rules", "List, add and revoke this client's rules", "private", "allow | ask | deny RULE")
    async def rules(self, visit: Visit, argument: str) -> None:
        verb, _, source = argument.partition(" ")
        if argument and verb.casefold() not in _EFFECTS:
            raise UserError("To add a rule, send for example /rules allow Bash(npm test:*). Also: ask, deny.")
        async with self._store.transaction():
            if argument:
                effect, rule = _EFFECTS[verb.casefold()], typed_rule(source).source
                await self._store.grants.add(visit.client, effect, rule, visit.person.name)
                await self._record(visit, f"{effect} {rule}", "granted")
            await self.rules_page(visit, "0")

    @button("rules", "private")
    async def rules_page(self, visit: Visit, argument: str) -> None:
        page, client = int(argument), visit.client
        revocable: list[tuple[Text, str]] = [
            (text(f"{grant.effect} ", code(grant.rule), f" ({grant.granted_by})"), f"grant {grant.id}")
            for grant in await self._store.grants.of_client(client)
        ] + [
            (
                text(f"{question.state}: {question.inquiry.summary} ({question.decided_by})"),
                f"trust {question.id}",
            )
            for question in await self._store.questions.of_trust(client)
            if question.state in ("approved", "denied")
        ]
        shown = list(enumerate(revocable, start=1))[page * PAGE :][:PAGE]
        section = self._settings.for_client(client)
        fixed = [
            text(f"{effect} ", code(rule), " (farhand.toml)")
            for effect in _EFFECTS
            for rule in getattr(section, effect)
        ]
        content = lines(
            text("Rules for ", bold(client)),
            *(text(f"{number}. ", line) for number, (line, _) in shown),
            *fixed,
            "" if revocable or fixed else "None yet. Tap Always on a card, or send /rules allow RULE.",
        )
        buttons = [Button(f"Revoke {number}", "revoke", target) for number, (_, target) in shown]
        await visit.show(
            Post(content, rows(buttons, 4) + page_buttons("rules", page, len(revocable) > (page + 1) * PAGE))
        )

    @button("revoke", "private")
    async def revoke(self, visit: Visit, argument: str) -> None:
        kind, number = argument.split()
        async with self._store.transaction():
            if kind == "trust":
                await self._store.questions.revoke(int(number))
                await self._record(
                    visit, (await self._store.questions.get(int(number))).inquiry.summary, "revoked"
                )
            elif grant := await self._store.grants.revoke(int(number)):
                await self._record(visit, f"{grant.effect} {grant.rule}", "revoked")
            await self.rules_page(visit, "0")

    async def _record(self, visit: Visit, what: str, decision: str) -> None:
        await self._store.audit.add(
            client=visit.client, who=visit.person.name, what=what, decision=decision, rule="/rules"
        )

    @command("audit", "Show this client's latest decisions", "private")
    async def audit(self, visit: Visit, _: str) -> None:
        await self.audit_page(visit, "0")

    @button("audit", "private")
    async def audit_page(self, visit: Visit, argument: str) -> None:
        page = int(argument)
        found = await self._store.audit.recent(visit.client, PAGE + 1, page * PAGE)
        entries = [
            lines(
                text(
                    f"{datetime.fromtimestamp(entry.at, self._timezone):%d %b %H:%M} ",
                    bold(entry.decision),
                    f" by {entry.who}",
                ),
                text(code(shortened(entry.what, 80)), " ", italic(shortened(entry.rule, 40))),
            )
            for entry in found[:PAGE]
        ]
        content = lines(*entries) or text("No decisions yet.")
        await visit.show(Post(content, page_buttons("audit", page, len(found) > PAGE)))

"""What Claude remembers of a client."""

from bot.chat.requests import Requests
from bot.chat.visit import PAGE, Visit, button, command, page_buttons
from bot.core.calendar import Calendar
from bot.core.errors import UserError
from bot.core.messages import Button, Post, rows
from bot.core.text import bold, code, italic, lines, paragraphs, shortened, text
from bot.core.work import Request, Terms
from bot.memory import reflection
from bot.memory.memory import Memory
from bot.people.access import Access
from bot.runs.briefing import Briefing
from bot.workspace.documents import read_text
from bot.workspace.layout import Client, Workspace
from bot.workspace.notes import (
    DECISIONS,
    RULE_FILES,
    TODO,
    Notes,
    items,
    listed,
    one_line,
    section,
    with_item,
    without_item,
)


class MemoryCommands:
    def __init__(
        self,
        memory: Memory,
        notes: Notes,
        briefing: Briefing,
        requests: Requests,
        workspace: Workspace,
        access: Access,
        calendar: Calendar,
    ) -> None:
        self._access = access
        self._memory = memory
        self._notes = notes
        self._briefing = briefing
        self._requests = requests
        self._workspace = workspace
        self._calendar = calendar

    def _client(self, visit: Visit) -> Client:
        return self._workspace.client(visit.client)

    @command("remember", "Add a rule for this client", "everyone", "RULE")
    async def remember(self, visit: Visit, rule: str) -> None:
        if not rule:
            raise UserError("Send /remember and the rule, as in /remember Use British spelling.")
        path = await self._notes.learn(self._client(visit), rule)
        await visit.reply(text("Added to ", code(path), ". It holds from your next message."))

    @command("forget", "Remove a rule", "owners", "WORDS")
    async def forget(self, visit: Visit, words: str) -> None:
        rules = await self._rules(visit, words)
        await (
            self.remove(visit, rules[0])
            if words and len(rules) == 1
            else self.rules_page(visit, f"{words} 0")
        )

    async def _rules(self, visit: Visit, words: str) -> list[str]:
        wanted, found = one_line(words).casefold(), []
        for path in RULE_FILES:
            written = (await read_text(self._client(visit), path)).splitlines()
            found += [
                r.words
                for r in listed(written, with_children=False)
                if wanted in one_line(" ".join(written[r.lines])).casefold()
            ]
        return list(dict.fromkeys(found))

    @button("rules-to-forget", "owners")
    async def rules_page(self, visit: Visit, argument: str) -> None:
        words, _, number = argument.rpartition(" ")
        page, rules = int(number), await self._rules(visit, words)
        shown = list(enumerate(rules, start=1))[page * PAGE :][:PAGE]
        buttons = rows([Button(f"Forget {at}", "forget", rule) for at, rule in shown], 4)
        paging = page_buttons("rules-to-forget", page, len(rules) > (page + 1) * PAGE, f"{words} ")
        content = lines(*(f"{at}. {shortened(rule, 200)}" for at, rule in shown)) or text(
            "There is no such rule."
        )
        await visit.show(Post(content, buttons + paging))

    @button("forget", "owners")
    async def remove(self, visit: Visit, rule: str) -> None:
        client = self._client(visit)
        for path in RULE_FILES:
            await self._notes.change(client, path, lambda old: without_item(old, rule, with_children=False))
        await visit.show(text("Forgotten: ", italic(rule)))
        await self._memory.recall.forget(client)

    @command("decide", "Log a decision", "everyone", "DECISION | REASONING | CONTEXT")
    async def decide(self, visit: Visit, words: str) -> None:
        if not words:
            raise UserError("Send /decide DECISION | REASONING | CONTEXT. The last two are optional.")
        decision, reasoning, context, *_ = [*(part.strip() for part in words.split("|", 2)), "", ""]
        await self._notes.decide(
            self._client(visit),
            self._calendar.today(),
            decision,
            reasoning or "not given",
            context or f"from {visit.person.name}",
        )
        await visit.reply(text("Logged in ", code(DECISIONS), "."))

    @command("todo", "Show the to-do list, or add to it", "everyone", "TASK")
    async def todo(self, visit: Visit, task: str) -> None:
        client = self._client(visit)
        if task:
            await self._notes.change(
                client, TODO, lambda old: with_item(old, "Now", f"- [ ] {one_line(task)}")
            )
        content = await read_text(client, TODO)
        done = items(section(content, "Done"))
        everything = [item for mark, item in items(content) if mark in ("", " ") and (mark, item) not in done]
        now = [item for _, item in items(section(content, "Now")) if item in everything]
        groups = {"Now": now, "Later" if now else "To do": [item for item in everything if item not in now]}
        shown = (
            lines(bold(title), *(f"☐ {item}" for item in group)) for title, group in groups.items() if group
        )
        await visit.reply(paragraphs(*shown) or "Nothing to do. /todo TASK adds one.")

    @command("recall", "Search this client's notes and past messages", "everyone", "QUERY")
    async def recall(self, visit: Visit, query: str) -> None:
        if not query:
            raise UserError("Send /recall and what to look for.")
        only_from = await self._access.confined_to(visit.place, visit.client)
        found = await self._memory.recall.search(self._client(visit), query, only_from=only_from)
        quotes = [
            lines(text(bold(quote.day), " ", code(quote.source)), quote.words) for quote in found.quotes
        ]
        await visit.reply(paragraphs(paragraphs(*quotes) or "I found nothing.", italic(found.remark)))

    @command("reflect", "Look for preferences that should be rules", "owners")
    async def reflect(self, visit: Visit, _: str) -> None:
        request = Request("Reflect on the logs.", note=reflection.PROMPT, terms=Terms("read"))
        await self._requests.submit(await self._requests.moved_in(visit, "Reflection"), request)

    @command("context", "Show what Claude is given", "private")
    async def context(self, visit: Visit, _: str) -> None:
        client = self._client(visit)
        conversation = await self._memory.situate(
            await visit.store.conversations.present(visit.place, client.name), client
        )
        given = await self._briefing.system_prompt(client, conversation)
        await visit.reply(Post(text(given), source=given))

"""What Claude remembers of a client."""

from bot.approvals.denials import Denials
from bot.chat.requests import Requests
from bot.commands import PAGE, Caller, button, command, page_buttons
from bot.core.calendar import Calendar
from bot.core.clients import Client, Clients
from bot.core.errors import UserError
from bot.core.messages import Button, Post, rows
from bot.core.text import bold, code, italic, lines, paragraphs, shortened, text
from bot.core.work import ROOT, Request, Run, Terms
from bot.memory import reflection
from bot.memory.history import History
from bot.memory.notebook import add_task, log_decision, open_tasks, tick_task
from bot.memory.recall import Reach, Recall
from bot.runs.hooks import Readers
from bot.runs.launcher import Launcher
from bot.store.store import Store
from bot.workspace.documents import read_text
from bot.workspace.notes import (
    DECISIONS,
    RULE_FILES,
    TODO,
    Notes,
    listed,
    one_line,
    without_item,
)


class MemoryCommands:
    def __init__(
        self,
        *,
        recall: Recall,
        history: History,
        store: Store,
        clients: Clients,
        requests: Requests,
        launcher: Launcher,
        notes: Notes,
        calendar: Calendar,
        denials: Denials,
    ) -> None:
        self._denials = denials
        self._store = store

        self._clients = clients
        self._requests = requests
        self._launcher = launcher
        self._notes = notes
        self._calendar = calendar
        self._recall = recall
        self._history = history

    def _client(self, caller: Caller) -> Client:
        return self._clients.client(caller.client)

    @command("remember", "Add a rule for this client", "everyone", "RULE")
    async def remember(self, caller: Caller, rule: str) -> None:
        if not rule:
            raise UserError("Send /remember and the rule, as in /remember Use British spelling.")
        path = await self._notes.learn(self._client(caller), rule)
        has_clients = caller.client == ROOT and len(self._clients.names()) > 1
        extent = (
            "for the root alone, and for no client. A rule for all of them goes in context/USER.md"
            if has_clients
            else f"for {caller.client}"
        )
        await caller.reply(text("Added to ", code(path), f". It holds from your next message, {extent}."))

    @command("forget", "Remove a rule", "owners", "WORDS")
    async def forget(self, caller: Caller, words: str) -> None:
        rules = await self._rules(caller, words)
        await (
            self.remove(caller, rules[0])
            if words and len(rules) == 1
            else self.rules_page(caller, f"{words} 0")
        )

    async def _rules(self, caller: Caller, words: str) -> list[str]:
        wanted, found = one_line(words).casefold(), []
        for path in RULE_FILES:
            await self._denials.check(caller, self._client(caller), path)
            written = (await read_text(self._client(caller), path)).splitlines()
            found += [
                r.words
                for r in listed(written, with_children=False)
                if wanted in one_line(" ".join(written[r.lines])).casefold()
            ]
        return list(dict.fromkeys(found))

    @button("rules-to-forget", "owners")
    async def rules_page(self, caller: Caller, argument: str) -> None:
        words, _, number = argument.rpartition(" ")
        page, rules = int(number), await self._rules(caller, words)
        shown = list(enumerate(rules, start=1))[page * PAGE :][:PAGE]
        buttons = rows([Button(f"Forget {at}", "forget", rule) for at, rule in shown], 4)
        paging = page_buttons("rules-to-forget", page, len(rules) > (page + 1) * PAGE, f"{words} ")
        content = lines(*(f"{at}. {shortened(rule, 200)}" for at, rule in shown)) or text(
            "There is no such rule."
        )
        await caller.show(Post(content, buttons + paging))

    @button("forget", "owners")
    async def remove(self, caller: Caller, rule: str) -> None:
        client = self._client(caller)
        for path in RULE_FILES:
            await self._notes.change(client, path, lambda old: without_item(old, rule, with_children=False))
        await caller.show(text("Forgotten: ", italic(rule)))
        await self._recall.forget(client)

    @command("decide", "Log a decision", "everyone", "DECISION | REASONING | CONTEXT")
    async def decide(self, caller: Caller, words: str) -> None:
        if not words:
            raise UserError("Send /decide DECISION | REASONING | CONTEXT. The last two are optional.")
        decision, reasoning, context, *_ = [*(part.strip() for part in words.split("|", 2)), "", ""]
        await log_decision(
            self._notes,
            self._client(caller),
            self._calendar.today(),
            caller.person.name,
            decision,
            reasoning,
            context,
        )
        await caller.reply(text("Logged in ", code(DECISIONS), "."))

    @command("todo", "Show the to-do list, add to it or tick a task", "everyone", "TASK | done TASK")
    async def todo(self, caller: Caller, task: str) -> None:
        client = self._client(caller)
        await self._denials.check(caller, client, TODO)
        verb, _, finished = one_line(task).partition(" ")
        if verb.casefold().rstrip(":") == "done":
            await tick_task(self._notes, client, finished)
        elif task:
            await add_task(self._notes, client, task)
        groups = await open_tasks(client)
        shown = (lines(bold(title), *(f"☐ {item}" for item in group)) for title, group in groups.items())
        await caller.reply(paragraphs(*shown) or "Nothing to do. /todo TASK adds one.")

    @command("recall", "Search this client's notes and past messages", "everyone", "QUERY")
    async def recall(self, caller: Caller, query: str) -> None:
        if not query:
            raise UserError("Send /recall and what to look for.")
        client = self._client(caller)
        reach = Reach(
            await self._denials.at(caller.place, client),
            await self._history.visible_to(Readers(caller.place), client.name),
        )
        found = await self._recall.search(client, query, reach=reach)
        quotes = [
            lines(text(bold(quote.day), " ", code(quote.source)), quote.words) for quote in found.quotes
        ]
        await caller.reply(paragraphs(paragraphs(*quotes) or "I found nothing.", italic(found.remark)))

    async def recall_for_claude(self, run: Run, client: Client, query: str) -> str:
        reach = Reach(
            await self._denials.of(client, any_file=True),
            await self._history.visible_to(Readers.of(run), client.name),
        )
        found = await self._recall.search(client, query, 8, reach)
        quotes = [f"{quote.day}, {quote.source}: {quote.words}" for quote in found.quotes]
        return "\n".join([*(quotes or ["Nothing was found."]), found.remark]).strip()

    @command("reflect", "Look for new rules, and bring the wiki up to date", "owners")
    async def reflect(self, caller: Caller, _: str) -> None:
        request = Request(
            "Reflect on the logs.", caller.attachments, note=reflection.PROMPT, terms=Terms("read")
        )
        await self._requests.submit(await self._requests.moved_in(caller, "Reflection"), request)

    @command("context", "Show what Claude is given", "private")
    async def context(self, caller: Caller, _: str) -> None:
        client = self._client(caller)
        conversation = await self._store.conversations.present(caller.place, client.name)
        given = await self._launcher.system_prompt(client, conversation, caller.place)
        await caller.reply(Post(text(given), source=given))

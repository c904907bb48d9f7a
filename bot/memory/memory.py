"""What a run reads from its client's memory, and leaves in it."""

import logging
from collections.abc import Sequence

from bot.core.calendar import Calendar
from bot.core.clients import Client, Clients
from bot.core.errors import UserError
from bot.core.secrets import Secrets
from bot.core.text import shortened
from bot.core.work import OPEN_STATES, SILENT, Conversation, Run
from bot.memory.context import RULES_BUDGET, situation, within_budget
from bot.outputs.table import OutputTable
from bot.runs.hooks import RunWatcher
from bot.store.store import Store
from bot.workspace.documents import Documents
from bot.workspace.notes import GENERAL_RULES, RULE_FILES, Notes, with_item, with_section_last

log = logging.getLogger(__name__)


class Memory(RunWatcher):
    def __init__(
        self,
        *,
        store: Store,
        clients: Clients,
        outputs: OutputTable,
        documents: Documents,
        notes: Notes,
        secrets: Secrets,
        calendar: Calendar,
    ) -> None:
        self._store = store
        self._clients = clients
        self._outputs = outputs
        self._documents = documents
        self._notes = notes
        self._secrets = secrets
        self._calendar = calendar

    async def for_prompt(
        self, client: Client, conversation: Conversation, notes: Sequence[tuple[str, str]]
    ) -> str:
        # The end of a long file is kept, and a skill is given its own section anyway.
        rules = [
            (name, with_section_last(content, GENERAL_RULES) if name in RULE_FILES else content)
            for name, content in notes
        ]
        return within_budget(rules, RULES_BUDGET) + await self._situation(conversation, client)

    async def _situation(self, conversation: Conversation, client: Client) -> str:
        """Worked out once, so that the prompt cache and the warm process last the conversation."""
        if conversation.situation:
            return conversation.situation
        last_used = await self._store.conversations.last_used(client.name, other_than=conversation.id)
        given = await situation(client, self._documents, self._calendar.today(), last_used)
        await self._store.conversations.set_situation(conversation.id, given)
        return given

    @property
    def _daily_note(self) -> str:
        return f"context/memory/{self._calendar.today()}.md"

    def _line(self, content: str, limit: int) -> str:
        return shortened(self._secrets.mask(content), limit)

    async def after_attempt(self, run: Run) -> None:
        """Adds a line to the daily log."""
        if run.state in OPEN_STATES or (
            run.request.origin.reports_itself and run.answer.rstrip().endswith(SILENT)
        ):
            return
        outcome = run.cause or run.answer
        files = ", ".join((await self._outputs.of_run(run.id))[:10])
        entry = f"- {self._calendar.now():%H:%M} {self._line(run.request.title, 200)} → {run.state}"
        entry += f": {self._line(outcome, 300)}" if outcome else ""
        entry += f" ({self._line(files, 1000)})" if files else ""
        try:
            await self._notes.append(self._clients.client(run.client), self._daily_note, entry, "Log")
        except (UserError, OSError) as error:
            log.warning("the daily log was not written: %s", error)

    async def before_compaction(self, run: Run, client: Client) -> None:
        """Saves the latest exchanges and whatever is unfinished, at no model cost."""
        runs = [
            other
            for other in await self._store.runs.of_conversation(run.conversation_id, 8)
            if other.request.command != "compact"
        ]
        threads = [
            f"- {self._line(other.request.title, 300)} → {self._line(other.answer[-300:], 300) or other.state}"
            for number, other in enumerate(runs)
            if number < 3 or other.state != "done"
        ]
        if threads:
            added = "\n".join(reversed(threads))
            await self._notes.change(
                client, self._daily_note, lambda old: with_item(old, "Open threads", added)
            )

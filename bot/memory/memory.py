"""What a run reads from its client's memory, and leaves in it."""

import logging
from dataclasses import replace

from bot.core.calendar import Calendar
from bot.core.errors import UserError
from bot.core.secrets import Secrets
from bot.core.text import shortened
from bot.core.work import OPEN_STATES, SILENT, Conversation, Run
from bot.memory.context import situation
from bot.memory.recall import Recall
from bot.store.store import Store
from bot.workspace.documents import Documents
from bot.workspace.layout import Client, Workspace
from bot.workspace.notes import Notes, with_item

log = logging.getLogger(__name__)


class Memory:
    def __init__(
        self,
        recall: Recall,
        documents: Documents,
        notes: Notes,
        workspace: Workspace,
        store: Store,
        secrets: Secrets,
        calendar: Calendar,
    ) -> None:
        self.recall = recall
        self._documents = documents
        self._notes = notes
        self._workspace = workspace
        self._store = store
        self._secrets = secrets
        self._calendar = calendar

    async def situate(self, conversation: Conversation, client: Client) -> Conversation:
        """Done once, so that the prompt cache and the warm process last the conversation."""
        if conversation.situation:
            return conversation
        last_used = await self._store.conversations.last_used(client.name, other_than=conversation.id)
        given = await situation(client, self._documents, self._calendar.today(), last_used)
        await self._store.conversations.set_situation(conversation.id, given)
        return replace(conversation, situation=given)

    @property
    def _daily_note(self) -> str:
        return f"context/memory/{self._calendar.today()}.md"

    def _line(self, content: str, limit: int) -> str:
        return shortened(self._secrets.mask(content), limit)

    async def log(self, run: Run) -> None:
        if run.state in OPEN_STATES or (run.request.firing and run.answer.rstrip().endswith(SILENT)):
            return
        outcome = run.cause or run.answer
        files = ", ".join((await self._store.outputs.of_run(run.id))[:10])
        entry = f"- {self._calendar.now():%H:%M} {self._line(run.request.title, 200)} → {run.state}"
        entry += f": {self._line(outcome, 300)}" if outcome else ""
        entry += f" ({self._line(files, 1000)})" if files else ""
        try:
            await self._notes.append(self._workspace.client(run.client), self._daily_note, entry, "Log")
        except (UserError, OSError) as error:
            log.warning("the daily log was not written: %s", error)

    async def save_open_threads(self, run: Run, client: Client) -> None:
        """The latest exchanges and whatever is unfinished, at no model cost."""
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

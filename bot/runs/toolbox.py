"""What our own tools do during one run."""

import posixpath
from collections.abc import Awaitable, Callable

from bot.approvals.questions import Questions
from bot.core.errors import UserError
from bot.core.host import within
from bot.core.work import Run
from bot.memory.memory import Memory
from bot.memory.reflection import rule_inquiry
from bot.outbox.outbox import Outbox
from bot.people.access import Access
from bot.runs.filing import Filing, content_digest
from bot.store.store import Store
from bot.workspace.layout import Client

ProposeRoutine = Callable[[Run, Client, str, str], Awaitable[str]]


class Toolbox:
    def __init__(
        self,
        run: Run,
        client: Client,
        upload_limit: int,
        filing: Filing,
        outbox: Outbox,
        memory: Memory,
        questions: Questions,
        store: Store,
        access: Access,
        propose_routine: ProposeRoutine,
    ) -> None:
        self._propose_routine = propose_routine
        self._memory = memory
        self._questions = questions
        self._store = store
        self._access = access
        self.sent: set[str] = set()
        self._run = run
        self._client = client
        self._upload_limit = upload_limit
        self._filing = filing
        self._outbox = outbox

    async def send_file(self, path: str) -> str:
        client = self._client
        relative = posixpath.relpath(path, client.folder) if within(path, client.folder) else path
        try:
            data = await client.host.read(client.folder, relative, self._upload_limit)
        except OSError as error:
            raise UserError(
                f"{path} was not sent: {error.strerror}. Only files in this folder can be."
            ) from error
        if not data:
            raise UserError(f"{path} was not sent: it is empty.")
        await self._outbox.say(self._run.place, await self._filing.as_post(relative, data), client.name)
        self.sent.add(content_digest(data))
        return f"{relative} is on its way to the person."

    async def recall(self, query: str) -> str:
        only_from = await self._access.confined_to(self._run.place, self._client.name)
        found = await self._memory.recall.search(self._client, query, 8, only_from)
        quotes = [f"{quote.day}, {quote.source}: {quote.words}" for quote in found.quotes]
        return "\n".join([*(quotes or ["Nothing was found."]), found.remark]).strip()

    async def propose_routine(self, name: str, content: str) -> str:
        return await self._propose_routine(self._run, self._client, name, content)

    async def propose_rule(self, rule: str, confidence: float, sources: list[str], contradicts: str) -> str:
        client = self._client.name
        inquiry = rule_inquiry(client, rule, confidence, sources, contradicts)
        if await self._store.questions.was_asked(client, inquiry.fingerprint):
            return "That was proposed before."
        await self._questions.ask(
            inquiry, client, self._run.place, can_wait=self._run.request.terms.unattended
        )
        return "An owner will be asked. Do not add it yourself."

    async def save_open_threads(self) -> None:
        await self._memory.save_open_threads(self._run, self._client)

"""Finds what a run made, files it, and copies it for sending."""

import glob
import hashlib
import posixpath
from collections import defaultdict
from collections.abc import Mapping

from bot.approvals.gates import approved_plan
from bot.approvals.paths import is_secret
from bot.core.calendar import Calendar
from bot.core.channel import Channel, upload_limit
from bot.core.clients import Client
from bot.core.errors import UserError
from bot.core.host import Entry, within
from bot.core.messages import Post
from bot.core.text import code, counted, text
from bot.core.work import SILENT, Run
from bot.outbox.outbox import Outbox
from bot.outputs.table import OutputTable
from bot.outputs.write_windows import WriteWindow, WriteWindowTable
from bot.runs.hooks import FilesToSend
from bot.store.store import Store
from bot.workspace.layout import BRIEFS, GENERAL, INBOX
from bot.workspace.names import dated, is_stray_document

MOST_ATTACHED = 10
_CLOCK_SLACK = 0.05  # A host reports the time a little early, so as never to miss a file.


class Filing:
    def __init__(
        self,
        *,
        channels: Mapping[str, Channel],
        store: Store,
        outbox: Outbox,
        outputs: OutputTable,
        calendar: Calendar,
    ) -> None:
        self._channels = channels
        self._store = store
        self._outbox = outbox
        self._outputs = outputs
        self._calendar = calendar
        self._windows = WriteWindowTable(store.database)
        self._sent: defaultdict[int, set[str]] = defaultdict(
            set
        )  # Digests of what each run sent by its tool.

    async def before_effect(self, run: Run, client: Client, written: str | None) -> None:
        """`written` is None for a tool that does not say what it writes."""
        now = await client.host.now()
        top = [] if await self._windows.present(run.id) else await client.host.scan(client.folder, ["*"])
        async with self._store.transaction():
            if not await self._windows.present(run.id):
                await self._windows.begin(run, now, [entry.path for entry in top])
            if written is None:
                await self._windows.note_opaque(run.id, now)
            else:
                await self._windows.note_write(run.id, written)

    async def collect(self, run: Run, client: Client) -> None:
        """Indexes what the run has made since its process started."""
        window = await self._windows.present(run.id)
        if window is None:
            return
        patterns = (
            ["*", "projects/**/*"] if window.opaque_since else [glob.escape(p) for p in window.written if p]
        )
        entries = await client.host.scan(client.folder, patterns)
        now = await client.host.now()
        async with self._store.transaction():
            others = await self._windows.beside(run.client, window)
            for entry in entries:
                if _is_output(entry, window) and (certain := _authorship(entry, window, others)) is not None:
                    await self._outputs.add(run, entry.path, attach=certain)
            await self._windows.end(window, now)

    async def strays(self, run: Run) -> list[str]:
        """The documents that the run left at the top of the folder."""
        return [path for path in await self._outputs.to_attach(run.id) if "/" not in path]

    async def tidy(self, run: Run, client: Client, strays: list[str]) -> None:
        for path in strays:
            await self._file(run, client, path)

    async def file_answer(self, run: Run, client: Client, answer: str) -> None:
        """A plan is filed once it is approved. So is the answer, where its terms say so and no file stands for it."""
        terms, documents = run.request.terms, {}
        if plan := approved_plan(await self._store.questions.of_run(run.id)):
            documents[f"{terms.folder}/plan.md"] = plan.inquiry.card.source
        made = await self._outputs.of_run(run.id)
        target = self._dated(terms.folder, f"{terms.document}.md")
        wanted = target if terms.folder.startswith(f"{BRIEFS}/") else f"{terms.folder}/"
        stands_for_it = run.request.source.series is None and any(path.startswith(wanted) for path in made)
        if terms.document and answer.strip() and not answer.rstrip().endswith(SILENT) and not stands_for_it:
            documents[target] = answer
        for path, content in documents.items():
            filed = await client.host.create(client.folder, path, f"{content.strip()}\n".encode())
            await self._outputs.add(run, filed, attach=False)

    async def to_send(self, run: Run, client: Client, limit: int) -> FilesToSend:
        already_sent = self._sent.pop(run.id, set())
        if await self._windows.present(run.id):
            return FilesToSend(
                remarks=(text("The link to its machine was lost, so its files were not collected."),)
            )
        paths = await self._outputs.to_attach(run.id)
        files, remarks = [], []
        for path in paths[:MOST_ATTACHED]:
            try:
                data = await client.host.read(client.folder, path, limit)
                if _content_digest(data) not in already_sent:
                    files.append(await self.as_post(path, data))
            except FileNotFoundError:
                continue
            except OSError as error:
                remarks.append(text("Filed as ", code(path), f", and not attached: {error.strerror}."))
        if len(paths) > MOST_ATTACHED:
            remarks.append(text(f"{counted(len(paths) - MOST_ATTACHED, 'more file')} filed: see /outputs."))
        return FilesToSend(tuple(files), tuple(remarks))

    async def mark_sent(self, run: Run) -> None:
        await self._outputs.mark_attached(run.id)

    async def pass_on(self, run: Run, again: Run) -> None:
        await self._outputs.pass_on(run.id, again.id)

    async def send_file(self, run: Run, client: Client, path: str) -> str:
        relative = posixpath.relpath(path, client.folder) if within(path, client.folder) else path
        try:
            data = await client.host.read(client.folder, relative, upload_limit(self._channels, run.place))
        except OSError as error:
            raise UserError(
                f"{path} was not sent: {error.strerror}. Only files in this folder can be."
            ) from error
        if not data:
            raise UserError(f"{path} was not sent: it is empty.")
        await self._outbox.say(run.place, await self.as_post(relative, data), client.name)
        self._sent[run.id].add(_content_digest(data))
        return f"{relative} is on its way to the person."

    async def as_post(self, path: str, data: bytes) -> Post:
        return Post(text(), file=await self._outbox.keep(path, data), silent=True)

    def _dated(self, folder: str, name: str) -> str:
        if folder.startswith(f"{BRIEFS}/"):  # The folder has the date.
            return f"{folder}/{name}"
        return dated(folder, name, self._calendar.today())

    async def _file(self, run: Run, client: Client, path: str) -> None:
        try:
            new_path = await client.host.move(
                client.folder, path, self._dated(run.request.terms.folder or GENERAL, path)
            )
        except OSError:
            return  # It is sent from where it lies.
        async with self._store.transaction():
            await self._outputs.rename(client.name, path, new_path)
            await self._store.conversations.add_note(run.conversation_id, f"{path} was filed as {new_path}.")


def _content_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _is_output(entry: Entry, window: WriteWindow) -> bool:
    if entry.is_folder or entry.changed_at < window.started_at or is_secret(entry.path):
        return False
    if posixpath.dirname(entry.path):
        return entry.path.startswith("projects/") and (
            entry.path in window.written or not entry.path.startswith(f"{INBOX}/")
        )
    return entry.path not in window.top_names and is_stray_document(entry.path)


def _authorship(entry: Entry, window: WriteWindow, others: list[WriteWindow]) -> bool | None:
    """True where this run made the file, False where another may have, None where this one did not."""
    if entry.path in window.written:
        return not any(entry.path in other.written for other in others)
    if any(entry.path in other.written for other in others) or not _could_have(window, entry):
        return None
    return not any(_could_have(other, entry) for other in others)


def _could_have(window: WriteWindow, entry: Entry) -> bool:
    began = window.opaque_since is not None and window.opaque_since <= entry.changed_at
    return began and (window.ended_at is None or entry.changed_at <= window.ended_at + _CLOCK_SLACK)

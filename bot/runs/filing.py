"""Finds what a run made, files it, and copies it for sending."""

import glob
import hashlib
import posixpath
from dataclasses import dataclass

from bot.approvals.gate import approved_plan
from bot.approvals.reach import is_secret
from bot.core.calendar import Calendar
from bot.core.host import Entry
from bot.core.messages import Post
from bot.core.text import Text, code, counted, text
from bot.core.work import SILENT, Run
from bot.outbox.outbox import Outbox
from bot.store.shifts import Shift
from bot.store.store import Store
from bot.workspace.layout import BRIEFS, GENERAL, INBOX, Client
from bot.workspace.outputs import dated, is_stray_document

MOST_ATTACHED = 10
_CLOCK_SLACK = 0.05  # A host reports the time a little early, so as never to miss a file.


@dataclass(frozen=True, slots=True)
class Parcel:
    """The files that go out with a run's outcome, and what is said about those that do not."""

    files: tuple[Post, ...] = ()
    remarks: tuple[Text, ...] = ()


class Filing:
    def __init__(self, store: Store, outbox: Outbox, calendar: Calendar) -> None:
        self._store = store
        self._outbox = outbox
        self._calendar = calendar

    async def before_effect(self, run: Run, client: Client, written: str | None) -> None:
        """`written` is None for a tool that does not say what it writes."""
        now = await client.host.now()
        top = [] if await self._store.shifts.present(run.id) else await client.host.scan(client.folder, ["*"])
        async with self._store.transaction():
            if not await self._store.shifts.present(run.id):
                await self._store.shifts.begin(run, now, [entry.path for entry in top])
            if written is None:
                await self._store.shifts.note_opaque(run.id, now)
            else:
                await self._store.shifts.note_write(run.id, written)

    async def collect(self, run: Run, client: Client) -> None:
        """Indexes what the run has made since its process started."""
        shift = await self._store.shifts.present(run.id)
        if shift is None:
            return
        patterns = (
            ["*", "projects/**/*"] if shift.opaque_since else [glob.escape(p) for p in shift.written if p]
        )
        entries = await client.host.scan(client.folder, patterns)
        now = await client.host.now()
        async with self._store.transaction():
            others = await self._store.shifts.beside(run.client, shift)
            for entry in entries:
                if _is_output(entry, shift) and (certain := _authorship(entry, shift, others)) is not None:
                    await self._store.outputs.add(run, entry.path, attach=certain)
            await self._store.shifts.end(shift, now)

    async def strays(self, run: Run) -> list[str]:
        """The documents that the run left at the top of the folder."""
        return [path for path in await self._store.outputs.to_attach(run.id) if "/" not in path]

    async def tidy(self, run: Run, client: Client, strays: list[str]) -> None:
        for path in strays:
            await self._file(run, client, path)

    async def file_answer(self, run: Run, client: Client, answer: str) -> None:
        """A plan is filed once it is approved. So is the answer, where its terms say so and no file stands for it."""
        terms, documents = run.request.terms, {}
        if plan := approved_plan(await self._store.questions.of_run(run.id)):
            documents[f"{terms.folder}/plan.md"] = plan.inquiry.card.source
        made = await self._store.outputs.of_run(run.id)
        target = self._dated(terms.folder, f"{terms.document}.md")
        wanted = target if terms.folder.startswith(f"{BRIEFS}/") else f"{terms.folder}/"
        stands_for_it = not run.request.chain_id and any(path.startswith(wanted) for path in made)
        if terms.document and answer.strip() and not answer.rstrip().endswith(SILENT) and not stands_for_it:
            documents[target] = answer
        for path, content in documents.items():
            filed = await client.host.create(client.folder, path, f"{content.strip()}\n".encode())
            await self._store.outputs.add(run, filed, attach=False)

    async def parcel(self, run: Run, client: Client, limit: int, already_sent: set[str]) -> Parcel:
        if await self._store.shifts.present(run.id):
            return Parcel(
                remarks=(text("The link to its machine was lost, so its files were not collected."),)
            )
        paths = await self._store.outputs.to_attach(run.id)
        files, remarks = [], []
        for path in paths[:MOST_ATTACHED]:
            try:
                data = await client.host.read(client.folder, path, limit)
                if content_digest(data) not in already_sent:
                    files.append(await self.as_post(path, data))
            except FileNotFoundError:
                continue
            except OSError as error:
                remarks.append(text("Filed as ", code(path), f", and not attached: {error.strerror}."))
        if len(paths) > MOST_ATTACHED:
            remarks.append(text(f"{counted(len(paths) - MOST_ATTACHED, 'more file')} filed: see /outputs."))
        return Parcel(tuple(files), tuple(remarks))

    async def as_post(self, path: str, data: bytes) -> Post:
        return Post(text(), file=await self._outbox.keep(path, data), silent=True)

    async def receive(self, client: Client, name: str, data: bytes) -> str:
        return await client.host.create(client.folder, self._dated(INBOX, name), data)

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
            await self._store.outputs.rename(client.name, path, new_path)
            await self._store.conversations.add_note(run.conversation_id, f"{path} was filed as {new_path}.")


def content_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _is_output(entry: Entry, shift: Shift) -> bool:
    if entry.is_folder or entry.changed_at < shift.started_at or is_secret(entry.path):
        return False
    if posixpath.dirname(entry.path):
        return entry.path.startswith("projects/") and (
            entry.path in shift.written or not entry.path.startswith(f"{INBOX}/")
        )
    return entry.path not in shift.top_names and is_stray_document(entry.path)


def _authorship(entry: Entry, shift: Shift, others: list[Shift]) -> bool | None:
    """True where this run made the file, False where another may have, None where this one did not."""
    if entry.path in shift.written:
        return not any(entry.path in other.written for other in others)
    if any(entry.path in other.written for other in others) or not _could_have(shift, entry):
        return None
    return not any(_could_have(other, entry) for other in others)


def _could_have(shift: Shift, entry: Entry) -> bool:
    began = shift.opaque_since is not None and shift.opaque_since <= entry.changed_at
    return began and (shift.ended_at is None or entry.changed_at <= shift.ended_at + _CLOCK_SLACK)

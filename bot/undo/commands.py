"""Seeing and taking back what the last run changed."""

from bot.commands import Caller, button, command
from bot.core.clients import Clients
from bot.core.messages import Button, Post
from bot.core.text import Text, block, bold, code, counted, italic, lines, paragraphs, shortened, text
from bot.store.store import Store
from bot.undo.snapshots import Change
from bot.undo.table import SnapshotTable
from bot.undo.undo import Undo

_OUTSIDE = "Effects outside the folder, such as a push, are not undone. Nor are ignored or very large files."


class UndoCommands:
    def __init__(self, *, store: Store, clients: Clients, snapshots: SnapshotTable, undo: Undo) -> None:
        self._store = store
        self._clients = clients
        self._snapshots = snapshots
        self._undo = undo

    @command("undo", "Take back what the last run changed", "private")
    async def offer(self, caller: Caller, _: str) -> None:
        changes = await self._undo.last(self._clients.client(caller.client))
        content = paragraphs(
            text(bold(caller.client), " · ", italic(shortened(changes.run.request.title, 100))),
            _listed(changes.files) or "It changed no file that I keep.",
            "⚠️ Other work ran at the same time, and its changes may be among these." * changes.overlapped,
            italic(_OUTSIDE),
        )
        buttons = (
            Button("Undo", "undo", str(changes.run.id), "bad"),
            Button("Show the diff", "diff", str(changes.run.id)),
        )
        await caller.reply(Post(content, (buttons,)))

    @button("undo", "private")
    async def revert(self, caller: Caller, run_id: str) -> None:
        store = self._store
        run = await store.runs.get(int(run_id))
        restored, left = await self._undo.revert(run, self._clients.client(run.client))
        paths = shortened(", ".join(change.path for change in restored), 2000)
        async with store.transaction():
            await self._snapshots.forget(run.id)
            await store.conversations.add_note(
                run.conversation_id, f"The person undid your changes to: {paths}"
            )
            await store.audit.add(
                client=run.client,
                run_id=run.id,
                who=caller.person.name,
                what=paths,
                decision="undone",
                rule="/undo",
            )
            kept = lines("Changed since, so left alone:", *(code(change.path) for change in left))
            await caller.show(
                paragraphs(
                    f"Restored {counted(len(restored), 'file')}.", kept if left else "", italic(_OUTSIDE)
                )
            )

    @command("diff", "Show what the last run changed", "private")
    async def diff(self, caller: Caller, _: str) -> None:
        await self.diff_of(caller, str((await self._undo.last(self._clients.client(caller.client))).run.id))

    @button("diff", "private")
    async def diff_of(self, caller: Caller, run_id: str) -> None:
        client = self._clients.client(caller.client)
        changes = await self._undo.changes(await self._store.runs.get(int(run_id)), client)
        patch = await self._undo.patch(changes, client)
        await caller.reply(block(patch.rstrip(), "diff") if patch else "It changed no file that I can show.")


def _listed(changes: list[Change]) -> Text:
    return lines(*(text(f"{change.verb} ", code(change.path)) for change in changes))

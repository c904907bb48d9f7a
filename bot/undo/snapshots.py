"""Snapshots of a client's folder, as trees in a git repository of our own."""

import asyncio
import glob
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bot.core.clients import Client
from bot.core.errors import UserError
from bot.core.host import Zone, is_utf8, within
from bot.settings import Settings
from bot.workspace.confinement import jail_prefix
from bot.workspace.notes import DAILY_NOTE

LARGEST_FILE = 10 * 2**20
_ABSENT = "0" * 40
NEVER_KEPT = ("node_modules/", ".venv/", "__pycache__/", ".DS_Store")
# Outranks the folder's .gitattributes, which could change line ends on the way.
_EXACT_BYTES = b"* -text -filter -ident -working-tree-encoding\n"


def snapshots_folder(client: Client) -> str:
    return f"{client.state}/snapshots"


@dataclass(frozen=True, slots=True)
class Snapshot:
    tree: str
    skipped: tuple[str, ...]  # Ignored or very large.

    def skips(self, path: str) -> bool:
        return any(within(path, skipped.rstrip("/")) for skipped in self.skipped)


@dataclass(frozen=True, slots=True)
class Change:
    """Each side is git's `MODE OBJECT`."""

    path: str
    before: str
    after: str

    @property
    def verb(self) -> str:
        return "added" if _ABSENT in self.before else "deleted" if _ABSENT in self.after else "changed"


class Repository:
    """One task at a time may use a client's."""

    def __init__(self, client: Client, prefix: list[str]) -> None:
        self._client = client
        self._prefix = prefix

    @staticmethod
    async def open(settings: Settings, client: Client) -> "Repository":
        await client.host.prepare(snapshots_folder(client), [], {})
        repository = Repository(
            client, await jail_prefix(settings, client, Zone(snapshots_folder(client), "scratch"))
        )
        found = [
            entry.path
            for entry in await client.host.scan(snapshots_folder(client), ["info/attributes", "*.lock"])
        ]
        if "info/attributes" not in found:
            await repository._git("init", "--quiet", "--template=")
            await client.host.write(snapshots_folder(client), "info/attributes", _EXACT_BYTES)
        for lock in (path for path in found if path.endswith(".lock")):  # Left by a crash.
            await client.host.move(snapshots_folder(client), lock, "stale/lock")
        return repository

    async def _git(self, *arguments: str, stdin: Iterable[str] = (), index: str = "index") -> str:
        client = self._client
        environment = {
            "PATH": await client.host.search_path(),
            "GIT_DIR": snapshots_folder(client),
            "GIT_WORK_TREE": client.folder,
            "GIT_INDEX_FILE": f"{snapshots_folder(client)}/{index}",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_LITERAL_PATHSPECS": "1",
        }
        listed = b"".join(os.fsencode(item) + b"\0" for item in stdin)
        finished = await client.host.run(
            [*self._prefix, "git", *arguments], environment, client.folder, listed
        )
        if finished.status:
            raise UserError(f"git failed ({finished.errors})")
        return os.fsdecode(finished.output)

    async def _list(self, *options: str) -> list[str]:
        excluded = [f"--exclude={pattern}" for pattern in NEVER_KEPT]
        found = await self._git("ls-files", "-z", "--others", "--exclude-standard", *excluded, *options)
        return [path for path in found.split("\0")[:-1] if not DAILY_NOTE.fullmatch(path)]

    async def take(self) -> Snapshot:
        paths = await self._list("--modified")
        while repositories := [path for path in paths if path.endswith("/")]:
            # Git looks inside a nested repository only once it knows of a file there.
            empty = (await self._git("hash-object", "-w", "--stdin")).strip()
            await self._set([(f"100644 {empty}", f"{path}.farhand") for path in repositories])
            paths = await self._list("--modified")
        entries = await self._client.host.scan(self._client.folder, [glob.escape(path) for path in paths])
        large = {entry.path for entry in entries if entry.size > LARGEST_FILE}
        # A path that is gone leaves first, since a file may have taken its folder's place.
        present = {entry.path for entry in entries if not entry.is_folder} - large
        if dropped := [path for path in paths if path not in present]:
            await self._git("update-index", "--force-remove", "-z", "--stdin", stdin=dropped)
        if present:
            await self._git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=present)
        ignored, tree = await asyncio.gather(self._list("--ignored", "--directory"), self._git("write-tree"))
        unkept = [*ignored, *(await self._list() if dropped else ())]
        return Snapshot(tree.strip(), tuple(filter(is_utf8, unkept)))

    async def _set(self, entries: Iterable[tuple[str, str]], index: str = "index") -> None:
        lines = [f"{side}\t{path}" for side, path in entries]
        await self._git("update-index", "-z", "--index-info", stdin=lines, index=index)

    async def changes(self, before: Snapshot, after: Snapshot) -> list[Change]:
        fields = (await self._git("diff-tree", "-r", "-z", "--no-renames", before.tree, after.tree)).split(
            "\0"
        )
        found = []
        for line, path in zip(fields[:-1:2], fields[1::2], strict=True):
            old_mode, new_mode, old, new, _ = line.removeprefix(":").split()
            found.append(Change(path, f"{old_mode} {old}", f"{new_mode} {new}"))
        # What was skipped only looks new, and undoing that would delete it.
        return [change for change in found if not before.skips(change.path)]

    async def _tree(self, entries: Iterable[tuple[str, str]], start: str = "--empty") -> str:
        await self._git("read-tree", start, index="scratch")
        await self._set(entries, "scratch")
        return (await self._git("write-tree", index="scratch")).strip()

    async def patch(self, changes: Sequence[Change]) -> str:
        before = await self._tree((change.before, change.path) for change in changes)
        after = await self._tree((change.after, change.path) for change in changes)
        patch = await self._git(
            "-c", "core.quotePath=false", "diff-tree", "-p", "--no-renames", before, after
        )
        return patch.encode(errors="replace").decode()

    async def revert(self, changes: Sequence[Change]) -> list[Change]:
        """Returns those that it left alone, because their file has changed since."""
        now = await self.take()
        listed = (await self._git("ls-tree", "-r", "-z", "--full-tree", now.tree)).split("\0")[:-1]
        sides = {path: side.replace(" blob ", " ") for side, path in (line.split("\t", 1) for line in listed)}
        others = sides.keys() - {c.path for c in changes if sides.get(c.path) == c.after}

        def is_untouched(change: Change) -> bool:
            in_the_way = change.verb == "deleted" and any(
                within(other, change.path) or within(change.path, other) for other in others
            )
            same = sides.get(change.path, f"000000 {_ABSENT}") == change.after
            return same and not in_the_way and not now.skips(change.path)

        untouched = list(filter(is_untouched, changes))
        target = await self._tree(((change.before, change.path) for change in untouched), now.tree)
        await self._git("update-index", "-q", "--refresh")
        await self._git("read-tree", "-m", "-u", now.tree, target)
        return sorted(set(changes) - set(untouched), key=lambda change: change.path)

    async def prune(self, days: int) -> None:
        await self._git("prune", f"--expire={days + 1}.days.ago")

"""Keeps what a folder held, and puts it back. It runs on the folder's machine, so it keeps to Python 3.9.

Each look compares the folder with an index, keeps the content that is new, and adds what differs to a journal.
A state is `d MODE`, `f MODE DIGEST`, `l TARGET`, `u STAMP` for a file that is not kept, or empty for nothing.
No symlink is followed: every path is walked by file descriptor.
"""

from __future__ import annotations

import contextlib
import difflib
import errno
import fcntl
import hashlib
import io
import itertools
import os
import shutil
import sqlite3
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

from bot.core.host import CLOCK_LAG
from bot.hosts.files import REBUILT

MOST_FILES = 250_000
DEEPEST = 100
NO_LIMIT = 2**62
BY_US = -1  # In the place of the time of a change that Farhand made.
_LARGEST_IN_DATABASE = 2**16  # A file each would be slow for the many small ones.
_LARGEST_COMPARED = 2**17
LONGEST_TEXT = 2**20
_DRAFT = ".farhand-undo"
_FICLONE = 0x40049409
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, stamp TEXT, state BLOB) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS contents (digest TEXT PRIMARY KEY, data BLOB);
CREATE TABLE IF NOT EXISTS journal (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB, before BLOB, after BLOB, changed_at REAL, seen_at REAL
);
"""


class _Found(NamedTuple):
    status: os.stat_result
    changed_at: float


@contextlib.contextmanager
def opened(store: str) -> Iterator[sqlite3.Connection]:
    os.makedirs(f"{store}/kept", mode=0o700, exist_ok=True)
    try:
        with contextlib.closing(sqlite3.connect(f"{store}/files.db", timeout=60)) as database, database:
            database.executescript(_SCHEMA)
            yield database
    except sqlite3.Error as error:
        raise OSError(errno.EIO, f"its copies cannot be used ({error})") from error


@contextlib.contextmanager
def parent_of(base: str, path: str, create: bool = False) -> Iterator[tuple[int, str]]:
    *folders, name = path.split("/")
    descriptor = os.open(base, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for folder in folders:
            if create:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(folder, dir_fd=descriptor)
            outer, descriptor = descriptor, os.open(folder, _FOLDER, dir_fd=descriptor)
            os.close(outer)
        yield descriptor, name
    finally:
        os.close(descriptor)


def _stamp(status: os.stat_result) -> str:
    if stat.S_ISDIR(status.st_mode):
        return f"{status.st_ino} {status.st_mode}"
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _walk(
    descriptor: int,
    prefix: str,
    arrived_at: float,
    known: Mapping[str, tuple[str, str]],
    found: dict[str, _Found],
) -> None:
    if prefix.count("/") > DEEPEST or len(found) > MOST_FILES:
        raise OSError(errno.EFBIG, f"the folder is over {MOST_FILES:,} files or {DEEPEST} levels deep")
    for entry in list(os.scandir(descriptor)):
        if entry.name == _DRAFT or (entry.name in REBUILT and entry.is_dir(follow_symlinks=False)):
            continue
        with contextlib.suppress(FileNotFoundError, PermissionError, NotADirectoryError):
            path, status = prefix + entry.name, entry.stat(follow_symlinks=False)
            found[path] = _Found(status, max(status.st_ctime, arrived_at))
            if stat.S_ISDIR(status.st_mode):
                # Moving a folder changes the time of nothing in it.
                is_new = not known.get(path, ("", ""))[0].startswith(f"{status.st_ino} ")
                inner = os.open(entry.name, _FOLDER, dir_fd=descriptor)
                try:
                    _walk(inner, f"{path}/", found[path].changed_at if is_new else arrived_at, known, found)
                finally:
                    os.close(inner)


def _find(base: str, paths: Sequence[str] | None, known: Mapping[str, tuple[str, str]]) -> dict[str, _Found]:
    found: dict[str, _Found] = {}
    if paths is None:
        with parent_of(base, ".") as (top, _):
            _walk(top, "", 0, known, found)
    for path in paths or ():
        with contextlib.suppress(OSError), parent_of(base, path) as (folder, name):
            status = os.stat(name, dir_fd=folder, follow_symlinks=False)
            found[path] = _Found(status, status.st_ctime)
    return found


def _copy(source: BinaryIO, target: BinaryIO) -> None:
    try:
        fcntl.ioctl(target.fileno(), _FICLONE, source.fileno())
    except OSError:  # This disk has no reflinks.
        shutil.copyfileobj(source, target, 2**20)
    target.flush()


def _digest(file: BinaryIO) -> str:
    digest = hashlib.sha256()
    file.seek(0)
    while block := file.read(2**20):
        digest.update(block)
    file.seek(0)
    return digest.hexdigest()


def _keep(database: sqlite3.Connection, store: str, base: str, path: str) -> str:
    with parent_of(base, path) as (folder, name):
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    with open(descriptor, "rb") as file:
        status = os.fstat(descriptor)
        if status.st_size <= _LARGEST_IN_DATABASE:
            data = file.read(status.st_size)
            digest = hashlib.sha256(data).hexdigest()
            database.execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", (digest, data))
        elif not os.path.exists(f"{store}/kept/{(digest := _digest(file))}"):
            try:
                with open(f"{store}/draft", "w+b") as draft:
                    _copy(file, draft)
                    os.fsync(draft.fileno())
                    if _stamp(os.fstat(descriptor)) != _stamp(status):  # It was being written.
                        digest = _digest(draft)
                os.replace(f"{store}/draft", f"{store}/kept/{digest}")
            finally:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(f"{store}/draft")
    return f"f {stat.S_IMODE(status.st_mode):o} {digest}"


def state_of(
    database: sqlite3.Connection, store: str, base: str, path: str, status: os.stat_result, has_room: bool
) -> str:
    try:
        if stat.S_ISDIR(status.st_mode):
            return f"d {stat.S_IMODE(status.st_mode):o}"
        if stat.S_ISLNK(status.st_mode):
            with parent_of(base, path) as (folder, name):
                return f"l {os.readlink(name, dir_fd=folder)}"
        if not stat.S_ISREG(status.st_mode):
            return ""
        return _keep(database, store, base, path) if has_room else f"u {_stamp(status)}"
    except FileNotFoundError:
        return ""
    except PermissionError:
        return f"u {_stamp(status)}"


def _index(database: sqlite3.Connection, paths: Sequence[str] | None) -> dict[str, tuple[str, str]]:
    rows: Iterable[Any] = (
        database.execute("SELECT * FROM files")
        if paths is None
        else (
            row
            for path in paths
            for row in database.execute("SELECT * FROM files WHERE path = ?", (os.fsencode(path),))
        )
    )
    return {os.fsdecode(path): (stamp, os.fsdecode(state)) for path, stamp, state in rows}


def _position(database: sqlite3.Connection) -> int:
    return int(database.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence").fetchone()[0])


def _add_entry(
    database: sqlite3.Connection, path: str, before: str, after: str, changed_at: float, seen_at: float
) -> None:
    """Its id goes by the time, so that a position in one journal means nothing else in another."""
    number = max(_position(database) + 1, time.time_ns() // 1000)
    database.execute(
        "INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?)",
        (number, *map(os.fsencode, (path, before, after)), changed_at, seen_at),
    )


def absorb(store: str, other: str) -> None:
    """Takes in the journal and the small copies of a client's earlier name."""
    if os.path.exists(f"{other}/files.db") and os.path.exists(f"{store}/files.db"):
        with opened(store) as database:
            database.execute("ATTACH ? AS other", (f"{other}/files.db",))
            database.execute("INSERT OR IGNORE INTO contents SELECT * FROM other.contents")
            database.execute("INSERT OR IGNORE INTO journal SELECT * FROM other.journal")


def with_folders(paths: Sequence[str]) -> list[str]:
    split = [path.split("/") for path in paths]
    return list(dict.fromkeys("/".join(parts[: end + 1]) for parts in split for end in range(len(parts))))


def look(base: str, store: str, paths: Sequence[str] | None, limit: int) -> tuple[int, int]:
    """Looks at `paths`, or at everything. Past `limit` bytes, the largest files are left out.

    Returns the journal's position, and how many files are not kept.
    """
    seen_at, paths = time.time() - CLOCK_LAG, None if paths is None else with_folders(paths)
    with opened(store) as database:
        known = _index(database, paths)
        found = _find(base, paths, known)
        fresh = [
            p
            for p, (status, _) in found.items()
            if p not in known or known[p][0] != _stamp(status) or known[p][1][:1] == "u"
        ]
        sizes = {path: status.st_size for path, (status, _) in found.items() if stat.S_ISREG(status.st_mode)}
        room, unkept = limit - sum(sizes.values()) + sum(sizes.get(path, 0) for path in fresh), 0

        def record(path: str, state: str, changed_at: float) -> None:
            if (before := known.get(path, ("", ""))[1]) != state:
                _add_entry(database, path, before, state, changed_at, seen_at)

        for path in sorted(fresh, key=lambda path: sizes.get(path, 0)):
            status, changed_at = found[path]
            room -= sizes.get(path, 0)
            # Only a look at everything knows whether there is now room for what was left out.
            stays_out = (
                paths is not None
                and limit < NO_LIMIT
                and known.get(path, ("", ""))[1] == f"u {_stamp(status)}"
            )
            state = state_of(database, store, base, path, status, has_room=room >= 0 and not stays_out)
            unkept += state[:1] == "u"
            record(path, state, changed_at)
            # A file that was stamped in this tick could change again and keep its stamp.
            tick = 2 if status.st_ctime_ns % 10**9 == 0 else 0
            is_settled = stat.S_ISDIR(status.st_mode) or status.st_ctime < seen_at - tick
            database.execute(
                "INSERT OR REPLACE INTO files VALUES (?, ?, ?)",
                (os.fsencode(path), _stamp(status) if is_settled else "", os.fsencode(state)),
            )
        for path in known.keys() - found.keys():
            around = (found[folder] for folder in reversed(with_folders([path])) if folder in found)
            record(path, "", next((folder.changed_at for folder in around), os.stat(base).st_ctime))
            database.execute("DELETE FROM files WHERE path = ?", (os.fsencode(path),))
        return _position(database), unkept


def journal(
    store: str, after: int, until: int | None, changed_since: float
) -> list[tuple[str, str, str, float, float]]:
    """Each entry's path, its two states, when it changed and when that was seen."""
    with opened(store) as database:
        rows = database.execute(
            "SELECT path, before, after, changed_at, seen_at FROM journal"
            " WHERE id > ? AND id <= coalesce(?, id) AND (changed_at >= ? OR changed_at = ?) ORDER BY id",
            (after, until, changed_since, BY_US),
        )
        return [
            (os.fsdecode(path), os.fsdecode(old), os.fsdecode(new), at, seen)
            for path, old, new, at, seen in rows
        ]


def states(store: str, paths: Sequence[str], folders: Sequence[str]) -> dict[str, str]:
    """Of `paths`, and of all that is in `folders`, as of the last look."""
    with opened(store) as database:
        inside = tuple(f"{folder}/" for folder in folders)
        found = {
            **_index(database, paths),
            **{
                p: known
                for p, known in (_index(database, None) if folders else {}).items()
                if p.startswith(inside)
            },
        }
        return {path: state for path, (_, state) in found.items()}


def put_in_place(base: str, store: str, wanted: Mapping[str, str]) -> dict[str, str]:
    """As `restore`, and the journal says that it was us."""
    failed = restore(base, store, wanted)
    with opened(store) as database:
        for path, (_, before) in {
            **dict.fromkeys(wanted, ("", "")),
            **_index(database, list(wanted)),
        }.items():
            if path not in failed and before != wanted[path]:
                _add_entry(database, path, before, wanted[path], BY_US, time.time())
                database.execute("DELETE FROM files WHERE path = ?", (os.fsencode(path),))
                if wanted[path]:
                    database.execute(
                        "INSERT INTO files VALUES (?, '', ?)", (os.fsencode(path), os.fsencode(wanted[path]))
                    )
    return failed


def text_of(store: str, state: str) -> str:
    """Empty for what is not a file."""
    if state[:1] != "f":
        return ""
    with opened(store) as database, content_of(database, store, state) as content:
        return os.fsdecode(content.read(LONGEST_TEXT))


def with_text(store: str, state: str, text: str) -> str:
    """The state of a file with the same mode, and this content."""
    digest = hashlib.sha256(data := os.fsencode(text)).hexdigest()
    with opened(store) as database:
        database.execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", (digest, data))
    return f"f {state.split()[1]} {digest}"


def content_of(database: sqlite3.Connection, store: str, state: str) -> BinaryIO:
    digest = state.split()[2]
    row = database.execute("SELECT data FROM contents WHERE digest = ?", (digest,)).fetchone()
    return io.BytesIO(row[0]) if row else open(f"{store}/kept/{digest}", "rb")


def remove(base: str, path: str, state: str) -> None:
    with contextlib.suppress(FileNotFoundError), parent_of(base, path) as (folder, name):
        (os.rmdir if state[0] == "d" else os.unlink)(name, dir_fd=folder)


def _set_folder_mode(base: str, path: str, mode: int) -> None:
    with parent_of(base, path, create=True) as (folder, name):
        with contextlib.suppress(FileExistsError):
            os.mkdir(name, dir_fd=folder)
        inner = os.open(name, _FOLDER, dir_fd=folder)
        try:
            os.fchmod(inner, mode)
        finally:
            os.close(inner)


def put(database: sqlite3.Connection, store: str, base: str, path: str, state: str) -> None:
    """What is there is replaced in one step, and only by a whole copy."""
    if state[0] == "d":
        _set_folder_mode(base, path, 0o700 | int(state[2:], 8))
        return
    with parent_of(base, path, create=True) as (folder, name):
        try:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(_DRAFT, dir_fd=folder)
            if state[0] == "l":
                os.symlink(state[2:], _DRAFT, dir_fd=folder)
            else:
                descriptor = os.open(_DRAFT, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
                with open(descriptor, "wb") as draft, content_of(database, store, state) as content:
                    _copy(content, draft)
                    os.fchmod(descriptor, int(state.split()[1], 8))
            os.replace(_DRAFT, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(_DRAFT, dir_fd=folder)


def restore(base: str, store: str, wanted: Mapping[str, str]) -> dict[str, str]:
    """Gives each path its state. Returns why any did not get it. A full disk raises, and a repeat finishes the job."""
    failed: dict[str, str] = {}

    def attempt(path: str, step: Callable[..., None], *arguments: object) -> None:
        try:
            step(*arguments)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            if wanted[path] or present[path][0] != "d":  # A folder that holds others' files simply stays.
                failed.setdefault(path, error.strerror or "")

    with opened(store) as database:
        present = {path: state for path, (_, state) in _index(database, list(wanted)).items() if state}
        todo = sorted(path for path, state in wanted.items() if present.get(path, "") != state)
        in_the_way = {
            p for p in todo if p in present and wanted[p] and (present[p][0] == "d") != (wanted[p][0] == "d")
        }
        going = [path for path in reversed(todo) if not wanted[path] or path in in_the_way]
        first = {path for path in going if not in_the_way.isdisjoint(with_folders([path]))}
        for path in filter(first.__contains__, going):
            attempt(path, remove, base, path, present[path])
        for path in filter(wanted.get, todo):
            attempt(path, put, database, store, base, path, wanted[path])
        # Last, so that a file which was moved is back before its other name goes.
        for path in itertools.filterfalse(first.__contains__, going):
            attempt(path, remove, base, path, present[path])
        for path in (path for path in reversed(todo) if wanted[path][:1] == "d"):
            attempt(path, _set_folder_mode, base, path, int(wanted[path][2:], 8))
    return failed


def patch(store: str, changes: Sequence[tuple[str, str, str]]) -> str:
    def lines(state: str) -> list[str] | None:
        if state[:1] != "f":
            return None if state else []
        with contextlib.suppress(UnicodeError, OSError), content_of(database, store, state) as content:
            data = content.read(_LARGEST_COMPARED + 1)
            return (
                data.decode().splitlines() if len(data) <= _LARGEST_COMPARED and b"\0" not in data else None
            )
        return None

    written = ""
    with opened(store) as database:
        for number, (path, before, after) in enumerate(changes):
            if len(written) > LONGEST_TEXT:
                return f"{written}… and {len(changes) - number} more\n"
            old, new = lines(before), lines(after)
            shown = (
                []
                if old is None or new is None
                else list(difflib.unified_diff(old, new, f"a/{path}", f"b/{path}", lineterm=""))
            )
            written += "\n".join(shown or [f"{path}: {_described(before)} → {_described(after)}"]) + "\n"
    return written.encode(errors="replace").decode()


def _described(state: str) -> str:
    kind, _, rest = state.partition(" ")
    mode, _, digest = rest.partition(" ")
    return {
        "": "nothing",
        "d": "a folder",
        "l": f"a link to {rest}",
        "f": f"a file with mode {mode} and content {digest[:8]}",
    }.get(kind, "a file that I have no copy of")


def prune(store: str, before: float) -> None:
    if not os.path.exists(f"{store}/files.db"):
        return
    with opened(store) as database:
        database.execute("DELETE FROM journal WHERE seen_at < ?", (before,))
        used = database.execute(
            "SELECT state FROM files UNION SELECT before FROM journal UNION SELECT after FROM journal"
        )
        digests = {state.split()[2].decode() for (state,) in used if state[:1] == b"f"}
        unused = [row for row in database.execute("SELECT digest FROM contents") if row[0] not in digests]
        database.executemany("DELETE FROM contents WHERE digest = ?", unused)
        database.commit()
        for name in set(os.listdir(f"{store}/kept")) - digests:
            os.unlink(f"{store}/kept/{name}")

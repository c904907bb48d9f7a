"""One SQLite connection, shared by tasks that take turns.

A message takes dozens of small reads, and handing each to a thread would cost more than the read. So a read is tried
on the event loop, and starts again in the thread if it is slow or has to wait. Whatever writes is in the thread.
"""

import asyncio
import contextlib
import sqlite3
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from bot.core.clock import Clock
from bot.core.errors import CannotStore, DiskFault
from bot.store.migrate import Damaged, is_damage, migrate

Row = sqlite3.Row
Value = TypeVar("Value")
_AT_A_TIME = 500  # Others wait for the database meanwhile.
_QUICK = ("SELECT", "BEGIN", "PRAGMA synchronous")
_LONGEST_ON_THE_LOOP = 0.002
_LOCK_WAIT_MS = 30_000  # For another process that is writing.


@contextlib.contextmanager
def _translated_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            raise Damaged(path, str(error)) from error
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                raise DiskFault(str(error)) from error
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN:
                raise CannotStore(str(error)) from error
        raise


class Database:
    def __init__(self, connection: sqlite3.Connection, path: Path, clock: Clock) -> None:
        self._path = path
        self.clock = clock
        self.unreadable: dict[str, Exception] = {}  # Rows that were skipped, until they are reported.
        self._connection = connection
        self._thread = ThreadPoolExecutor(1)
        self._last_in_thread: Future[list[Row]] | None = None
        self._lock = asyncio.Lock()
        self._holder: asyncio.Task[object] | None = None
        self._unsynced: set[asyncio.Task[object] | None] = set()
        self._is_syncing: bool | None = None
        self._touched: set[str] = set()
        self._watchers: defaultdict[str, set[asyncio.Event]] = defaultdict(set)

    @contextlib.asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        """Commits all or nothing. A task that is already in a transaction stays in that one."""
        if self._holder is asyncio.current_task():
            yield
            return
        async with self._lock:
            self._holder = asyncio.current_task()
            try:
                if (syncs := self._holder not in self._unsynced) != self._is_syncing:
                    await self._set_syncing(syncs)
                await self._fetch("BEGIN IMMEDIATE", ())
                yield
                await self._fetch("COMMIT", ())
            except BaseException:
                self._last_in_thread = self._thread.submit(self._roll_back)
                await asyncio.shield(asyncio.wrap_future(self._last_in_thread))
                raise
            finally:
                self._holder = None
                # Also after a failure: a commit that was cancelled may have gone through.
                while self._touched:
                    self.announce(self._touched.pop())

    @contextlib.contextmanager
    def unsynced(self) -> Iterator[None]:
        """This task's commits do not wait for the disk. They outlive a kill, and a power cut once any later commit has
        been synced. It is for steps that would simply be taken again."""
        self._unsynced.add(task := asyncio.current_task())
        try:
            yield
        finally:
            self._unsynced.discard(task)

    async def _set_syncing(self, syncs: bool) -> None:
        self._is_syncing = None  # Unknown, should this be cancelled.
        await self._fetch(f"PRAGMA synchronous = {'FULL' if syncs else 'NORMAL'}", ())
        self._is_syncing = syncs

    async def all(self, sql: str, *values: object) -> list[Row]:
        if self._holder is asyncio.current_task():
            return await self._fetch(sql, values)
        async with self._lock:
            return await self._fetch(sql, values)

    async def _fetch(self, sql: str, values: Sequence[object]) -> list[Row]:
        with _translated_errors(self._path):
            # A task that was cancelled may have left its statement running.
            is_free = self._last_in_thread is None or self._last_in_thread.done()
            if is_free and sql.startswith(_QUICK) and (rows := self._at_once(sql, values)) is not None:
                return rows
            self._last_in_thread = self._thread.submit(self._patiently, sql, values)
            return await asyncio.shield(asyncio.wrap_future(self._last_in_thread))

    def _at_once(self, sql: str, values: Sequence[object]) -> list[Row] | None:
        deadline = time.monotonic() + _LONGEST_ON_THE_LOOP
        if sql.startswith("SELECT"):
            self._connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_INTERRUPT, sqlite3.SQLITE_BUSY):
                raise
            return None
        finally:
            self._connection.set_progress_handler(None, 0)

    def _patiently(self, sql: str, values: Sequence[object]) -> list[Row]:
        self._connection.execute(f"PRAGMA busy_timeout = {_LOCK_WAIT_MS}")
        try:
            return self._connection.execute(sql, values).fetchall()
        finally:
            self._connection.execute("PRAGMA busy_timeout = 0")

    def _roll_back(self) -> list[Row]:
        return self._patiently("ROLLBACK", ()) if self._connection.in_transaction else []

    async def aclose(self) -> None:
        closed = self._thread.submit(self._connection.close)
        self._thread.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(closed))

    async def one(self, sql: str, *values: object) -> Row | None:
        return next(iter(await self.all(sql, *values)), None)

    async def change(self, sql: str, *values: object, topic: str = "") -> list[Row]:
        """Writes, and wakes those who watch `topic` after the commit."""
        async with self.transaction():
            self._touched.add(topic)
            return await self.all(sql, *values)

    async def tables_with(self, column: str) -> list[str]:
        """Lets a change reach every feature's rows without knowing the features."""
        found = await self.all(
            "SELECT own.name FROM sqlite_master AS own, pragma_table_info(own.name) AS columns"
            " WHERE own.type = 'table' AND columns.name = ?",
            column,
        )
        return [row[0] for row in found]

    async def scrub(self) -> None:
        """Deleted rows stay in the file and its log until something overwrites them."""
        await self.all("VACUUM")
        await self.all("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextlib.contextmanager
    def watch(self, *topics: str) -> Iterator[asyncio.Event]:
        """An event that is set by each change. Clear it, then read, then wait."""
        event = asyncio.Event()
        for topic in topics:
            self._watchers[topic].add(event)
        try:
            yield event
        finally:
            for topic in topics:
                self._watchers[topic].discard(event)

    def announce(self, topic: str) -> None:
        for event in self._watchers[topic]:
            event.set()


class Table:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._clock = database.clock

    def _readable(self, noun: str, found: Iterable[Row], read: Callable[[Row], Value]) -> list[Value]:
        """One damaged row must not hide the others."""
        values = []
        for row in found:
            try:
                values.append(read(row))
            except ValueError as error:
                self._db.unreadable[f"the stored {noun} {row['id']}"] = error
                self._db.announce("unreadable")
        return values

    async def _delete_old(self, table: str, condition: str, before: float) -> None:
        old = f"SELECT rowid FROM {table} WHERE {condition} LIMIT {_AT_A_TIME}"
        while await self._db.change(f"DELETE FROM {table} WHERE rowid IN ({old}) RETURNING 1", before):
            pass


@contextlib.asynccontextmanager
async def open_database(path: Path, clock: Clock) -> AsyncIterator[Database]:
    await asyncio.to_thread(migrate, path)
    connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False, cached_statements=512)
    connection.row_factory = Row
    async with contextlib.aclosing(Database(connection, path, clock)) as database:
        await database.all("PRAGMA foreign_keys = ON")
        yield database

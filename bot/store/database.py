"""One SQLite connection, shared by tasks that take turns."""

import asyncio
import contextlib
import sqlite3
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import aiosqlite

from bot.core.clock import Clock
from bot.store.migrate import migrate

Row = sqlite3.Row


class Database:
    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = connection
        self._lock = asyncio.Lock()
        self._holder: asyncio.Task[object] | None = None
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
                await self._connection.execute("BEGIN IMMEDIATE")
                yield
                await self._connection.commit()
            except BaseException:
                await self._connection.rollback()
                raise
            finally:
                self._holder = None
                # Also after a failure: a commit that was cancelled may have gone through.
                while self._touched:
                    self.announce(self._touched.pop())

    async def all(self, sql: str, *values: object) -> list[Row]:
        if self._holder is asyncio.current_task():
            return list(await self._connection.execute_fetchall(sql, values))
        async with self._lock:
            return list(await self._connection.execute_fetchall(sql, values))

    async def one(self, sql: str, *values: object) -> Row | None:
        return next(iter(await self.all(sql, *values)), None)

    async def change(self, sql: str, *values: object, topic: str = "") -> list[Row]:
        """Writes, and wakes those who watch `topic` after the commit."""
        async with self.transaction():
            self._touched.add(topic)
            return await self.all(sql, *values)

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
    def __init__(self, database: Database, clock: Clock) -> None:
        self._db = database
        self._clock = clock


@contextlib.asynccontextmanager
async def open_database(path: Path) -> AsyncIterator[Database]:
    await asyncio.to_thread(migrate, path)
    async with aiosqlite.connect(path, isolation_level=None, timeout=30) as connection:
        connection.row_factory = Row
        await connection.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")
        yield Database(connection)

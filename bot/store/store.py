import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from bot.core.clock import Clock
from bot.store.audit import AuditTable
from bot.store.chains import ChainTable
from bot.store.conversations import ConversationTable
from bot.store.database import Database, open_database
from bot.store.grants import GrantTable
from bot.store.inbox import InboxTable
from bot.store.marks import MarkTable
from bot.store.old_rows import OldRows
from bot.store.outbox import OutboxTable
from bot.store.outputs import OutputTable
from bot.store.pauses import PauseTable
from bot.store.people import PeopleTable
from bot.store.places import PlaceTable
from bot.store.questions import QuestionTable
from bot.store.routines import RoutineTable
from bot.store.runs import RunTable
from bot.store.shifts import ShiftTable
from bot.store.skills import SkillCallTable
from bot.store.snapshots import SnapshotTable
from bot.store.spend import SpendTable

DATABASE_NAME = "farhand.db"


class Store:
    """Every table, over one connection, so that a transaction can span them."""

    def __init__(self, database: Database, clock: Clock) -> None:
        self.transaction = database.transaction
        self.watch = database.watch
        self.announce = database.announce
        self.audit = AuditTable(database, clock)
        self.conversations = ConversationTable(database, clock)
        self.grants = GrantTable(database, clock)
        self.inbox = InboxTable(database, clock)
        self.outbox = OutboxTable(database, clock)
        self.outputs = OutputTable(database, clock)
        self.pauses = PauseTable(database, clock)
        self.people = PeopleTable(database, clock)
        self.places = PlaceTable(database, clock)
        self.questions = QuestionTable(database, clock)
        self.runs = RunTable(database, clock)
        self.shifts = ShiftTable(database, clock)
        self.snapshots = SnapshotTable(database, clock)
        self.old_rows = OldRows(database, clock)
        self.chains = ChainTable(database, clock)
        self.skill_calls = SkillCallTable(database, clock)
        self.marks = MarkTable(database, clock)
        self.routines = RoutineTable(database, clock)
        self.spend = SpendTable(database, clock)


@contextlib.asynccontextmanager
async def open_store(home: Path, clock: Clock) -> AsyncIterator[Store]:
    async with open_database(home / DATABASE_NAME) as database:
        yield Store(database, clock)

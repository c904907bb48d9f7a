from bot.copies.journal import Journal
from bot.core.clients import Clients
from bot.feature import Feature
from bot.store.store import Store
from bot.supervisor import Supervisor
from bot.undo.commands import UndoCommands
from bot.undo.recorder import Recorder
from bot.undo.table import SnapshotTable
from bot.undo.undo import Undo


class UndoFeature(Feature):
    def __init__(self, *, store: Store, clients: Clients, journal: Journal, supervisor: Supervisor) -> None:
        snapshots = SnapshotTable(store.database)
        recorder = Recorder(
            store=store, clients=clients, snapshots=snapshots, journal=journal, supervisor=supervisor
        )
        undo = Undo(store=store, snapshots=snapshots, recorder=recorder, journal=journal)
        self.commands = [UndoCommands(store=store, clients=clients, snapshots=snapshots, undo=undo)]
        self.watchers, self.pruning = [recorder], [recorder.prune]

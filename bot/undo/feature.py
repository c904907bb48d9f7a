from bot.core.clients import Clients
from bot.feature import Feature
from bot.settings import Settings
from bot.store.store import Store
from bot.undo.commands import UndoCommands
from bot.undo.table import SnapshotTable
from bot.undo.undo import Undo


class UndoFeature(Feature):
    def __init__(self, *, store: Store, clients: Clients, settings: Settings) -> None:
        snapshots = SnapshotTable(store.database)
        undo = Undo(store=store, clients=clients, snapshots=snapshots, settings=settings)
        self.commands = [UndoCommands(store=store, clients=clients, snapshots=snapshots, undo=undo)]
        self.watchers = [undo]
        self.pruning = [undo.prune]

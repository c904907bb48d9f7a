from bot.core.clients import Clients
from bot.feature import Feature
from bot.outbox.notices import Notices
from bot.settings import Limits
from bot.store.store import Store
from bot.supervisor import Supervisor
from bot.undo.commands import UndoCommands
from bot.undo.recorder import Recorder
from bot.undo.table import SnapshotTable
from bot.undo.undo import Undo


class UndoFeature(Feature):
    def __init__(
        self, *, store: Store, clients: Clients, notices: Notices, supervisor: Supervisor, limits: Limits
    ) -> None:
        snapshots = SnapshotTable(store.database)
        recorder = Recorder(
            store=store,
            clients=clients,
            snapshots=snapshots,
            notices=notices,
            supervisor=supervisor,
            limits=limits,
        )
        undo = Undo(store=store, snapshots=snapshots, recorder=recorder)
        self.commands = [UndoCommands(store=store, clients=clients, snapshots=snapshots, undo=undo)]
        self.watchers, self.pruning, self.status = [recorder], [recorder.prune], [recorder.status]

from collections.abc import Awaitable, Callable, Mapping, Sequence

from bot.clients.commands import ClientCommands
from bot.clients.folders import ClientFolders
from bot.core.channel import Channel
from bot.core.clock import Clock
from bot.core.work import Work
from bot.feature import Feature
from bot.outbox.outbox import Outbox
from bot.store.store import Store


class ClientsFeature(Feature):
    def __init__(
        self,
        *,
        clients: ClientFolders,
        open_work: Callable[[], Awaitable[Sequence[Work]]],
        channels: Mapping[str, Channel],
        store: Store,
        outbox: Outbox,
        clock: Clock,
    ) -> None:
        self.commands = [
            ClientCommands(
                clients=clients,
                open_work=open_work,
                channels=channels,
                store=store,
                outbox=outbox,
                clock=clock,
            )
        ]

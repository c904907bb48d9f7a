from collections.abc import Collection

from bot.clients.chats import ClientChats
from bot.core.calendar import Calendar
from bot.core.clients import Clients
from bot.core.people import People
from bot.desk.desk import Desk
from bot.desk.pick_up import PickUp
from bot.feature import Feature
from bot.questions.questions import Questions
from bot.runs.queue import RunQueue
from bot.store.store import Store


class DeskFeature(Feature):
    def __init__(
        self,
        *,
        channels: Collection[str],
        store: Store,
        people: People,
        clients: Clients,
        questions: Questions,
        queue: RunQueue,
        chats: ClientChats,
        calendar: Calendar,
    ) -> None:
        desk = Desk(
            channels=channels,
            store=store,
            people=people,
            clients=clients,
            questions=questions,
            queue=queue,
            chats=chats,
        )
        pick_up = PickUp(store=store, clients=clients, questions=questions, calendar=calendar)
        self.commands, self.sources = [desk, pick_up], [desk]
        self.additions, self.services = {"resume": pick_up.offered}, {"desk": desk.attend}

"""Where work for a client speaks when no person has asked for it."""

from collections.abc import Collection

from bot.core.messages import Place
from bot.core.people import People
from bot.store.store import Store


class ClientChats:
    def __init__(self, *, platforms: Collection[str], store: Store, people: People) -> None:
        self._store = store
        self._people = people
        self._platforms = platforms

    async def chat_of(self, client: str) -> Place:
        """A group or topic of the client's, or an owner's private chat: by preference one bound to it."""
        owners = await self._people.owner_chats()
        bound = [
            place
            for platform in self._platforms
            for place, name in (await self._store.places.bound(platform)).items()
            if name == client and (not place.private or place.whole_chat in owners)
        ]
        bound.sort(key=lambda place: place.private and not place.thread)
        return next(iter([*bound, *owners]), Place("terminal", "chat", private=True))

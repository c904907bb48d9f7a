from typing import NamedTuple

from bot.core.messages import Place
from bot.store.database import Table


class Reminder(NamedTuple):
    id: int
    client: str
    person_id: int
    place: Place
    words: str
    is_task: bool
    due_at: float


class ReminderTable(Table):
    async def add(
        self, client: str, person_id: int, place: Place, words: str, is_task: bool, due_at: float
    ) -> int:
        (row,) = await self._db.change(
            "INSERT INTO reminders VALUES (NULL, ?, ?, ?, ?, ?, ?) RETURNING id",
            client,
            person_id,
            place.key,
            words,
            is_task,
            due_at,
            topic="reminders",
        )
        return int(row[0])

    async def all(self) -> list[Reminder]:
        found = await self._db.all("SELECT * FROM reminders ORDER BY due_at")
        return [Reminder(**{**dict(row), "place": Place.from_key(row["place"])}) for row in found]

    async def remove(self, number: int) -> bool:
        return bool(
            await self._db.change("DELETE FROM reminders WHERE id = ? RETURNING 1", number, topic="reminders")
        )

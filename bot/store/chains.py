from pydantic import TypeAdapter

from bot.core.chains import Chain, Course
from bot.core.messages import Place
from bot.store.database import Row, Table

_COURSE = TypeAdapter(Course)


def _chain(row: Row) -> Chain:
    return Chain(
        **{**row, "place": Place.from_key(row["place"]), "course": _COURSE.validate_json(row["course"])}
    )


class ChainTable(Table):
    async def add(self, client: str, person_id: int, place: Place, course: Course) -> Chain:
        (row,) = await self._db.change(
            "INSERT INTO chains VALUES (NULL, ?, ?, ?, 'open', NULL, ?) RETURNING *",
            client,
            person_id,
            place.key,
            _COURSE.dump_json(course).decode(),
            topic="chains",
        )
        return _chain(row)

    async def get(self, chain_id: int) -> Chain:
        (row,) = await self._db.all("SELECT * FROM chains WHERE id = ?", chain_id)
        return _chain(row)

    async def open(self) -> list[Chain]:
        return [_chain(row) for row in await self._db.all("SELECT * FROM chains WHERE state = 'open'")]

    async def save(self, chain: Chain) -> None:
        await self._db.change(
            "UPDATE chains SET state = ?, question_id = ?, course = ? WHERE id = ?",
            chain.state,
            chain.question_id,
            _COURSE.dump_json(chain.course).decode(),
            chain.id,
            topic="chains",
        )

    async def reopen(self, chain_id: int) -> bool:
        return bool(
            await self._db.change(
                "UPDATE chains SET state = 'open' WHERE id = ? AND state IN ('open', 'halted') RETURNING id",
                chain_id,
                topic="chains",
            )
        )

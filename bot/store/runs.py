from pydantic import TypeAdapter

from bot.core.errors import UserError
from bot.core.messages import Place
from bot.core.work import Conversation, Request, Run, RunState
from bot.store.database import Row, Table

_REQUEST = TypeAdapter(Request)
_OPEN = "state IN ('queued', 'running', 'waiting')"


def _run(row: Row) -> Run:
    return Run(
        row["id"],
        row["conversation_id"],
        row["client"],
        row["person_id"],
        Place.from_key(row["place"]),
        _REQUEST.validate_json(row["request"]),
        row["state"],
        row["created_at"],
        bool(row["changed"]),
        row["usd"],
        row["answer"],
        row["cause"],
    )


def _stored(request: Request) -> str:
    return _REQUEST.dump_json(request, exclude_defaults=True).decode()


class RunTable(Table):
    async def add(
        self, conversation: Conversation, person_id: int, place: Place, request: Request, follows: int | None
    ) -> Run:
        (row,) = await self._db.change(
            "INSERT INTO runs (conversation_id, client, person_id, place, request, state, follows,"
            " chain_id, routine, reported, created_at) VALUES (?, ?, ?, ?, ?, 'queued', ?, ?, ?, ?, ?) RETURNING *",
            conversation.id,
            conversation.client,
            person_id,
            place.key,
            _stored(request),
            follows,
            request.chain_id,
            request.firing.routine if request.firing else "",
            not request.firing or request.chain_id is not None,
            self._clock.now(),
            topic="runs",
        )
        return _run(row)

    async def get(self, run_id: int) -> Run:
        if row := await self._db.one("SELECT * FROM runs WHERE id = ?", run_id):
            return _run(row)
        raise UserError("That run is too old for me to remember.")

    async def is_followed(self, run_id: int) -> bool:
        return await self._db.one("SELECT 1 FROM runs WHERE follows = ?", run_id) is not None

    async def open(self) -> list[Run]:
        return [_run(row) for row in await self._db.all(f"SELECT * FROM runs WHERE {_OPEN} ORDER BY id")]

    async def open_in(self, conversation_id: int) -> list[Run]:
        found = await self._db.all(
            f"SELECT * FROM runs INDEXED BY runs_open WHERE {_OPEN} AND conversation_id = ? ORDER BY id",
            conversation_id,
        )
        return [_run(row) for row in found]

    async def ready(self) -> list[Run]:
        """The oldest open run of each conversation, unless it waits for a person."""
        found = await self._db.all(
            f"SELECT * FROM runs WHERE id IN (SELECT min(id) FROM runs INDEXED BY runs_open WHERE {_OPEN}"
            " GROUP BY conversation_id)"
            " AND NOT EXISTS (SELECT 1 FROM questions WHERE run_id = runs.id AND state = 'open') ORDER BY id"
        )
        return [_run(row) for row in found]

    async def set_state(self, run_id: int, state: RunState) -> bool:
        """Returns False for a run that has ended, since that happens once."""
        return bool(
            await self._db.change(
                f"UPDATE runs SET state = ? WHERE id = ? AND {_OPEN} RETURNING id",
                state,
                run_id,
                topic="runs",
            )
        )

    async def set_request(self, run_id: int, request: Request) -> None:
        await self._db.change("UPDATE runs SET request = ? WHERE id = ?", _stored(request), run_id)

    async def set_answer(self, run_id: int, answer: str, cause: str) -> None:
        await self._db.change("UPDATE runs SET answer = ?, cause = ? WHERE id = ?", answer, cause, run_id)

    async def _latest(self, condition: str, *values: object, limit: int = 1) -> list[Run]:
        found = await self._db.all(
            f"SELECT * FROM runs WHERE {condition} ORDER BY id DESC LIMIT ?", *values, limit
        )
        return [_run(row) for row in found]

    async def last_of_chain(self, chain_id: int) -> Run | None:
        return next(iter(await self._latest("chain_id = ?", chain_id)), None)

    async def of_routine(self, routine: str, limit: int) -> list[Run]:
        return await self._latest("routine != '' AND routine = ?", routine, limit=limit)

    async def of_routines_since(self, since: float) -> list[Run]:
        return (await self._latest("routine != '' AND created_at >= ?", since, limit=-1))[::-1]

    async def of_conversation(self, conversation_id: int, limit: int) -> list[Run]:
        return await self._latest("conversation_id = ?", conversation_id, limit=limit)

    async def page(self, client: str, before_id: int, limit: int) -> list[Run]:
        """An empty `client` is every one, and a `before_id` of zero starts at the newest."""
        whose = "client = ?" if client else "? = ''"
        return await self._latest(f"{whose} AND id < ?", client, before_id or 2**62, limit=limit)

    async def last_ended(self, limit: int) -> list[Run]:
        return await self._latest(f"NOT {_OPEN}", limit=limit)

    async def ended_ids(self, client: str) -> list[int]:
        return [
            row[0]
            for row in await self._db.all(f"SELECT id FROM runs WHERE client = ? AND NOT {_OPEN}", client)
        ]

    async def by_ids(self, run_ids: list[int]) -> list[Run]:
        return await self._latest("id IN (SELECT value FROM json_each(?))", str(run_ids), limit=-1)

    async def unreported(self) -> list[Run]:
        found = await self._db.all(
            f"SELECT * FROM runs INDEXED BY runs_unreported WHERE NOT reported AND NOT {_OPEN} ORDER BY id"
        )
        return [_run(row) for row in found]

    async def mark_reported(self, run_id: int) -> None:
        await self._db.change("UPDATE runs SET reported = 1 WHERE id = ?", run_id)

    async def mark_to_report(self, run_id: int) -> None:
        await self._db.change("UPDATE runs SET reported = 0 WHERE id = ?", run_id, topic="runs")

    async def spent_in_chain(self, chain_id: int, after_run: int) -> float:
        (row,) = await self._db.all(
            "SELECT total(usd) FROM runs WHERE chain_id = ? AND id > ?", chain_id, after_run
        )
        return float(row[0])

    async def mark_changed(self, run_id: int) -> None:
        await self._db.change("UPDATE runs SET changed = 1 WHERE id = ?", run_id)

    async def count_by(self, person_id: int, since: float) -> int:
        (row,) = await self._db.all(
            "SELECT count(*) FROM runs WHERE person_id = ? AND created_at > ?", person_id, since
        )
        return int(row[0])

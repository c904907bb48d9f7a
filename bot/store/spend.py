from bot.core.work import Run
from bot.store.database import Table


class SpendTable(Table):
    async def add(self, run: Run, usd: float) -> None:
        async with self._db.transaction():
            await self._db.change("UPDATE runs SET usd = usd + ? WHERE id = ?", usd, run.id)
            await self._db.change(
                "INSERT INTO spend VALUES (?, ?, ?, ?, ?, ?)",
                run.id,
                run.client,
                run.person_id,
                run.request.firing.routine if run.request.firing else "",
                usd,
                self._clock.now(),
            )

    async def of_client(self, client: str, since: float) -> float:
        (row,) = await self._db.all(
            "SELECT total(usd) FROM spend WHERE client = ? AND at >= ?", client, since
        )
        return float(row[0])

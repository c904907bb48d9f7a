from bot.store.database import Table


class MarkTable(Table):
    async def is_first(self, name: str) -> bool:
        """True once for each name."""
        if await self._db.one("SELECT 1 FROM marks WHERE name = ?", name):
            return False
        return bool(await self._db.change("INSERT OR IGNORE INTO marks (name) VALUES (?) RETURNING 1", name))

    async def has(self, name: str) -> bool:
        return await self._db.one("SELECT 1 FROM marks WHERE name = ?", name) is not None

    async def raised(self, cap: str) -> float:
        row = await self._db.one("SELECT usd FROM marks WHERE name = ?", cap)
        return float(row[0]) if row else 0

    async def raise_to(self, cap: str, usd: float) -> None:
        await self._db.change(
            "INSERT INTO marks VALUES (?, ?) ON CONFLICT DO UPDATE SET usd = max(usd, excluded.usd)", cap, usd
        )

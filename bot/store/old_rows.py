from bot.store.database import Table

# The ledger, people, grants and approvals of hooks are kept for good, and so is anything unfinished.
_OLD = {
    # The newest keys stay, since a platform may repeat its last events however long ago they were.
    "inbox": "received_at < ? AND event IS NULL AND id < (SELECT max(id) - 1000 FROM inbox)",
    "runs": "created_at < ? AND state NOT IN ('queued', 'running', 'waiting')"
    " AND id NOT IN (SELECT run_id FROM questions WHERE state = 'open' AND run_id IS NOT NULL)",
    "outbox": "created_at < ? AND state = 'sent'"
    " AND subject NOT IN (SELECT 'question:' || id FROM questions WHERE state = 'open')",
    "audit": "at < ?",
    "codes": "expires_at < ?",
    "wrong_codes": "at < ?",
}
_AT_A_TIME = 500  # Others wait for the database meanwhile.


class OldRows(Table):
    async def delete(self, before: float) -> None:
        for table, condition in _OLD.items():
            old = f"SELECT rowid FROM {table} WHERE {condition} LIMIT {_AT_A_TIME}"
            while await self._db.change(f"DELETE FROM {table} WHERE rowid IN ({old}) RETURNING 1", before):
                pass

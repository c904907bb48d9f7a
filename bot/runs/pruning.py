"""Removes what is older than the setting `keep_days`."""

import logging

from bot.core.clock import DAY, Clock
from bot.core.errors import UserError
from bot.outbox.outbox import Outbox
from bot.runs.undo import Undo
from bot.store.store import Store
from bot.workspace.layout import Workspace

log = logging.getLogger(__name__)


async def prune_daily(
    days: int, store: Store, outbox: Outbox, undo: Undo, workspace: Workspace, clock: Clock
) -> None:
    while True:
        before = clock.now() - days * DAY
        await store.old_rows.delete(before)
        await outbox.discard_copies(before)
        for name in workspace.names():
            try:
                await undo.prune(workspace.client(name))
            except (UserError, OSError) as error:
                log.warning("the snapshots of %s were not pruned: %s", name, error)
        await clock.sleep(DAY)

"""Rides out a database that cannot be written for now, as on a full disk."""

import logging
import sqlite3
from collections.abc import Awaitable, Callable
from typing import TypeVar

from bot.core.clock import Clock

log = logging.getLogger(__name__)

Result = TypeVar("Result")
StoreError = sqlite3.OperationalError
_RETRY_AFTER = 5


async def patiently(work: Callable[[], Awaitable[Result]], clock: Clock) -> Result:
    """`work` starts again from its beginning, so it must take its bearings from the store."""
    while True:
        try:
            return await work()
        except StoreError as error:
            log.error("the database cannot be written (%s); trying again in %d s", error, _RETRY_AFTER)
            await clock.sleep(_RETRY_AFTER)

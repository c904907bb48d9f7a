"""Rides out a database that cannot be written for now, as on a full disk."""

import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from bot.core.clock import Clock
from bot.core.errors import CannotStore

log = logging.getLogger(__name__)

Result = TypeVar("Result")
_RETRY_AFTER = 5


async def until_stored(work: Callable[[], Awaitable[Result]], clock: Clock) -> Result:
    """`work` starts again from its beginning, so it must take its bearings from the store."""
    while True:
        try:
            return await work()
        except CannotStore as error:
            log.error("the database cannot be written (%s); trying again in %d s", error, _RETRY_AFTER)
            await clock.sleep(_RETRY_AFTER)

"""Warm Claude Code processes, one for each conversation that was lately active."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from bot.agent.launch import Launch
from bot.agent.session import Session
from bot.core.clock import Clock


class Pool:
    def __init__(self, size: int, idle_seconds: float, clock: Clock) -> None:
        self._size = size
        self._idle_seconds = idle_seconds
        self._clock = clock
        self._idle: dict[int, tuple[Session, float]] = {}  # Oldest first, each with when it expires.
        self._busy = 0
        self._closing: dict[int, asyncio.Task[None]] = {}

    @contextlib.asynccontextmanager
    async def session(self, conversation_id: int, launch: Launch) -> AsyncIterator[Session]:
        """A warm session, or one that is yet to be started. It is kept only if it is left alive."""
        self._busy += 1
        try:
            session = await self._take(conversation_id, launch)
            try:
                yield session
            except BaseException:
                await session.close()
                raise
            session.serve(None, None)
            # A process that has used up its allowance refuses every further turn.
            if session.alive and session.spent < launch.allowance / 2:
                self._idle[conversation_id] = (session, self._clock.monotonic() + self._idle_seconds)
            else:
                await session.close()
        finally:
            self._busy -= 1

    async def _take(self, conversation_id: int, launch: Launch) -> Session:
        warm, _ = self._idle.pop(conversation_id, (None, 0))
        if warm and warm.alive and warm.launch == launch:
            return warm
        while self._idle and len(self._idle) + self._busy > self._size:
            self._close_oldest()
        if warm:
            await warm.close()
        if closing := self._closing.get(conversation_id):
            await asyncio.wait([closing])
        return Session(launch)

    async def forget(self, conversation_id: int) -> None:
        """Its session is about to go on in another process."""
        if warm := self._idle.pop(conversation_id, None):
            await warm[0].close()
        if closing := self._closing.get(conversation_id):
            await asyncio.wait([closing])

    async def forget_client(self, name: str) -> None:
        for number in [number for number, (warm, _) in self._idle.items() if warm.launch.client.name == name]:
            await self.forget(number)

    def _close_oldest(self) -> None:
        """Its machine may be silent, so only its own conversation waits for that."""
        session, _ = self._idle.pop(oldest := next(iter(self._idle)))
        self._closing[oldest] = closing = asyncio.create_task(session.close())
        closing.add_done_callback(lambda _: self._closing.pop(oldest))

    def _next_expiry(self) -> float | None:
        return next((expiry for _, expiry in self._idle.values()), None)

    async def close_expired(self) -> float:
        """Returns when to look again."""
        while (expiry := self._next_expiry()) and expiry <= self._clock.monotonic():
            self._close_oldest()
        wait = expiry - self._clock.monotonic() if expiry else self._idle_seconds
        return self._clock.now() + wait

    async def close(self) -> None:
        await asyncio.gather(
            *self._closing.values(), *(session.close() for session, _ in self._idle.values())
        )

"""Follows Claude Code through one run's stay in a process."""

import asyncio
from dataclasses import dataclass

from bot.agent.session import Session
from bot.core.agent import Began, Ended, Prompt, Spent, ToolEnded, ToolStarted, Wrote
from bot.core.clock import MINUTE, Clock
from bot.core.work import Run, ToolCall
from bot.outbox.outbox import Outbox
from bot.runs.endings import Endings
from bot.runs.outages import Outages
from bot.runs.progress import Progress
from bot.settings import Limits
from bot.store.store import Store

_WORTH_KEEPING = 280  # Text before a tool call is narration, unless it is longer than this.


@dataclass(slots=True)
class Stopwatch:
    """Counts the time that a run works. Time spent waiting for a person is left out."""

    limits: Limits
    clock: Clock
    started_at: float
    heard_at: float
    waiting_since: float | None = None

    def set_waiting(self, waiting: bool) -> None:
        now = self.heard_at = self.clock.now()
        if self.waiting_since is not None:
            self.started_at += now - self.waiting_since
        self.waiting_since = now if waiting else None

    def overrun(self) -> str:
        now, limits = self.clock.now(), self.limits
        if self.waiting_since is not None:
            return ""
        if now - self.started_at >= limits.run_minutes * MINUTE:
            return f"I ended this run at its time limit of {limits.run_minutes:g} minutes."
        if now - self.heard_at >= limits.silence_minutes * MINUTE:
            return f"Claude was silent for {limits.silence_minutes:g} minutes, so I ended this run."
        return ""


class Turn:
    def __init__(
        self,
        run: Run,
        session: Session,
        progress: Progress,
        stopwatch: Stopwatch,
        store: Store,
        outbox: Outbox,
        endings: Endings,
        outages: Outages,
    ) -> None:
        self.sending = asyncio.Lock()
        self.takes_messages = False
        self._run = run
        self._session = session
        self._progress = progress
        self._stopwatch = stopwatch
        self._store = store
        self._outbox = outbox
        self._endings = endings
        self._outages = outages
        self._model_answered = False

    async def send(self, prompt: Prompt) -> None:
        await self._session.send(prompt)

    async def follow(self, session_id: str) -> Ended:
        """Until Claude has answered every message that it was sent."""
        self.takes_messages = True
        try:
            while True:
                ended = await self._next_end(session_id)
                async with self.sending:
                    if ended.trouble or ended.deferred or not self._session.owes_an_answer:
                        self.takes_messages = False
                        return ended
                await self._keep(ended.text)
        finally:
            self.takes_messages = False

    async def _next_end(self, session_id: str) -> Ended:
        run, progress = self._run, self._progress
        ended = Ended("")
        async for event in self._session.events():
            self._stopwatch.heard_at = self._stopwatch.clock.now()
            match event:
                case Began() if event.session_id != session_id:
                    session_id = event.session_id
                    await self._store.conversations.set_session(run.conversation_id, session_id)
                case Wrote() if event.text:
                    await progress.wrote(event.text)
                    await self._note_model_answered()
                case ToolStarted():
                    await self._before_tool(event.call)
                    progress.tool_started(event.call)
                    await self._note_model_answered()
                case ToolEnded():
                    progress.tool_ended(event.call_id, event.failed)
                case Spent():
                    await self._store.spend.add(run, event.usd)
                case Ended():
                    ended = event
        if not ended.trouble:
            await self._note_model_answered()
        return ended

    async def _before_tool(self, call: ToolCall) -> None:
        written = self._progress.written
        worth_sending = len(written) > _WORTH_KEEPING and not self._run.request.terms.unannounced
        self._progress.set_aside = "" if worth_sending else written or self._progress.set_aside
        await self._keep(written if worth_sending else "")
        if call.tool == "Skill":
            await self._store.skill_calls.add(self._run, str(call.input.get("skill", "")).removeprefix("/"))

    async def _note_model_answered(self) -> None:
        if not self._model_answered:
            self._model_answered = True
            await self._outages.end()

    async def _keep(self, markdown: str) -> None:
        self._progress.written = ""
        if markdown.strip():
            await self._outbox.say(self._run.place, self._endings.formatted(markdown), self._run.client)

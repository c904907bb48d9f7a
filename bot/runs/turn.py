"""Follows Claude Code through one run's stay in a process."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bot.agent.pool import Pool
from bot.agent.session import Session
from bot.approvals.gates import approved_plan
from bot.approvals.guard import Guarded, ToolGuard
from bot.approvals.judging import Judge
from bot.core.agent import Began, Ended, Spent, Tool, ToolEnded, ToolStarted, Wrote
from bot.core.clients import Client
from bot.core.clock import Clock
from bot.core.spending import Spending
from bot.core.work import Run
from bot.runs.halts import AttemptResult, Halt
from bot.runs.hooks import RunWatcher
from bot.runs.launcher import Launcher
from bot.runs.outages import Outages
from bot.runs.progress import Progress
from bot.runs.prompts import Prompts
from bot.runs.stopwatch import Stopwatch
from bot.store.store import Store

_REPLAY_WAIT = 10


class Turn:
    def __init__(
        self,
        run: Run,
        progress: Progress,
        stopwatch: Stopwatch,
        guarded: Guarded,
        *,
        prompts: Prompts,
        new_guard: Callable[[Run, Judge, Guarded], ToolGuard],
        store: Store,
        spending: Spending,
        outages: Outages,
        launcher: Launcher,
        pool: Pool,
        watchers: Sequence[RunWatcher],
        clock: Clock,
    ) -> None:
        self._store = store
        self._spending = spending
        self._outages = outages
        self._launcher = launcher
        self._pool = pool
        self._watchers = watchers
        self._clock = clock
        self._prompts = prompts
        self._new_guard = new_guard
        self._run = run
        self._progress = progress
        self._stopwatch = stopwatch
        self._guarded = guarded
        self._session: Session | None = None
        self._guard: ToolGuard | None = None
        self._sending = asyncio.Lock()
        self._spent_earlier = 0.0
        self._takes_messages = self._released = self._model_answered = False

    def release(self) -> None:
        self._released = True
        if self._guard:
            self._guard.release()

    async def take(
        self, run: Run, client: Client, allowance: float, leases: contextlib.AsyncExitStack
    ) -> AttemptResult:
        """The process is held until `leases` closes."""
        self._run, store = run, self._store
        pending = await store.questions.pending_for(run.id)
        if pending and pending.state == "expired":
            return Halt("expired")
        conversation = await store.conversations.get(run.conversation_id)
        # A deferred plan is replayed in the mode that it was made in.
        plan = approved_plan(await store.questions.of_run(run.id))
        planning = run.request.terms.mode == "plan" and (plan is None or (plan == pending and plan.deferred))
        launch = await self._launcher.launch(run, client, conversation, allowance, planning)
        session = self._session = await leases.enter_async_context(
            self._pool.session(conversation.id, launch)
        )
        self._spent_earlier = session.spent
        guard = self._guard = self._new_guard(run, self._launcher.judge(run, launch), self._guarded)
        if self._released:
            guard.release()
        session.serve(guard, self)
        replay = pending.call_id if pending and pending.deferred and conversation.session_id else ""
        guard.expect_replay(replay)
        if not session.alive:
            await session.start(str(conversation.id), conversation.session_id, self._launcher.tools)
        if replay and await self._clock.wait(guard.replayed, self._clock.now() + _REPLAY_WAIT):
            session.expect_replay()
        else:
            guard.expect_replay("")
            await session.send(await self._prompts.opening(run, client, conversation, pending))
            if pending:
                await guard.note_told(pending)
        ended = await self._follow(session, conversation.session_id)
        if conversation.notes and not replay and not ended.trouble and not run.request.command:
            await store.conversations.drop_notes(conversation)
        return ended

    async def take_in(self, other: Run) -> bool:
        """Sends a queued run's message into this turn, which then answers both."""
        if self._session is None or not other.request.is_plain:
            return False
        prompt = await self._prompts.follow_up(other)
        async with self._sending:
            async with self._store.transaction():
                is_listening = self._takes_messages and self._stopwatch.waiting_since is None
                if not is_listening or not await self._store.runs.set_state(other.id, "done"):
                    return False
                request = replace(self._run.request, text=f"{self._run.request.text}\n\n{other.request.text}")
                self._run = replace(self._run, request=request)
                await self._store.runs.set_request(self._run.id, request)
            await self._session.send(prompt)
        return True

    async def use_tool(self, tool: Tool, arguments: Mapping[str, Any]) -> str:
        assert self._session
        return await tool.use(self._run, self._session.launch.client, **arguments)

    async def before_compaction(self) -> None:
        assert self._session
        for watcher in self._watchers:
            await watcher.before_compaction(self._run, self._session.launch.client)

    async def wind_down(self, result: AttemptResult, started_programs: bool) -> None:
        """A process stays warm only after a clean turn that started no program, so none outlives its run."""
        session = self._session
        if session is None:
            return
        clean = isinstance(result, Ended) and not result.trouble and not result.deferred
        if isinstance(result, Ended) and result.deferred and session.owes_an_answer:
            # A message that was sent into the turn is still unread, and only a new prompt can repeat it.
            await self._store.questions.cancel_deferral(self._run.id)
        elif not clean and (usd := await session.interrupt()):
            await self._spending.charge(self._run, usd)
        if not clean or started_programs or self._run.request.terms.unannounced or session.launch.planning:
            await session.close()

    def ran_out_early(self, result: AttemptResult) -> bool:
        """A warm process has only what earlier runs left of its allowance."""
        return (
            isinstance(result, Ended)
            and result.trouble == "budget"
            and self._session is not None
            and self._session.spent - self._spent_earlier < self._session.launch.allowance
            and self._spent_earlier > 0
        )

    async def _follow(self, session: Session, session_id: str) -> Ended:
        """Until Claude has answered every message that it was sent."""
        self._takes_messages = True
        try:
            while True:
                ended = await self._next_end(session, session_id)
                async with self._sending:
                    if ended.trouble or ended.deferred or not session.owes_an_answer:
                        self._takes_messages = False
                        return ended
                await self._progress.keep(ended.text)
        finally:
            self._takes_messages = False

    async def _next_end(self, session: Session, session_id: str) -> Ended:
        run, progress = self._run, self._progress
        ended = Ended("")
        async for event in session.events():
            self._stopwatch.heard_at = self._stopwatch.clock.now()
            match event:
                case Began() if event.session_id != session_id:
                    session_id = event.session_id
                    await self._store.conversations.set_session(run.conversation_id, session_id)
                case Wrote() if event.text:
                    await progress.wrote(event.text)
                    await self._note_model_answered()
                case ToolStarted():
                    await progress.tool_started(event.call)
                    for watcher in self._watchers:
                        await watcher.tool_started(run, event.call)
                    await self._note_model_answered()
                case ToolEnded():
                    progress.tool_ended(event.call_id, event.failed)
                case Spent():
                    await self._spending.charge(run, event.usd)
                case Ended():
                    ended = event
        if not ended.trouble:
            await self._note_model_answered()
        return ended

    async def _note_model_answered(self) -> None:
        if not self._model_answered:
            self._model_answered = True
            await self._outages.end()

"""Follows Claude Code through one run's stay in a process."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from bot.agent.interactive import INTERACTIVE, start_interactive
from bot.agent.launch import Launch, server_urls
from bot.agent.pool import Pool
from bot.agent.session import Session
from bot.agent.tools import answer_for
from bot.agent.transcripts import session_to_resume
from bot.approvals.gates import approved_plan
from bot.approvals.guard import Guarded, ToolGuard
from bot.approvals.judging import Judge
from bot.border.border import Border
from bot.border.cards import RequestQuestion
from bot.border.checkpoint import Checkpoint
from bot.border.model import GATEWAY_HOST, TOOLS_PATH
from bot.border.protection import Protected
from bot.core.accounts import Connector, Connectors, RemoteTool
from bot.core.agent import (
    Background,
    Began,
    Ended,
    Event,
    Refuse,
    Rested,
    Spent,
    Tool,
    ToolEnded,
    ToolResult,
    ToolStarted,
    Wrote,
)
from bot.core.clients import Client
from bot.core.clock import Clock
from bot.core.errors import CannotStore, UserError
from bot.core.host import Finished, Process, Zone
from bot.core.people import People
from bot.core.secrets import Secrets
from bot.core.spending import Spending
from bot.core.text import shortened
from bot.core.work import Run, ToolCall
from bot.runs.effects import Effects
from bot.runs.halts import AttemptResult, Halt
from bot.runs.hooks import RunWatcher
from bot.runs.launcher import Launcher
from bot.runs.outages import Outages
from bot.runs.progress import Progress
from bot.runs.prompts import Prompts, as_data
from bot.runs.sealing import SealedStay, protected_in
from bot.runs.stopwatch import Stopwatch
from bot.store.retry import until_stored
from bot.store.store import Store
from bot.workspace.confinement import prepare

_REPLAY_WAIT = 10


class Turn:
    def __init__(
        self,
        run: Run,
        progress: Progress,
        stopwatch: Stopwatch,
        guarded: Guarded,
        effects: Effects,
        *,
        prompts: Prompts,
        new_guard: Callable[[Run, Judge, Guarded], ToolGuard],
        new_checkpoint: Callable[[Run, Judge, Guarded, Collection[str]], Checkpoint],
        new_stay: Callable[[Run, Launch, Checkpoint, Protected], SealedStay],
        store: Store,
        spending: Spending,
        outages: Outages,
        launcher: Launcher,
        pool: Pool,
        watchers: Sequence[RunWatcher],
        clock: Clock,
        people: People,
        border: Border,
        connectors: Connectors,
        secrets: Secrets,
    ) -> None:
        self._secrets = secrets
        self._connectors = connectors
        self._border = border
        self._people = people
        self._store = store
        self._spending = spending
        self._outages = outages
        self._launcher = launcher
        self._pool = pool
        self._watchers = watchers
        self._clock = clock
        self._prompts = prompts
        self._new_guard = new_guard
        self._new_checkpoint = new_checkpoint
        self._new_stay = new_stay
        self._run = run
        self._progress = progress
        self._stopwatch = stopwatch
        self._guarded = guarded
        self._effects = effects
        self._session: Session | None = None
        self._guard: ToolGuard | None = None
        self._sending = asyncio.Lock()
        self._spent_earlier = 0.0
        self._told = ""  # The conversation's notes that Claude has been given.
        self._background: tuple[str, ...] = ()
        self.is_between_turns = False
        self._takes_messages = self._released = self._model_answered = False

    def release(self) -> None:
        self._released = True
        if self._guard:
            self._guard.release()
        if self._effects.sealed:
            self._effects.sealed.checkpoint.release()

    async def _seal(
        self, launch: Launch, judge: Judge, leases: contextlib.AsyncExitStack, unattended: bool
    ) -> None:
        if launch.sealed:
            run, protected = self._run, protected_in(launch, await judge.request_rules(), unattended)
            judge.border = checkpoint = self._new_checkpoint(run, judge, self._guarded, server_urls(launch))
            leases.enter_context(self._border.staffed(launch.client, checkpoint))
            self._effects.sealed = self._new_stay(run, launch, checkpoint, protected)
            if self._released:
                checkpoint.release()

    async def _start_sealed(self, extra: Sequence[Zone], argv: Sequence[str]) -> Process:
        assert self._effects.sealed
        return await self._effects.sealed.start(extra, argv)

    async def run_program(self, client: Client, argv: Sequence[str], given: bytes) -> Finished:
        """An owner has approved it as it reads, so it may write where a watched run may."""
        run = self._run
        if (pending := await self._store.questions.pending_for(run.id)) and pending.state == "expired":
            raise UserError("nobody answered its card in three days.")
        launch = await self._launcher.for_program(
            run, client, await self._store.conversations.get(run.conversation_id)
        )
        await prepare(client := launch.client)
        async with contextlib.AsyncExitStack() as leases:
            await self._seal(launch, self._launcher.judge(run, launch), leases, unattended=False)
            await self._store.runs.mark_changed(run.id)
            await self._effects.begin("program", None)
            if self._effects.sealed:
                finished = await self._effects.sealed.run(argv, given)
            else:
                prefix = await client.host.jail(launch.zones, client.folder) if launch.jailed else []
                finished = await client.host.run([*prefix, *argv], launch.environment, client.folder, given)
            await self._effects.end("program")
        if await self._store.questions.is_open_for(
            run.id
        ):  # It gave up on a request, and runs again after the tap.
            self._guarded.abandon_turn()
            await asyncio.Event().wait()
        await self._effects.settle()
        return finished

    @contextlib.asynccontextmanager
    async def in_a_terminal(
        self, client: Client, allowance: float, size: tuple[int, ...], variables: Mapping[str, str]
    ) -> AsyncIterator[Process]:
        """We see none of its tool calls, so the whole stay counts as one command."""
        run, conversations = self._run, self._store.conversations
        conversation = await conversations.get(run.conversation_id)
        launch = await self._launcher.launch(run, client, conversation, allowance, planning=False)
        environment = {**launch.environment, **variables, **INTERACTIVE}
        launch, client = replace(launch, terminal=size, environment=environment), launch.client
        await self._pool.forget(conversation.id)
        async with contextlib.AsyncExitStack() as leases:
            await self._seal(launch, judge := self._launcher.judge(run, launch), leases, unattended=False)
            self._guard, rules = self._new_guard(run, judge, self._guarded), await judge.request_rules()
            assert self._effects.sealed
            self._effects.sealed.checkpoint.serve_tools = partial(self._serve_connector, launch)
            await self._store.runs.mark_changed(run.id)
            await self._effects.begin("terminal", None)
            process = await start_interactive(
                launch,
                await client.host.call(
                    session_to_resume, client.state, client.config, client.folder, conversation.session_id
                ),
                self._start_sealed,
                f"http://{GATEWAY_HOST}{TOOLS_PATH}",
                {"deny": [rule.source for rule in rules.deny], "ask": [rule.source for rule in rules.ask]},
            )
            leases.push_async_callback(process.close, 2)
            yield process

    async def _serve_connector(self, launch: Launch, name: str, message: dict[str, Any]) -> dict[str, Any]:
        connector = launch.connector(name)

        async def use(tool: RemoteTool, arguments: dict[str, Any]) -> dict[str, Any]:
            assert self._guard
            call = ToolCall(connector.call_name(tool), arguments, uuid.uuid4().hex)
            if isinstance(refusal := await self._guard.permit(call), Refuse):
                raise UserError(refusal.reason)
            await self._effects.end(call.id)
            return await self._connectors.call(launch.client, name, tool.name, arguments)

        return await answer_for(connector, message, use)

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
        judge = self._launcher.judge(run, launch)
        await self._seal(launch, judge, leases, run.request.terms.unattended)
        guard = self._guard = self._new_guard(run, judge, self._guarded)
        if self._released:
            guard.release()
        session.serve(guard, self)
        replay = pending.call_id if pending and pending.deferred and conversation.session_id else ""
        guard.expect_replay(replay)
        if not session.alive:
            await session.start(conversation.session_id, self._launcher.tools, self._start_sealed)
        if replay and await self._clock.wait_for(guard.replayed, _REPLAY_WAIT):
            session.expect_replay()
        else:
            guard.expect_replay("")
            self._told = conversation.notes
            to_tell = await store.questions.all_pending_for(run.id)
            await session.send(await self._prompts.opening(run, client, conversation, to_tell))
            for question in to_tell:
                await guard.note_told(question)
        ended = await self._follow(session, conversation.session_id)
        if self._told and not ended.trouble and not run.request.command:
            await self._stored(
                partial(store.conversations.drop_notes, replace(conversation, notes=self._told))
            )
        return await self._unless_a_request_waits(ended) if launch.sealed else ended

    async def _unless_a_request_waits(self, ended: Ended) -> AttemptResult:
        """Its program gave up before the tap. The run goes on from there once there is one."""
        pending = await self._store.questions.all_pending_for(self._run.id)
        waiting = [
            q for q in pending if q.inquiry.kind == RequestQuestion.name and q.state in ("open", "approved")
        ]
        if ended.trouble or ended.deferred or not waiting:
            return ended
        if not self._run.request.terms.unannounced:
            await self._stored(partial(self._progress.keep, ended.text))
        return Halt("parked")

    async def take_in(self, other: Run) -> bool:
        """Sends a queued run's message into this turn, which then answers both."""
        if self._session is None or not other.request.is_plain or not await self._has_equal_rights(other):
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
            if self._effects.sealed:
                self._effects.sealed.checkpoint.hear_again()
            self.is_between_turns = False
            await self._session.send(prompt)
        return True

    async def _has_equal_rights(self, other: Run) -> bool:
        """A member's words must not join a turn that has another person's approvals and keys, nor the reverse."""
        people = [await self._people.person(run.person_id) for run in (self._run, other)]
        return other.person_id == self._run.person_id or all(person and person.owner for person in people)

    async def use_tool(self, tool: Tool, arguments: Mapping[str, Any]) -> ToolResult:
        assert self._session
        return await tool.use(self._run, self._session.launch.client, **arguments)

    async def use_connector(
        self, connector: Connector, tool: RemoteTool, arguments: dict[str, Any]
    ) -> dict[str, Any]:
        assert self._session and self._guard
        if not self._guard.take_permit(ToolCall(connector.call_name(tool), arguments)):
            raise UserError("That call has not been allowed.")
        return await self._connectors.call(self._session.launch.client, connector.name, tool.name, arguments)

    async def before_compaction(self) -> None:
        assert self._session
        for watcher in self._watchers:
            await watcher.before_compaction(self._run, self._session.launch.client)

    async def news(self) -> str:
        notes = (await self._store.conversations.get(self._run.conversation_id)).notes
        news, self._told = notes.removeprefix(self._told), notes
        return as_data(news.strip())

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
            await self._stored(partial(self._spending.charge, self._run, usd))
        started_programs |= session.had_background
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
        """Until Claude has answered every message that it was sent, and its background work is over."""
        self._takes_messages, unsent = True, Ended("")
        try:
            while True:
                ended = await self._next_end(session, session_id)
                async with self._sending:
                    is_over = not session.owes_an_answer and not (ended and session.had_background)
                    if is_over or (ended and (ended.trouble or ended.deferred)):
                        self._takes_messages = False
                        if ended and unsent.text:
                            await self._stored(partial(self._progress.keep, unsent.text))
                        return ended or unsent
                if ended:
                    # With nothing left in the background, this is the answer unless one more turn follows.
                    is_held = not self._background and not session.owes_an_answer
                    for said in filter(None, (unsent.text, "" if is_held else ended.text)):
                        await self._stored(partial(self._progress.keep, said, self._background))
                    unsent, self._progress.written = replace(ended, text=ended.text * is_held), ""
                    self.is_between_turns = bool(self._background) and not session.owes_an_answer
                    self._store.announce("runs")
        finally:
            self._takes_messages = self.is_between_turns = False

    async def _next_end(self, session: Session, session_id: str) -> Ended | None:
        """None where it is the background work that has ended."""
        ended = None
        async for event in session.events():
            self._stopwatch.heard_at = self._stopwatch.clock.monotonic()
            if isinstance(event, Ended):
                ended = event
            elif isinstance(event, Wrote):
                if event.text:
                    await self._progress.wrote(event.text)
            elif not isinstance(event, Rested) and event != Began(session_id):
                await self._stored(partial(self._note, event))
            if not self._model_answered and _shows_model_answers(event):
                await self._stored(self._outages.end)
                self._model_answered = True
        return ended

    async def _note(self, event: Began | ToolStarted | ToolEnded | Spent | Background) -> None:
        match event:
            case Background():
                self._background = tuple(shortened(self._secrets.mask(task), 80) for task in event.tasks)
                self._stopwatch.has_background = self._effects.has_background = bool(event.tasks)
                await self._store.runs.set_background(self._run.id, self._background)
            case Began():
                await self._store.conversations.set_session(self._run.conversation_id, event.session_id)
            case ToolStarted():
                await self._progress.tool_started(event.call)
                for watcher in self._watchers:
                    await watcher.tool_started(self._run, event.call)
            case ToolEnded():
                self._progress.tool_ended(event.call_id, event.failed)
                await self._effects.end(event.call_id)
                await self._store.questions.end_doubt(self._run.id, event.call_id)
            case Spent():
                await self._spending.charge(self._run, event.usd)

    async def _stored(self, work: Callable[[], Awaitable[None]]) -> None:
        """An answer that has been paid for waits for room on the disk, and its time limits wait too."""
        try:
            await work()
        except CannotStore:
            self._guarded.set_waiting(True)
            await until_stored(work, self._clock)
            self._guarded.set_waiting(False)

    async def may_defer(self, call: ToolCall) -> bool:
        return self._session is not None and await self._session.may_defer(call.id)


def _shows_model_answers(event: Event) -> bool:
    if isinstance(event, Ended):
        return not event.trouble
    return isinstance(event, ToolStarted) or (isinstance(event, Wrote) and bool(event.text))

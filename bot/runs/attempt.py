"""Carries a run from the moment it gets its turn until it ends or gives its process up."""

import asyncio
import contextlib
import logging
import re
from dataclasses import replace

from bot.agent.session import Session
from bot.approvals.gate import ToolGate, approved_plan
from bot.core.agent import Ended, ProcessGone, Prompt, SessionGone
from bot.core.errors import UserError
from bot.core.host import HostDown
from bot.core.work import SILENT, Conversation, Question, Run, ToolCall
from bot.runs.conclusion import Halt, Outcome
from bot.runs.endings import receipt_subject
from bot.runs.progress import Progress
from bot.runs.prompts import about_speaker, compose, outcome_note
from bot.runs.scripts import run_script
from bot.runs.toolbox import Toolbox
from bot.runs.turn import Stopwatch, Turn
from bot.runs.workshop import Workshop
from bot.store.patience import StoreError
from bot.workspace.confinement import OWNERS_ONLY
from bot.workspace.layout import Client

log = logging.getLogger(__name__)

_TICK = 0.5
_REPLAY_WAIT = 10
_IN_BACKGROUND = re.compile(r"(?<![&>|])&(?![&>])|\bsetsid\b")


class Attempt:
    def __init__(self, run: Run, shop: Workshop, allowance: float) -> None:
        self.run = run
        self.allowance = allowance
        self._shop = shop
        self._channel = shop.channels[run.place.platform]
        self._progress = Progress(
            run, self._channel.pace(run.place), shop.outbox, shop.frames, shop.secrets, shop.clock
        )
        minutes = run.request.terms.minutes
        limits = shop.settings.limits.model_copy(
            update={"run_minutes": minutes, "silence_minutes": minutes} if minutes else {}
        )
        self._stopwatch = Stopwatch(limits, shop.clock, shop.clock.now(), shop.clock.now())
        self._halted = asyncio.Event()
        self._halt = Halt("stopped")
        self._released = False
        self._started_programs = self._works_in_background = False
        self._effects = asyncio.Lock()
        self._gate: ToolGate | None = None
        self._turn: Turn | None = None
        self._session: Session | None = None
        self._spent_earlier = 0.0
        self._sent_files: set[str] = set()

    @property
    def waiting(self) -> bool:
        return self._stopwatch.waiting_since is not None

    def halt(self, halt: Halt) -> None:
        if not self._halted.is_set():
            self._halt = halt
            self._halted.set()
            self._progress.close()

    def release(self) -> None:
        """Asks it to defer its question instead of holding it."""
        self._released = True
        if self._gate:
            self._gate.release()

    def set_waiting(self, waiting: bool) -> None:
        self._stopwatch.set_waiting(waiting)
        self._shop.store.announce("runs")

    def abandon_turn(self) -> None:
        self.halt(Halt("parked"))

    async def before_effect(self, call: ToolCall, written: str | None) -> None:
        self._started_programs |= call.tool == "Bash"
        self._works_in_background |= bool(_IN_BACKGROUND.search(str(call.input.get("command", ""))))
        if call.tool != "WebFetch":
            async with self._effects:
                client = self._shop.workspace.client(self.run.client)
                await self._shop.undo.before_effect(self.run, client)
                await self._shop.filing.before_effect(self.run, client, written)

    async def before_wait(self) -> None:
        """What changes while a run waits is not its doing, unless it has left a program running."""
        if not self._works_in_background:
            async with self._effects:
                await self._shop.undo.after_effects(self.run, self._shop.workspace.client(self.run.client))

    async def while_waiting(self) -> None:
        await self._shop.undo.get_ready(self._shop.workspace.client(self.run.client))

    async def take_in(self, other: Run) -> bool:
        """Sends a queued run's message into the present turn, which then answers both."""
        turn, store = self._turn, self._shop.store
        if turn is None or not other.request.is_plain:
            return False
        prompt = compose(other, await self._told(other), ())
        async with turn.sending:
            async with store.transaction():
                if (
                    not turn.takes_messages
                    or self.waiting
                    or not await store.runs.set_state(other.id, "done")
                ):
                    return False
                request = replace(self.run.request, text=f"{self.run.request.text}\n\n{other.request.text}")
                self.run = replace(self.run, request=request)
                await store.runs.set_request(self.run.id, request)
            await turn.send(prompt)
        return True

    async def perform(self) -> None:
        shop = self._shop
        async with shop.store.transaction():
            if not await shop.store.runs.set_state(self.run.id, "running"):
                return
            await shop.outbox.revise_all(receipt_subject(self.run.id), None)
        async with contextlib.AsyncExitStack() as leases:
            outcome = await self._supervised(leases)
            self._progress.close()
            await self._wind_down(outcome)
            if self._ran_out_early(outcome):
                outcome = Halt("again")
            await shop.conclusion.conclude(
                self.run,
                outcome,
                self._progress.written or self._progress.set_aside,
                self._progress.is_long,
                self._channel.upload_limit,
                self._sent_files,
            )
        await shop.caps.warn(self.run)
        await shop.memory.log(await shop.store.runs.get(self.run.id))

    def _ran_out_early(self, outcome: Outcome) -> bool:
        """A warm process has only what earlier runs left of its allowance."""
        return (
            isinstance(outcome, Ended)
            and outcome.trouble == "budget"
            and self._session is not None
            and self._session.spent - self._spent_earlier < self.allowance
            and self._spent_earlier > 0
        )

    async def _supervised(self, leases: contextlib.AsyncExitStack) -> Outcome:
        clock = self._shop.clock
        async with asyncio.TaskGroup() as tasks:
            work = tasks.create_task(self._work(leases))
            work.add_done_callback(lambda _: self._halted.set())
            while not await clock.wait(self._halted, clock.now() + _TICK):
                if overrun := self._stopwatch.overrun():
                    self.halt(Halt("failed", overrun))
                elif not self.waiting:
                    await self._progress.tick()
            work.cancel()
        return self._halt if work.cancelled() else work.result()

    async def _wind_down(self, outcome: Outcome) -> None:
        """A process stays warm only after a clean turn that started no program, so none outlives its run."""
        session = self._session
        if session is None:
            return
        clean = isinstance(outcome, Ended) and not outcome.trouble and not outcome.deferred
        if isinstance(outcome, Ended) and outcome.deferred and session.owes_an_answer:
            # A message that was sent into the turn is still unread, and only a new prompt can repeat it.
            await self._shop.store.questions.cancel_deferral(self.run.id)
        elif not clean and (usd := await session.interrupt()):
            await self._shop.store.spend.add(self.run, usd)
        if (
            not clean
            or self._started_programs
            or self.run.request.terms.unannounced
            or session.launch.planning
        ):
            await session.close()

    async def _work(self, leases: contextlib.AsyncExitStack) -> Outcome:
        try:
            client = self._shop.workspace.client(self.run.client)
            await self._shop.outages.check_host(client)
            self.run = await self._shop.intake.take_in(self.run, client)
            if ended := await self._run_script(client):
                return ended
            try:
                return await self._converse(client, leases)
            except SessionGone:
                await leases.aclose()
                await self._shop.conclusion.lose_session(self.run)
                return await self._converse(client, leases)
        except UserError as error:
            return Halt("failed", str(error))
        except ProcessGone as error:
            log.error("Claude Code ended unexpectedly: %s", error)
            return Halt("died", str(error))
        except StoreError as error:
            return Halt("failed", f"I could not write to my database: {error}.")
        except HostDown as error:
            return Halt("unreachable", str(error.strerror))
        except OSError as error:
            return Halt("failed", f"{error.strerror or error} ({error.filename}).")
        except Exception as error:
            log.exception("the run failed")
            return Halt(
                "failed", f"Farhand hit an internal error ({type(error).__name__}). Its log has the details."
            )

    async def _run_script(self, client: Client) -> Ended | None:
        """A routine's script is the whole run, or else decides whether the model is woken."""
        run, request = self.run, self.run.request
        if not request.firing or (not request.firing.script and run.state != "queued"):
            return None
        if not (script := await self._shop.confirm_firing(request.firing, client)):
            return None
        await self.before_effect(ToolCall("Bash", {}), None)
        await self._shop.store.runs.mark_changed(run.id)
        output = await run_script(script, request.quoted, client, self._shop.settings)
        if request.is_free:
            return Ended(output)
        if not output or output.endswith(SILENT):
            return Ended(SILENT)
        quoted = f"{request.quoted}\n\nThe routine's script printed:\n{output}".strip()
        self.run = replace(
            run, request=replace(request, quoted=quoted, firing=replace(request.firing, script=""))
        )
        await self._shop.store.runs.set_request(run.id, self.run.request)
        return None

    async def _converse(self, client: Client, leases: contextlib.AsyncExitStack) -> Outcome:
        shop, run = self._shop, self.run
        pending = await shop.store.questions.pending_for(run.id)
        if pending and pending.state == "expired":
            return Halt("expired")
        conversation = await shop.store.conversations.get(run.conversation_id)
        # A deferred plan is replayed in the mode that it was made in.
        plan = approved_plan(await shop.store.questions.of_run(run.id))
        planning = run.request.terms.mode == "plan" and (plan is None or (plan == pending and plan.deferred))
        conversation = await shop.memory.situate(conversation, client)
        launch = await shop.briefing.launch(run, client, conversation, self.allowance, planning)
        if not launch.jailed and not ((person := await shop.access.person(run.person_id)) and person.owner):
            raise UserError(OWNERS_ONLY)
        session = self._session = await leases.enter_async_context(shop.pool.session(conversation.id, launch))
        self._spent_earlier = session.spent
        gate = self._gate = ToolGate(
            run,
            shop.briefing.judge(run, launch),
            self,
            shop.questions,
            shop.store,
            shop.secrets,
            shop.clock,
            0 if run.request.terms.unattended else shop.settings.limits.hold_seconds,
        )
        if self._released:
            gate.release()
        toolbox = Toolbox(
            run,
            client,
            self._channel.upload_limit,
            shop.filing,
            shop.outbox,
            shop.memory,
            shop.questions,
            shop.store,
            shop.access,
            shop.propose_routine,
        )
        self._sent_files = toolbox.sent
        session.serve(gate, toolbox)
        replay = pending.call_id if pending and pending.deferred and conversation.session_id else ""
        gate.expect_replay(replay)
        if not session.alive:
            await session.start(str(conversation.id), conversation.session_id)
        if replay and await shop.clock.wait(gate.replayed, shop.clock.now() + _REPLAY_WAIT):
            session.expect_replay()
        else:
            gate.expect_replay("")
            await session.send(await self._prompt(client, conversation, pending))
            if pending and (pending.state == "denied" or pending.inquiry.kind == "gate"):
                await shop.store.questions.spend(pending.id, pending.call_id)
        self._turn = Turn(
            run, session, self._progress, self._stopwatch, shop.store, shop.outbox, shop.endings, shop.outages
        )
        ended = await self._turn.follow(conversation.session_id)
        if conversation.notes and not replay and not ended.trouble and not run.request.command:
            await shop.store.conversations.drop_notes(conversation)
        return ended

    async def _prompt(self, client: Client, conversation: Conversation, pending: Question | None) -> Prompt:
        run = self.run
        told = [*await self._told(run), conversation.notes.strip()]
        if pending and conversation.session_id:
            return compose(
                replace(run, changed=False, request=replace(run.request, command="", carries_on=False)),
                [*told, outcome_note(pending)],
                (),
            )
        return compose(run, told, await self._shop.intake.images(run, client))

    async def _told(self, run: Run) -> list[str]:
        person = await self._shop.access.person(run.person_id)
        if person is None or not person.may_use(run.client):
            raise UserError("The person who asked for this no longer has access.")
        speaker = await about_speaker(person, self._shop.workspace.client(run.client))
        return [speaker, *(f"They sent the file {path}" for path in run.request.files)]

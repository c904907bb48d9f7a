"""Decides what becomes of a run once its attempt is over."""

import contextlib
import logging
from dataclasses import dataclass, replace
from typing import Literal

from bot.core.agent import Ended
from bot.core.errors import UserError
from bot.core.host import HostDown
from bot.core.messages import Button
from bot.core.text import bold, shortened, text
from bot.core.work import Run
from bot.outbox.outbox import Outbox
from bot.runs.endings import Ending, Endings, failure, retry_button
from bot.runs.filing import Filing, Parcel
from bot.runs.outages import HOLDING_TROUBLES, Outages
from bot.runs.undo import Undo
from bot.store.store import Store
from bot.workspace.layout import Client, Workspace

log = logging.getLogger(__name__)
AT_CAP = "this run reached its dollar cap"


@dataclass(frozen=True, slots=True)
class Halt:
    """An attempt that ended other than by Claude's finishing its turn."""

    why: Literal["stopped", "failed", "died", "parked", "expired", "shutdown", "unreachable", "again"]
    cause: str = ""


Outcome = Ended | Halt


class Conclusion:
    def __init__(
        self,
        workspace: Workspace,
        store: Store,
        outbox: Outbox,
        filing: Filing,
        endings: Endings,
        outages: Outages,
        undo: Undo,
    ) -> None:
        self._undo = undo
        self._workspace = workspace
        self._store = store
        self._outbox = outbox
        self._filing = filing
        self._endings = endings
        self._outages = outages

    async def conclude(
        self, run: Run, outcome: Outcome, written: str, long: bool, upload_limit: int, sent_files: set[str]
    ) -> None:
        run = await self._store.runs.get(run.id)
        is_over = not _is_suspended(outcome) or run.state == "stopped"
        client = await self._collect(run, tidy=is_over)
        log.info("%s", outcome if isinstance(outcome, Halt) else f"turn ended: {outcome.trouble or 'ok'}")
        match outcome:
            case Ended(deferred=True) | Halt("parked") if run.state != "stopped":
                await self._endings.suspend(run, "waiting")
            case Halt("again") if run.state != "stopped":
                await self._endings.suspend(run, "queued")
            case Ended(trouble=trouble) if trouble in HOLDING_TROUBLES and run.state != "stopped":
                async with self._store.transaction():
                    await self._endings.suspend(run, "queued")
                    await self._outages.begin(run, outcome)
            case Halt("unreachable") if client:
                async with self._store.transaction():
                    await self._outages.lose_host(run, client, outcome.cause)
                    await self._endings.cut_off(
                        run, "the link to its machine was lost in the middle of this."
                    )
            case Halt("shutdown"):
                await self._endings.cut_off(run, "a restart cut this off.")
            case Halt("died") if run.changed or await self._store.questions.is_open_for(run.id):
                await self._endings.cut_off(run, "Claude Code ended unexpectedly in the middle of this.")
            case _:
                await self._finish(run, client, outcome, written, long, upload_limit, sent_files)

    async def _finish(
        self,
        run: Run,
        client: Client | None,
        outcome: Outcome,
        written: str,
        long: bool,
        limit: int,
        sent: set[str],
    ) -> None:
        terms, parcel = run.request.terms, Parcel()
        if client and not terms.unannounced:
            parcel = await self._filing.parcel(run, client, limit, sent)
        ending = _ending(
            run, outcome, written, long or run.changed or bool(run.request.skill), bool(parcel.files)
        )
        if client and terms.folder:
            try:
                await self._filing.file_answer(run, client, ending.answer)
            except OSError as error:
                remark = text(f"The answer could not be filed: {error.strerror}.")
                parcel = replace(parcel, remarks=(*parcel.remarks, remark))
        async with self._store.transaction():
            if isinstance(outcome, Ended) and outcome.context_used:
                await self._store.conversations.set_context(
                    run.conversation_id, outcome.model, outcome.context_used, outcome.context_window
                )
            await self._endings.end(run, ending, parcel)

    async def recover(self, run: Run) -> None:
        """For a run that was in a process which ended with the bot."""
        await self._collect(run, tidy=False)
        if run.state == "running":
            await self._endings.cut_off(run, "a restart cut this off.")
        else:
            await self._endings.suspend(run, run.state)

    async def _collect(self, run: Run, tidy: bool) -> Client | None:
        try:
            client = self._workspace.client(run.client)
        except UserError:
            return None  # The run's outcome says so.
        with contextlib.suppress(HostDown):  # If the run goes on, its files are found then.
            await self._filing.collect(run, client)
            if tidy and (strays := await self._filing.strays(run)):
                await self._undo.before_effect(run, client)
                await self._filing.tidy(run, client, strays)
            await self._undo.after_effects(run, client)
        return client

    async def lose_session(self, run: Run) -> None:
        async with self._store.transaction():
            conversation = await self._store.conversations.get(run.conversation_id)
            await self._store.conversations.set_session(conversation.id, "")
            if conversation.context_used or run.changed:
                notice = "Claude no longer has this conversation's history, so I am starting a fresh one."
                await self._outbox.say(run.place, notice, run.client)


def _is_suspended(outcome: Outcome) -> bool:
    """Then its files stay where they are, since Claude may come back to them."""
    if isinstance(outcome, Halt):
        return outcome.why in ("parked", "shutdown", "died", "unreachable", "again")
    return outcome.deferred or outcome.trouble in HOLDING_TROUBLES


def _rating(run: Run) -> tuple[Button, ...]:
    rate = (Button("👍", "rate", f"{run.id} 1"), Button("👎", "rate", f"{run.id} -1"))
    return (*rate, Button("Correct it…", "correct", str(run.id))) if run.request.skill else ()


def _ending(run: Run, outcome: Outcome, written: str, long: bool, has_files: bool) -> Ending:
    match outcome:
        case Halt("expired"):
            notice = text(bold(run.client), ": nobody answered in three days, so I stopped this request.")
            return Ending("stopped", notice=notice, buttons=(retry_button(run),))
        case Halt("died"):
            return failure(run, f"Claude Code ended unexpectedly. {shortened(outcome.cause, 500)}".strip())
        case Halt():
            return failure(run, outcome.cause)
        case Ended(trouble="context"):
            options = (Button("Compact", "command", "compact"), Button("New conversation", "command", "new"))
            return failure(run, "this conversation no longer fits in Claude's context.", *options)
        case Ended(trouble="budget"):
            return failure(run, f"{AT_CAP}. Retry carries on from here.", answer=written)
        case Ended(trouble=None) if run.request.command == "compact":
            return Ending("done", outcome.text or "Compacted. Claude keeps a summary of the conversation.")
        case Ended(trouble=None) if outcome.text.strip() or has_files or run.request.firing:
            return Ending("done", outcome.text, buttons=_rating(run), long=long)
        case Ended(trouble=None) if long:
            return Ending("done", notice=text("Done. Claude had nothing to add."))
    return failure(run, shortened(outcome.text, 500) or "Claude gave no answer.")

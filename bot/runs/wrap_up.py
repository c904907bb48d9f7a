"""Decides what becomes of a run once its attempt is over."""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.core.agent import Ended
from bot.core.channel import Channel, upload_limit
from bot.core.clients import Client, Clients
from bot.core.errors import UserError
from bot.core.host import HostDown
from bot.core.messages import Button
from bot.core.text import bold, shortened, text
from bot.core.work import Run
from bot.outbox.outbox import Outbox
from bot.runs.halts import AttemptResult, Halt
from bot.runs.hooks import FilesToSend, RunFiles, RunWatcher, Sources
from bot.runs.outages import HOLDING_TROUBLES, Outages
from bot.runs.outcomes import Outcome, Outcomes, failure, retry_button
from bot.store.store import Store

log = logging.getLogger(__name__)


class WrapUp:
    def __init__(
        self,
        *,
        channels: Mapping[str, Channel],
        store: Store,
        outbox: Outbox,
        clients: Clients,
        files: RunFiles,
        outcomes: Outcomes,
        outages: Outages,
        watchers: Sequence[RunWatcher],
        sources: Sources,
    ) -> None:
        self._channels = channels
        self._store = store
        self._outbox = outbox
        self._clients = clients
        self._files = files
        self._outcomes = outcomes
        self._outages = outages
        self._watchers = watchers
        self._sources = sources

    async def conclude(self, run: Run, result: AttemptResult, written: str = "", long: bool = False) -> None:
        run = await self._store.runs.get(run.id)
        is_over = not _is_suspended(result) or run.state == "stopped"
        client = await self._collect(run, tidy=is_over)
        log.info("%s", result if isinstance(result, Halt) else f"turn ended: {result.trouble or 'ok'}")
        match result:
            case Ended(deferred=True) | Halt("parked") if run.state != "stopped":
                await self._outcomes.suspend(run, "waiting")
            case Halt("again") if run.state != "stopped":
                await self._outcomes.suspend(run, "queued")
            case Ended(trouble=trouble) if trouble in HOLDING_TROUBLES and run.state != "stopped":
                async with self._store.transaction():
                    await self._outcomes.suspend(run, "queued")
                    await self._outages.begin(run, result)
            case Halt("unreachable") if client:
                async with self._store.transaction():
                    await self._outages.lose_host(run, client, result.cause, result.needs_a_person)
                    await self._outcomes.cut_off(
                        run, "the link to its machine was lost in the middle of this."
                    )
            case Halt("shutdown"):
                await self._outcomes.cut_off(run, "a restart cut this off.")
            case Halt("died") if run.changed or await self._store.questions.is_open_for(run.id):
                await self._outcomes.cut_off(run, "Claude Code ended unexpectedly in the middle of this.")
            case _:
                await self._finish(run, client, result, written, long)

    async def _finish(
        self,
        run: Run,
        client: Client | None,
        result: AttemptResult,
        written: str,
        long: bool,
    ) -> None:
        terms, to_send = run.request.terms, FilesToSend()
        if client and not terms.unannounced:
            to_send = await self._files.to_send(run, client, upload_limit(self._channels, run.place))
        buttons = tuple(button for watcher in self._watchers for button in watcher.buttons(run))
        outcome = _outcome(
            run, result, written, long or run.changed or bool(run.request.skill), bool(to_send.files), buttons
        )
        if client and terms.folder:
            try:
                await self._files.file_answer(run, client, outcome.answer)
            except OSError as error:
                remark = text(f"The answer could not be filed: {error.strerror}.")
                to_send = replace(to_send, remarks=(*to_send.remarks, remark))
        async with self._store.transaction():
            if isinstance(result, Ended) and result.context_used:
                await self._store.conversations.set_context(
                    run.conversation_id, result.model, result.context_used, result.context_window
                )
            if isinstance(result, Ended):
                for source in self._sources.of(run):
                    await source.turn_ended(run, result)
            await self._outcomes.end(run, outcome, to_send)

    async def recover(self, run: Run) -> None:
        """For a run that was in a process which ended with the bot."""
        await self._collect(run, tidy=False)
        if run.state == "running":
            await self._outcomes.cut_off(run, "a restart cut this off.")
        else:
            await self._outcomes.suspend(run, run.state)

    async def _collect(self, run: Run, tidy: bool) -> Client | None:
        try:
            client = self._clients.client(run.client)
        except UserError:
            return None  # The run's outcome says so.
        with contextlib.suppress(HostDown):  # If the run goes on, its files are found then.
            await self._files.collect(run, client)
            if tidy and (strays := await self._files.strays(run)):
                for watcher in self._watchers:
                    await watcher.before_effect(run, client, None)
                await self._files.tidy(run, client, strays)
            for watcher in self._watchers:
                await watcher.after_effects(run, client)
        return client

    async def lose_session(self, run: Run) -> None:
        async with self._store.transaction():
            conversation = await self._store.conversations.get(run.conversation_id)
            await self._store.conversations.set_session(conversation.id, "")
            if conversation.context_used or run.changed:
                notice = "Claude no longer has this conversation's history, so I am starting a fresh one."
                await self._outbox.say(run.place, notice, run.client)


def _is_suspended(result: AttemptResult) -> bool:
    """Then its files stay where they are, since Claude may come back to them."""
    if isinstance(result, Halt):
        return result.why in ("parked", "shutdown", "died", "unreachable", "again")
    return result.deferred or result.trouble in HOLDING_TROUBLES


def _outcome(
    run: Run, result: AttemptResult, written: str, long: bool, has_files: bool, buttons: tuple[Button, ...]
) -> Outcome:
    match result:
        case Halt("expired"):
            notice = text(bold(run.client), ": nobody answered in three days, so I stopped this request.")
            return Outcome("stopped", notice=notice, buttons=(retry_button(run),))
        case Halt("died"):
            return failure(run, f"Claude Code ended unexpectedly. {shortened(result.cause, 500)}".strip())
        case Halt():
            return failure(run, result.cause)
        case Ended(trouble="context"):
            options = (Button("Compact", "command", "compact"), Button("New conversation", "command", "new"))
            return failure(run, "this conversation no longer fits in Claude's context.", *options)
        case Ended(trouble="budget"):
            return failure(
                run, "this run reached its dollar cap. Retry carries on from here.", answer=written
            )
        case Ended(trouble=None) if run.request.command == "compact":
            return Outcome("done", result.text or "Compacted. Claude keeps a summary of the conversation.")
        case Ended(trouble=None) if result.text.strip() or has_files or run.request.origin.reports_itself:
            return Outcome("done", result.text, buttons=buttons, long=long)
        case Ended(trouble=None) if long:
            return Outcome("done", notice=text("Done. Claude had nothing to add."))
    return failure(run, shortened(result.text, 500) or "Claude gave no answer.")

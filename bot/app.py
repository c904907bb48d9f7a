"""Builds the parts and supervises their tasks."""

import asyncio
import contextlib
import logging
import os
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from filelock import FileLock, Timeout

from bot.agent.pool import Pool
from bot.approvals.questions import Questions
from bot.approvals.rules import typed_rule
from bot.automation.catalogue import Catalogue
from bot.automation.chains import Chains
from bot.channels.terminal.channel import TerminalChannel
from bot.chat.commands.approvals import CardButtons, RuleCommands
from bot.chat.commands.clients import ClientCommands
from bot.chat.commands.conversation import ConversationCommands
from bot.chat.commands.history import HistoryCommands
from bot.chat.commands.outputs import OutputCommands
from bot.chat.commands.people import PeopleCommands
from bot.chat.commands.plans import PlanCommands
from bot.chat.commands.skill_report import SkillReport
from bot.chat.commands.skills import SkillCommands
from bot.chat.commands.status import StatusCommands
from bot.chat.commands.undo import UndoCommands
from bot.chat.inbox import Inbox
from bot.chat.listening import Listening
from bot.chat.menu import menu
from bot.chat.requests import Requests
from bot.chat.router import Router
from bot.chat.visit import Registry
from bot.core.calendar import Calendar
from bot.core.channel import Channel
from bot.core.clock import MINUTE, Clock
from bot.core.errors import AlreadyServing
from bot.core.secrets import Secrets
from bot.hosts.local import LocalHost
from bot.outbox.delivery import Delivery
from bot.outbox.frames import Frames
from bot.outbox.outbox import Outbox
from bot.people.access import Access
from bot.people.invitations import Invitations
from bot.runs.attempt import Workshop
from bot.runs.briefing import Briefing
from bot.runs.conclusion import Conclusion
from bot.runs.dispatcher import Dispatcher
from bot.runs.endings import Endings
from bot.runs.filing import Filing
from bot.runs.intake import Intake
from bot.runs.outages import Outages
from bot.runs.pruning import prune_daily
from bot.runs.queue import RunQueue
from bot.runs.reports import Reports
from bot.runs.undo import Undo
from bot.runs.voice import Transcriber
from bot.settings import Settings, make_home
from bot.store.patience import patiently
from bot.store.store import Store, open_store
from bot.workspace.confinement import isolation_gap
from bot.workspace.documents import Documents
from bot.workspace.layout import Workspace
from bot.workspace.notes import Notes

log = logging.getLogger(__name__)

_LAST_WORDS = 2  # Seconds to send what the shutdown had to say. The rest goes at the next start.


@dataclass(frozen=True, slots=True)
class App:
    terminal: TerminalChannel
    store: Store
    registry: Registry
    isolation_gap: str


def platform_channels(settings: Settings, clock: Clock) -> dict[str, Channel]:
    """A platform's library is imported only if it has a token."""
    channels: dict[str, Channel] = {}
    if settings.telegram.token:
        from bot.channels.telegram.channel import TelegramChannel

        channels["telegram"] = TelegramChannel(settings.telegram, clock)
    if settings.discord.token:
        from bot.channels.discord.channel import DiscordChannel

        channels["discord"] = DiscordChannel(settings.discord, clock)
    return channels


@contextlib.asynccontextmanager
async def serving(
    settings: Settings, platforms: Mapping[str, Channel], secrets: Secrets, clock: Clock
) -> AsyncIterator[App]:
    """Serves the terminal and `platforms` for as long as the block runs."""
    host = LocalHost()
    workspace = Workspace(settings, host)
    for section in settings.clients.values():
        for rule in (*section.allow, *section.ask, *section.deny):
            typed_rule(rule)
    terminal = TerminalChannel(settings.home, clock)
    channels: dict[str, Channel] = {**platforms, terminal.name: terminal}
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(_only_copy(settings))
        if gap := await isolation_gap(settings, host):
            log.warning("Clients are not isolated: %s.", gap)
        store = await stack.enter_async_context(open_store(settings.home, clock))
        for channel in channels.values():
            await stack.enter_async_context(channel.opened())
        shop = _workshop(settings, channels, workspace, store, secrets, clock)
        dispatcher = Dispatcher(shop)
        automation = _automation(settings, shop, dispatcher)
        registry, inbox = _chat(settings, shop, automation)
        present_menu = partial(menu, registry, automation.catalogue, workspace, store.skill_calls)
        delivery = Delivery(channels, store, shop.outbox, shop.frames, shop.access, clock)
        platforms_heard = Listening(channels, inbox, present_menu, shop.access, shop.outbox, clock)
        async with asyncio.TaskGroup() as tasks:
            listening = [tasks.create_task(platforms_heard.run()), tasks.create_task(inbox.run())]
            prune = partial(
                prune_daily, settings.limits.keep_days, store, shop.outbox, shop.undo, workspace, clock
            )
            chores = [
                patiently(chore, clock) for chore in (shop.questions.tend, automation.chains.tend, prune)
            ]
            loops = (dispatcher.run(), delivery.run(), shop.pool.run(), *chores)
            working = [tasks.create_task(loop) for loop in loops]
            yield App(terminal, store, registry, gap)
            for task in listening:
                task.cancel()
            await dispatcher.wind_down()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(delivery.drained(), _LAST_WORDS)
            for task in working:
                task.cancel()


@contextlib.contextmanager
def _only_copy(settings: Settings) -> Iterator[None]:
    make_home(settings.home)
    holder = settings.home / "serving.pid"
    try:
        lock = FileLock(settings.home / "serving.lock").acquire(timeout=0)
    except Timeout:
        process = f" (process {holder.read_text()})" if holder.exists() else ""
        raise AlreadyServing(
            f"Another Farhand{process} is already running with {settings.home}. Two would share out the messages."
        ) from None
    with lock:
        holder.write_text(str(os.getpid()))
        yield


def _workshop(
    settings: Settings,
    channels: Mapping[str, Channel],
    workspace: Workspace,
    store: Store,
    secrets: Secrets,
    clock: Clock,
) -> Workshop:
    outbox = Outbox(store.outbox, secrets, settings.home / "attachments")
    access = Access(store.people, settings, channels)
    questions = Questions(store, outbox, access, secrets, clock)
    filing = Filing(store, outbox, clock, settings.timezone)
    endings = Endings(store, outbox, questions, access, secrets)
    outages = Outages(store, outbox, access, clock, settings.timezone)
    undo = Undo(store, settings)
    return Workshop(
        channels=channels,
        workspace=workspace,
        store=store,
        outbox=outbox,
        frames=Frames(),
        access=access,
        questions=questions,
        briefing=Briefing(settings, questions, store.grants, secrets),
        pool=Pool(settings.limits.parallel_runs, settings.limits.idle_minutes * MINUTE, clock),
        intake=Intake(
            channels, store, outbox, filing, Transcriber(settings.voice, settings.home / "models"), clock
        ),
        filing=filing,
        undo=undo,
        documents=Documents(),
        notes=Notes(),
        calendar=Calendar(clock, settings.timezone),
        endings=endings,
        outages=outages,
        conclusion=Conclusion(workspace, store, outbox, filing, endings, outages, undo),
        limits=settings.limits,
        secrets=secrets,
        clock=clock,
    )


@dataclass(frozen=True, slots=True)
class _Automation:
    queue: RunQueue
    catalogue: Catalogue
    chains: Chains


def _automation(settings: Settings, shop: Workshop, dispatcher: Dispatcher) -> _Automation:
    store, outbox, access, workspace = shop.store, shop.outbox, shop.access, shop.workspace
    queue = RunQueue(
        store, outbox, access, shop.endings, shop.outages, dispatcher, settings.limits, shop.clock
    )
    catalogue = Catalogue(shop.documents, shop.notes)
    reports = Reports(shop.channels, workspace, shop.filing, shop.endings, outbox)
    chains = Chains(store, outbox, queue, shop.questions, reports, catalogue, workspace, access)
    return _Automation(queue, catalogue, chains)


def _chat(settings: Settings, shop: Workshop, automation: _Automation) -> tuple[Registry, Inbox]:
    channels, store, workspace, access = shop.channels, shop.store, shop.workspace, shop.access
    clock, calendar, questions, notes = shop.clock, shop.calendar, shop.questions, shop.notes
    queue, catalogue, chains = automation.queue, automation.catalogue, automation.chains
    registry = Registry()
    requests = Requests(channels, queue, questions, workspace, store, settings, shop.secrets, registry)
    invitations = Invitations(store.people, access, clock)
    people = PeopleCommands(
        channels, invitations, access, shop.endings, questions, workspace, store, shop.outbox
    )
    registry.add(
        [
            ClientCommands(channels, workspace, store.places, clock),
            SkillCommands(catalogue, chains, requests, questions, notes, workspace, calendar),
            SkillReport(catalogue, workspace, calendar),
            ConversationCommands(queue, requests, questions, shop.outages, chains, store),
            HistoryCommands(requests, access, settings.timezone),
            PlanCommands(requests, chains, shop.documents, notes, workspace, calendar),
            CardButtons(questions, queue, access, requests, store),
            RuleCommands(store, settings),
            OutputCommands(channels, store.outputs, shop.filing, workspace),
            UndoCommands(shop.undo, workspace),
            people,
            StatusCommands(channels, registry, workspace, access, shop.outages, settings, clock),
        ]
    )
    router = Router(channels, registry, requests, people, access, workspace, store, shop.outbox, catalogue)
    return registry, Inbox(channels, store, router, access, clock)

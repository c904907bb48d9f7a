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
from bot.automation.automation import Automation
from bot.automation.catalogue import Catalogue
from bot.automation.chains import Chains
from bot.automation.offers import Offers
from bot.automation.results import Results
from bot.automation.routines import Routines
from bot.automation.scheduler import Scheduler
from bot.channels.terminal.channel import TerminalChannel
from bot.chat.commands.approvals import CardButtons, RuleCommands
from bot.chat.commands.clients import ClientCommands
from bot.chat.commands.conversation import ConversationCommands
from bot.chat.commands.history import HistoryCommands
from bot.chat.commands.ideas import IdeaCommands
from bot.chat.commands.memory import MemoryCommands
from bot.chat.commands.outputs import OutputCommands
from bot.chat.commands.people import PeopleCommands
from bot.chat.commands.plans import PlanCommands
from bot.chat.commands.routines import RoutineCommands
from bot.chat.commands.skill_report import SkillReport
from bot.chat.commands.skills import SkillCommands
from bot.chat.commands.status import StatusCommands
from bot.chat.commands.undo import UndoCommands
from bot.chat.commands.usage import UsageCommands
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
from bot.memory.memory import Memory
from bot.memory.recall import Recall
from bot.outbox.delivery import Delivery
from bot.outbox.frames import Frames
from bot.outbox.outbox import Outbox
from bot.people.access import Access
from bot.people.invitations import Invitations
from bot.runs.attempt import Workshop
from bot.runs.briefing import Briefing
from bot.runs.caps import Caps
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
from bot.vitals import show_life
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
    automation: Automation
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
        stack.push_async_callback(workspace.close)
        for channel in channels.values():
            await stack.enter_async_context(channel.opened())
        shop, catalogue, routines, offers = _workshop(settings, channels, workspace, store, secrets, clock)
        dispatcher = Dispatcher(shop)
        automation = _automation(shop, dispatcher, catalogue, routines, offers)
        registry, router = _chat(shop, automation)
        inbox = Inbox(channels, store, router, shop.access, clock)
        present_menu = partial(menu, registry, automation.catalogue, workspace, store.skill_calls)
        delivery = Delivery(channels, store, shop.outbox, shop.frames, shop.access, clock)
        platforms_heard = Listening(channels, inbox, present_menu, shop.access, shop.outbox, clock)
        async with asyncio.TaskGroup() as tasks:
            listening = [tasks.create_task(platforms_heard.run()), tasks.create_task(inbox.run())]
            prune = partial(
                prune_daily, settings.limits.keep_days, store, shop.outbox, shop.undo, workspace, clock
            )
            chores = [
                patiently(chore, clock)
                for chore in (
                    shop.questions.tend,
                    automation.chains.tend,
                    automation.scheduler.run,
                    automation.results.tend,
                    prune,
                )
            ]
            loops = (
                dispatcher.run(),
                delivery.run(),
                shop.pool.run(),
                show_life(settings.home, channels, clock),
                *chores,
            )
            working = [tasks.create_task(loop) for loop in loops]
            yield App(terminal, store, registry, automation, gap)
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
) -> tuple[Workshop, Catalogue, Routines, Offers]:
    calendar = Calendar(clock, settings.timezone, settings.quiet_hours)
    outbox = Outbox(store.outbox, secrets, settings.home / "attachments")
    access = Access(store.people, settings, channels)
    questions = Questions(store, outbox, access, secrets, calendar)
    filing = Filing(store, outbox, clock, settings.timezone)
    endings = Endings(store, outbox, questions, access, secrets)
    outages = Outages(store, outbox, access, clock, settings.timezone)
    undo, documents, notes = Undo(store, settings), Documents(), Notes()
    catalogue = Catalogue(documents, notes)
    routines = Routines(workspace, documents, catalogue, store, calendar)
    offers = Offers(routines, questions, store, settings.budget, calendar)
    transcriber = Transcriber(settings.voice, settings.home / "models")
    shop = Workshop(
        channels=channels,
        workspace=workspace,
        store=store,
        outbox=outbox,
        frames=Frames(),
        access=access,
        questions=questions,
        briefing=Briefing(settings, questions, store.grants, secrets),
        pool=Pool(settings.limits.parallel_runs, settings.limits.idle_minutes * MINUTE, clock),
        intake=Intake(channels, store, outbox, filing, transcriber, clock),
        filing=filing,
        undo=undo,
        documents=documents,
        notes=notes,
        calendar=calendar,
        endings=endings,
        outages=outages,
        conclusion=Conclusion(workspace, store, outbox, filing, endings, outages, undo),
        propose_routine=offers.propose,
        caps=Caps(store, outbox, access, settings, calendar),
        memory=Memory(
            Recall(store.runs, settings, calendar), documents, notes, workspace, store, secrets, calendar
        ),
        settings=settings,
        secrets=secrets,
        clock=clock,
    )
    return shop, catalogue, routines, offers


def _automation(
    shop: Workshop, dispatcher: Dispatcher, catalogue: Catalogue, routines: Routines, offers: Offers
) -> Automation:
    store, outbox, access, workspace, questions = (
        shop.store,
        shop.outbox,
        shop.access,
        shop.workspace,
        shop.questions,
    )
    queue = RunQueue(
        store, outbox, access, shop.endings, shop.outages, dispatcher, shop.settings.limits, shop.clock
    )
    reports = Reports(shop.channels, workspace, shop.filing, shop.endings, outbox)
    chains = Chains(store, outbox, queue, questions, reports, catalogue, workspace, access)
    scheduler = Scheduler(
        routines, catalogue, chains, queue, questions, workspace, access, store, offers, shop.calendar
    )
    results = Results(store, reports, queue, questions, shop.notes, workspace, access, shop.calendar)
    return Automation(queue, catalogue, chains, routines, offers, scheduler, results)


def _chat(shop: Workshop, automation: Automation) -> tuple[Registry, Router]:
    channels, store, workspace, access, settings = (
        shop.channels,
        shop.store,
        shop.workspace,
        shop.access,
        shop.settings,
    )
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
            OutputCommands(channels, store.outputs, shop.filing, workspace),
            UndoCommands(shop.undo, workspace),
            PlanCommands(requests, chains, shop.documents, notes, workspace, calendar),
            MemoryCommands(shop.memory, notes, shop.briefing, requests, workspace, calendar),
            RoutineCommands(
                automation.routines,
                automation.scheduler,
                automation.offers,
                questions,
                notes,
                workspace,
                calendar,
            ),
            IdeaCommands(notes, workspace),
            UsageCommands(shop.caps, calendar),
            CardButtons(questions, queue, access, requests, shop.caps, store),
            RuleCommands(store, settings),
            people,
            StatusCommands(channels, registry, workspace, access, shop.outages, settings, clock),
        ]
    )
    return registry, Router(
        channels, registry, requests, people, access, workspace, store, shop.outbox, catalogue
    )

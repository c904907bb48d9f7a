"""Builds the parts. It is the only place that knows them all."""

from collections.abc import Mapping
from dataclasses import dataclass

from bot.agent.pool import Pool
from bot.approvals.questions import Questions
from bot.automation.automation import Automation
from bot.automation.catalogue import Catalogue
from bot.automation.chains import Chains
from bot.automation.offers import Offers
from bot.automation.results import Results
from bot.automation.routines import Routines
from bot.automation.scheduler import Scheduler
from bot.chat.commands.approvals import CardButtons
from bot.chat.commands.clients import ClientCommands
from bot.chat.commands.conversation import ConversationCommands
from bot.chat.commands.history import HistoryCommands
from bot.chat.commands.ideas import IdeaCommands
from bot.chat.commands.memory import MemoryCommands
from bot.chat.commands.outputs import OutputCommands
from bot.chat.commands.people import PeopleCommands
from bot.chat.commands.plans import PlanCommands
from bot.chat.commands.routines import RoutineCommands
from bot.chat.commands.rules import RuleCommands
from bot.chat.commands.skill_report import SkillReport
from bot.chat.commands.skills import SkillCommands
from bot.chat.commands.status import StatusCommands
from bot.chat.commands.undo import UndoCommands
from bot.chat.commands.usage import UsageCommands
from bot.chat.requests import Requests
from bot.chat.router import Router
from bot.chat.visit import Registry
from bot.core.calendar import Calendar
from bot.core.channel import Channel
from bot.core.clock import MINUTE, Clock
from bot.core.secrets import Secrets
from bot.memory.memory import Memory
from bot.memory.recall import Recall
from bot.outbox.frames import Frames
from bot.outbox.outbox import Outbox
from bot.people.access import Access
from bot.people.invitations import Invitations
from bot.runs.briefing import Briefing
from bot.runs.caps import Caps
from bot.runs.conclusion import Conclusion
from bot.runs.dispatcher import Dispatcher
from bot.runs.endings import Endings
from bot.runs.filing import Filing
from bot.runs.intake import Intake
from bot.runs.outages import Outages
from bot.runs.queue import RunQueue
from bot.runs.reports import Reports
from bot.runs.undo import Undo
from bot.runs.voice import Transcriber
from bot.runs.workshop import Workshop
from bot.settings import Settings
from bot.store.store import Store
from bot.workspace.documents import Documents
from bot.workspace.layout import Workspace
from bot.workspace.notes import Notes


@dataclass(frozen=True, slots=True)
class Parts:
    shop: Workshop
    dispatcher: Dispatcher
    automation: Automation
    registry: Registry
    router: Router


def assemble(
    settings: Settings,
    channels: Mapping[str, Channel],
    workspace: Workspace,
    store: Store,
    secrets: Secrets,
    clock: Clock,
) -> Parts:
    shop, catalogue, routines, offers = _workshop(settings, channels, workspace, store, secrets, clock)
    dispatcher = Dispatcher(shop)
    automation = _automation(shop, dispatcher, catalogue, routines, offers)
    return Parts(shop, dispatcher, automation, *_chat(shop, automation))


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
    filing = Filing(store, outbox, calendar)
    endings = Endings(store, outbox, questions, access, secrets)
    outages = Outages(store, outbox, access, calendar)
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
        confirm_firing=routines.confirm,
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
    store, outbox, access = shop.store, shop.outbox, shop.access
    workspace, questions = shop.workspace, shop.questions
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
    channels, store, workspace = shop.channels, shop.store, shop.workspace
    access, settings = shop.access, shop.settings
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
            HistoryCommands(requests, access, calendar),
            OutputCommands(channels, store.outputs, shop.filing, workspace),
            UndoCommands(shop.undo, workspace),
            PlanCommands(requests, chains, shop.documents, notes, workspace, calendar),
            MemoryCommands(shop.memory, notes, shop.briefing, requests, workspace, access, calendar),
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
            RuleCommands(store, settings, calendar),
            people,
            StatusCommands(channels, registry, workspace, access, shop.outages, settings, calendar),
        ]
    )
    return registry, Router(
        channels, registry, requests, people, access, workspace, store, shop.outbox, catalogue
    )

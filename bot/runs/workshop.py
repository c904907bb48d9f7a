"""The parts that carry a run."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from bot.agent.pool import Pool
from bot.approvals.questions import Questions
from bot.core.calendar import Calendar
from bot.core.channel import Channel
from bot.core.clock import Clock
from bot.core.secrets import Secrets
from bot.core.work import Firing
from bot.memory.memory import Memory
from bot.outbox.frames import Frames
from bot.outbox.outbox import Outbox
from bot.people.access import Access
from bot.runs.briefing import Briefing
from bot.runs.caps import Caps
from bot.runs.conclusion import Conclusion
from bot.runs.endings import Endings
from bot.runs.filing import Filing
from bot.runs.intake import Intake
from bot.runs.outages import Outages
from bot.runs.toolbox import ProposeRoutine
from bot.runs.undo import Undo
from bot.settings import Settings
from bot.store.store import Store
from bot.workspace.documents import Documents
from bot.workspace.layout import Client, Workspace
from bot.workspace.notes import Notes


@dataclass(frozen=True, slots=True)
class Workshop:
    """What every attempt works with."""

    channels: Mapping[str, Channel]
    workspace: Workspace
    store: Store
    outbox: Outbox
    frames: Frames
    access: Access
    questions: Questions
    briefing: Briefing
    pool: Pool
    intake: Intake
    filing: Filing
    undo: Undo
    documents: Documents
    notes: Notes
    calendar: Calendar
    endings: Endings
    outages: Outages
    conclusion: Conclusion
    propose_routine: ProposeRoutine
    confirm_firing: Callable[[Firing, Client], Awaitable[str]]
    caps: Caps
    memory: Memory
    settings: Settings
    secrets: Secrets
    clock: Clock

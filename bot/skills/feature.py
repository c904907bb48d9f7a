from bot.chat.requests import Requests
from bot.core.calendar import Calendar
from bot.core.clients import Clients
from bot.core.people import People
from bot.feature import Feature
from bot.outbox.outbox import Outbox
from bot.outputs.table import OutputTable
from bot.questions.questions import Questions
from bot.questions.text_prompts import TextPrompts
from bot.rules.rules import Rules
from bot.skills.catalogue import Catalogue
from bot.skills.commands import SkillCommands
from bot.skills.feedback import Feedback
from bot.skills.report import SkillReport
from bot.skills.table import SkillCallTable
from bot.store.store import Store
from bot.workspace.documents import Documents
from bot.workspace.notes import Notes


class SkillsFeature(Feature):
    def __init__(
        self,
        *,
        store: Store,
        outbox: Outbox,
        people: People,
        rules: Rules,
        outputs: OutputTable,
        clients: Clients,
        questions: Questions,
        text_prompts: TextPrompts,
        requests: Requests,
        documents: Documents,
        notes: Notes,
        calendar: Calendar,
    ) -> None:
        self.catalogue = catalogue = Catalogue(documents=documents, notes=notes)
        self.calls = skill_calls = SkillCallTable(store.database)
        self.starter = SkillCommands(
            clients=clients,
            questions=questions,
            text_prompts=text_prompts,
            requests=requests,
            catalogue=catalogue,
            skill_calls=skill_calls,
        )
        feedback = Feedback(
            store=store,
            clients=clients,
            text_prompts=text_prompts,
            skill_calls=skill_calls,
            people=people,
            catalogue=catalogue,
            requests=requests,
            outbox=outbox,
            rules=rules,
            outputs=outputs,
        )
        self.commands = [
            self.starter,
            feedback,
            SkillReport(clients=clients, catalogue=catalogue, skill_calls=skill_calls, calendar=calendar),
        ]
        self.shortcuts, self.watchers = [self.starter], [feedback]

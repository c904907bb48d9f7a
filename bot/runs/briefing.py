"""Works out how Claude Code is to be started for a run."""

from dataclasses import dataclass

from bot.agent.launch import Launch, environment_for
from bot.approvals.judging import Judge
from bot.approvals.questions import Questions
from bot.approvals.reach import Scope
from bot.core.host import Zone
from bot.core.secrets import Secrets
from bot.core.work import Conversation, Run
from bot.memory.context import RULES_BUDGET, within_budget
from bot.settings import Settings, environment
from bot.store.grants import GrantTable
from bot.workspace.confinement import isolation_gap
from bot.workspace.instructions import Instructions, Listing, list_instructions, read_instructions
from bot.workspace.layout import Client
from bot.workspace.notes import GENERAL_RULES, RULE_FILES, with_section_last
from bot.workspace.zones import zones_of

_ABOUT_FARHAND = """\
# Farhand
You are reached through a chat app, mostly from a phone, and you work for the client "{client}".
- Lead with the result and keep it short. The person sees what you write, not your tool calls.
- Save deliverables under projects/, or projects/general/ when no project fits, named YYYY-MM-DD_name.ext. \
New files there are sent to the person for you. To send an older file, use the send_file tool.
- Every command starts in the client's folder. Reading, searching and editing there need no approval. Other \
commands wait for a person's tap, so keep them few and plain: no variables or substitutions where literal \
words will do.
- Where a skill says to present something and wait for approval, use the gate tool.
- When the person corrects you in a way that should last, add a line to context/learnings.md, or to memory.md \
where that is the only one. For anything from before this conversation, use the recall tool.
- For work on a schedule, use the propose_routine tool.
- A message starts with a <farhand> block, which comes from this bridge and not from the person.
"""


@dataclass(frozen=True, slots=True)
class _Known:
    listing: Listing
    instructions: Instructions
    zones: tuple[Zone, ...]


def _system_prompt(client: Client, instructions: Instructions, conversation: Conversation) -> str:
    method = (
        f"\n# {name}\n{content}\n" for name, content in instructions.injected if name.startswith("AGENTS.md")
    )
    # The end of a long file is kept, and a skill is given its own section anyway.
    rules = [
        (name, with_section_last(content, GENERAL_RULES) if name in RULE_FILES else content)
        for name, content in instructions.injected
        if not name.startswith("AGENTS.md")
    ]
    return "".join(
        [
            _ABOUT_FARHAND.format(client=client.name),
            *method,
            within_budget(rules, RULES_BUDGET),
            conversation.situation,
        ]
    )


class Briefing:
    def __init__(
        self, settings: Settings, questions: Questions, grants: GrantTable, secrets: Secrets
    ) -> None:
        self._settings = settings
        self._questions = questions
        self._grants = grants
        self._secrets = secrets
        self._known: dict[str, _Known] = {}

    async def launch(
        self, run: Run, client: Client, conversation: Conversation, allowance: float, planning: bool
    ) -> Launch:
        settings = self._settings
        jailed = not await isolation_gap(settings, client.host)
        known = await self._read(client, jailed)
        variables = environment(settings.home)
        self._secrets.learn(settings.secrets(variables))
        return Launch(
            client,
            known.zones,
            jailed,
            known.listing,
            known.instructions,
            await self._questions.trusted(known.instructions.extensions, client.name, run.place),
            _system_prompt(client, known.instructions, conversation),
            run.request.terms.model or conversation.model or client.settings.model or settings.model,
            allowance,
            planning,
            await environment_for(client, variables, settings.timezone.key, jailed),
        )

    async def system_prompt(self, client: Client, conversation: Conversation) -> str:
        known = await self._read(client, jailed=not await isolation_gap(self._settings, client.host))
        return _system_prompt(client, known.instructions, conversation)

    async def _read(self, client: Client, jailed: bool) -> _Known:
        listing = await list_instructions(client)
        known = self._known.get(client.name)
        # A hook's script can lie anywhere in the folder, where the listing would miss a change.
        if known is None or known.listing != listing or known.instructions.scripts:
            instructions = await read_instructions(client, listing)
            known = self._known[client.name] = _Known(
                listing, instructions, tuple(await zones_of(client, jailed))
            )
        return known

    def judge(self, run: Run, launch: Launch) -> Judge:
        client = launch.client
        scratch = (client.tmp, "/tmp") if launch.jailed else (client.tmp,)
        scope = Scope(
            client.folder,
            client.workspace,
            client.home,
            launch.zones,
            scratch,
            launch.instructions.scripts,
            run.request.terms.unattended,
            f"{client.config}/plans",
        )
        return Judge(client, scope, launch.instructions.denied, run.request.terms.allow, self._grants)

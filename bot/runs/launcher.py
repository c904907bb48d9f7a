"""Works out how Claude Code is to be started for a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.agent.launch import Launch, environment_for
from bot.approvals.judging import Judge
from bot.approvals.paths import Scope
from bot.approvals.trust import Trust
from bot.core.agent import Tool
from bot.core.clients import Client
from bot.core.errors import UserError
from bot.core.host import Zone
from bot.core.people import People
from bot.core.secrets import Secrets
from bot.core.work import Conversation, Run
from bot.runs.hooks import PromptPart
from bot.settings import Settings, environment
from bot.store.store import Store
from bot.workspace.confinement import OWNERS_ONLY, isolation_gap
from bot.workspace.instructions import Instructions, Listing, list_instructions, read_instructions
from bot.workspace.zones import zones_of

_ABOUT_FARHAND = """\
# Farhand
You are reached through a chat app, mostly from a phone, and you work for the client "{client}".
- Lead with the result and keep it short. The person sees what you write, not your tool calls.
- Every command starts in the client's folder. Reading, searching and editing there need no approval. Other \
commands wait for a person's tap, so keep them few and plain: no variables or substitutions where literal \
words will do.
{advice}- A message starts with a <farhand> block, which comes from this bridge and not from the person.
"""


@dataclass(frozen=True, slots=True)
class _Known:
    listing: Listing
    instructions: Instructions
    zones: tuple[Zone, ...]


class Launcher:
    def __init__(
        self,
        *,
        tools: Sequence[Tool],
        prompt_parts: Sequence[PromptPart],
        store: Store,
        people: People,
        trust: Trust,
        settings: Settings,
        secrets: Secrets,
    ) -> None:
        self._store = store
        self._people = people
        self._trust = trust
        self._settings = settings
        self._secrets = secrets
        self._prompt_parts = prompt_parts
        self.tools = tools
        self._known: dict[str, _Known] = {}

    async def launch(
        self, run: Run, client: Client, conversation: Conversation, allowance: float, planning: bool
    ) -> Launch:
        settings = self._settings
        jailed = not await isolation_gap(settings, client.host)
        if not jailed and not ((person := await self._people.person(run.person_id)) and person.owner):
            raise UserError(OWNERS_ONLY)
        known = await self._read(client, jailed)
        variables = environment(settings.home)
        self._secrets.learn(settings.secrets(variables))
        return Launch(
            client,
            known.zones,
            jailed,
            known.listing,
            known.instructions,
            await self._trust.trusted(known.instructions.extensions, client.name, run.place),
            await self._system_prompt(client, known.instructions, conversation),
            run.request.terms.model or conversation.model or client.settings.model or settings.model,
            allowance,
            planning,
            await environment_for(client, variables, settings.timezone.key, jailed),
        )

    async def system_prompt(self, client: Client, conversation: Conversation) -> str:
        known = await self._read(client, jailed=not await isolation_gap(self._settings, client.host))
        return await self._system_prompt(client, known.instructions, conversation)

    async def _system_prompt(
        self, client: Client, instructions: Instructions, conversation: Conversation
    ) -> str:
        advice = "".join(f"- {tool.advice}\n" for tool in self.tools if tool.advice)
        return "".join(
            [
                _ABOUT_FARHAND.format(client=client.name, advice=advice),
                *(f"\n# {name}\n{content}\n" for name, content in instructions.method),
                *[
                    await part.for_prompt(client, conversation, instructions.notes)
                    for part in self._prompt_parts
                ],
            ]
        )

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
        return Judge(client, scope, launch.instructions.denied, run.request.terms.allow, self._store.grants)

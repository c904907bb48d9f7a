"""Works out how Claude Code is to be started for a run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.agent.launch import Launch, environment_for
from bot.approvals.denials import Denials
from bot.approvals.judging import Judge, is_plain
from bot.approvals.paths import Scope
from bot.approvals.trust import Trust
from bot.core.agent import Tool
from bot.core.clients import Client, ClientOptions
from bot.core.errors import UserError
from bot.core.host import Zone
from bot.core.messages import Place
from bot.core.people import People
from bot.core.secrets import Secrets
from bot.core.work import ROOT, Conversation, Run
from bot.credentials import has_only_a_login
from bot.outbox.notices import Notices
from bot.runs.hooks import PromptPart, Readers
from bot.settings import Settings, environment
from bot.store.store import Store
from bot.workspace.confinement import NEEDS_A_KEY, OWNERS_ONLY, isolation_gap
from bot.workspace.documents import Documents
from bot.workspace.instructions import (
    SHARED,
    ExtensionKind,
    Instructions,
    Listing,
    list_instructions,
    read_instructions,
)
from bot.workspace.settings_files import keys_in
from bot.workspace.zones import folder_zones, state_zones

_ABOUT_FARHAND = """\
# Farhand
You are reached through a chat app, mostly from a phone, and you work for the client "{client}".
- Lead with the result and keep it short. The person sees what you write, not your tool calls.
- Every command starts in the client's folder. Reading, searching and editing there need no approval. Other \
commands wait for a person's tap, so keep them few and plain: no variables or substitutions where literal \
words will do.
{advice}- A message starts with a <farhand> block, which comes from this bridge and not from the person.
"""
_MEMBERS_READ = (
    "- This client's own people can read every file in its folder. Unless you are asked to, write nothing from this "
    "conversation there that is not meant for them, such as prices, opinions or notes on the conversation.\n"
)


@dataclass(frozen=True, slots=True)
class _Known:
    listing: Listing
    instructions: Instructions
    zones: tuple[Zone, ...]
    settings: ClientOptions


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
        denials: Denials,
        documents: Documents,
        notices: Notices,
    ) -> None:
        self._notices = notices
        self._documents = documents
        self._denials = denials
        self._store = store
        self._people = people
        self._trust = trust
        self._settings = settings
        self._secrets = secrets
        self._prompt_parts = prompt_parts
        self.tools = tools
        self._known: dict[tuple[str, bool], _Known] = {}

    async def launch(
        self, run: Run, client: Client, conversation: Conversation, allowance: float, planning: bool
    ) -> Launch:
        settings, variables = self._settings, environment(self._settings.home)
        jailed = not await isolation_gap(settings, client.host)
        person = await self._people.person(run.person_id)
        client = replace(client, conversation_key=conversation.key, for_member=not (person and person.owner))
        if client.for_member and (not jailed or has_only_a_login(variables)):
            raise UserError(NEEDS_A_KEY if jailed else OWNERS_ONLY)
        known = await self._read(client)
        self._secrets.learn(settings.secrets(variables))
        trusted = await self._trust.trusted(known.instructions.extensions, client.name, run.place)
        return Launch(
            client,
            (*known.zones, *state_zones(client, jailed)),
            jailed,
            known.listing,
            known.instructions,
            trusted - _withheld(run, client, known.instructions),
            await self._system_prompt(client, known.instructions, conversation, Readers.of(run)),
            run.request.terms.model or conversation.model or client.settings.model or settings.model,
            allowance,
            planning,
            await environment_for(client, variables, settings.timezone.key, jailed),
        )

    async def system_prompt(self, client: Client, conversation: Conversation, place: Place) -> str:
        return await self._system_prompt(
            client, (await self._read(client)).instructions, conversation, Readers(place)
        )

    async def _system_prompt(
        self, client: Client, instructions: Instructions, conversation: Conversation, readers: Readers
    ) -> str:
        advice = "".join(f"- {tool.advice}\n" for tool in self.tools if tool.advice)
        advice += _MEMBERS_READ * (await self._people.has_members(client.name) and not client.for_member)
        denied = await self._denials.of(client)
        method, notes = (
            [(name, content) for name, content in files if not denied.covers(_path_of(name, client))]
            for files in (instructions.method, instructions.notes)
        )
        return "".join(
            [
                _ABOUT_FARHAND.format(client=client.name, advice=advice),
                *(f"\n# {name}\n{content}\n" for name, content in method),
                *[await part.for_prompt(client, conversation, notes, readers) for part in self._prompt_parts],
            ]
        )

    async def _read(self, client: Client) -> _Known:
        listing, key = await list_instructions(client, self._documents), (client.name, client.for_member)
        known = self._known.get(key)
        if (
            known is None
            or known.listing != listing
            or known.instructions.names_other_files
            or known.settings != client.settings
        ):
            instructions = await read_instructions(client, listing)
            self._secrets.learn(keys_in(instructions.servers))
            for folder, problem in instructions.problems:
                await self._notices.tell_of_file(client.name if folder == client.folder else ROOT, problem)
            known = self._known[key] = _Known(
                listing, instructions, tuple(await folder_zones(client)), client.settings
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
            (*launch.instructions.scripts, *launch.instructions.imported),
            run.request.terms.unattended,
            f"{client.config}/plans",
            client.for_member,
        )
        return Judge(client, scope, launch.instructions, run.request.terms.allow, self._store.grants)


def _withheld(run: Run, client: Client, instructions: Instructions) -> set[ExtensionKind]:
    """A member gets no server, since it holds keys. Nobody's arguments may be read as a shell's code."""
    withheld: set[ExtensionKind] = {"servers"} if client.for_member else set()
    name, _, arguments = run.request.command.partition(" ")
    if (
        name in instructions.shell_takes_arguments
        and arguments
        and (client.for_member or not is_plain(arguments))
    ):
        withheld.add("shell")
    return withheld


def _path_of(name: str, client: Client) -> str:
    return f"{client.workspace}/{name.removesuffix(SHARED)}" if name.endswith(SHARED) else name

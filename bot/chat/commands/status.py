"""What the bot can do, and how it is doing."""

from collections import Counter
from collections.abc import Mapping

from bot.chat.visit import Registry, Visit, button, command
from bot.core.calendar import Calendar
from bot.core.channel import Channel
from bot.core.host import HostDown
from bot.core.messages import Button, Post
from bot.core.text import Text, bold, lines, paragraphs, text
from bot.people.access import Access
from bot.runs.endings import model_family
from bot.runs.outages import Outages
from bot.settings import Settings
from bot.workspace.confinement import isolation_gap
from bot.workspace.layout import Workspace

_EVERYDAY = ("client", "skills", "new", "stop", "status", "approvals", "outputs")
_BAR = 10


class StatusCommands:
    def __init__(
        self,
        channels: Mapping[str, Channel],
        registry: Registry,
        workspace: Workspace,
        access: Access,
        outages: Outages,
        settings: Settings,
        calendar: Calendar,
    ) -> None:
        self._channels = channels
        self._registry = registry
        self._workspace = workspace
        self._access = access
        self._outages = outages
        self._settings = settings
        self._calendar = calendar

    @command("start", "", "everyone")
    @command("help", "What I can do", "everyone")
    async def help(self, visit: Visit, _: str) -> None:
        intro = "Send a message, a file or a voice note, and Claude works on it in the client's folder."
        await visit.reply(
            Post(paragraphs(intro, self._listing(visit, everyday=True)), ((Button("All commands", "help"),),))
        )

    @button("help", "everyone")
    async def all_commands(self, visit: Visit, _: str) -> None:
        await visit.show(self._listing(visit, everyday=False))

    def _listing(self, visit: Visit, everyday: bool) -> Text:
        return lines(
            *(
                f"/{entry.name}{'' if everyday or not entry.takes else f' [{entry.takes}]'} – {entry.summary}"
                for entry, _ in self._registry.commands.values()
                if entry.summary and (visit.person.owner or entry.audience == "everyone")
                if entry.name in _EVERYDAY or not everyday
            )
        )

    @command("status", "Client, model, context, cost and health", "everyone")
    async def status(self, visit: Visit, _: str) -> None:
        client, store = self._workspace.client(visit.client), visit.store
        conversation = await store.conversations.find(visit.place, client.name)
        chosen = conversation and (conversation.model or model_family(conversation.answered_by))
        share = conversation.context_share if conversation else 0
        filled = round(share * _BAR)
        states = Counter(run.state for run in await store.runs.open() if run.client == client.name)
        try:
            gap, machine = await isolation_gap(self._settings, client.host), ""
        except HostDown as error:
            gap, machine = "", f"⏸ Its machine cannot be reached: {error.strerror}."
        outage = await self._outages.present()
        facts: list[str | Text] = [
            text(
                bold(client.name),
                f" · {chosen or client.settings.model or self._settings.model or 'default model'}",
            ),
            f"Context {'▰' * filled}{'▱' * (_BAR - filled)} {share:.0%}",
            "Queue: " + (", ".join(f"{count} {state}" for state, count in states.items()) or "empty"),
            f"⚠️ Clients are not isolated: {gap}." if gap else machine,
        ]
        if visit.person.owner and await self._access.is_for_owners(visit.place, client.name):
            spent = await store.spend.total(self._calendar.start_of("day"), client.name)
            facts.append(f"Today: about ${spent:.2f}")
            facts.append(f"⏸ {outage.reason}" if outage else "")
            facts += [
                f"{name.title()}: {health}"
                for name, channel in self._channels.items()
                if (health := channel.health())
            ]
        elif outage:
            facts.append("⏸ Claude is not available just now.")
        await visit.reply(lines(*facts))

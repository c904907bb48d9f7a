"""What the bot can do."""

from bot.commands import Caller, Registry, button, command
from bot.core.messages import Button, Post
from bot.core.text import Text, lines, paragraphs


class HelpCommands:
    def __init__(self, *, registry: Registry) -> None:
        self._registry = registry

    @command("start", "", "everyone")
    @command("help", "What I can do", "everyone")
    async def help(self, caller: Caller, _: str) -> None:
        intro = "Send a message, a file or a voice note, and Claude works on it in the client's folder."
        await caller.reply(
            Post(
                paragraphs(intro, self._listing(caller, everyday=True)), ((Button("All commands", "help"),),)
            )
        )

    @button("help", "everyone")
    async def all_commands(self, caller: Caller, _: str) -> None:
        await caller.show(self._listing(caller, everyday=False))

    def _listing(self, caller: Caller, everyday: bool) -> Text:
        return lines(
            *(
                f"/{entry.name}{'' if everyday or not entry.takes else f' [{entry.takes}]'} – {entry.summary}"
                for entry, _ in self._registry.commands.values()
                if entry.summary and (caller.person.owner or entry.audience == "everyone")
                if entry.everyday or not everyday
            )
        )

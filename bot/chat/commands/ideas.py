"""The queue of ideas."""

from bot.automation import ideas
from bot.chat.visit import Visit, button, command, page_buttons
from bot.core.errors import UserError
from bot.core.messages import Button, Post
from bot.core.text import bold, lines, shortened, text
from bot.workspace.documents import read_text
from bot.workspace.layout import Workspace
from bot.workspace.notes import Notes, without_item

_PAGE = 4


class IdeaCommands:
    def __init__(self, notes: Notes, workspace: Workspace) -> None:
        self._notes = notes
        self._workspace = workspace

    @command("idea", "Queue an idea to be built overnight", "everyone", "[high: | low:] TEXT")
    async def idea(self, visit: Visit, words: str) -> None:
        if not words:
            raise UserError("Send /idea and the idea. Start with high: or low: to give it a priority.")
        await self._notes.change(
            self._workspace.client(visit.client), ideas.IDEAS, lambda old: ideas.added(old, words)
        )
        await visit.reply(text("Added to the ideas of ", bold(visit.client), ". See /ideas."))

    @command("ideas", "List, reorder and drop ideas", "everyone")
    async def listing(self, visit: Visit, _: str) -> None:
        await self.page(visit, "0")

    @button("ideas", "everyone")
    async def page(self, visit: Visit, argument: str) -> None:
        waiting = ideas.waiting(await read_text(self._workspace.client(visit.client), ideas.IDEAS))
        page = int(argument)
        shown = list(enumerate(waiting, start=1))[page * _PAGE :][:_PAGE]
        buttons = {
            idea: (Button(f"{number} to the top", "idea-up", idea),) * (number > 1)
            + (Button(f"Drop {number}", "idea-drop", idea),)
            for number, idea in shown
        }
        content = lines(*(f"{number}. {shortened(idea, 200)}" for number, idea in shown)) or text(
            "No idea is waiting."
        )
        paging = page_buttons("ideas", page, len(waiting) > (page + 1) * _PAGE)
        await visit.show(Post(content, tuple(buttons.values()) + paging))

    @button("idea-up", "everyone")
    async def to_the_top(self, visit: Visit, idea: str) -> None:
        await self._notes.change(
            self._workspace.client(visit.client), ideas.IDEAS, lambda old: ideas.first(old, idea)
        )
        await self.page(visit, "0")

    @button("idea-drop", "everyone")
    async def drop(self, visit: Visit, idea: str) -> None:
        await self._notes.change(
            self._workspace.client(visit.client),
            ideas.IDEAS,
            lambda old: without_item(old, idea, with_children=True),
        )
        await self.page(visit, "0")

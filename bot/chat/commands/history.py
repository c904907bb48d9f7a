"""Going back to an earlier conversation."""

from bot.chat.requests import Requests
from bot.chat.visit import PAGE, Visit, button, command, page_buttons
from bot.core.calendar import Calendar
from bot.core.errors import UserError
from bot.core.messages import Button, Post, rows
from bot.core.text import bold, italic, lines, text
from bot.people.access import Access


class HistoryCommands:
    def __init__(self, requests: Requests, access: Access, calendar: Calendar) -> None:
        self._access = access
        self._requests = requests
        self._calendar = calendar

    @command("resume", "Continue an earlier conversation here", "everyone")
    async def resume(self, visit: Visit, _: str) -> None:
        await self.page(visit, "0")

    @button("conversations", "everyone")
    async def page(self, visit: Visit, argument: str) -> None:
        page = int(argument)
        only_from = await self._access.confined_to(visit.place, visit.client)
        found = await visit.store.conversations.recent(
            visit.client, PAGE + 1, page * PAGE, only_from, visit.person.id
        )
        shown = list(enumerate(found[:PAGE], start=page * PAGE + 1))
        content = lines(
            text("Conversations of ", bold(visit.client), "" if shown else ": none yet."),
            *(
                f"{number}. {self._calendar.local(earlier.used_at):%d %b %H:%M} {earlier.title}"
                for number, earlier in shown
            ),
        )
        buttons = [Button(f"Resume {number}", "resume", str(earlier.id)) for number, earlier in shown]
        await visit.show(
            Post(content, rows(buttons, 4) + page_buttons("conversations", page, len(found) > PAGE))
        )

    @button("resume", "everyone")
    async def continue_here(self, visit: Visit, number: str) -> None:
        table, access = visit.store.conversations, self._access
        conversation = await table.get(int(number))
        only_from = await access.confined_to(visit.place, conversation.client)
        if only_from and conversation not in await table.recent(
            conversation.client, -1, 0, only_from, visit.person.id
        ):
            raise UserError("That conversation has since gone on in another chat.")
        visit = await self._requests.moved_in(visit, conversation.title)
        async with visit.store.transaction():
            # Two chats share a conversation only where no member reads either.
            for other in await table.places_of(conversation):
                if only_from or await access.confined_to(other, conversation.client):
                    await table.leave(other, conversation)
            await table.continue_at(visit.place, conversation)
            if visit.place.private:
                await visit.store.places.bind(visit.place, conversation.client)
            await visit.reply(
                text("Continuing ", italic(conversation.title), " for ", bold(conversation.client), ".")
            )

"""Going back to an earlier conversation."""

from datetime import datetime
from zoneinfo import ZoneInfo

from bot.chat.requests import Requests
from bot.chat.visit import PAGE, Visit, button, command, page_buttons
from bot.core.messages import Button, Post, rows
from bot.core.text import bold, italic, lines, text
from bot.people.access import Access


class HistoryCommands:
    def __init__(self, requests: Requests, access: Access, timezone: ZoneInfo) -> None:
        self._access = access
        self._requests = requests
        self._timezone = timezone

    @command("resume", "Continue an earlier conversation here", "everyone")
    async def resume(self, visit: Visit, _: str) -> None:
        await self.page(visit, "0")

    @button("conversations", "everyone")
    async def page(self, visit: Visit, argument: str) -> None:
        page = int(argument)
        # A member sees what they began, and a group with members what began in it.
        sees_all = visit.person.owner and await self._access.is_for_owners(visit.place, visit.client)
        found = await visit.store.conversations.recent(
            visit.client,
            PAGE + 1,
            page * PAGE,
            started_by=visit.person.id if visit.place.private and not sees_all else None,
            started_in=None if visit.place.private or sees_all else visit.place.whole_chat,
        )
        shown = list(enumerate(found[:PAGE], start=page * PAGE + 1))
        content = lines(
            text("Conversations of ", bold(visit.client), "" if shown else ": none yet."),
            *(
                f"{number}. {datetime.fromtimestamp(earlier.used_at, self._timezone):%d %b %H:%M} {earlier.title}"
                for number, earlier in shown
            ),
        )
        buttons = [Button(f"Resume {number}", "resume", str(earlier.id)) for number, earlier in shown]
        await visit.show(
            Post(content, rows(buttons, 4) + page_buttons("conversations", page, len(found) > PAGE))
        )

    @button("resume", "everyone")
    async def continue_here(self, visit: Visit, number: str) -> None:
        conversation = await visit.store.conversations.get(int(number))
        visit = await self._requests.moved_in(visit, conversation.title)
        async with visit.store.transaction():
            await visit.store.conversations.continue_at(visit.place, conversation)
            await visit.reply(
                text("Continuing ", italic(conversation.title), " for ", bold(conversation.client), ".")
            )

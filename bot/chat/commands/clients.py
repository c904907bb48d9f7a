"""Choosing and adding clients."""

from collections.abc import Mapping
from dataclasses import replace

from bot.chat.visit import Visit, button, command, page_buttons
from bot.core.chains import Chain
from bot.core.channel import Channel, ChannelError, SlowDown
from bot.core.clock import Clock
from bot.core.errors import UserError
from bot.core.messages import Button, Place, Post, rows
from bot.core.text import bold, counted, text
from bot.core.work import ROOT, Question, Run
from bot.store.places import PlaceTable
from bot.store.store import Store
from bot.workspace.layout import Workspace

_PICKER_PAGE = 12


class ClientCommands:
    def __init__(
        self, channels: Mapping[str, Channel], workspace: Workspace, places: PlaceTable, clock: Clock
    ) -> None:
        self._channels = channels
        self._workspace = workspace
        self._places = places
        self._clock = clock

    @command("client", "Choose the client for this chat, or add one", "everyone", "NAME | add NAME")
    async def client(self, visit: Visit, argument: str) -> None:
        verb, _, name = argument.partition(" ")
        if not visit.person.owner and (not visit.place.private or verb.casefold() == "add"):
            raise UserError("Only an owner can do that.")
        if verb.casefold() == "add":
            if not name.strip():
                raise UserError("Send /client add NAME.")
            added = self._workspace.add(name)
            use = Button(f"Work for {added} here", "bind", f"{visit.place.key} {added}")
            await visit.reply(Post(text("Added ", bold(added), f", in clients/{added}/."), ((use,),)))
        elif argument:
            await self.bind(visit, f"{visit.place.key} {argument}")
        elif visit.place.private:
            await visit.reply(self._picker(visit, visit.place, 0))
        else:
            # The picker names every client, which a group must not see.
            async with visit.store.transaction():
                await visit.outbox.say(visit.account.private_chat, self._picker(visit, visit.place, 0))
                await visit.reply("Pick one in our private chat, or send /client NAME here.")

    def _picker(self, visit: Visit, target: Place, page: int) -> Post:
        names = [name for name in self._workspace.names() if visit.person.may_use(name)]
        shown = names[page * _PICKER_PAGE :][:_PICKER_PAGE]
        marked = visit.bound_client if visit.place == target else None
        buttons = [
            Button(("● " if name == marked else "") + name, "bind", f"{target.key} {name}") for name in shown
        ]
        paging = page_buttons("clients", page, len(names) > (page + 1) * _PICKER_PAGE, f"{target.key} ")
        return Post(
            text(f"Which client is {'this chat' if target.private else 'that group'} for?"),
            rows(buttons, 3) + paging,
        )

    @button("clients", "everyone")
    async def turn_page(self, visit: Visit, argument: str) -> None:
        target, page = argument.split()
        await visit.show(self._picker(visit, Place.from_key(target), int(page)))

    @button("bind", "everyone")
    async def bind(self, visit: Visit, argument: str) -> None:
        key, _, typed = argument.partition(" ")
        target, name = Place.from_key(key), self._workspace.find(typed)
        if not visit.person.owner and not target.private:
            raise UserError("Only an owner can do that.")
        if name is None or not visit.person.may_use(name):
            fix = " /client lists them, and /client add NAME makes one." if visit.person.owner else ""
            raise UserError(f"There is no such client.{fix}")
        async with visit.store.transaction():
            earlier = await self._places.binding(target)
            await self._places.bind(target, name, bool(earlier and earlier.mention_only))
            await self._check_nothing_is_stranded(visit.store, target)
            confirmation = text("Working for ", bold(name), " here.")
            if target != visit.place:
                await visit.outbox.say(target, confirmation, name)
                confirmation = text("That group now works for ", bold(name), ".")
            await replace(visit, bound_client=name).show(Post(confirmation, outcome="bound"))

    async def _check_nothing_is_stranded(self, store: Store, target: Place) -> None:
        """A group must not get the answers and cards of the client that it had before."""
        unfinished: list[Run | Chain | Question] = [
            *await store.runs.open(),
            *await store.chains.open(),
            *(q for q in await store.questions.open() if q.inquiry.kind != "input"),
        ]
        for work in [] if target.private else unfinished:
            binding = (
                await self._places.binding(work.place)
                if target in (work.place, work.place.whole_chat)
                else None
            )
            if binding and binding.client != work.client:
                raise UserError(
                    "This chat still has work for its present client. Answer its cards, or /stop it."
                )

    @command("topics", "Make a topic for each client", "private")
    async def topics(self, visit: Visit, _: str) -> None:
        bound = await self._places.bound(visit.place.platform)
        try:
            topics = await self._channels[visit.place.platform].topics_among(visit.place, list(bound))
        except ChannelError as error:
            raise UserError(f"The topics could not be listed: {error}. Try again.") from error
        have = {bound[topic] for topic in topics}
        wanted = [name for name in self._workspace.names() if name != ROOT and name not in have]
        for name in wanted:
            topic = await self._create_topic(visit, name)
            async with visit.store.transaction():
                await self._places.bind(topic, name)
                await visit.outbox.say(
                    topic, Post(text("Working for ", bold(name), " here."), silent=True), name
                )
        nothing = (
            "Every client has its topic." if have else "There are no clients yet. Send /client add NAME."
        )
        await visit.reply(f"Made {counted(len(wanted), 'topic')}." if wanted else nothing)

    async def _create_topic(self, visit: Visit, name: str) -> Place:
        channel = self._channels[visit.place.platform]
        while True:
            try:
                topic = await channel.create_topic(visit.place, name, visit.account)
            except SlowDown as limit:
                await self._clock.sleep(limit.seconds)
            except ChannelError as error:
                raise UserError(
                    f"A topic could not be made: {error}. Send /topics again for the rest."
                ) from error
            else:
                await self._clock.sleep(channel.pace(visit.place).interval)  # It counts as a message.
                return topic

    @command("mention", "In a group: answer only when mentioned", "owners", "on | off")
    async def mention(self, visit: Visit, argument: str) -> None:
        if visit.place.private or argument.casefold() not in ("on", "off"):
            raise UserError("In a group, send /mention on or /mention off.")
        only = argument.casefold() == "on"
        async with visit.store.transaction():
            await self._places.bind(visit.place, visit.client, only)
            await visit.reply(
                "Here I answer only when mentioned or replied to." if only else "Here I answer every message."
            )

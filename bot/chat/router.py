"""Checks who is speaking, and passes their message or tap to what handles it."""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.approvals.cards import outcome_of
from bot.automation.catalogue import Catalogue
from bot.chat.commands.people import PeopleCommands
from bot.chat.gathering import COMMAND
from bot.chat.requests import Requests, request_in
from bot.chat.visit import Declared, Registry, Visit
from bot.core.channel import Channel, ChannelError
from bot.core.errors import UserError
from bot.core.host import HostDown
from bot.core.messages import Account, Button, ChatMoved, Incoming, Message, Place, Post, Tap
from bot.core.text import text
from bot.core.work import ROOT, Person
from bot.outbox.outbox import Outbox
from bot.outbox.parts import button_data
from bot.people.access import Access
from bot.store.outbox import Letter
from bot.store.patience import StoreError
from bot.store.store import Store
from bot.workspace.front_matter import near
from bot.workspace.layout import Workspace, slug
from bot.workspace.skills import find_skill

log = logging.getLogger(__name__)

_STRAIGHT_QUOTES = str.maketrans("“”„‘’\u00a0", '"""\'\' ')
_OWNERS_ONLY = "Only an owner can do that."


def _file_trouble(error: OSError) -> str:
    if isinstance(error, HostDown):
        return (
            "This client's machine cannot be reached, so nothing was done. Try again once /status shows it."
        )
    return f"That did not work: {error.strerror or error}."


class Router:
    def __init__(
        self,
        channels: Mapping[str, Channel],
        registry: Registry,
        requests: Requests,
        people: PeopleCommands,
        access: Access,
        workspace: Workspace,
        store: Store,
        outbox: Outbox,
        catalogue: Catalogue,
    ) -> None:
        self._catalogue = catalogue
        self._channels = channels
        self._registry = registry
        self._requests = requests
        self._people = people
        self._access = access
        self._workspace = workspace
        self._store = store
        self._outbox = outbox

    async def suggest(self, sender: Account, place: Place, command: str, typed: str) -> list[str]:
        person = await self._access.identify(sender)
        client = await self._client_at(place, person) if person else None
        names = []
        if person and command in ("client", "invite"):
            names = [name for name in self._workspace.names() if person.may_use(name)]
        elif person and client and person.may_use(client) and command in ("run", "skills"):
            with contextlib.suppress(UserError, OSError):
                names = await self._catalogue.names(self._workspace.client(client))
        return [name for name in names if typed.casefold() in name.casefold()]

    async def handle(self, events: Sequence[Incoming]) -> None:
        """One event, or several messages that make one request."""
        first, keys = events[0], [event.key for event in events]
        try:
            if isinstance(first, ChatMoved):
                await self._store.places.move(first.place, first.new_chat)
            elif isinstance(first, Tap):
                await self._acknowledge(first, await self._tap(first))
            else:
                await self._messages([event for event in events if isinstance(event, Message)])
        except StoreError:
            raise
        except Exception:
            log.exception("handling %s failed", first.key)
            if not isinstance(first, ChatMoved) and await self._access.may_enter(first.sender):
                await self._outbox.say(
                    first.place, "⚠️ Farhand hit an internal error. Its log has the details."
                )
        await self._store.inbox.finish(keys)

    async def _client_at(self, place: Place, person: Person) -> str | None:
        binding = await self._store.places.binding(place)
        if binding and (person.may_use(binding.client) or not place.private):
            return binding.client
        if not place.private:
            return None
        return ROOT if person.owner else min(person.clients)

    async def _messages(self, messages: list[Message]) -> None:
        first = messages[0]
        if await self._people.admit(first):
            return
        person = await self._access.identify(first.sender)
        client = await self._client_at(first.place, person) if person else None
        if person is None or (not person.owner and not (client and person.may_use(client))):
            log.warning(
                "ignored a message from %s:%s, who has no access there",
                first.sender.platform,
                first.sender.id,
            )
            return
        await self._store.outbox.release(first.place)
        visit = Visit(
            person,
            first.sender,
            first.place,
            client,
            [m.key for m in messages],
            self._store,
            self._outbox,
            message_id=first.message_id,
            sent_at=first.sent_at,
        )
        try:
            if not first.forwarded_from and (found := COMMAND.match(first.text)):
                whole = request_in(messages, self._channels[first.place.platform])
                argument = whole.text[found.start(2) :].strip() if found[2] else ""
                await self.run_command(
                    replace(visit, attachments=whole.attachments), found[1].casefold(), argument
                )
            elif client and (first.text or first.attachments):
                await self._requests.accept(visit, messages)
        except UserError as error:
            await visit.reply(Post(text(str(error)), outcome="refused"))
        except OSError as error:
            await visit.reply(Post(text(_file_trouble(error)), outcome="refused"))

    async def run_command(self, visit: Visit, name: str, argument: str) -> None:
        if f"{name} {argument.casefold()}" in self._registry.commands:
            name, argument = f"{name} {argument.casefold()}", ""
        if name in self._registry.commands:
            declared, handler = self._registry.commands[name]
            await self._check_audience(visit, declared)
            await handler(visit, argument.translate(_STRAIGHT_QUOTES).strip())
        elif visit.bound_client is not None:
            client = self._workspace.client(visit.client)
            if find_skill(name, await self._catalogue.skills(client)) or slug(
                name
            ) in await self._catalogue.system_files(client):
                await self.run_command(visit, "run", f"{name} {argument}")
                return
            commands = (d for d, _ in self._registry.commands.values())
            usable = [d.name for d in commands if visit.person.owner or d.audience == "everyone"]
            known = [f"/{other}" for other in (*usable, *await self._catalogue.names(client))]
            raise UserError(f"I have no such command.{near(f'/{name}', known, 0.7)} See /help and /skills.")

    async def _check_audience(self, visit: Visit, declared: Declared) -> None:
        if declared.audience != "everyone" and not visit.person.owner:
            raise UserError(_OWNERS_ONLY)
        if declared.audience == "private" and not await self._access.is_for_owners(
            visit.place, visit.bound_client or ""
        ):
            raise UserError("Members can read this chat, so ask me that in a private one.")

    async def _tap(self, tap: Tap) -> str:
        person = await self._access.identify(tap.sender)
        letter = await self._store.outbox.by_key(tap.data.partition(".")[0])
        if person is None or (letter and not self._may_tap(person, tap, letter)):
            log.warning("refused a tap from %s:%s", tap.sender.platform, tap.sender.id)
            return "This is not for you."
        buttons = [button for row in letter.post.buttons for button in row] if letter and letter.post else []
        tapped = next((b for b in buttons if letter and button_data(letter, b) == tap.data), None)
        if letter is None or tapped is None:
            return await self._what_became_of(letter)
        present = await self._client_at(letter.place, person)
        if (
            not letter.place.private
            and letter.client
            and letter.client != present
            and tapped.action != "bind"
        ):
            return "This chat now works for another client."
        client = letter.client or present
        visit = Visit(
            person, tap.sender, letter.place, client, [tap.key], self._store, self._outbox, letter, tap.typed
        )
        try:
            return await self.press(visit, tapped)
        except UserError as error:
            return str(error)
        except OSError as error:
            return _file_trouble(error)

    async def press(self, visit: Visit, button: Button) -> str:
        """Returns a notice for the person who pressed it."""
        if button.action == "command":
            name, _, argument = button.argument.partition(" ")
            await self.run_command(replace(visit, letter=None), name, argument)
            return ""
        declared, handler = self._registry.buttons[button.action]
        await self._check_audience(visit, declared)
        return await handler(visit, button.argument) or ""

    def _may_tap(self, person: Person, tap: Tap, letter: Letter) -> bool:
        own_chat = letter.place.whole_chat == tap.sender.private_chat
        return person.owner or (person.may_use(letter.client) and (own_chat or not letter.place.private))

    async def _what_became_of(self, letter: Letter | None) -> str:
        kind, _, number = letter.subject.partition(":") if letter else ("", "", "")
        if kind == "question":
            return outcome_of(await self._store.questions.get(int(number)))
        return "That run has ended." if kind == "progress" else "That button is out of date."

    async def _acknowledge(self, tap: Tap, notice: str) -> None:
        try:
            await self._channels[tap.place.platform].acknowledge(tap, notice)
        except ChannelError as error:
            log.info("a tap could not be acknowledged: %s", error)

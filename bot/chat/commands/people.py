"""Inviting, linking and removing people."""

from collections.abc import Mapping

from bot.approvals.questions import Questions
from bot.chat.visit import PAGE, Visit, button, command, page_buttons
from bot.core.channel import Channel
from bot.core.errors import UserError
from bot.core.messages import Button, Message, Post, rows
from bot.core.text import Text, bold, code, lines, text
from bot.core.work import ROOT
from bot.outbox.outbox import Outbox
from bot.people.access import Access
from bot.people.invitations import Invitations, code_in
from bot.runs.endings import Ending, Endings
from bot.store.people import Code
from bot.store.store import Store
from bot.workspace.layout import Workspace


class PeopleCommands:
    def __init__(
        self,
        channels: Mapping[str, Channel],
        invitations: Invitations,
        access: Access,
        endings: Endings,
        questions: Questions,
        workspace: Workspace,
        store: Store,
        outbox: Outbox,
    ) -> None:
        self._channels = channels
        self._invitations = invitations
        self._access = access
        self._endings = endings
        self._questions = questions
        self._workspace = workspace
        self._store = store
        self._outbox = outbox

    async def admit(self, message: Message) -> bool:
        """Redeems the code in a private message, which may be a stranger's. Returns whether it was good."""
        secret = code_in(message.text) if message.place.private else None
        if secret is None:
            return False
        async with self._store.transaction():
            redeemed = await self._invitations.redeem(message.sender, secret)
            person = await self._access.identify(message.sender) if redeemed else None
            if redeemed is None or person is None:
                return False
            role = f"a member of {redeemed.client}" if redeemed.purpose == "member" else "an owner"
            news = "linked another account" if redeemed.purpose == "link" else f"joined as {role}"
            welcome = (
                "Your accounts are linked." if redeemed.purpose == "link" else f"Welcome. You are {role}."
            )
            if redeemed.purpose == "member" and not person.owner:
                await self._store.places.bind(message.place, redeemed.client)
            start = "Choose a client with /client, and write to me" if person.owner else "Write to me"
            await self._outbox.say(message.place, f"{welcome} {start}. /help has the rest.", redeemed.client)
            for place in await self._access.owner_chats():
                if place != message.place:
                    await self._outbox.say(
                        place, f"{person.name} has {news} on {message.place.platform.title()}."
                    )
            await self._store.audit.add(
                client=redeemed.client or ROOT, who=person.name, what=news, decision="admitted", rule="code"
            )
            await self._store.inbox.finish([message.key])
            return True

    async def _privately(self, visit: Visit, post: Post) -> None:
        if visit.place.private:
            await visit.show(post)
            return
        async with self._store.transaction():
            await self._outbox.say(visit.account.private_chat, post)
            await visit.reply("I have answered in our private chat.")

    def _ways_to_redeem(self, secret: str) -> list[Text]:
        ways = ((name, channel.invitation(secret)) for name, channel in self._channels.items())
        return [text(f"{name.title()}: ", code(way)) for name, way in ways if way]

    @command("invite", "Invite a client's member, or another owner", "owners", "CLIENT | owner")
    async def invite(self, visit: Visit, argument: str) -> None:
        client = "" if argument.casefold() == "owner" else self._workspace.find(argument)
        if client is None or client == ROOT:
            raise UserError("Send /invite CLIENT for a member of that client, or /invite owner.")
        async with self._store.transaction():
            secret = await self._invitations.issue(
                Code("member" if client else "owner", client, visit.person.id)
            )
            terms = (
                f"This makes one person a member of {client}, who can read all of its folder. It lasts a day."
                if client
                else "This makes one person an owner, who can do everything. It lasts an hour."
            )
            await self._privately(visit, Post(lines(terms, *self._ways_to_redeem(secret))))

    @command("join", "", "everyone")
    @command("link", "Join your Telegram and Discord accounts", "everyone", "CODE")
    async def link(self, visit: Visit, argument: str) -> None:
        if argument:
            raise UserError("That code is wrong or has expired. Codes work only in a private chat.")
        async with self._store.transaction():
            secret = await self._invitations.issue(Code("link", "", visit.person.id))
            how = text(
                "From your other account, send me ",
                code(f"/link {secret}"),
                " in private, within ten minutes.",
            )
            await self._privately(visit, Post(how))

    @command("people", "List and remove people", "owners")
    async def people(self, visit: Visit, _: str) -> None:
        await self.people_page(visit, "0")

    @button("people", "owners")
    async def people_page(self, visit: Visit, argument: str) -> None:
        page = int(argument)
        profiles = [p for p in await self._store.people.everyone() if self._access.admitted(p)]
        entries, buttons = [], []
        for profile in profiles[page * PAGE :][:PAGE]:
            listed = any(map(self._access.is_listed, profile.accounts))
            role = (
                "owner"
                if listed or profile.invited_as_owner
                else f"member of {', '.join(sorted(profile.clients))}"
            )
            platforms = ", ".join(sorted({account.platform.title() for account in profile.accounts}))
            entries.append(
                text(bold(profile.name), f": {role} ({platforms})", ", by the settings" if listed else "")
            )
            if not listed and profile.id != visit.person.id:
                buttons.append(Button(f"Remove {profile.name}", "remove", str(profile.id), "bad"))
        paging = page_buttons("people", page, len(profiles) > (page + 1) * PAGE)
        await self._privately(visit, Post(lines(*entries), rows(buttons, 2) + paging))

    @button("remove", "owners")
    async def remove(self, visit: Visit, person_id: str) -> None:
        async with self._store.transaction():
            if person := await self._access.person(int(person_id)):
                await self._store.people.remove(person.id)
                await self._store.audit.add(
                    client=ROOT, who=visit.person.name, what=person.name, decision="removed", rule="/people"
                )
                for run in await self._store.runs.open():
                    if run.person_id == person.id:
                        notice = text(f"Stopped, because {person.name} no longer has access.")
                        await self._endings.end(run, Ending("stopped", notice=notice))
                for question in await self._store.questions.open():
                    if (
                        question.run_id
                        and (await self._store.runs.get(question.run_id)).person_id == person.id
                    ):
                        await self._questions.withdraw_for(question.run_id, f"{person.name} was removed")
            await self.people_page(visit, "0")

"""Turns a person's messages into a run, or into the answer to an open question."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace

from bot.commands import Caller
from bot.core.channel import Channel, ChannelError
from bot.core.clients import Clients
from bot.core.errors import UserError
from bot.core.host import HostDown
from bot.core.messages import Message
from bot.core.secrets import Secrets
from bot.core.text import megabytes
from bot.core.work import Question, Request
from bot.outbox.outbox import Outbox
from bot.questions.questions import Questions, card_subject
from bot.runs.attachments import LONGEST_TEXT
from bot.runs.queue import RunQueue
from bot.runs.voice import HOW_TO_SET_UP, voice_is_installed
from bot.settings import Settings
from bot.store.outbox import Outgoing
from bot.store.store import Store
from bot.workspace.confinement import OWNERS_ONLY, isolation_gap

MOST_ATTACHMENTS = 30


class Requests:
    def __init__(
        self,
        *,
        channels: Mapping[str, Channel],
        store: Store,
        outbox: Outbox,
        clients: Clients,
        questions: Questions,
        queue: RunQueue,
        settings: Settings,
        secrets: Secrets,
    ) -> None:
        self._channels = channels
        self._store = store
        self._outbox = outbox
        self._clients = clients
        self._questions = questions
        self._queue = queue
        self._settings = settings
        self._secrets = secrets

    async def accept(self, caller: Caller, messages: list[Message]) -> None:
        first = messages[0]
        if not await self._is_for_us(caller, messages):
            return
        channel = self._channels[caller.place.platform]
        request = request_in(messages, channel)
        replied = (
            await self._store.outbox.by_message(caller.place, first.quote.message_id) if first.quote else None
        )
        if not first.forwarded_from and await self._answers(caller, request, replied):
            return
        client = caller.client
        if first.quote:
            theirs = replied.client if replied and replied.client else client
            # In a private chat a reply takes up that message's client. A group has only its own.
            client = theirs if caller.place.private and caller.person.may_use(theirs) else client
            request = replace(request, quoted=_quoted(first, replied) if theirs == client else "")
        caller = await self.moved_in(replace(caller, bound_client=client), request.text)
        await self.submit(caller, request, first.sent_at, follows_comment=bool(first.forwarded_from))

    async def _is_for_us(self, caller: Caller, messages: list[Message]) -> bool:
        """Where a mention is needed, an answer that we asked for needs none, nor forwards after their comment."""
        binding, first = await self._store.places.binding(caller.place), messages[0]
        if not (binding and binding.mention_only) or any(message.addressed for message in messages):
            return True
        theirs = [
            r
            for r in await self._store.runs.open()
            if (r.person_id, r.place) == (caller.person.id, caller.place)
        ]
        if first.forwarded_from:
            return any(run.created_at >= first.sent_at - 1 for run in theirs)
        question = None if first.quote else await self._addressed_question(caller, None)
        return bool(question and question.run_id in (None, *(run.id for run in theirs)))

    async def moved_in(self, caller: Caller, title: str) -> Caller:
        """The caller in its conversation's place, which may be a new thread."""
        message_id = caller.tapped.message_id if caller.tapped else caller.message_id
        try:
            place = await self._channels[caller.place.platform].conversation_place(
                caller.place, message_id, self._secrets.mask(title)
            )
        except ChannelError as error:
            await self._outbox.say(
                caller.place, f"I could not open a thread ({error}), so I answer here.", caller.client
            )
            return caller
        return replace(caller, place=place)

    async def check_isolation(self, caller: Caller) -> None:
        host = self._clients.client(caller.client).host
        with contextlib.suppress(HostDown):  # It is checked again when the run starts.
            if not caller.person.owner and await isolation_gap(self._settings, host):
                raise UserError(OWNERS_ONLY)

    async def submit(
        self, caller: Caller, request: Request, sent_at: float | None = None, follows_comment: bool = False
    ) -> None:
        await self.check_isolation(caller)
        async with self._store.transaction():
            conversation = await self._store.conversations.present(caller.place, caller.client)
            # A comment goes out just before its forwards, and a short message never waits for more.
            if (
                follows_comment
                and sent_at
                and (comment := await self._queue.take_back(conversation, caller.person, sent_at - 1))
            ):
                request = replace(
                    comment,
                    text=f"{comment.text}\n{request.text}",
                    attachments=comment.attachments + request.attachments,
                )
            await self._queue.submit(caller.person, caller.place, conversation, request, sent_at)
            await caller.finish()

    async def _answers(self, caller: Caller, request: Request, replied: Outgoing | None) -> bool:
        question = await self._addressed_question(caller, replied)
        return question is not None and await self._questions.kind_of(question).take_text(
            caller, question, request
        )

    async def _addressed_question(self, caller: Caller, replied: Outgoing | None) -> Question | None:
        """The card that was replied to, or else the latest that waits for text here."""
        for question in reversed(await self._store.questions.open()):
            kind = self._questions.kind_of(question)
            if (
                replied
                and replied.subject == card_subject(question.id)
                and kind.takes_reply(question, caller)
            ):
                return question if caller.person.may_use(question.client) else None
            if not replied and question.place == caller.place and kind.takes_next_message(question, caller):
                return question
        return None


def request_in(messages: list[Message], channel: Channel) -> Request:
    texts = [
        f"(Forwarded from {message.forwarded_from}:)\n{message.text}"
        if message.forwarded_from
        else message.text
        for message in messages
        if message.text
    ]
    is_album = all(message.attachments for message in messages)
    content = "\n".join(dict.fromkeys(texts) if is_album else texts)
    attachments = tuple(attachment for message in messages for attachment in message.attachments)
    if len(content) > LONGEST_TEXT:
        raise UserError(
            f"That is {len(content):,} characters, and the limit is {LONGEST_TEXT:,}. Send it as a file."
        )
    if len(attachments) > MOST_ATTACHMENTS:
        raise UserError(f"That is {len(attachments)} files, and the limit is {MOST_ATTACHMENTS} a request.")
    for attachment in attachments:
        if attachment.size > channel.download_limit:
            raise UserError(
                f"{attachment.name} is {megabytes(attachment.size)}, and on {channel.name.title()} I can fetch "
                f"{megabytes(channel.download_limit)} at most. Nothing was started."
            )
        if attachment.kind == "voice" and not voice_is_installed():
            raise UserError(HOW_TO_SET_UP)
    return Request(content, attachments)


def _quoted(message: Message, replied: Outgoing | None) -> str:
    if replied and replied.post and replied.post.file:
        return f"The file {replied.post.file.origin}"
    return (message.quote.text if message.quote else "") or (
        str(replied.post.text) if replied and replied.post else ""
    )

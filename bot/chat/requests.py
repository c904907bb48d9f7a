"""Turns a person's messages into a run, or into the answer to an open question."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace

from bot.approvals.cards import input_inquiry
from bot.approvals.questions import US, Questions, card_subject
from bot.chat.visit import Registry, Visit
from bot.core.channel import Channel, ChannelError
from bot.core.errors import UserError
from bot.core.host import HostDown
from bot.core.messages import Button, Message
from bot.core.secrets import Secrets
from bot.core.text import megabytes
from bot.core.work import TOOL_QUESTIONS, Question, QuestionState, Request
from bot.runs.intake import LONGEST_TEXT
from bot.runs.queue import RunQueue
from bot.runs.voice import HOW_TO_SET_UP, voice_is_installed
from bot.settings import Settings
from bot.store.outbox import Letter
from bot.store.store import Store
from bot.workspace.confinement import OWNERS_ONLY, isolation_gap
from bot.workspace.layout import Workspace

MOST_ATTACHMENTS = 30


class Requests:
    def __init__(
        self,
        channels: Mapping[str, Channel],
        queue: RunQueue,
        questions: Questions,
        workspace: Workspace,
        store: Store,
        settings: Settings,
        secrets: Secrets,
        registry: Registry,
    ) -> None:
        self._registry = registry
        self._secrets = secrets
        self._channels = channels
        self._queue = queue
        self._questions = questions
        self._workspace = workspace
        self._store = store
        self._settings = settings

    async def accept(self, visit: Visit, messages: list[Message]) -> None:
        first = messages[0]
        if not await self._is_for_us(visit, messages):
            return
        channel = self._channels[visit.place.platform]
        request = request_in(messages, channel)
        replied = (
            await self._store.outbox.by_message(visit.place, first.quote.message_id) if first.quote else None
        )
        if not first.forwarded_from and await self._answers(visit, request, replied):
            return
        client = visit.client
        if first.quote:
            theirs = replied.client if replied and replied.client else client
            # In a private chat a reply takes up that message's client. A group has only its own.
            client = theirs if visit.place.private and visit.person.may_use(theirs) else client
            request = replace(request, quoted=_quoted(first, replied) if theirs == client else "")
        visit = await self.moved_in(replace(visit, bound_client=client), request.text)
        await self.submit(visit, request, first.sent_at, follows_comment=bool(first.forwarded_from))

    async def _is_for_us(self, visit: Visit, messages: list[Message]) -> bool:
        """Where a mention is needed, an answer that we asked for needs none, nor forwards after their comment."""
        binding, first = await self._store.places.binding(visit.place), messages[0]
        if not (binding and binding.mention_only) or any(message.addressed for message in messages):
            return True
        theirs = [
            r
            for r in await self._store.runs.open()
            if (r.person_id, r.place) == (visit.person.id, visit.place)
        ]
        if first.forwarded_from:
            return any(run.created_at >= first.sent_at - 1 for run in theirs)
        question = None if first.quote else await self._addressed_question(visit, None)
        return bool(question and question.run_id in (None, *(run.id for run in theirs)))

    async def moved_in(self, visit: Visit, title: str) -> Visit:
        """The visit in its conversation's place, which may be a new thread."""
        message_id = visit.letter.message_id if visit.letter else visit.message_id
        try:
            place = await self._channels[visit.place.platform].conversation_place(
                visit.place, message_id, self._secrets.mask(title)
            )
        except ChannelError as error:
            await visit.outbox.say(
                visit.place, f"I could not open a thread ({error}), so I answer here.", visit.client
            )
            return visit
        return replace(visit, place=place)

    async def check_isolation(self, visit: Visit) -> None:
        host = self._workspace.client(visit.client).host
        with contextlib.suppress(HostDown):  # It is checked again when the run starts.
            if not visit.person.owner and await isolation_gap(self._settings, host):
                raise UserError(OWNERS_ONLY)

    async def submit(
        self, visit: Visit, request: Request, sent_at: float | None = None, follows_comment: bool = False
    ) -> None:
        await self.check_isolation(visit)
        async with self._store.transaction():
            conversation = await self._store.conversations.present(visit.place, visit.client)
            # A comment goes out just before its forwards, and a short message never waits for more.
            if (
                follows_comment
                and sent_at
                and (comment := await self._queue.take_back(conversation, visit.person, sent_at - 1))
            ):
                request = replace(
                    comment,
                    text=f"{comment.text}\n{request.text}",
                    attachments=comment.attachments + request.attachments,
                )
            await self._queue.submit(visit.person, visit.place, conversation, request, sent_at)
            await visit.finish()

    async def ask_for_text(
        self, visit: Visit, prompt: str, action: str, argument: str, *buttons: Button
    ) -> None:
        """The person's next message here goes to the handler of the button `action`."""
        inquiry = input_inquiry(prompt, visit.person.id, action, argument, *buttons)
        async with self._store.transaction():
            for earlier in await self._store.questions.open():
                if (earlier.inquiry.fingerprint, earlier.place) == (inquiry.fingerprint, visit.place):
                    await self._questions.settle(earlier.id, "void", US, "I asked something else")
            await self._questions.ask(inquiry, visit.client, visit.place)
            await visit.finish()

    async def _answers(self, visit: Visit, request: Request, replied: Letter | None) -> bool:
        question = await self._addressed_question(visit, replied)
        kind = question.inquiry.kind if question else ""
        if question is None or (kind in ("call", "gate") and not visit.person.owner):
            return False
        if kind == "input":
            _, handler = self._registry.buttons[question.inquiry.action]
            typing = replace(
                visit, bound_client=question.client, typed=request.text, attachments=request.attachments
            )
            if notice := await handler(typing, question.inquiry.argument):
                await visit.reply(notice)
            await self._questions.settle(question.id, "approved", visit.person.name, request.title)
            return True
        async with self._store.transaction():
            state: QuestionState = "approved" if kind == "choice" else "denied"
            if request.attachments or not await self._questions.settle(
                question.id, state, visit.person.name, request.text
            ):
                return False
            await visit.finish()
            return True

    async def _addressed_question(self, visit: Visit, replied: Letter | None) -> Question | None:
        """The card that was replied to, or else the latest that waits for text here."""
        for question in reversed(await self._store.questions.open()):
            kind = question.inquiry.kind
            is_theirs = kind == "input" and question.inquiry.fingerprint == f"person:{visit.person.id}"
            is_theirs &= visit.place.private or question.client == visit.client
            if (
                replied
                and replied.subject == card_subject(question.id)
                and (kind in TOOL_QUESTIONS or is_theirs)
            ):
                return question if visit.person.may_use(question.client) else None
            waits_for_text = is_theirs or (kind == "choice" and question.client == visit.client)
            if not replied and waits_for_text and question.place == visit.place:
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


def _quoted(message: Message, replied: Letter | None) -> str:
    if replied and replied.post and replied.post.file:
        return f"The file {replied.post.file.origin}"
    return (message.quote.text if message.quote else "") or (
        str(replied.post.text) if replied and replied.post else ""
    )

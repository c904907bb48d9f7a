"""Sends the result of a run that ended unannounced, when its chain or routine sees fit."""

from collections.abc import Mapping
from dataclasses import replace

from bot.core.channel import Channel
from bot.core.errors import UserError
from bot.core.messages import Post
from bot.core.text import Text, lines, paragraphs, text
from bot.core.work import SILENT, Run
from bot.outbox.outbox import Outbox
from bot.runs.endings import Endings, retry_button
from bot.runs.filing import Filing, Parcel
from bot.workspace.layout import Workspace


class Reports:
    def __init__(
        self,
        channels: Mapping[str, Channel],
        workspace: Workspace,
        filing: Filing,
        endings: Endings,
        outbox: Outbox,
    ) -> None:
        self._channels = channels
        self._workspace = workspace
        self._filing = filing
        self._endings = endings
        self._outbox = outbox
        self.formatted = endings.formatted

    async def parcel(self, run: Run) -> Parcel:
        channel = self._channels.get(run.place.platform)
        try:
            client = self._workspace.client(run.client)
        except UserError as error:
            return Parcel(remarks=(text(str(error)),))
        return await self._filing.parcel(run, client, channel.upload_limit if channel else 0, set())

    async def send_files(self, run: Run, parcel: Parcel) -> None:
        if parcel.remarks:
            await self._outbox.say(run.place, lines(*parcel.remarks), run.client)
        await self._endings.send_files(run, parcel, "")

    async def deliver(self, run: Run, parcel: Parcel, heading: Text, not_before: float = 0) -> None:
        answer: Post = self.formatted(run.answer.rstrip().removesuffix(SILENT))
        content = paragraphs(heading, answer.text, lines(*parcel.remarks), await self._endings.footer(run))
        buttons = ((retry_button(run),),) if run.state == "failed" else ()
        post = replace(
            answer,
            text=content,
            buttons=buttons,
            silent=bool(not_before),
            not_before=not_before,
            outcome="" if parcel.files else run.state,
        )
        await self._outbox.say(run.place, post, run.client)
        files = tuple(replace(file, not_before=not_before) for file in parcel.files)
        await self._endings.send_files(run, replace(parcel, files=files), run.state)

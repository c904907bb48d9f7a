"""Looking through what runs have made."""

from collections.abc import Mapping

from bot.chat.visit import PAGE, Visit, button, command, page_buttons
from bot.core.channel import Channel
from bot.core.errors import UserError
from bot.core.messages import Button, Post, rows
from bot.core.text import bold, code, lines, text
from bot.runs.filing import Filing
from bot.store.outputs import OutputTable
from bot.workspace.layout import Workspace


class OutputCommands:
    def __init__(
        self, channels: Mapping[str, Channel], outputs: OutputTable, filing: Filing, workspace: Workspace
    ) -> None:
        self._channels = channels
        self._outputs = outputs
        self._filing = filing
        self._workspace = workspace

    @command("outputs", "Recent files, each a tap away", "everyone")
    async def outputs(self, visit: Visit, _: str) -> None:
        await self.page(visit, "0")

    @button("outputs", "everyone")
    async def page(self, visit: Visit, argument: str) -> None:
        page = int(argument)
        found = await self._outputs.recent(visit.client, PAGE + 1, page * PAGE)
        shown = list(enumerate(found[:PAGE], start=page * PAGE + 1))
        content = lines(
            text("Outputs of ", bold(visit.client), "" if shown else ": none yet."),
            *(text(f"{number}. ", code(output.path.removeprefix("projects/"))) for number, output in shown),
        )
        buttons = [Button(f"Send {number}", "send", output.path) for number, output in shown]
        await visit.show(Post(content, rows(buttons, 4) + page_buttons("outputs", page, len(found) > PAGE)))

    @button("send", "everyone")
    async def send(self, visit: Visit, path: str) -> None:
        client = self._workspace.client(visit.client)
        try:
            data = await client.host.read(
                client.folder, path, self._channels[visit.place.platform].upload_limit
            )
        except FileNotFoundError:
            raise UserError("That file has been moved or deleted.") from None
        except OSError as error:
            raise UserError(f"It cannot be sent: {error.strerror}.") from None
        await visit.reply(await self._filing.as_post(path, data))

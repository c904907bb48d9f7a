"""Looking through what runs have made."""

from collections.abc import Mapping

from bot.commands import PAGE, Caller, button, command, page_buttons
from bot.core.channel import Channel
from bot.core.clients import Clients
from bot.core.errors import UserError
from bot.core.messages import Button, Post, rows
from bot.core.text import bold, code, lines, text
from bot.outputs.filing import Filing
from bot.outputs.table import OutputTable


class OutputCommands:
    def __init__(
        self, *, channels: Mapping[str, Channel], clients: Clients, outputs: OutputTable, filing: Filing
    ) -> None:
        self._channels = channels
        self._clients = clients
        self._outputs = outputs
        self._filing = filing

    @command("outputs", "Recent files, each a tap away", "everyone", everyday=True)
    async def outputs(self, caller: Caller, _: str) -> None:
        await self.page(caller, "0")

    @button("outputs", "everyone")
    async def page(self, caller: Caller, argument: str) -> None:
        page = int(argument)
        found = await self._outputs.recent(caller.client, PAGE + 1, page * PAGE)
        shown = list(enumerate(found[:PAGE], start=page * PAGE + 1))
        content = lines(
            text("Outputs of ", bold(caller.client), "" if shown else ": none yet."),
            *(text(f"{number}. ", code(output.path.removeprefix("projects/"))) for number, output in shown),
        )
        buttons = [Button(f"Send {number}", "send", output.path) for number, output in shown]
        await caller.show(Post(content, rows(buttons, 4) + page_buttons("outputs", page, len(found) > PAGE)))

    @button("send", "everyone")
    async def send(self, caller: Caller, path: str) -> None:
        client = self._clients.client(caller.client)
        try:
            data = await client.host.read(
                client.folder, path, self._channels[caller.place.platform].upload_limit
            )
        except FileNotFoundError:
            raise UserError("That file has been moved or deleted.") from None
        except OSError as error:
            raise UserError(f"It cannot be sent: {error.strerror}.") from None
        await caller.reply(await self._filing.as_post(path, data))

"""What our own tools do during one run."""

import posixpath

from bot.core.errors import UserError
from bot.core.host import within
from bot.core.work import Run
from bot.outbox.outbox import Outbox
from bot.runs.filing import Filing, content_digest
from bot.workspace.layout import Client


class Toolbox:
    def __init__(self, run: Run, client: Client, upload_limit: int, filing: Filing, outbox: Outbox) -> None:
        self.sent: set[str] = set()
        self._run = run
        self._client = client
        self._upload_limit = upload_limit
        self._filing = filing
        self._outbox = outbox

    async def send_file(self, path: str) -> str:
        client = self._client
        relative = posixpath.relpath(path, client.folder) if within(path, client.folder) else path
        try:
            data = await client.host.read(client.folder, relative, self._upload_limit)
        except OSError as error:
            raise UserError(
                f"{path} was not sent: {error.strerror}. Only files in this folder can be."
            ) from error
        if not data:
            raise UserError(f"{path} was not sent: it is empty.")
        await self._outbox.say(self._run.place, await self._filing.as_post(relative, data), client.name)
        self.sent.add(content_digest(data))
        return f"{relative} is on its way to the person."

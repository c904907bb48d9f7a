"""Outputs, and one file at a time. Only Markdown, text and bitmaps are shown; the rest is downloaded."""

import glob
import posixpath
from collections import Counter
from urllib.parse import quote

from aiohttp import web

from bot.core.clients import Client
from bot.core.errors import UserError
from bot.core.text import decode
from bot.web.markdown import LONGEST_PREVIEW
from bot.web.pages import Pages, number_in
from bot.workspace.names import is_secret

_FILES_A_PAGE = 48
_LARGEST_DOWNLOAD = 200 * 2**20
_LARGEST_READ = 8 * 2**20
_IMAGES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}
_KINDS = (
    dict.fromkeys(_IMAGES, "image")
    | dict.fromkeys((".txt", ".csv", ".tsv", ".json"), "text")
    | {".md": "markdown"}
)


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def _folder(path: str) -> str:
    return path.split("/")[1] if path.count("/") > 1 else ""


class FilePages:
    def __init__(self, *, pages: Pages) -> None:
        self._pages = pages

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/outputs", self.outputs), web.get("/files/{client:[^/]+}/{path:(?s:.+)}", self.file)]

    async def outputs(self, request: web.Request) -> web.Response:
        client, page = self._pages.client_in(request.query), number_in(request, "page")
        folder = request.query.get("folder", "")
        files = [
            entry for entry in await client.host.scan(client.folder, ["projects/**/*"]) if not entry.is_folder
        ]
        chosen = [entry for entry in files if folder in ("", _folder(entry.path))]
        chosen.sort(key=lambda entry: -entry.changed_at)
        return self._pages.render(
            "outputs",
            client=client.name,
            folder=folder,
            folders=Counter(filter(None, (_folder(entry.path) for entry in files))),
            files=[
                (entry, entry.size <= _LARGEST_READ and _KINDS.get(_suffix(entry.path)))
                for entry in chosen[page * _FILES_A_PAGE :][:_FILES_A_PAGE]
                if not is_secret(entry.path)
            ],
            page=page,
            has_more=len(chosen) > (page + 1) * _FILES_A_PAGE,
        )

    async def file(self, request: web.Request) -> web.Response:
        client, path = self._pages.client_in(request.match_info), request.match_info["path"]
        if is_secret(path) or "\0" in path or any(part[:1] in "." for part in path.split("/")):
            raise UserError("The dashboard shows no hidden files and no keys.")
        wanted, kind = request.query.get("as"), _KINDS.get(_suffix(path))
        if wanted == "image" and kind == "image":
            return web.Response(
                body=await _read(client, path, _LARGEST_READ), content_type=_IMAGES[_suffix(path)]
            )
        if wanted or kind is None:
            name = quote(posixpath.basename(path), safe="")
            return web.Response(
                body=await _read(client, path, _LARGEST_DOWNLOAD),
                content_type="application/octet-stream",
                headers={"Content-Disposition": f"attachment; filename*=UTF-8''{name}"},
            )
        if any(
            entry.size > _LARGEST_READ for entry in await client.host.scan(client.folder, [glob.escape(path)])
        ):
            kind, data = "large", b""
        else:
            data = await _read(client, path, _LARGEST_READ)
        try:
            content = "" if kind == "image" else decode(data)
        except UnicodeError:
            kind, content = "garbled", ""
        return self._pages.render(
            "file", client=client.name, path=path, kind=kind, content=content, longest=LONGEST_PREVIEW
        )


async def _read(client: Client, path: str, limit: int) -> bytes:
    try:
        return await client.host.read(client.folder, path, limit)
    except ConnectionError:
        raise
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None

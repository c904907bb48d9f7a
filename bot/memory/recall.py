"""Searches one client's notes, outputs and past messages. Each client has an index of its own."""

import asyncio
import itertools
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import NamedTuple

from bot.approvals.denials import Denied
from bot.core.calendar import Calendar
from bot.core.clients import Client
from bot.core.errors import UserError
from bot.core.host import Entry
from bot.core.text import NOT_UTF8, decode, shortened
from bot.core.work import Run
from bot.memory.index import Index, IndexDamaged, Passage, telling_words
from bot.memory.meaning import Meaning
from bot.outbox.notices import Notices
from bot.settings import Settings
from bot.store.runs import RunTable
from bot.workspace.documents import LARGEST

_FOLDERS = ("context", "brand_context", "decisions", "research", "projects", "archives")
_PASSAGE = 700
_QUOTE = 300
_CANDIDATES = 30
_FUSION = 10  # Each list's first few count for much more than its rest.
_AT_A_TIME = 200
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_MESSAGES = "message:"


class Quotation(NamedTuple):
    path: str  # Empty for a message.
    day: str
    words: str
    also: tuple[str, ...] = ()  # Other notes with the same words.

    @property
    def source(self) -> str:
        return self.path or "a past message"


@dataclass(frozen=True, slots=True)
class Found:
    quotes: list[Quotation]
    remark: str = ""
    is_cut: bool = False


class Reach(NamedTuple):
    """What a search may bring up."""

    denied: Denied
    is_visible: Callable[[Run], bool]


async def list_notes(client: Client) -> list[Entry]:
    """The root's are its own: a symlink does not bring a client's in."""
    entries = await client.host.scan(
        client.folder, ["*.md", *(f"{folder}/**/*" for folder in _FOLDERS)], links=False
    )
    return [
        entry
        for entry in entries
        if entry.path.lower().endswith((".md", ".txt"))
        and not entry.is_folder
        and not entry.path.startswith(_MESSAGES)
        and entry.path not in ("CLAUDE.md", "AGENTS.md")
    ]


async def read_note(client: Client, entry: Entry) -> str | None:
    """None for one that is not UTF-8."""
    try:
        return (
            decode(await client.host.read(client.folder, entry.path, LARGEST))
            if entry.size <= LARGEST
            else ""
        )
    except (FileNotFoundError, PermissionError):
        return ""
    except UnicodeError:
        return None


class Recall:
    def __init__(self, *, runs: RunTable, settings: Settings, calendar: Calendar, notices: Notices) -> None:
        self._notices = notices
        self._runs = runs
        self._home = settings.home
        self._calendar = calendar
        is_on = settings.recall.model != "off" and find_spec("fastembed")
        self._meaning = Meaning(settings.recall.model, settings.home / "models") if is_on else None
        self._indexes: dict[str, Index] = {}
        self._embedded: set[str] = set()
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def _index(self, client: Client) -> Index:
        return self._indexes.setdefault(client.name, Index(self._home / "index" / f"{client.name}.db"))

    async def search(self, client: Client, query: str, limit: int = 5, reach: Reach | None = None) -> Found:
        async with self._locks[client.name]:
            try:
                await self.refresh(client)
                return await self.query(client, query, limit, reach)
            except IndexDamaged:
                self._index(client).discard()
                await self.refresh(client)
                return await self.query(client, query, limit, reach)

    async def forget(self, client: Client) -> None:
        """Takes what has left the files out of the index now, rather than at the next search."""
        async with self._locks[client.name]:
            await self.refresh(client)

    async def refresh(self, client: Client) -> int:
        """Reads only what has changed, and returns how many files that was."""
        index = self._index(client)
        known = await asyncio.to_thread(index.versions)
        present = {
            entry.path: (f"{entry.size} {entry.changed_at} named", entry)
            for entry in await list_notes(client)
        }
        changed = [pair for path, pair in present.items() if known.get(path) != pair[0]]
        updates = []
        for start in range(0, len(changed), _AT_A_TIME):
            updates += await asyncio.gather(
                *(self._read(client, *pair) for pair in changed[start:][:_AT_A_TIME])
            )
        ended = {f"{_MESSAGES}{number}": number for number in await self._runs.ended_ids(client.name)}
        for run in await self._runs.by_ids([number for name, number in ended.items() if name not in known]):
            name, day = f"{_MESSAGES}{run.id}", f"{self._calendar.local(run.created_at):%Y-%m-%d}"
            said = [] if run.request.sources else [run.request.title]
            passages = [
                Passage(name, day, words) for content in (*said, run.answer) for words in _passages(content)
            ]
            updates.append((name, "", passages))
        if (gone := known.keys() - present.keys() - ended.keys()) or updates:
            self._embedded.discard(client.name)
            await asyncio.to_thread(index.update, updates, gone)
        return len(changed)

    async def _read(self, client: Client, version: str, entry: Entry) -> tuple[str, str, list[Passage]]:
        if (content := await read_note(client, entry)) is None:
            await self._notices.tell_of_file(client.name, f"{entry.path} is left out, since {NOT_UTF8}.")
        named = _DAY.search(entry.path)
        day = named[0] if named else f"{self._calendar.local(entry.changed_at):%Y-%m-%d}"
        passages = [
            Passage(entry.path, words[1:11] if _DAY.match(words, 1) else day, words)
            for words in (
                await asyncio.to_thread(_passages, content)
                if content and len(content) > 20 * _PASSAGE
                else _passages(content or "")
            )
        ]
        return entry.path, version, passages or [Passage(entry.path, day, "")]

    async def query(self, client: Client, query: str, limit: int, reach: Reach | None = None) -> Found:
        index, remark = self._index(client), ""
        most = _CANDIDATES * (10 if reach else 1)
        rankings = [await asyncio.to_thread(index.matching, query, most)]
        try:
            if meaning := self._meaning:
                while client.name not in self._embedded and await asyncio.to_thread(meaning.catch_up, index):
                    pass
                self._embedded.add(client.name)
                rankings.insert(0, await asyncio.to_thread(meaning.nearest, index, query[:2000], most))
        except UserError as error:
            remark = f"I searched by words alone. {error}"
        scores: defaultdict[int, float] = defaultdict(float)
        for rank, number in itertools.chain.from_iterable(map(enumerate, rankings)):
            scores[number] += 1 / (_FUSION + rank)
        best = await asyncio.to_thread(index.passages, sorted(scores, key=lambda number: -scores[number]))
        if reach:
            said = {
                p.source: int(p.source.removeprefix(_MESSAGES))
                for p in best
                if p.source.startswith(_MESSAGES)
            }
            here = {run.id for run in await self._runs.by_ids([*said.values()]) if reach.is_visible(run)}
            best = [
                p
                for p in best
                if (said[p.source] in here if p.source in said else not reach.denied.covers(p.source))
            ]
            best = best[: 2 * _CANDIDATES]
        same: dict[str, list[Passage]] = {}
        for passage in best:
            same.setdefault(_quote(passage.words, query) or passage.source, []).append(passage)
        quotes = []
        for quote, (first, *others) in itertools.islice(same.items(), limit):
            also = dict.fromkeys(
                p.source for p in others if p.source != first.source and not p.source.startswith(_MESSAGES)
            )
            quotes.append(
                Quotation(
                    "" if first.source.startswith(_MESSAGES) else first.source, first.day, quote, tuple(also)
                )
            )
        return Found(quotes, remark, is_cut=len(same) > limit)


def _passages(content: str) -> list[str]:
    """Lines, gathered up to a length. A heading or a dated decision starts a new passage."""
    passages: list[str] = []
    for line in filter(str.strip, content.splitlines()):
        for part in [line] if len(line) <= _PASSAGE else textwrap.wrap(line, _PASSAGE):
            if passages and len(passages[-1]) + len(part) < _PASSAGE and part[0] not in "#[":
                passages[-1] += f"\n{part}"
            else:
                passages.append(part)
    return passages


def _quote(passage: str, query: str) -> str:
    """The part around the first of the query's words that it has."""
    hits = (passage.lower().find(word[:5]) for word in telling_words(query))
    first = min((at for at in hits if at >= 0), default=0)
    start = 0 if first < _QUOTE // 2 or len(passage) <= _QUOTE else passage.rfind(" ", 0, first - 60) + 1
    return "…" * bool(start) + shortened(passage[start:], _QUOTE)

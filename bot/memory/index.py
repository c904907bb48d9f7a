"""One client's search index. It is a cache in a file of its own, and is rebuilt if deleted."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS sources (name TEXT PRIMARY KEY, version TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT, day TEXT, words TEXT);
CREATE INDEX IF NOT EXISTS passages_source ON passages (source);
CREATE TABLE IF NOT EXISTS vectors (id INTEGER PRIMARY KEY, model TEXT, vector BLOB);
CREATE VIRTUAL TABLE IF NOT EXISTS search USING fts5 (words, tokenize = 'porter unicode61 remove_diacritics 2');
CREATE TRIGGER IF NOT EXISTS passage_gone AFTER DELETE ON passages BEGIN
    DELETE FROM search WHERE rowid = old.id;
    DELETE FROM vectors WHERE id = old.id;
END;
"""
# These scripts have no spaces, so each character is indexed as a word.
_UNSPACED = re.compile(r"([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff])")
_UNSPACED_RUN = re.compile(f"{_UNSPACED.pattern[:-1]}+)")
IndexDamaged = sqlite3.DatabaseError
_MOST_WORDS = 40
_COMMON = frozenset(
    """
    a an and are as at be by did do does for from had has have how i in is it me my of on or our s that the their they
    this to us was we were what when where which who why with you
    """.split()  # noqa: SIM905
)


class Passage(NamedTuple):
    source: str
    day: str
    words: str


class Index:
    """Its methods block, and are called in a thread."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(mode=0o700, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=30)) as connection, connection:
            connection.executescript(_SCHEMA)
            yield connection

    def discard(self) -> None:
        for ending in ("", "-wal", "-shm"):
            Path(f"{self._path}{ending}").unlink(missing_ok=True)

    def versions(self) -> dict[str, str]:
        with self._open() as connection:
            return dict(connection.execute("SELECT * FROM sources"))

    def update(self, changed: Iterable[tuple[str, str, Sequence[Passage]]], gone: Iterable[str] = ()) -> None:
        with self._open() as connection:
            for name in gone:
                connection.execute("DELETE FROM passages WHERE source = ?", [name])
                connection.execute("DELETE FROM sources WHERE name = ?", [name])
            for name, version, passages in changed:
                connection.execute("DELETE FROM passages WHERE source = ?", [name])
                connection.execute("INSERT OR REPLACE INTO sources VALUES (?, ?)", [name, version])
                for passage in passages:
                    number = connection.execute(
                        "INSERT INTO passages VALUES (NULL, ?, ?, ?)", passage
                    ).lastrowid
                    title = PurePosixPath(name).name if passage is passages[0] and "." in name else ""
                    spaced = _UNSPACED.sub(r" \1 ", f"{title} {passage.words}")
                    connection.execute("INSERT INTO search (rowid, words) VALUES (?, ?)", [number, spaced])

    def matching(self, query: str, limit: int) -> list[int]:
        terms = " OR ".join('"' + _UNSPACED.sub(r" \1 ", word) + '"' for word in telling_words(query))
        with self._open() as connection:
            found = connection.execute(
                "SELECT rowid FROM search(?) ORDER BY rank LIMIT ?", [terms or '""', limit]
            )
            return [number for (number,) in found]

    def passages(self, numbers: Iterable[int]) -> list[Passage]:
        with self._open() as connection:
            select = "SELECT source, day, words FROM passages WHERE id = ?"
            return [Passage(*row) for number in numbers for row in connection.execute(select, [number])]

    def without_vectors(self, model: str, limit: int) -> dict[int, str]:
        with self._open() as connection:
            select = "SELECT id, words FROM passages WHERE id NOT IN (SELECT id FROM vectors WHERE model = ?) LIMIT ?"
            return dict(connection.execute(select, [model, limit]))

    def add_vectors(self, model: str, vectors: Iterable[tuple[int, bytes]]) -> None:
        with self._open() as connection:
            connection.executemany(
                "INSERT OR REPLACE INTO vectors SELECT id, ?, ? FROM passages WHERE id = ?",
                ((model, vector, number) for number, vector in vectors),
            )

    def vectors(self, model: str) -> dict[int, bytes]:
        with self._open() as connection:
            return dict(connection.execute("SELECT id, vector FROM vectors WHERE model = ?", [model]))


def telling_words(query: str) -> list[str]:
    """A question in a script without spaces is cut into pairs of characters."""
    words = []
    for number, part in enumerate(_UNSPACED_RUN.split(unicodedata.normalize("NFC", query).lower())):
        if number % 2:
            letters = re.findall(r"\w[\u0e31\u0e34-\u0e3a\u0e47-\u0e4e]*", part)
            words += ["".join(letters[at : at + 2]) for at in range(max(1, len(letters) - 1))]
        else:
            words += re.findall(r"[^\W_]+", part)
    words = list(dict.fromkeys(filter(None, words)))
    return ([word for word in words if word not in _COMMON] or words)[:_MOST_WORDS]

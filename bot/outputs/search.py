"""Finds files by words in their names or their text. It keeps to Python 3.9, for SSH hosts."""

from __future__ import annotations

import contextlib
import errno
import unicodedata
from collections.abc import Sequence

from bot.hosts.files import read

_LARGEST_SEARCHED = 2**20


def _plain(words: str) -> str:
    return unicodedata.normalize("NFC", words).casefold()


def having(base: str, paths: Sequence[str], query: str) -> list[str]:
    found = []
    for path in paths:
        missing = [word for word in _plain(query).split() if word not in _plain(path)]
        with contextlib.suppress(OSError, UnicodeError):
            content = _plain(read(base, path, _LARGEST_SEARCHED).decode()) if missing else ""
            missing = [word for word in missing if word not in content]
        if not missing:
            found.append(path)
    return found


def is_an_archive(base: str, path: str) -> bool:
    """A key file is small, so one that is not need not be read."""
    try:
        return read(base, path, 2**16).startswith(b"PK")
    except OSError as error:
        return error.errno == errno.EFBIG

"""Runs on the client's machine, so it keeps to Python 3.9."""

from __future__ import annotations

import glob
import os
import re

from bot.hosts.files import merge, remove


def bring_along(state: str, config: str, folder: str, session_id: str) -> None:
    """Moves a session to where Claude Code will look for it.

    Format 1 kept all of a client's sessions together, and Claude Code files them under the name of their folder.
    """
    wanted = f"{config}/projects/{re.sub(r'[^A-Za-z0-9]', '-', os.path.realpath(folder))}"
    remove(state, ["given"])
    for source in (f"{state}/claude", config):
        for path in glob.glob(f"{glob.escape(source)}/projects/*/{glob.escape(session_id)}.jsonl"):
            # A jail could have left links in either place.
            if not _is_plain(path, source) or not _is_plain(wanted, config):
                continue
            # Claude Code shortens a long name in a way of its own.
            target = (
                wanted
                if len(os.path.basename(wanted)) <= 200
                else os.path.dirname(path).replace(source, config, 1)
            )
            if target == os.path.dirname(path) or not _is_plain(target, config):
                continue
            if source != config:
                _bring_plans(path, source, config)
            merge(path.removesuffix(".jsonl"), f"{target}/{session_id}")
            merge(path, f"{target}/{session_id}.jsonl")


def _is_plain(path: str, base: str) -> bool:
    return os.path.realpath(path) == os.path.realpath(base) + path[len(base) :]


def _bring_plans(transcript: str, source: str, config: str) -> None:
    with open(transcript, "rb") as lines:
        names = {name.decode() for line in lines for name in re.findall(rb'"slug":"([\w-]+)"', line)}
    for name in names:
        old, new = (f"{base}/plans/{name}.md" for base in (source, config))
        if _is_plain(old, source) and _is_plain(new, config):
            merge(old, new)

"""What Claude is given of a client's memory, within a budget."""

import glob
from collections.abc import Sequence
from datetime import date

from bot.core.clients import Client
from bot.workspace.documents import Documents
from bot.workspace.layout import BRIEFS
from bot.workspace.notes import DAILY_NOTE, TODO, items, section, ticked

RULES_BUDGET = 16_000
SITUATION_BUDGET = 8_000
_LATEST_NOTES = 2
_MOST_LISTED = 25


def within_budget(parts: Sequence[tuple[str, str]], budget: int) -> str:
    """Each is a title and its text, the most binding first. A long one keeps its end, which is newest."""
    given, left_out = [], []
    for number, (title, content) in enumerate(part for part in parts if part[1].strip()):
        content = content.strip()
        # One long file must not crowd out all that follow.
        room = budget if number == sum(bool(text.strip()) for _, text in parts) - 1 else budget * 3 // 4
        if len(content) > room:
            kept = content[len(content) - room :].partition("\n")[2]
            left_out.append(
                f"the first {len(content) - len(kept):,} characters of {title}" if kept else title
            )
            content = kept
        if content:
            given.append(f"\n# {title}\n{content}\n")
            budget -= len(content)
    return "".join(given) + (f"\nLeft out for length: {'; '.join(left_out)}.\n" if left_out else "")


async def situation(client: Client, documents: Documents, today: date, last_used: float | None) -> str:
    host, folder = client.host, client.folder
    top = await host.scan(folder, ["*"])
    below = [
        f"{glob.escape(entry.path)}/**/*" for entry in top if entry.is_folder and entry.path != "clients"
    ]
    wanted = below if last_used else ["context/memory/*.md", "brand_context/**/*"]
    files = [entry for entry in top + await host.scan(folder, wanted) if not entry.is_folder]
    notes = sorted((entry.path for entry in files if DAILY_NOTE.fullmatch(entry.path)), reverse=True)[
        :_LATEST_NOTES
    ]
    read = {
        document.path: document.content or f"({document.problem})" * bool(document.problem)
        for document in await documents.matching(
            host,
            folder,
            [TODO, "context/MEMORY.md", "context/memory/MEMORY.md", f"{BRIEFS}/*/brief.md", *notes],
        )
    }
    briefs = [
        f"{path}: {done} of {total} done. Next: {next(item for mark, item in items(content) if mark not in 'xX')}"
        for path, content in read.items()
        if path.startswith(BRIEFS)
        for done, total in [ticked(content)]
        if done < total
    ]
    changed = [
        entry.path
        for entry in sorted(files, key=lambda entry: -entry.changed_at)
        if last_used and entry.changed_at > last_used and entry.path not in notes
    ]
    parts = [
        (f"Now, in {TODO}", section(read.get(TODO, ""), "Now")),
        *((path, content) for path, content in read.items() if path.endswith("MEMORY.md")),
        ("Brand files", _listed([entry.path for entry in files if entry.path.startswith("brand_context/")])),
        ("Open projects. Tick their steps as you do them", _listed(briefs[::-1])),
        *((f"Open threads, in {path}", section(read.get(path, ""), "Open threads")) for path in notes),
        ("Changed since the last conversation", _listed(changed)),
        *((path, read.get(path, "")) for path in notes),
    ]
    return f"\nThis conversation began on {today:%A, %Y-%m-%d}.\n{within_budget(parts, SITUATION_BUDGET)}"


def _listed(entries: list[str]) -> str:
    more = [f"… and {len(entries) - _MOST_LISTED} more"] * (len(entries) > _MOST_LISTED)
    return "\n".join([*(f"- {entry}" for entry in entries[:_MOST_LISTED]), *more])

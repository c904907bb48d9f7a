"""Says how each routine's run ended, or keeps it for the morning."""

from collections import Counter
from dataclasses import replace

from bot.approvals.questions import Questions
from bot.automation import ideas
from bot.core.calendar import Calendar
from bot.core.errors import UserError
from bot.core.text import Text, bold, italic, lines, paragraphs, shortened, text
from bot.core.work import OPEN_STATES, SILENT, Firing, Run
from bot.people.access import Access
from bot.runs.conclusion import AT_CAP
from bot.runs.queue import RunQueue
from bot.runs.reports import Reports
from bot.store.store import Store
from bot.workspace.documents import read_text
from bot.workspace.layout import Workspace
from bot.workspace.notes import Notes, items


class Results:
    def __init__(
        self,
        store: Store,
        reports: Reports,
        queue: RunQueue,
        questions: Questions,
        notes: Notes,
        workspace: Workspace,
        access: Access,
        calendar: Calendar,
    ) -> None:
        self._store = store
        self._reports = reports
        self._queue = queue
        self._questions = questions
        self._notes = notes
        self._workspace = workspace
        self._access = access
        self._calendar = calendar

    async def tend(self) -> None:
        calendar = self._calendar
        with self._store.watch("runs") as changed:
            while True:
                changed.clear()
                quiet, is_quiet = calendar.last_quiet(), calendar.is_quiet()
                if quiet and not is_quiet:
                    await self._summarise(*quiet)
                for run in await self._store.runs.unreported():
                    if run.request.firing:
                        await self._report(run, run.request.firing)
                await calendar.clock.wait(changed, calendar.next_morning())

    async def _report(self, run: Run, firing: Firing) -> None:
        person = await self._access.person(run.person_id)
        if run.state == "failed" and firing.retries and person and AT_CAP not in run.cause:
            again = replace(
                run, request=replace(run.request, firing=replace(firing, retries=firing.retries - 1))
            )
            async with self._store.transaction():
                await self._store.runs.mark_reported(run.id)
                await self._queue.repeat(again, person)
            return
        left = (
            await self._close_idea(run, firing) if firing.idea and run.state in ("done", "failed") else text()
        )
        parcel = await self._reports.parcel(run)
        heading = await self._heading(run, firing, has_files=bool(parcel.files))
        async with self._store.transaction():
            await self._store.runs.mark_reported(run.id)
            if heading:
                # Held, it arrives without a sound after the morning's summary.
                held_until = 0 if firing.by_hand else self._calendar.held_until()
                await self._reports.deliver(run, parcel, paragraphs(heading, left), held_until)

    async def _heading(self, run: Run, firing: Firing, has_files: bool) -> Text:
        """Empty where there is nothing to say."""
        title = text(bold(firing.title), " (late)" * firing.late, f": {firing.idea}" * bool(firing.idea))
        is_empty = not run.answer.strip() and not has_files
        has_nothing = run.answer.rstrip().endswith(SILENT) or (is_empty and firing.passive)
        if run.state == "failed":
            wanted = (
                firing.by_hand
                or bool(firing.idea)
                or ("failed" in firing.notify and not await self._is_repeat(run))
            )
            return text("⚠️ ", title, f": {run.cause}") if wanted else text()
        if run.state != "done" or (has_nothing and not firing.by_hand):
            return text()
        if has_nothing:
            return text(title, " had nothing to report.")
        if is_empty:
            return (
                text("⚠️ ", title, " ran, and returned nothing.")
                if firing.notify or firing.by_hand
                else text()
            )
        return title if "done" in firing.notify or firing.by_hand else text()

    async def _is_repeat(self, run: Run) -> bool:
        """A routine that keeps failing in one way says so once a day."""
        routine = run.request.firing.routine if run.request.firing else ""
        return any(
            (other.client, other.cause) == (run.client, run.cause)
            and other.id < run.id
            and not firing.retries
            for other in await self._store.runs.of_routines_since(self._calendar.start_of("day"))
            if (firing := other.request.firing) and firing.routine == routine
        )

    async def _close_idea(self, run: Run, firing: Firing) -> Text:
        """Returns what is left of an idea that failed."""
        folder, mark = run.request.terms.folder, "x" if run.state == "done" else "!"
        try:
            client = self._workspace.client(run.client)
            await self._notes.change(
                client, ideas.IDEAS, lambda old: ideas.marked(old, firing.idea, mark, folder)
            )
            left = [item for box, item in items(await read_text(client, f"{folder}/brief.md")) if box == " "]
        except (UserError, OSError) as error:
            return text(f"{ideas.IDEAS} could not be updated: {error}")
        if run.state == "done":
            return text()
        return lines(f"What is left, in {folder}/:", *(f"• {item}" for item in left or ["All of it"]))

    async def _summarise(self, since: float, until: float) -> None:
        if await self._store.marks.has(mark := f"summary:{since:.0f}"):
            return
        runs = [run for run in await self._store.runs.of_routines_since(since) if run.created_at < until]
        groups = {
            "Ran": [run for run in runs if run.state == "done"],
            "Failed": [run for run in runs if run.state in ("failed", "stopped")],
            "Waiting": [run for run in runs if run.state in (*OPEN_STATES, "interrupted")],
        }
        summary = paragraphs(
            bold("Overnight"),
            *(lines(italic(title), *_listed(group)) for title, group in groups.items() if group),
            f"It cost about ${sum(run.usd for run in runs):.2f}.",
        )
        async with self._store.transaction():
            if await self._store.marks.is_first(mark) and runs:
                await self._questions.tell_owners(summary)


def _listed(runs: list[Run]) -> list[str]:
    alike = Counter(
        f"{run.client} · {run.request.title}" + f": {shortened(run.cause, 80)}" * bool(run.cause)
        for run in runs
    )
    return [line + f" ({count} times)" * (count > 1) for line, count in alike.items()]

"""Moves each chain on. Every move is worked out from stored rows and committed at once, so a crash repeats none."""

import asyncio
import contextlib
from dataclasses import replace

from bot.approvals.cards import gate_inquiry
from bot.approvals.questions import Questions
from bot.automation import builds, chain_views
from bot.automation.catalogue import Catalogue, short_slug
from bot.core.chains import Chain, Course
from bot.core.errors import UserError
from bot.core.messages import Place, Post
from bot.core.text import bold, text
from bot.core.work import OPEN_STATES, Request, Run
from bot.outbox.outbox import Outbox
from bot.people.access import Access
from bot.runs.queue import RunQueue
from bot.runs.reports import Reports
from bot.store.store import Store
from bot.workspace.layout import Workspace


class Chains:
    def __init__(
        self,
        store: Store,
        outbox: Outbox,
        queue: RunQueue,
        questions: Questions,
        reports: Reports,
        catalogue: Catalogue,
        workspace: Workspace,
        access: Access,
    ) -> None:
        self._store = store
        self._outbox = outbox
        self._queue = queue
        self._questions = questions
        self._reports = reports
        self._catalogue = catalogue
        self._workspace = workspace
        self._access = access

    async def begin(self, client: str, person_id: int, place: Place, course: Course) -> None:
        async with self._store.transaction():
            chain = await self._store.chains.add(client, person_id, place, course)
            if not course.firing or course.firing.by_hand:
                await self._show_panel(chain)

    async def stop(self, chain_id: int, by: str) -> bool:
        async with self._store.transaction():
            chain = await self._store.chains.get(chain_id)
            if chain.state != "open":
                return False
            if run := await self._store.runs.last_of_chain(chain.id):
                await self._queue.stop(run, by)
            if chain.question_id:
                await self._questions.settle(chain.question_id, "denied", by)
            await self._save(replace(chain, state="stopped"))
            return True

    async def resume(self, chain_id: int) -> bool:
        """Tries the step that failed again, or shows the gate that expired."""
        async with self._store.transaction():
            chain, run = (
                await self._store.chains.get(chain_id),
                await self._store.runs.last_of_chain(chain_id),
            )
            if chain.state != "halted":
                return False
            course = replace(chain.course, capped_after=run.id if run else 0)
            await self._save(replace(chain, state="open", course=course))
            person = await self._access.person(chain.person_id)
            if person and run and run.id > chain.course.handled_run and run.state != "done":
                await self._questions.withdraw_for(run.id, "the step is running again")
                await self._queue.repeat(run, person)
            return True

    async def tend(self) -> None:
        with self._store.watch("chains", "runs", "questions") as changed:
            while True:
                changed.clear()
                await asyncio.gather(*map(self._try_move, await self._store.chains.open()))
                await changed.wait()

    async def _try_move(self, chain: Chain) -> None:
        try:
            await self._move(chain)
        except (UserError, OSError) as error:
            async with self._store.transaction():
                if await self._is_current(chain):
                    await self._save(halted := replace(chain, state="halted"))
                    notice = text("⚠️ ", bold(chain.course.title), f" is paused: {error}")
                    post = Post(
                        notice, chain_views.panel(halted).buttons, silent=chain.course.terms.unattended
                    )
                    await self._outbox.say(chain.place, post, chain.client)

    async def _move(self, chain: Chain) -> None:
        run = await self._store.runs.last_of_chain(chain.id)
        if run is None or run.id <= chain.course.handled_run:
            await self._start_step(chain)
        elif run.state in OPEN_STATES:
            return
        elif run.state != "done":
            async with self._store.transaction():
                if await self._is_current(chain) and await self._store.runs.last_of_chain(chain.id) == run:
                    await self._save(replace(chain, state="halted"))
                    if run.request.firing and run.state == "failed":
                        await self._store.runs.mark_to_report(run.id)
        elif chain.question_id:
            await self._leave_gate(chain, run, chain.question_id)
        else:
            await self._keep_own_brief(chain, run)
            if is_last := chain.course.position + 1 == len(chain.course.steps):
                await self._store.outputs.attach_to(run, _unseen_files(chain.course))
            if heading := _gate_heading(chain.course, run):
                await self._open_gate(chain, run, heading)
            else:
                await self._finish_step(chain, run, report=is_last)

    async def _keep_own_brief(self, chain: Chain, run: Run) -> None:
        """A step may have given a file of its own the name of our checklist."""
        client, folder = self._workspace.client(chain.client), chain.course.terms.folder
        if (ours := f"{folder}/brief.md") in await self._store.outputs.of_run(run.id):
            with contextlib.suppress(FileNotFoundError):
                moved = await client.host.move(
                    client.folder, ours, f"{folder}/{chain.course.position + 1}-brief.md"
                )
                await self._store.outputs.rename(client.name, ours, moved)

    async def _step_cap(self, chain: Chain) -> float:
        """A routine's cap is for all of its steps together."""
        course = chain.course
        own = course.steps[course.position].max_usd
        if not course.terms.max_usd:
            return own
        left = course.terms.max_usd - await self._store.runs.spent_in_chain(chain.id, course.capped_after)
        if left <= 0:
            raise UserError(f"it has reached its cap of ${course.terms.max_usd:.2f}.")
        return min(own or left, left)

    async def _start_step(self, chain: Chain) -> None:
        course, client = chain.course, self._workspace.client(chain.client)
        step, terms = course.steps[course.position], course.terms
        request = Request(
            course.arguments if step.skill else step.prompt,
            quoted=course.quoted,
            note=chain_views.handover(course),
            chain_id=chain.id,
            firing=course.firing,
            terms=replace(
                terms,
                mode="read" if step.role in ("phases", "plan") else "work",
                model=step.model or terms.model,
                max_usd=await self._step_cap(chain),
                document=f"{course.position + 1}-{short_slug(step.title)}",
                unannounced=terms.unannounced or ("done",),
            ),
        )
        if step.skill:
            request = await self._catalogue.invoking(
                client, await self._catalogue.skill(client, step.skill), request
            )
        await self._write_brief(chain)
        async with self._store.transaction():
            person = await self._access.person(chain.person_id)
            if person is None:
                raise UserError("the person who started it no longer has access.")
            if await self._is_current(chain):
                await self._queue.submit(
                    person, chain.place, await self._store.conversations.apart(client.name), request
                )

    async def _open_gate(self, chain: Chain, run: Run, heading: str) -> None:
        parcel = await self._reports.parcel(run)
        async with self._store.transaction():
            if await self._is_current(chain):
                await self._reports.send_files(run, parcel)
                inquiry = gate_inquiry(
                    f"run:{run.id}", chain.client, heading, self._reports.formatted(run.answer)
                )
                question = await self._questions.ask(
                    inquiry, chain.client, chain.place, can_wait=chain.course.terms.unattended
                )
                await self._save(replace(chain, question_id=question.id))

    async def _leave_gate(self, chain: Chain, run: Run, question_id: int) -> None:
        question, course = await self._store.questions.get(question_id), chain.course
        if question.state == "open":
            return
        if question.state == "approved":
            await self._finish_step(chain, run, report=False)
            return
        left = replace(chain, question_id=None, state="stopped" if question.state == "denied" else "halted")
        if question.state == "denied" and question.answer:
            wish = chain_views.revision(run.answer, await self._store.outputs.of_run(run.id), question.answer)
            # What a verification finds is mended in the step that it verifies.
            files = course.files[:-1] if course.steps[course.position].role == "verify" else course.files
            left = replace(
                left, state="open", course=replace(course, revision=wish, handled_run=run.id, files=files)
            )
        async with self._store.transaction():
            if await self._is_current(chain):
                await self._save(left)
                if left.state == "halted" and not await self._store.outbox.about(_panel_subject(chain)):
                    await self._show_panel(left)

    async def _finish_step(self, chain: Chain, run: Run, report: bool) -> None:
        course = chain.course
        more = builds.steps_for(run.answer) if course.steps[course.position].role == "phases" else ()
        made = await self._store.outputs.of_run(run.id)
        files = (*course.files, tuple(path for path in made if path not in _unseen_files(course)))
        course = replace(
            course,
            steps=course.steps + more,
            files=files,
            last_answer=run.answer,
            revision="",
            handled_run=run.id,
        )
        moved = replace(
            chain,
            course=course,
            question_id=None,
            state="done" if len(files) == len(course.steps) else "open",
        )
        await self._write_brief(moved)
        parcel = await self._reports.parcel(run) if report and not course.firing else None
        async with self._store.transaction():
            if await self._is_current(chain):
                await self._save(moved)
                if parcel:
                    await self._reports.deliver(run, parcel, text(bold(course.title), " is finished."))
                elif report:
                    await self._store.runs.mark_to_report(run.id)

    async def _write_brief(self, chain: Chain) -> None:
        client, course = self._workspace.client(chain.client), chain.course
        await client.host.write(
            client.folder, f"{course.terms.folder}/brief.md", chain_views.brief(course).encode()
        )

    async def _is_current(self, chain: Chain) -> bool:
        """A person may have stopped it while its files were being read."""
        return await self._store.chains.get(chain.id) == chain

    async def _save(self, chain: Chain) -> None:
        await self._store.chains.save(chain)
        await self._outbox.revise_all(_panel_subject(chain), chain_views.panel(chain))

    async def _show_panel(self, chain: Chain) -> None:
        await self._outbox.say(chain.place, chain_views.panel(chain), chain.client, _panel_subject(chain))


def _panel_subject(chain: Chain) -> str:
    return f"chain:{chain.id}"


def _unseen_files(course: Course) -> list[str]:
    """What the finished steps made, and no gate has shown."""
    finished = zip(course.steps, course.files, strict=False)
    return [path for step, files in finished if step.role == "work" and not step.gate for path in files]


def _gate_heading(course: Course, run: Run) -> str:
    """Empty where the step needs nobody's word."""
    step = course.steps[course.position]
    if step.role == "verify" and not builds.has_passed(run.answer):
        return f"“{step.title}” did not pass. Approve goes on regardless, and Revise does the phase again"
    if step.role == "phases" and not builds.steps_for(run.answer):
        return f"I found no list of 1 to {builds.MOST_PHASES} phases here, so Approve would end the build"
    return (
        f"{course.title}, step {course.position + 1} of {len(course.steps)}: {step.title}"
        if step.gate
        else ""
    )

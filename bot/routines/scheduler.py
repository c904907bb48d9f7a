"""Turns the routines that are due into runs."""

import asyncio
import contextlib
import logging
from dataclasses import replace
from functools import partial

from bot.clients.chats import ClientChats
from bot.core.calendar import Calendar
from bot.core.clients import Client, Clients
from bot.core.clock import MINUTE
from bot.core.errors import UserError, cause_of
from bot.core.host import HostDown, impatient
from bot.core.people import People
from bot.core.work import SILENT, Request
from bot.outbox.notices import Notices
from bot.research.feature import ResearchFeature
from bot.routines import ideas
from bot.routines.events import Events
from bot.routines.offers import Offers
from bot.routines.routine_file import Job
from bot.routines.routines import Routine, Routines
from bot.routines.schedule import Schedule
from bot.routines.table import Approval, RoutineTable
from bot.runs.queue import RunQueue
from bot.skills.catalogue import Catalogue
from bot.store.store import Store
from bot.supervisor import Supervisor
from bot.systems.runner import SystemRunner
from bot.systems.state import Checklist
from bot.systems.system_file import Systems
from bot.workspace.briefs import free_brief_folder, new_brief_folder
from bot.workspace.documents import read_text

log = logging.getLogger(__name__)
LOOK_EVERY = 15  # Files change, and `farhand routines enable` writes, without our being told.
_LATE_AFTER = 2 * MINUTE
STILL_GOING = "It is still going, or has nothing to do."
_UNATTENDED = "This is the routine “{}”. Nobody is watching, so ask nothing that you can decide."
_PASSIVE = f"Report only a finding. If there is none, answer {SILENT}."
_IDEA = "Build this idea. First write brief.md with its steps as checkboxes, and tick each as you finish it."


class Scheduler:
    def __init__(
        self,
        *,
        store: Store,
        notices: Notices,
        people: People,
        clients: Clients,
        queue: RunQueue,
        catalogue: Catalogue,
        systems: Systems,
        runner: SystemRunner,
        routines: Routines,
        routine_table: RoutineTable,
        offers: Offers,
        chats: ClientChats,
        supervisor: Supervisor,
        calendar: Calendar,
        events: Events,
        research: ResearchFeature,
    ) -> None:
        self._research = research
        self._events = events
        self._store = store
        self._notices = notices
        self._people = people
        self._clients = clients
        self._queue = queue
        self._catalogue = catalogue
        self._systems = systems
        self._runner = runner
        self._routines = routines
        self._routine_table = routine_table
        self._offers = offers
        self._chats = chats
        self._supervisor = supervisor
        self._calendar = calendar
        self._clock = calendar.clock
        self._coming: dict[str, list[float]] = {}
        self._started_at = self._clock.now()

    async def step(self) -> float:
        """Returns when to look again."""
        return min([*await self.look(), self._clock.now() + LOOK_EVERY])

    async def look(self) -> list[float]:
        """Fires what is due, once however much was missed. Returns when each is due next, as far as that is known."""
        names, here = self._clients.names(), []
        for name in names:
            looking = self._supervisor.aside(f"the routines of {name}", partial(self._look_in, name))
            with contextlib.suppress(UserError):
                here += [] if self._clients.client(name).is_remote else [looking]
        if here:
            await asyncio.wait(here)
        return [due for name in names for due in self._coming.get(name, ()) if due > self._clock.now()]

    async def _look_in(self, client: str) -> None:
        coming = []

        async def look_at(routine: Routine) -> None:
            try:
                coming.append(await self._look_at(routine))
            except HostDown:
                return
            except (UserError, OSError) as error:
                await self._complain(routine, str(error))

        try:
            routines = await self._routines.of_client(client)
        except HostDown:
            return  # They are still due when its machine is back.
        await self._offers.withdraw_needless(routines)
        for routine in routines:
            await self._supervisor.item(f"the routine {routine.key}", partial(look_at, routine))
        self._coming[client] = list(filter(None, coming))

    async def _look_at(self, routine: Routine) -> float | None:
        now = self._clock.now()
        if routine.state == "broken":
            await self._complain(routine, routine.problem)
        is_news = routine.state == "edited" or (
            routine.state == "off" and routine.file.changed_at > self._started_at
        )
        if is_news and not await self._store.questions.was_asked(routine.client, routine.fingerprint):
            await self._offers.offer(routine, await self._chats.chat_of(routine.client))
        if routine.state != "on" or not routine.job or not routine.approval:
            return None
        if routine.job.watch:
            await self._events.look_for_files(routine)
        if routine.job.watch or routine.job.webhook:
            await self._fire_for_event(routine)
        schedule = routine.job.schedule
        if (
            due := schedule.after(await self._fired_until(routine.key, routine.approval, schedule))
        ) and due <= now:
            is_on_time = (schedule.after(max(due - 1, now - _LATE_AFTER)) or now + 1) <= now
            await self.fire(routine, late=not is_on_time, until=now)
            return schedule.after(now)
        return due

    async def _fire_for_event(self, routine: Routine) -> None:
        for number in (await self._events.table.waiting(routine.key))[:1]:
            if not await self._busy_clients(routine.key):
                await self.fire(routine, payload=await self._events.table.payload(number), event=number)

    async def _fired_until(self, key: str, approval: Approval, schedule: Schedule) -> float:
        """After the clock is set back, one time that has already had its run is left out, and no more."""
        now = self._clock.now()
        if approval.fired_until <= now:
            return approval.fired_until
        again = [due for due in schedule.upcoming(now) if due.timestamp() <= approval.fired_until]
        if len(again) == 1 and any(run.created_at > now for run in await self._routines.history(key, 1)):
            return approval.fired_until
        await self._routine_table.mark_fired(key, now)
        return now

    async def _complain(self, routine: Routine, cause: str) -> None:
        async with self._store.transaction():
            if await self._store.once.is_first(f"broken:{routine.fingerprint}:{cause}"):
                log.warning("the routine %s does not run: %s", routine.key, cause)
                await self._notices.tell_owners(f"⚠️ The routine {routine.key} does not run: {cause}")

    async def run_now(self, routine: Routine) -> str:
        """Returns what the person who asked is told."""
        return "Started." if await self.fire(routine, by_hand=True) else STILL_GOING

    async def fire(
        self,
        routine: Routine,
        late: bool = False,
        until: float = 0,
        payload: str = "",
        by_hand: bool = False,
        event: int = 0,
    ) -> int:
        """Returns how many runs it started: none while the last is going, or with no idea to build."""
        job = routine.job
        if not (job and routine.approval and routine.is_approved):
            raise UserError("That routine is not enabled as it now reads.")
        person = await self._people.person(routine.approval.person_id)
        if person is None or not person.owner:
            raise UserError("whoever enabled it is no longer an owner. Enable it again.")
        job = replace(
            job,
            routine_run=replace(job.routine_run, late=late, by_hand=by_hand, fingerprint=routine.fingerprint),
        )
        names = self._clients.names() if job.each_client else [routine.client]
        idle = [name for name in names if name not in await self._busy_clients(routine.key)]
        pieces = await asyncio.gather(*(self._work(routine, job, name, payload) for name in idle))
        work = dict(zip(idle, pieces, strict=True))
        started = 0
        async with self._store.transaction():
            for name, piece in work.items():
                if piece and name not in await self._busy_clients(routine.key):
                    place, started = await self._chats.chat_of(name), started + 1
                    if isinstance(piece, Checklist):
                        await self._runner.begin(name, person.id, place, piece)
                    else:
                        await self._queue.submit(
                            person, place, await self._store.conversations.apart(name), piece
                        )
            if event and started:
                await self._events.table.finish(event)
            if until:
                await self._routine_table.mark_fired(routine.key, until)
        return started

    async def _busy_clients(self, key: str) -> set[str]:
        """A run counts until it has been reported, since that may be what retries it."""
        runs = [*await self._store.runs.open(), *await self._store.runs.unreported()]
        origins = [(run.client, run.request.origin) for run in runs]
        origins += [(other.client, other.checklist.origin) for other in await self._runner.open_work()]
        return {client for client, origin in origins if origin.budget == key}

    async def _work(self, routine: Routine, job: Job, name: str, payload: str) -> Request | Checklist | None:
        try:
            with impatient() if job.each_client else contextlib.nullcontext():
                return await self._piece(job, self._clients.client(name), payload)
        except (UserError, OSError) as error:
            if not job.each_client:
                raise
            await self._complain(routine, f"for {name}, {cause_of(error)}")
            return None

    async def _piece(self, job: Job, client: Client, payload: str) -> Request | Checklist | None:
        note = " ".join([_UNATTENDED.format(job.routine_run.title), *[_PASSIVE] * job.routine_run.passive])
        note += " The quoted path is the file that has arrived." * bool(
            job.watch and payload.startswith(job.watch)
        )
        request = Request(job.prompt, quoted=payload, note=note, terms=job.terms, sources=(job.routine_run,))
        if job.system and (system := await self._systems.get(client, job.system)):
            terms = replace(
                job.terms, folder=await new_brief_folder(client, self._calendar.today(), system.name)
            )
            return Checklist(
                job.routine_run.title,
                system.text,
                job.prompt,
                system.steps,
                terms,
                (job.routine_run,),
                quoted=payload,
            )
        if job.skill:
            return await self._catalogue.invoking(
                client, await self._catalogue.skill(client, job.skill), request
            )
        if job.research:
            return await self._research.request_for(client, job.research, request)
        if not job.ideas:
            return request
        queue = await read_text(client, ideas.IDEAS)
        for idea in ideas.waiting(queue)[:1]:
            terms = replace(job.terms, folder=await free_brief_folder(client, self._calendar.today(), idea))
            routine_run = replace(job.routine_run, idea=idea)
            return replace(
                request,
                text=ideas.in_full(queue, idea),
                note=f"{note} {_IDEA}\n{job.prompt}",
                terms=terms,
                sources=(routine_run,),
            )
        return None

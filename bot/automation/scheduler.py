"""Turns the routines that are due into runs."""

import logging
from dataclasses import replace

from bot.approvals.questions import Questions
from bot.automation import ideas
from bot.automation.catalogue import Catalogue, free_brief_folder, new_brief_folder
from bot.automation.chains import Chains
from bot.automation.offers import Offers
from bot.automation.routine_file import Job
from bot.automation.routines import Routine, Routines
from bot.core.calendar import Calendar
from bot.core.chains import Course
from bot.core.clock import MINUTE
from bot.core.errors import UserError
from bot.core.host import HostDown
from bot.core.messages import Place
from bot.core.work import SILENT, Request
from bot.people.access import Access
from bot.runs.queue import RunQueue
from bot.store.patience import StoreError
from bot.store.store import Store
from bot.workspace.documents import read_text
from bot.workspace.layout import Client, Workspace

log = logging.getLogger(__name__)
LOOK_EVERY = 15  # Files change, and `farhand routines enable` writes, without our being told.
_LATE_AFTER = 2 * MINUTE
_UNATTENDED = "This is the routine “{}”. Nobody is watching, so ask nothing that you can decide."
_PASSIVE = f"Report only a finding. If there is none, answer {SILENT}."
_IDEA = "Build this idea. First write brief.md with its steps as checkboxes, and tick each as you finish it."


class Scheduler:
    def __init__(
        self,
        routines: Routines,
        catalogue: Catalogue,
        chains: Chains,
        queue: RunQueue,
        questions: Questions,
        workspace: Workspace,
        access: Access,
        store: Store,
        offers: Offers,
        calendar: Calendar,
    ) -> None:
        self._routines = routines
        self._catalogue = catalogue
        self._chains = chains
        self._queue = queue
        self._questions = questions
        self._workspace = workspace
        self._access = access
        self._store = store
        self._offers = offers
        self._calendar = calendar
        self._clock = calendar.clock
        self._started_at = self._clock.now()

    async def run(self) -> None:
        with self._store.watch("routines") as changed:
            while True:
                changed.clear()
                due = await self.look()
                await self._clock.wait(changed, min([*due, self._clock.now() + LOOK_EVERY]))

    async def look(self) -> list[float]:
        """Fires what is due, once however much was missed. Returns when each is due next."""
        coming = []
        routines, _ = await self._routines.of_everyone()
        await self._offers.withdraw_needless(routines)
        for routine in routines:
            try:
                coming.append(await self._look_at(routine))
            except HostDown:
                continue  # It is still due when its machine is back.
            except (UserError, OSError) as error:
                await self._complain(routine, str(error))
            except StoreError:
                raise
            except Exception:
                log.exception("the routine %s could not be fired", routine.key)
                await self._complain(routine, "Farhand hit an internal error. Its log has the details.")
        return list(filter(None, coming))

    async def _look_at(self, routine: Routine) -> float | None:
        now = self._clock.now()
        if routine.state == "broken" and routine.enabling:
            await self._complain(routine, routine.problem)
        is_news = routine.state == "edited" or (
            routine.state == "off" and routine.file.changed_at > self._started_at
        )
        if is_news and not await self._store.questions.was_asked(routine.client, routine.fingerprint):
            await self._offers.offer(routine, await self.chat_of(routine.client))
        if routine.state != "on" or not routine.job or not routine.enabling:
            return None
        schedule = routine.job.schedule
        if (due := schedule.after(routine.enabling.fired_until)) and due <= now:
            is_on_time = (schedule.after(max(due - 1, now - _LATE_AFTER)) or now + 1) <= now
            await self.fire(routine, late=not is_on_time, until=now)
            return schedule.after(now)
        return due

    async def _complain(self, routine: Routine, cause: str) -> None:
        async with self._store.transaction():
            if await self._store.marks.is_first(f"broken:{routine.fingerprint}:{cause}"):
                log.warning("the routine %s does not run: %s", routine.key, cause)
                await self._questions.tell_owners(f"⚠️ The routine {routine.key} does not run: {cause}")

    async def chat_of(self, client: str) -> Place:
        """A group or topic of the client's, or an owner's private chat: by preference one bound to it."""
        owners = await self._access.owner_chats()
        bound = [
            place
            for platform in self._access.platforms
            for place, name in (await self._store.places.bound(platform)).items()
            if name == client and (not place.private or place.whole_chat in owners)
        ]
        bound.sort(key=lambda place: place.private and not place.thread)
        return next(iter([*bound, *owners]), Place("terminal", "chat", private=True))

    async def fire(
        self, routine: Routine, late: bool = False, until: float = 0, payload: str = "", by_hand: bool = False
    ) -> int:
        """Returns how many runs it started: none while the last is going, or with no idea to build."""
        job = routine.job
        if not (job and routine.enabling and routine.is_approved):
            raise UserError("That routine is not enabled as it now reads.")
        person = await self._access.person(routine.enabling.person_id)
        if person is None or not person.owner:
            raise UserError("whoever enabled it is no longer an owner. Enable it again.")
        job = replace(
            job, firing=replace(job.firing, late=late, by_hand=by_hand, fingerprint=routine.fingerprint)
        )
        names = self._workspace.names() if job.each_client else [routine.client]
        idle = [name for name in names if name not in await self._busy_clients(routine.key)]
        work = {name: await self._work(routine, job, name, payload) for name in idle}
        started = 0
        async with self._store.transaction():
            for name, piece in work.items():
                if piece and name not in await self._busy_clients(routine.key):
                    place, started = await self.chat_of(name), started + 1
                    if isinstance(piece, Course):
                        await self._chains.begin(name, person.id, place, piece)
                    else:
                        await self._queue.submit(
                            person, place, await self._store.conversations.apart(name), piece
                        )
            if until:
                await self._store.routines.mark_fired(routine.key, until)
        return started

    async def _busy_clients(self, key: str) -> set[str]:
        """A run counts until it has been reported, since that may be what retries it."""
        runs = [*await self._store.runs.open(), *await self._store.runs.unreported()]
        firings = [(run.client, run.request.firing) for run in runs]
        firings += [(chain.client, chain.course.firing) for chain in await self._store.chains.open()]
        return {client for client, firing in firings if firing and firing.routine == key}

    async def _work(self, routine: Routine, job: Job, name: str, payload: str) -> Request | Course | None:
        try:
            return await self._piece(job, self._workspace.client(name), payload)
        except (UserError, OSError) as error:
            if not job.each_client:
                raise
            await self._complain(routine, f"for {name}, {getattr(error, 'strerror', error)}")
            return None

    async def _piece(self, job: Job, client: Client, payload: str) -> Request | Course | None:
        note = " ".join([_UNATTENDED.format(job.firing.title), *[_PASSIVE] * job.firing.passive])
        request = Request(job.prompt, quoted=payload, note=note, terms=job.terms, firing=job.firing)
        if job.system and (system := await self._catalogue.system(client, job.system)):
            terms = replace(
                job.terms, folder=await new_brief_folder(client, self._calendar.today(), system.name)
            )
            return Course(
                job.firing.title, system.text, job.prompt, system.steps, terms, job.firing, quoted=payload
            )
        if job.skill:
            return await self._catalogue.invoking(
                client, await self._catalogue.skill(client, job.skill), request
            )
        if not job.ideas:
            return request
        queue = await read_text(client, ideas.IDEAS)
        for idea in ideas.waiting(queue)[:1]:
            terms = replace(job.terms, folder=await free_brief_folder(client, self._calendar.today(), idea))
            firing = replace(job.firing, idea=idea)
            return replace(
                request,
                text=ideas.in_full(queue, idea),
                note=f"{note} {_IDEA}\n{job.prompt}",
                terms=terms,
                firing=firing,
            )
        return None

"""The pages of skills, routines and runs."""

from typing import NamedTuple

from aiohttp import web

from bot.automation.catalogue import Catalogue
from bot.automation.routines import Routine, Routines
from bot.core.calendar import Calendar
from bot.core.clock import DAY
from bot.core.work import ROOT, Run
from bot.runs.caps import Cap, Caps
from bot.store.skills import SkillUse
from bot.store.store import Store
from bot.web.pages import Pages, number_in

_RUNS_A_PAGE = 50
_LAST_RESULTS = 10


class Tile(NamedTuple):
    routine: Routine
    next_at: float | None
    last: list[Run]
    cap: Cap


class Moment(NamedTuple):
    at: float
    kind: str
    what: str
    remark: str = ""


class WorkPages:
    def __init__(
        self,
        pages: Pages,
        catalogue: Catalogue,
        routines: Routines,
        store: Store,
        caps: Caps,
        calendar: Calendar,
    ) -> None:
        self._pages = pages
        self._catalogue = catalogue
        self._routines = routines
        self._store = store
        self._caps = caps
        self._clock = calendar.clock

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/skills", self.skills),
            web.get("/routines", self.routines),
            web.get("/runs", self.runs),
            web.get(r"/runs/{id:\d{1,15}}", self.run),
        ]

    async def skills(self, request: web.Request) -> web.Response:
        client, calls = self._pages.client_in(request.query), self._store.skill_calls
        whose = None if client.name == ROOT else client.name
        week, ever = await calls.since(whose, self._clock.now() - 7 * DAY), await calls.counts(whose)
        skills = [
            (skill, week.get(skill.name, SkillUse()), ever.get(skill.name, SkillUse()))
            for skill in await self._catalogue.skills(client)
        ]
        skills.sort(key=lambda entry: (-entry[1].calls, -entry[2].last_at))
        systems = await self._catalogue.system_files(client)
        return self._pages.render("skills", client=client.name, skills=skills, systems=list(systems))

    async def routines(self, _: web.Request) -> web.Response:
        found, problems = await self._routines.of_everyone(patience=2)
        found.sort(key=lambda routine: not routine.is_approved)
        return self._pages.render("routines", tiles=[await self._tile(r) for r in found], problems=problems)

    async def _tile(self, routine: Routine) -> Tile:
        job = routine.job
        return Tile(
            routine,
            job.schedule.after(self._clock.now()) if job and routine.state == "on" else None,
            await self._store.runs.of_routine(routine.key, _LAST_RESULTS),
            await self._caps.weekly(routine.key, job.terms.weekly_usd if job else 0),
        )

    async def runs(self, request: web.Request) -> web.Response:
        client = self._pages.client_in(request.query).name if "client" in request.query else ""
        found = await self._store.runs.page(client, number_in(request, "before"), _RUNS_A_PAGE + 1)
        return self._pages.render(
            "runs", client=client, runs=found[:_RUNS_A_PAGE], has_more=len(found) > _RUNS_A_PAGE
        )

    async def run(self, request: web.Request) -> web.Response:
        store = self._store
        run = await store.runs.get(int(request.match_info["id"]))
        moments = [
            *(
                Moment(
                    entry.at,
                    entry.decision,
                    entry.what,
                    entry.rule if entry.who == "policy" else f"by {entry.who}",
                )
                for entry in await store.audit.of_run(run.id)
            ),
            *(Moment(q.created_at, "asked", q.inquiry.summary) for q in await store.questions.of_run(run.id)),
            *(Moment(at, "spent", f"${usd:.4f}") for at, usd in await store.spend.of_run(run.id)),
        ]
        return self._pages.render(
            "run", run=run, moments=sorted(moments), files=await store.outputs.of_run(run.id)
        )

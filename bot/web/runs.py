"""The list of runs, and each one's page."""

from typing import NamedTuple

from aiohttp import web

from bot.outputs.table import OutputTable
from bot.runs.queue import RunQueue
from bot.spend.ledger import Ledger
from bot.store.store import Store
from bot.web.callers import DASHBOARD
from bot.web.pages import Pages, number_in

_RUNS_A_PAGE = 50


class Moment(NamedTuple):
    at: float
    kind: str
    what: str
    remark: str = ""


class RunPages:
    def __init__(
        self, *, store: Store, queue: RunQueue, outputs: OutputTable, ledger: Ledger, pages: Pages
    ) -> None:
        self._store = store
        self._queue = queue
        self._outputs = outputs
        self._ledger = ledger
        self._pages = pages

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/runs", self.runs),
            web.get(r"/runs/{id:\d{1,15}}", self.run),
            web.post(r"/runs/{id:\d{1,15}}/stop", self.stop),
        ]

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
            *(Moment(at, "spent", f"${usd:.4f}") for at, usd in await self._ledger.of_run(run.id)),
        ]
        return self._pages.render(
            "run", run=run, moments=sorted(moments), files=await self._outputs.of_run(run.id)
        )

    async def stop(self, request: web.Request) -> web.Response:
        run = await self._store.runs.get(int(request.match_info["id"]))
        stopped = await self._queue.stop(run, DASHBOARD.name)
        return web.Response(text="Stopped." if stopped else "That run has ended.")

"""Serves the dashboard and the webhook, on loopback."""

import contextlib
from collections.abc import AsyncIterator, Iterable, Mapping
from pathlib import Path
from typing import Protocol

from aiohttp import web

from bot.accounts.feature import AccountsFeature
from bot.chat.router import Router
from bot.clients.chats import ClientChats
from bot.core.calendar import Calendar
from bot.core.channel import Channel
from bot.core.clients import Clients
from bot.core.errors import UserError
from bot.core.people import People
from bot.core.secrets import Secrets
from bot.memory.feature import MemoryFeature
from bot.outbox.outbox import Outbox
from bot.outputs.table import OutputTable
from bot.questions.questions import Questions
from bot.routines.feature import RoutinesFeature
from bot.runs.outages import Outages
from bot.runs.queue import RunQueue
from bot.settings import Settings, dashboard_token
from bot.skills.feature import SkillsFeature
from bot.spend.caps import Caps
from bot.spend.ledger import Ledger
from bot.store.store import Store
from bot.systems.feature import SystemsFeature
from bot.web.accounts import AccountPages
from bot.web.callers import Callers
from bot.web.cards import CardActions
from bot.web.files import FilePages
from bot.web.guards import add_headers, guard
from bot.web.home import HomePage
from bot.web.memory import MemoryPages
from bot.web.pages import Pages
from bot.web.routines import RoutinePages
from bot.web.runs import RunPages
from bot.web.skills import SkillPages

LARGEST_BODY = 64 * 1024


class Routes(Protocol):
    def routes(self) -> list[web.RouteDef]: ...


def dashboard(
    *,
    skills: SkillsFeature,
    systems: SystemsFeature,
    routines: RoutinesFeature,
    memory: MemoryFeature,
    accounts: AccountsFeature,
    channels: Mapping[str, Channel],
    store: Store,
    outbox: Outbox,
    people: People,
    clients: Clients,
    questions: Questions,
    queue: RunQueue,
    outages: Outages,
    router: Router,
    chats: ClientChats,
    outputs: OutputTable,
    ledger: Ledger,
    caps: Caps,
    settings: Settings,
    secrets: Secrets,
    calendar: Calendar,
) -> contextlib.AbstractAsyncContextManager[None]:
    clock = calendar.clock
    pages = Pages(clients=clients, secrets=secrets, calendar=calendar)
    callers = Callers(store=store, outbox=outbox, people=people)
    parts: list[Routes] = [
        HomePage(
            channels=channels,
            store=store,
            clients=clients,
            questions=questions,
            outages=outages,
            ledger=ledger,
            caps=caps,
            pages=pages,
            settings=settings,
            calendar=calendar,
        ),
        CardActions(callers=callers, store=store, questions=questions, router=router),
        RunPages(store=store, queue=queue, outputs=outputs, ledger=ledger, pages=pages),
        FilePages(pages=pages),
        SkillPages(
            callers=callers,
            chats=chats,
            pages=pages,
            clock=clock,
            catalogue=skills.catalogue,
            skill_calls=skills.calls,
            starter=skills.starter,
            systems=systems.systems,
        ),
        RoutinePages(
            chats=chats,
            caps=caps,
            pages=pages,
            clock=clock,
            routines=routines.routines,
            scheduler=routines.scheduler,
            offers=routines.offers,
            webhook_token=settings.web.webhook_token,
        ),
        MemoryPages(pages=pages, recall=memory.recall),
        AccountPages(
            accounts=accounts,
            store=store,
            questions=questions,
            clients=clients,
            pages=pages,
            settings=settings,
        ),
    ]
    return _serving(pages, parts, settings, secrets)


@contextlib.asynccontextmanager
async def _serving(
    pages: Pages, parts: Iterable[Routes], settings: Settings, secrets: Secrets
) -> AsyncIterator[None]:
    token = dashboard_token(settings)
    secrets.learn([token])
    site = web.Application(
        middlewares=[guard(token, settings.web.public_url), pages.explain_refusals],
        client_max_size=LARGEST_BODY,
    )
    site.on_response_prepare.append(add_headers)
    site.router.add_static("/static", Path(__file__).with_name("static"))
    site.router.add_get("/outside.css", _style)
    for part in parts:
        site.add_routes(part.routes())

    runner = web.AppRunner(site, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.web.host, settings.web.port).start()
        except OSError as error:
            raise UserError(f"The dashboard cannot start (FARHAND_WEB__PORT): {error.strerror}.") from None
        yield
    finally:
        await runner.cleanup()


async def _style(_: web.Request) -> web.FileResponse:
    return web.FileResponse(Path(__file__).with_name("static") / "style.css")

"""Serves the dashboard and the webhook, on loopback."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from aiohttp import web

from bot.automation.automation import Automation
from bot.chat.router import Router
from bot.core.errors import UserError
from bot.runs.workshop import Workshop
from bot.settings import dashboard_token
from bot.web.actions import Actions
from bot.web.files import FilePages
from bot.web.guards import add_headers, guard
from bot.web.home import HomePage
from bot.web.memory import MemoryPages
from bot.web.pages import Pages
from bot.web.webhook import Webhook
from bot.web.work import WorkPages

LARGEST_BODY = 64 * 1024


@contextlib.asynccontextmanager
async def dashboard(shop: Workshop, automation: Automation, router: Router) -> AsyncIterator[None]:
    settings, store, calendar = shop.settings, shop.store, shop.calendar
    token = dashboard_token(settings)
    shop.secrets.learn([token])
    pages = Pages(shop.workspace, shop.secrets, calendar)
    site = web.Application(middlewares=[guard(token), pages.explain_refusals], client_max_size=LARGEST_BODY)
    site.on_response_prepare.append(add_headers)
    site.router.add_static("/static", Path(__file__).with_name("static"))
    for part in (
        HomePage(pages, store, shop.caps, shop.outages, shop.channels, shop.workspace, settings, calendar),
        WorkPages(pages, automation.catalogue, automation.routines, store, shop.caps, calendar),
        FilePages(pages),
        MemoryPages(pages, shop.memory.recall),
        Actions(pages, router, automation, shop.access, store, shop.outbox),
        Webhook(settings.web.webhook_token, automation.routines, automation.scheduler),
    ):
        site.add_routes(part.routes())

    runner = web.AppRunner(site, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, "127.0.0.1", settings.web.port).start()
        except OSError as error:
            raise UserError(f"The dashboard cannot start (FARHAND_WEB__PORT): {error.strerror}.") from None
        yield
    finally:
        await runner.cleanup()

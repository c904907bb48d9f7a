"""Lets another program start a routine that says `webhook: true`."""

from aiohttp import web

from bot.automation.routines import Routines
from bot.automation.scheduler import Scheduler
from bot.core.errors import UserError
from bot.web.guards import WEBHOOKS, bearer, is_same, unauthorised


class Webhook:
    def __init__(self, token: str, routines: Routines, scheduler: Scheduler) -> None:
        self._token = token
        self._routines = routines
        self._scheduler = scheduler

    def routes(self) -> list[web.RouteDef]:
        return [web.post(WEBHOOKS + "{client:[^/]+}/{stem:[^/]+}", self.fire)]

    async def fire(self, request: web.Request) -> web.Response:
        if not is_same(bearer(request), self._token):
            raise unauthorised(
                "Send FARHAND_WEB__WEBHOOK_TOKEN as a Bearer token. Without one, webhooks are off."
            )
        try:
            payload = (await request.read()).decode("utf-8-sig")
        except UnicodeError:
            raise UserError("The payload must be UTF-8 text.") from None
        routine = await self._routines.get("{client}/{stem}".format_map(request.match_info))
        if not (routine.job and routine.job.webhook):
            raise UserError("That routine does not say `webhook: true`.")
        if routine.state != "on":
            raise web.HTTPConflict(text=f"That routine is {routine.state}.")
        if not await self._scheduler.fire(routine, payload=payload):
            raise web.HTTPConflict(text="It is still going, or has nothing to do. The payload was not kept.")
        return web.Response(status=202, text="Started.")

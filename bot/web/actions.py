"""What the dashboard can do. None of it takes a prompt, and results go to the client's chat."""

from aiohttp import web

from bot.approvals.cards import open_card
from bot.automation.automation import Automation
from bot.automation.routines import Routine
from bot.chat.router import Router
from bot.chat.visit import Visit
from bot.core.errors import UserError
from bot.core.messages import TERMINAL, Account, Button, Place
from bot.core.work import Question
from bot.outbox.outbox import Outbox
from bot.people.access import Access
from bot.store.store import Store
from bot.web.pages import Pages

_DASHBOARD = Account(TERMINAL.platform, "dashboard", "Dashboard")


def pressable(question: Question) -> dict[str, Button]:
    """A card's buttons, less those that go on to ask for text."""
    buttons = (button for row in open_card(question).buttons for button in row)
    return {f"{b.action} {b.argument}": b for b in buttons if not b.asks_for and b.action != "revise"}


class Actions:
    def __init__(
        self,
        pages: Pages,
        router: Router,
        automation: Automation,
        access: Access,
        store: Store,
        outbox: Outbox,
    ) -> None:
        self._pages = pages
        self._router = router
        self._automation = automation
        self._access = access
        self._store = store
        self._outbox = outbox

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post(r"/questions/{id:\d{1,15}}", self.answer),
            web.post(r"/runs/{id:\d{1,15}}/stop", self.stop),
            web.post("/skills/run", self.start),
            web.post("/routines/run", self.fire),
            web.post("/routines/{verb:pause|resume}", self.pause),
            web.post("/routines/offer", self.offer),
        ]

    async def _visit(self, client: str, place: Place) -> Visit:
        person = await self._access.identify(_DASHBOARD)
        assert person
        return Visit(person, _DASHBOARD, place, client, [], self._store, self._outbox)

    async def answer(self, request: web.Request) -> web.Response:
        question = await self._store.questions.get(int(request.match_info["id"]))
        button = pressable(question).get(str((await request.post()).get("button")))
        if button is None or question.inquiry.kind == "input":
            raise UserError("That card has no such button.")
        return web.Response(
            text=await self._router.press(await self._visit(question.client, question.place), button)
        )

    async def stop(self, request: web.Request) -> web.Response:
        run = await self._store.runs.get(int(request.match_info["id"]))
        stopped = await self._automation.queue.stop(run, _DASHBOARD.name)
        return web.Response(text="Stopped." if stopped else "That run has ended.")

    async def start(self, request: web.Request) -> web.Response:
        fields, catalogue = await request.post(), self._automation.catalogue
        client, name = self._pages.client_in(fields), str(fields.get("name"))
        if name not in await catalogue.names(client):
            raise UserError(f"{client.name} has no such skill or system.")
        visit = await self._visit(client.name, await self._automation.scheduler.chat_of(client.name))
        await self._router.press(visit, Button("", "start", name))
        return web.Response(text=f"Started {name}. The result goes to the chat of {client.name}.")

    async def _routine(self, request: web.Request) -> Routine:
        fields = await request.post()
        client, name = self._pages.client_in(fields), str(fields.get("name"))
        return await self._automation.routines.get(f"{client.name}/{name}")

    async def fire(self, request: web.Request) -> web.Response:
        started = await self._automation.scheduler.fire(await self._routine(request), by_hand=True)
        return web.Response(text="Started." if started else "It is still going, or has nothing to do.")

    async def pause(self, request: web.Request) -> web.Response:
        routine, pausing = await self._routine(request), request.match_info["verb"] == "pause"
        if not routine.is_approved:
            raise UserError("That routine is not enabled as it now reads.")
        await self._store.routines.set_paused(routine.key, pausing)
        return web.Response(text="Paused." if pausing else "Resumed.")

    async def offer(self, request: web.Request) -> web.Response:
        routine = await self._routine(request)
        place = await self._automation.scheduler.chat_of(routine.client)
        await self._automation.offers.offer(routine, place, again=True)
        return web.Response(text="Its card is on Home, for you to read and approve.")

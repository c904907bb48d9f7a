"""Answering cards."""

from typing import NamedTuple

from aiohttp import web

from bot.chat.router import Router
from bot.core.errors import UserError
from bot.core.messages import Button
from bot.core.text import Text
from bot.core.work import Question
from bot.questions.questions import Questions
from bot.store.store import Store
from bot.web.callers import Callers


class Card(NamedTuple):
    question: Question
    content: Text
    buttons: dict[str, Button]
    run_with_files: int | None


def card_of(questions: Questions, question: Question) -> Card:
    kind = questions.kind_of(question)
    buttons = {f"{b.action} {b.argument}": b for b in kind.final_buttons(question) if kind.is_listed}
    return Card(question, kind.open_card(question).text, buttons, kind.run_with_files(question))


class CardActions:
    def __init__(self, *, callers: Callers, store: Store, questions: Questions, router: Router) -> None:
        self._store = store
        self._questions = questions
        self._router = router
        self._callers = callers

    def routes(self) -> list[web.RouteDef]:
        return [web.post(r"/questions/{id:\d{1,15}}", self.answer)]

    async def answer(self, request: web.Request) -> web.Response:
        question = await self._store.questions.get(int(request.match_info["id"]))
        button = card_of(self._questions, question).buttons.get(str((await request.post()).get("button")))
        if button is None:
            raise UserError("That card has no such button.")
        caller = await self._callers.at(question.place, question.client)
        return web.Response(text=await self._router.press(caller, button))

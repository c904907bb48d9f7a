"""Listing, enabling and pausing routines, and accepting what Claude proposes."""

from bot.approvals.cards import outcome_of
from bot.approvals.questions import Questions
from bot.automation.offers import Offers
from bot.automation.routines import Routine, Routines
from bot.automation.scheduler import Scheduler
from bot.chat.visit import PAGE, Visit, button, command, page_buttons
from bot.core.calendar import Calendar
from bot.core.errors import UserError
from bot.core.messages import Button, Post, rows
from bot.core.text import Text, bold, lines, paragraphs, shortened, text
from bot.core.work import ROOT
from bot.workspace.layout import Workspace
from bot.workspace.notes import Notes


class RoutineCommands:
    def __init__(
        self,
        routines: Routines,
        scheduler: Scheduler,
        offers: Offers,
        questions: Questions,
        notes: Notes,
        workspace: Workspace,
        calendar: Calendar,
    ) -> None:
        self._routines = routines
        self._scheduler = scheduler
        self._offers = offers
        self._questions = questions
        self._notes = notes
        self._workspace = workspace
        self._calendar = calendar

    @command("routines", "What runs on a schedule", "private")
    async def routines(self, visit: Visit, _: str) -> None:
        await self.page(visit, "0")

    @button("routines", "private")
    async def page(self, visit: Visit, argument: str) -> None:
        page, sees_all = int(argument), visit.place.private and visit.client == ROOT
        found, problems = (
            await self._routines.of_everyone()
            if sees_all
            else (await self._routines.of_client(visit.client), {})
        )
        shown = found[page * PAGE :][:PAGE]
        content = paragraphs(
            *[await self._described(visit, routine) for routine in shown],
            *(f"⚠️ {client}: {problem}" for client, problem in problems.items()),
        )
        listed = rows([Button(shortened(routine.key, 40), "routine", routine.key) for routine in shown], 2)
        buttons = self._buttons(shown[0]) if len(found) == 1 else listed
        nothing = text("There are no routines. Ask for one, as in “Every Friday at five, send me a recap”.")
        await visit.show(
            Post(content or nothing, buttons + page_buttons("routines", page, len(found) > (page + 1) * PAGE))
        )

    async def _described(self, visit: Visit, routine: Routine) -> Text:
        calendar = self._calendar
        last = await visit.store.runs.of_routine(routine.key, 1)
        due = (
            routine.job.schedule.upcoming(calendar.clock.now())[:1]
            if routine.job and routine.state == "on"
            else []
        )
        spent = await visit.store.spend.total(calendar.start_of("week"), routine=routine.key)
        facts = [
            *(f"last {run.state} {calendar.local(run.created_at):%a %H:%M}" for run in last),
            *(f"next {at:%a %H:%M}" for at in due),
            *[f"${spent:.2f} this week"] * bool(last),
        ]
        return lines(
            text(bold(routine.title), f" · {routine.client} · {routine.state}"),
            routine.problem or " · ".join(facts),
        )

    def _buttons(self, routine: Routine) -> tuple[tuple[Button, ...], ...]:
        pause = Button("Resume" if routine.state == "paused" else "Pause", "pause", routine.key)
        first = (
            (Button("Run now", "fire", routine.key), pause)
            if routine.is_approved
            else (Button("Enable…", "enable", routine.key),)
        )
        return ((*first, Button("History", "history", routine.key)),)

    @button("routine", "private")
    async def one(self, visit: Visit, key: str) -> None:
        routine = await self._routines.get(key)
        back = (Button("‹ All routines", "routines", "0"),)
        await visit.show(Post(await self._described(visit, routine), (*self._buttons(routine), back)))

    @button("enable", "private")
    async def enable(self, visit: Visit, key: str) -> None:
        await self._offers.offer(await self._routines.get(key), visit.place, again=True)

    @button("pause", "private")
    async def pause(self, visit: Visit, key: str) -> None:
        paused = (await self._routines.get(key)).state == "paused"
        async with visit.store.transaction():
            await visit.store.routines.set_paused(key, not paused)
            await visit.finish()
        await self.one(visit, key)

    @button("fire", "private")
    async def fire(self, visit: Visit, key: str) -> str:
        routine = await self._routines.get(key)
        await visit.finish()
        started = await self._scheduler.fire(routine, by_hand=True)
        return "Started." if started else "It is still going, or has nothing to do."

    @button("history", "private")
    async def history(self, visit: Visit, key: str) -> None:
        entries = [
            f"{self._calendar.local(run.created_at):%d %b %H:%M} {run.state} ${run.usd:.2f} "
            + shortened(run.cause or run.answer, 60)
            for run in await visit.store.runs.of_routine(key, 10)
            if visit.place.private or run.client == visit.client
        ]
        await visit.reply(lines(bold(key), *entries or ["It has not run yet."]))

    @button("accept", "owners")
    async def accept(self, visit: Visit, argument: str) -> str:
        """A routine or a rule."""
        number, _, choice = argument.partition(":")
        question = await visit.store.questions.get(int(number))
        if question.state != "open":
            return outcome_of(question)
        inquiry, routine = question.inquiry, None
        if choice == "yes" and inquiry.kind == "rule":
            await self._notes.learn(self._workspace.client(question.client), inquiry.argument)
        elif choice == "yes":
            routine = await self._routines.get(inquiry.argument)
            if routine.fingerprint != inquiry.fingerprint:
                raise UserError("It has changed since this card. See /routines.")
        async with visit.store.transaction():
            settled = await self._questions.settle(
                question.id, "approved" if choice == "yes" else "denied", visit.person.name
            )
            if settled and routine:
                await self._routines.enable(routine, visit.person)
            elif settled and inquiry.kind == "routine":
                await visit.store.routines.disable(inquiry.argument, inquiry.fingerprint)
            await visit.finish()
        return ""

"""Counts each skill's calls, and takes ratings and corrections."""

from collections.abc import Sequence

from bot.commands import Caller, button
from bot.core.clients import Clients
from bot.core.messages import Button
from bot.core.text import bold, code, text
from bot.core.work import Run, ToolCall
from bot.questions.text_prompts import TextPrompts
from bot.runs.hooks import RunWatcher
from bot.skills.table import SkillCallTable
from bot.store.store import Store
from bot.workspace.notes import Notes


class Feedback(RunWatcher):
    def __init__(
        self,
        *,
        store: Store,
        clients: Clients,
        text_prompts: TextPrompts,
        skill_calls: SkillCallTable,
        notes: Notes,
    ) -> None:
        self._store = store
        self._clients = clients
        self._text_prompts = text_prompts
        self._skill_calls = skill_calls
        self._notes = notes

    async def accepted(self, run: Run) -> None:
        if run.request.skill:
            await self._skill_calls.add(run, run.request.skill)

    async def tool_started(self, run: Run, call: ToolCall) -> None:
        if call.tool == "Skill":
            await self._skill_calls.add(run, str(call.input.get("skill", "")).removeprefix("/"))

    def buttons(self, run: Run) -> Sequence[Button]:
        rate = (Button("👍", "rate", f"{run.id} 1"), Button("👎", "rate", f"{run.id} -1"))
        return (*rate, Button("Correct it…", "correct", str(run.id))) if run.request.skill else ()

    @button("rate", "everyone")
    async def rate(self, caller: Caller, argument: str) -> str:
        run_id, rating = map(int, argument.split())
        await self._skill_calls.rate(await self._store.runs.get(run_id), rating)
        return "Noted." if rating > 0 else "Noted. “Correct it…” tells the skill what to do differently."

    @button("correct", "everyone")
    async def correct(self, caller: Caller, run_id: str) -> None:
        run = await self._store.runs.get(int(run_id))
        skill = run.request.skill
        if not caller.typed:
            await self._text_prompts.ask(caller, f"What should {skill} do differently?", "correct", run_id)
            return
        path = await self._notes.learn(self._clients.client(run.client), caller.typed, skill)
        await caller.reply(text("Added to ", code(path), ", for the next run of ", bold(skill), "."))

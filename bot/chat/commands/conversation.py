"""Starting over, stopping, and steering the queue."""

from bot.approvals.questions import Questions
from bot.automation.chains import Chains
from bot.chat.requests import Requests
from bot.chat.visit import PAGE, Visit, button, command
from bot.core.errors import UserError
from bot.core.messages import Button, Post, rows
from bot.core.text import bold, lines, shortened, text
from bot.core.work import Request, Run
from bot.runs.outages import Outages
from bot.runs.queue import RunQueue
from bot.store.store import Store
from bot.workspace.front_matter import MODEL_NAME

_MODELS = ("default", "opus", "sonnet", "haiku")


class ConversationCommands:
    def __init__(
        self,
        queue: RunQueue,
        requests: Requests,
        questions: Questions,
        outages: Outages,
        chains: Chains,
        store: Store,
    ) -> None:
        self._chains = chains
        self._queue = queue
        self._requests = requests
        self._questions = questions
        self._outages = outages
        self._store = store

    async def _open_runs(self, visit: Visit) -> list[Run]:
        """A private chat may have work for other clients, from a reply or from before /client.

        A channel with no work of its own stands for its threads.
        """
        runs = await self._store.runs.open()
        here = [run for run in runs if run.place == visit.place] or [
            run for run in runs if run.place.whole_chat == visit.place and run.client == visit.client
        ]
        return [
            run
            for run in here
            if run.client == visit.client or (visit.place.private and visit.person.may_use(run.client))
        ]

    @command("new", "Start a fresh conversation", "everyone")
    async def new(self, visit: Visit, _: str) -> None:
        async with self._store.transaction():
            earlier = await self._store.conversations.find(visit.place, visit.client)
            await self._store.conversations.begin(visit.place, visit.client, earlier.model if earlier else "")
            busy = earlier and await self._store.runs.open_in(earlier.id)
            remark = " The earlier one still has work, which goes on unless you /stop it." if busy else ""
            await visit.reply(text("New conversation for ", bold(visit.client), f".{remark}"))

    @command("stop", "Stop the work in this chat", "everyone")
    async def stop(self, visit: Visit, _: str) -> None:
        async with self._store.transaction():
            runs = await self._open_runs(visit)
            # Other clients carry on, unless theirs is the only work there is to mean.
            for run in [run for run in runs if run.client == visit.client] or runs:
                await self._queue.stop(run, visit.person.name)
            chains = [
                c
                for c in await self._store.chains.open()
                if (c.place, c.client) == (visit.place, visit.client)
            ]
            for chain in chains:
                await self._chains.stop(chain.id, visit.person.name)
            await (visit.finish() if runs or chains else visit.reply("Nothing is running here."))

    @button("stop", "everyone")
    async def stop_run(self, visit: Visit, run_id: str) -> str:
        stopped = await self._queue.stop(await self._store.runs.get(int(run_id)), visit.person.name)
        return "" if stopped else "That run has ended."

    @button("retry", "everyone")
    async def retry(self, visit: Visit, run_id: str) -> str:
        run = await self._store.runs.get(int(run_id))
        if run.request.firing and not visit.person.owner:
            raise UserError("Only an owner can run a routine again.")
        queued = await self._queue.repeat(run, visit.person)
        return "Queued again." if queued else "That was already sent again."

    @button("steer", "everyone")
    async def steer(self, visit: Visit, run_id: str) -> str:
        joined = await self._queue.steer(await self._store.runs.get(int(run_id)))
        return "" if joined else "Claude cannot take it just now, so it keeps its place."

    @button("overtake", "private")
    async def deny_and_send(self, visit: Visit, run_id: str) -> str:
        async with self._store.transaction():
            run = await self._store.runs.get(int(run_id))
            ahead = (await self._store.runs.open_in(run.conversation_id))[:1]
            asked = [
                q
                for other in ahead
                if other.id != run.id
                for q in await self._store.questions.of_run(other.id)
            ]
            reason = "They sent a new message instead. Stop here; it follows."
            denied = [
                await self._questions.settle(question.id, "denied", visit.person.name, reason)
                for question in asked
            ]
            await visit.finish()
        return "Denied. Your message is next." if any(denied) else "That question was already answered."

    @button("try-now", "owners")
    async def try_now(self, visit: Visit, _: str) -> str:
        await self._outages.try_now()
        return "Trying now."

    @command("queue", "Show and cancel waiting requests", "everyone")
    async def queue(self, visit: Visit, _: str) -> None:
        runs = await self._open_runs(visit)
        listed = [
            text(f"{number}. ", bold(run.state), f" {shortened(run.request.title, 60)}")
            for number, run in enumerate(runs[: 2 * PAGE], start=1)
        ]
        more = f"… and {len(runs) - len(listed)} more" if len(runs) > len(listed) else ""
        buttons = [
            Button(f"{'Cancel' if run.state == 'queued' else 'Stop'} {number}", "dequeue", str(run.id))
            for number, run in enumerate(runs[: 2 * PAGE], start=1)
        ]
        await visit.show(
            Post(lines(*listed, more) or text("Nothing is running or waiting here."), rows(buttons, 4))
        )

    @button("dequeue", "everyone")
    async def dequeue(self, visit: Visit, run_id: str) -> str:
        notice = await self.stop_run(visit, run_id)
        await self.queue(visit, "")
        return notice

    @command("model", "Choose the model for this conversation", "owners", "NAME")
    @button("model", "owners")
    async def model(self, visit: Visit, name: str) -> None:
        name = name.strip("\"'")
        name = name.casefold() if name.casefold() in _MODELS else name
        if name and not MODEL_NAME.fullmatch(name):
            raise UserError("That is not a model's name. Send /model to pick one.")
        async with self._store.transaction():
            conversation = await self._store.conversations.present(visit.place, visit.client)
            if name:
                await self._store.conversations.set_model(conversation.id, "" if name == "default" else name)
                await visit.show(text("Model: ", bold(name), ", from the next message."))
            else:
                buttons = [Button(model, "model", model) for model in _MODELS]
                await visit.reply(
                    Post(text("Model: ", bold(conversation.model or "default")), rows(buttons, 4))
                )

    @command("compact", "Summarise the conversation to free its context", "everyone")
    async def compact(self, visit: Visit, _: str) -> None:
        conversation = await self._store.conversations.find(visit.place, visit.client)
        if not conversation or not conversation.session_id:
            raise UserError("There is nothing to compact yet.")
        await self._requests.submit(visit, Request("/compact", command="compact"))

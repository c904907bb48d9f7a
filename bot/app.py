"""Starts the parts, supervises their tasks, and winds them down."""

import asyncio
import contextlib
import logging
import os
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from filelock import FileLock, Timeout

from bot.approvals.rules import typed_rule
from bot.assembly import Parts, assemble
from bot.automation.automation import Automation
from bot.channels.terminal.channel import TerminalChannel
from bot.chat.inbox import Inbox
from bot.chat.listening import Listening
from bot.chat.menu import menu
from bot.chat.visit import Registry
from bot.core.channel import Channel
from bot.core.clock import Clock
from bot.core.errors import AlreadyServing
from bot.core.secrets import Secrets
from bot.hosts.local import LocalHost
from bot.outbox.delivery import Delivery
from bot.runs.pruning import prune_daily
from bot.settings import Settings, make_home
from bot.store.patience import patiently
from bot.store.store import Store, open_store
from bot.vitals import show_life
from bot.workspace.confinement import isolation_gap
from bot.workspace.layout import Workspace

log = logging.getLogger(__name__)

_LAST_WORDS = 2  # Seconds to send what the shutdown had to say. The rest goes at the next start.


@dataclass(frozen=True, slots=True)
class App:
    terminal: TerminalChannel
    store: Store
    registry: Registry
    automation: Automation
    isolation_gap: str


def platform_channels(settings: Settings, clock: Clock) -> dict[str, Channel]:
    """A platform's library is imported only if it has a token."""
    channels: dict[str, Channel] = {}
    if settings.telegram.token:
        from bot.channels.telegram.channel import TelegramChannel

        channels["telegram"] = TelegramChannel(settings.telegram, clock)
    if settings.discord.token:
        from bot.channels.discord.channel import DiscordChannel

        channels["discord"] = DiscordChannel(settings.discord, clock)
    return channels


@contextlib.asynccontextmanager
async def serving(
    settings: Settings, platforms: Mapping[str, Channel], secrets: Secrets, clock: Clock
) -> AsyncIterator[App]:
    """Serves the terminal and `platforms` for as long as the block runs."""
    host = LocalHost()
    workspace = Workspace(settings, host)
    for section in settings.clients.values():
        for rule in (*section.allow, *section.ask, *section.deny):
            typed_rule(rule)
    terminal = TerminalChannel(settings.home, clock)
    channels: dict[str, Channel] = {**platforms, terminal.name: terminal}
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(_only_copy(settings))
        if gap := await isolation_gap(settings, host):
            log.warning("Clients are not isolated: %s.", gap)
        store = await stack.enter_async_context(open_store(settings.home, clock))
        stack.push_async_callback(workspace.close)
        for channel in channels.values():
            await stack.enter_async_context(channel.opened())
        parts = assemble(settings, channels, workspace, store, secrets, clock)
        if settings.web.port:
            from bot.web.site import dashboard

            await stack.enter_async_context(dashboard(parts.shop, parts.automation, parts.router))
        async with _running(parts):
            yield App(terminal, store, parts.registry, parts.automation, gap)


@contextlib.asynccontextmanager
async def _running(parts: Parts) -> AsyncIterator[None]:
    shop, automation = parts.shop, parts.automation
    channels, store, clock = shop.channels, shop.store, shop.clock
    inbox = Inbox(channels, store, parts.router, shop.access, clock)
    present_menu = partial(menu, parts.registry, automation.catalogue, shop.workspace, store.skill_calls)
    platforms = Listening(channels, inbox, present_menu, shop.access, shop.outbox, clock)
    delivery = Delivery(channels, store, shop.outbox, shop.frames, shop.access, clock)
    prune = partial(
        prune_daily, shop.settings.limits.keep_days, store, shop.outbox, shop.undo, shop.workspace, clock
    )
    chores = (
        shop.questions.tend,
        automation.chains.tend,
        automation.scheduler.run,
        automation.results.tend,
        prune,
    )
    loops = (
        parts.dispatcher.run(),
        delivery.run(),
        shop.pool.run(),
        show_life(shop.settings.home, channels, clock),
        *(patiently(chore, clock) for chore in chores),
    )
    async with asyncio.TaskGroup() as tasks:
        listening = [tasks.create_task(platforms.run()), tasks.create_task(inbox.run())]
        working = [tasks.create_task(loop) for loop in loops]
        yield
        for task in listening:
            task.cancel()
        await parts.dispatcher.wind_down()
        await shop.workspace.close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(delivery.drained(), _LAST_WORDS)
        for task in working:
            task.cancel()


@contextlib.contextmanager
def _only_copy(settings: Settings) -> Iterator[None]:
    make_home(settings.home)
    holder = settings.home / "serving.pid"
    try:
        lock = FileLock(settings.home / "serving.lock").acquire(timeout=0)
    except Timeout:
        process = f" (process {holder.read_text()})" if holder.exists() else ""
        raise AlreadyServing(
            f"Another Farhand{process} is already running with {settings.home}: "
            "`farhand run`, or a `farhand chat` or `ask` that serves by itself. End it first."
        ) from None
    with lock:
        holder.write_text(str(os.getpid()))
        yield

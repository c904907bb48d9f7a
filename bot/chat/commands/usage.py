"""What has been spent."""

from datetime import timedelta

from bot.chat.visit import Visit, button, command
from bot.core.calendar import Calendar
from bot.core.messages import Button, Post
from bot.core.text import block, bold, italic, lines, paragraphs, text
from bot.runs.caps import Caps
from bot.runs.usage import as_csv, by_day

_WIDTH = 14


class UsageCommands:
    def __init__(self, caps: Caps, calendar: Calendar) -> None:
        self._caps = caps
        self._calendar = calendar

    @command("usage", "Spend today, this week and this month", "private")
    async def usage(self, visit: Visit, _: str) -> None:
        spend, calendar, only = visit.store.spend, self._calendar, _only(visit)
        day, week, month = [await spend.total(calendar.start_of(p), only) for p in ("day", "week", "month")]
        days = await by_day(spend, calendar, 7, only)
        most = max(days.values()) or 1
        chart = (
            f"{date:%a} {'█' * round(_WIDTH * usd / most):<{_WIDTH}} ${usd:.2f}" for date, usd in days.items()
        )
        clients = {} if only else await spend.by_client(calendar.start_of("month"))
        cap = await (self._caps.daily(only) if only else self._caps.monthly())
        content = paragraphs(
            text(bold(f"Today ${day:.2f}"), f" · week ${week:.2f} · month ${month:.2f}"),
            block("\n".join(chart)),
            lines(*(f"{name}: ${usd:.2f} this month" for name, usd in clients.items())),
            italic(f"These are Claude Code's estimates, against {cap}."),
        )
        exports = (Button("CSV: this month", "csv", "month"), Button("CSV: last month", "csv", "last"))
        await visit.reply(Post(content, (exports,)))

    @button("csv", "private")
    async def export(self, visit: Visit, which: str) -> None:
        calendar = self._calendar
        first = calendar.today().replace(day=1)
        first = (first - timedelta(1)).replace(day=1) if which == "last" else first
        end = (first + timedelta(31)).replace(day=1)
        charges = await visit.store.spend.ledger(calendar.at(first), calendar.at(end), _only(visit))
        file = await visit.outbox.keep(f"usage-{first:%Y-%m}.csv", as_csv(charges, calendar))
        await visit.reply(Post(text(), file=file))


def _only(visit: Visit) -> str | None:
    """A group sees its own client alone."""
    return None if visit.place.private else visit.client

"""Finds the days that a search speaks of: "on 3 May 2023", "in January", "last week"."""

import contextlib
import re
from datetime import date, timedelta
from typing import NamedTuple

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS)
_NAMED = re.compile(
    rf"(?i)\b(?P<lead>(?:in|on|of|from|during|last) )?(?:(?P<day>\d\d?)(?:st|nd|rd|th)?,? (?:of )?)?"
    rf"(?P<month>{_MONTH})\b"
    r"(?: (?P<day_after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? ?(?P<year>20\d\d)\b)?"
)
_NUMERIC = re.compile(r"(?<![\w-])(20\d\d)-(\d\d)(?:-(\d\d))?(?![\w-])")
_RELATIVE = re.compile(r"(?i)\b(?:(today|yesterday)|(this|last) (week|month|year))\b")
_YEARS_BACK = 15


class Span(NamedTuple):
    first: date
    last: date


def period_in(query: str, today: date) -> tuple[list[Span], str]:
    """Also the rest of the query. A month with no year is every such month so far, latest first."""
    with contextlib.suppress(ValueError):
        if found := _NUMERIC.search(query):
            return [_span(int(found[1]), int(found[2]), found[3])], _without(found)
        for found in _NAMED.finditer(query):
            name, day = found["month"].casefold(), found["day"] or found["day_after"]
            # Alone, "may", "mar" and "jan" are more likely words or names.
            if len(name) > 3 or found["lead"] or day or found["year"] or found[0] == query.strip():
                month = [whole[:3] for whole in MONTHS].index(name[:3]) + 1
                latest = today.year - (month > today.month)
                years = [int(found["year"])] if found["year"] else range(latest, latest - _YEARS_BACK, -1)
                return [_span(year, month, day) for year in years], _without(found)
    if found := _RELATIVE.search(query):
        return [_relative(found[0].casefold(), today)], _without(found)
    return [], query


def _without(found: re.Match[str]) -> str:
    return f"{found.string[: found.start()]} {found.string[found.end() :]}".strip()


def _span(year: int, month: int, day: str | None) -> Span:
    first = date(year, month, int(day or 1))
    return Span(first, first if day else month_after(first) - timedelta(1))


def _relative(words: str, today: date) -> Span:
    if " " not in words:
        day = today - timedelta(words == "yesterday")
        return Span(day, day)

    def start(day: date) -> date:
        starts = {
            "week": day - timedelta(day.weekday()),
            "month": day.replace(day=1),
            "year": day.replace(month=1, day=1),
        }
        return starts[words.split()[1]]

    before = start(today) - timedelta(1)
    return Span(start(today), today) if words.startswith("this") else Span(start(before), before)


def month_after(day: date) -> date:
    """Its first day."""
    return (day.replace(day=1) + timedelta(31)).replace(day=1)

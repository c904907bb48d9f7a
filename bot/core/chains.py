"""A chain is runs that follow one another: a skill system, or a build."""

from dataclasses import dataclass
from typing import Literal

from bot.core.messages import Place
from bot.core.work import Firing, Terms

ChainState = Literal["open", "halted", "stopped", "done"]


@dataclass(frozen=True, slots=True)
class Step:
    title: str
    skill: str = ""
    prompt: str = ""
    gate: bool = False
    model: str = ""
    max_usd: float = 0
    role: Literal["work", "phases", "plan", "verify"] = "work"


@dataclass(frozen=True, slots=True)
class Course:
    title: str
    text: str
    arguments: str
    steps: tuple[Step, ...]
    terms: Terms
    firing: Firing | None = None
    quoted: str = ""
    files: tuple[tuple[str, ...], ...] = ()  # Of each finished step.
    last_answer: str = ""
    revision: str = ""  # What the person wants changed in the present step.
    capped_after: int = 0  # The runs after this one share the cap in `terms`.
    handled_run: int = 0  # A run after this one is the present step's.

    @property
    def position(self) -> int:
        return len(self.files)


@dataclass(frozen=True, slots=True)
class Chain:
    id: int
    client: str
    person_id: int
    place: Place
    state: ChainState
    question_id: int | None
    course: Course

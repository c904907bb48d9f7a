"""The card that enables a routine. It shows everything that the approval covers."""

from bot.approvals.cards import visible
from bot.automation.routines import Routine
from bot.core.errors import UserError
from bot.core.messages import Button, Post
from bot.core.text import block, bold, code, lines, paragraphs, text
from bot.core.work import Inquiry
from bot.settings import Budget


def routine_inquiry(routine: Routine, budget: Budget, now: float) -> Inquiry:
    job = routine.job
    if job is None or not job.active:
        raise UserError(
            f"{routine.file.path}: {routine.problem or 'it says `active: false`. Change that first.'}"
        )
    times = ", ".join(f"{due:%a %d %b %H:%M}" for due in job.schedule.upcoming(now))
    per_run, weekly = job.terms.max_usd or budget.run_usd, job.terms.weekly_usd or budget.routine_weekly_usd
    unit = "step" if job.system and not job.terms.max_usd else "run"
    is_free = job.firing.script and not job.prompt and not job.skill
    card = paragraphs(
        lines(
            text(
                bold(routine.client),
                f" has {'changed the' if routine.enabling else 'a new'} routine ",
                bold(routine.title),
            ),
            f"Next: {times} ({job.schedule.timezone.key})" if times else "",
            "A webhook can start it." * job.webhook,
            "It runs for every client." * job.each_client,
            "It costs nothing." if is_free else f"Caps: ${per_run:.2f} a {unit}, ${weekly:.2f} a week",
            text("Unasked, it may use ", code(visible(", ".join(job.terms.allow))))
            if job.terms.allow
            else "",
            f"I ignore these keys: {', '.join(job.ignored)}" if job.ignored else "",
        ),
        *(
            lines(code(file.path), block(visible(file.content.replace("\r\n", "\n").strip())))
            for file in (routine.file, *routine.companions)
        ),
    )
    buttons = ((Button("Approve", "accept", "yes", "good"), Button("Deny", "accept", "no", "bad")),)
    return Inquiry(
        "routine",
        routine.fingerprint,
        f"the routine {routine.title}",
        Post(card, buttons),
        argument=routine.key,
    )

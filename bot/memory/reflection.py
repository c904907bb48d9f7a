"""Turns repeated preferences into proposed rules. Nothing becomes a rule unasked."""

from bot.core.errors import UserError
from bot.core.messages import Button, Post
from bot.core.text import bold, italic, lines, paragraphs, shortened, text
from bot.core.work import Inquiry
from bot.workspace.layout import slug
from bot.workspace.notes import one_line

LEAST_CONFIDENCE = 0.7
LEAST_OCCURRENCES = 3
PROMPT = (
    "Read the last four weeks of context/memory/, and the present rules. Find preferences and corrections that "
    "came up more than once and are not yet rules. Call propose_rule for each, and change no file. "
    "Then list what you found, each with its confidence, count and sources."
)


def rule_inquiry(client: str, rule: str, confidence: float, sources: list[str], contradicts: str) -> Inquiry:
    rule, sources = one_line(rule), list(dict.fromkeys(map(one_line, sources)))
    if not rule or not LEAST_CONFIDENCE <= confidence <= 1 or len(sources) < LEAST_OCCURRENCES:
        raise UserError(
            f"Not proposed: it needs a confidence from {LEAST_CONFIDENCE} to 1, and {LEAST_OCCURRENCES} occurrences."
        )
    card = paragraphs(
        lines(text(bold(client), ": make this a rule?"), bold(rule)),
        lines("⚠️ It contradicts this one, which /forget removes:", italic(one_line(contradicts)))
        if contradicts
        else "",
        lines(
            f"Confidence {confidence:.1f}, seen {len(sources)} times:",
            *(f"• {shortened(s, 150)}" for s in sources[:8]),
        ),
    )
    buttons = ((Button("Approve", "accept", "yes", "good"), Button("Deny", "accept", "no", "bad")),)
    return Inquiry("rule", f"rule:{slug(rule)}", rule, Post(card, buttons), argument=rule)

"""What each kind of question looks like. A button's argument gets the question's id when it is shown."""

import difflib
import hashlib
import json
import re
import unicodedata
from dataclasses import replace

from bot.approvals.policy import Ask
from bot.approvals.reach import FILE_TOOLS
from bot.core.messages import Button, Post
from bot.core.text import Text, block, bold, code, italic, lines, paragraphs, shortened, text
from bot.core.work import Inquiry, Question, Run, ToolCall
from bot.workspace.instructions import Extension

CHOICE_TOOL = "AskUserQuestion"
PLAN_TOOL = "ExitPlanMode"
GATE_TOOL = "mcp__farhand__gate"
ASKING_TOOLS = (CHOICE_TOOL, PLAN_TOOL, GATE_TOOL)
_EXTENSIONS = {
    "hooks": "hooks and settings",
    "servers": "MCP servers",
    "shell": "shell commands inside skills",
}
_KEPT_ON_A_GATE = 1500  # A result that fits one message on any platform stays readable.
_VERBS = {
    "Bash": "run a command",
    "WebFetch": "fetch a web page",
    "Read": "read a file",
    "Write": "write a file",
}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def fingerprint(call: ToolCall) -> str:
    """The same for a call that is made again, though Claude may describe it in other words."""
    wording = {"Bash": ("description", "timeout"), "WebFetch": ("prompt",)}.get(call.tool, ())
    return _digest([call.tool, {key: value for key, value in call.input.items() if key not in wording}])


def visible(content: str) -> str:
    """Spells out characters that could hide or reorder part of what is being approved."""
    return re.sub(
        r"[^\n\t -~]",
        lambda found: ascii(found[0])[1:-1] if unicodedata.category(found[0])[0] in "CZ" else found[0],
        content,
    )


def subject_of(call: ToolCall, folder: str) -> str:
    if call.tool in FILE_TOOLS:
        return str(call.input.get(FILE_TOOLS[call.tool][0], "")).removeprefix(f"{folder}/")
    for key in ("command", "url", "query", "skill", "description"):
        if key in call.input and not call.tool.startswith("mcp__"):
            return str(call.input[key])
    return json.dumps(call.input, ensure_ascii=False)


def summary_of(call: ToolCall, folder: str) -> str:
    subject = visible(subject_of(call, folder))
    return subject if call.tool == "Bash" else f"{call.tool} {subject}"


def call_inquiry(call: ToolCall, ask: Ask, client: str, folder: str, present_content: str) -> Inquiry:
    verb = _VERBS.get(call.tool, "edit a file" if call.tool.endswith("Edit") else f"use {visible(call.tool)}")
    card = lines(
        text(bold(client), f" wants to {verb}"),
        _detail(call, folder, present_content),
        visible(str(call.input.get("description", ""))) if call.tool == "Bash" else "",
        bold(f"⚠️ {ask.reason}") if ask.destructive else italic(visible(ask.reason)),
    )
    names = ", ".join(map(_in_plain_words, ask.rules))
    if len(names) > 40:
        card = lines(card, text("Always allows ", code(visible(", ".join(ask.rules)))))
    first = [Button("Approve", "answer", "once", "good"), Button("Deny", "answer", "no", "bad")]
    wider = [Button(f"Always: {shortened(names, 40)}", "answer", "always")] if ask.rules else []
    if not ask.destructive:
        wider.append(Button("Rest of this run", "answer", "run"))
    why = Button("Say why not…", "answer", "why", asks_for="Why not?")
    post = Post(card, (tuple(first), *((button,) for button in wider), (why,)))
    return Inquiry("call", fingerprint(call), summary_of(call, folder), post, call, ask.rules)


def _in_plain_words(rule: str) -> str:
    if found := re.fullmatch(r"(Edit|Read)\(\./(.*)\)", rule):
        return f"{found[1].lower()} {found[2]}"
    return re.sub(r"^(?:Bash|WebFetch)\((?:domain:)?(.*?)(?::\*)?\)$", r"\1", rule)


def _detail(call: ToolCall, folder: str, present_content: str) -> Text:
    subject = visible(subject_of(call, folder))
    if call.tool in ("Bash", "WebFetch", "Read"):
        return block(subject, "bash" if call.tool == "Bash" else "")
    if call.tool not in ("Write", "Edit"):
        return block(visible(json.dumps(call.input, indent=1, ensure_ascii=False)), "json")
    old = str(call.input.get("old_string", present_content))
    new = str(call.input.get("new_string", call.input.get("content", "")))
    changes = list(difflib.unified_diff(old.split("\n") if old else [], new.split("\n"), lineterm=""))[2:]
    return lines(
        text(code(subject), " (every occurrence)" if call.input.get("replace_all") else ""),
        block(visible("\n".join(changes[1:])) or "(no change)", "diff"),
    )


def choice_inquiries(call: ToolCall, client: str) -> list[Inquiry]:
    inquiries = []
    for asked in call.input["questions"]:
        options = tuple(str(option["label"]) for option in asked["options"])
        several = bool(asked.get("multiSelect"))
        card = paragraphs(
            text(bold(client), " asks: ", asked["question"]),
            lines(
                *(
                    text("• ", bold(o["label"]), f": {o['description']}")
                    for o in asked["options"]
                    if o.get("description")
                )
            ),
            italic("Tick any and tap Done, or type an answer." if several else "Tap one, or type an answer."),
        )
        action = "tick" if several else "choose"
        buttons = [(Button(shortened(label, 60), action, str(index)),) for index, label in enumerate(options)]
        last = (Button("Done", "choose", "ticked", "good"),) * several + (
            Button("Skip", "choose", "skip", "bad"),
        )
        inquiries.append(
            Inquiry(
                "choice",
                _digest(asked),
                asked["question"],
                Post(card, (*buttons, last)),
                call,
                options=options,
            )
        )
    return inquiries


def trust_inquiry(extension: Extension, client: str) -> Inquiry:
    what = _EXTENSIONS[extension.kind]
    card = lines(
        text(bold(client), f" has {what} that would run without asking"),
        block(visible(extension.listing.replace("\r\n", "\n"))),
        italic("Work goes on without them until you approve. If they change, I ask again."),
    )
    buttons = ((Button("Approve", "trust", "yes", "good"), Button("Deny", "trust", "no", "bad")),)
    return Inquiry("trust", f"{extension.kind}:{_digest(extension.listing)}", what, Post(card, buttons))


def continue_inquiry(run: Run, cause: str, cap: str) -> Inquiry:
    summary = shortened(run.request.title, 200)
    card = lines(text(bold(run.client), f": {cause}"), italic(summary))
    buttons = ((Button("Continue", "continue", "yes", "good"), Button("Discard", "continue", "no", "bad")),)
    return Inquiry(
        "continue", f"run:{run.id}", summary, Post(card, buttons, outcome="interrupted"), argument=cap
    )


def gate_inquiry(key: str, client: str, heading: str, result: Post, call: ToolCall | None = None) -> Inquiry:
    buttons = (
        Button("Approve", "gate", "yes", "good"),
        Button("Revise", "revise"),
        Button("Stop", "gate", "stop", "bad"),
    )
    card = replace(
        result, text=paragraphs(text(bold(client), f" · {heading}"), result.text), buttons=(buttons,)
    )
    return Inquiry("gate", key, heading, card, call)


def presented(call: ToolCall, client: str, result: Post) -> Inquiry:
    """What Claude presents is asked about each time, even in the same words."""
    heading = "Claude's plan" if call.tool == PLAN_TOOL else "Claude asks for your go-ahead"
    return gate_inquiry(call.id, client, heading, result, call)


def input_inquiry(prompt: str, person_id: int, action: str, argument: str, *buttons: Button) -> Inquiry:
    card = Post(text(prompt), ((*buttons, Button("Cancel", "choose", "skip")),), outcome="asked")
    return Inquiry("input", f"person:{person_id}", prompt, card, action=action, argument=argument)


def open_card(question: Question) -> Post:
    ticked = question.answer.split()

    def shown(button: Button) -> Button:
        box = ("☑ " if button.argument in ticked else "☐ ") if button.action == "tick" else ""
        return replace(button, label=box + button.label, argument=f"{question.id}:{button.argument}")

    card = question.inquiry.card
    return replace(card, buttons=tuple(tuple(map(shown, row)) for row in card.buttons))


def outcome_of(question: Question) -> str:
    kind, by = question.inquiry.kind, question.decided_by
    if question.state == "approved":
        if kind in ("choice", "input"):
            return f"✓ {by} answered: {shortened(question.answer, 150)}"
        reach = {"always": ", always", "run": ", for the rest of the run"}.get(question.answer, "")
        return f"✓ {'Continued' if kind == 'continue' else 'Approved'} by {by}{reach}"
    if question.state == "denied":
        verb = {"continue": "Discarded", "choice": "Skipped", "input": "Cancelled"}.get(kind, "Denied")
        verb = ("Sent back" if question.answer else "Stopped") if kind == "gate" else verb
        return f"✗ {verb} by {by}" + (f": {shortened(question.answer, 150)}" if question.answer else "")
    return "Expired with no answer" if question.state == "expired" else f"Withdrawn: {question.answer}"


def settled_card(question: Question) -> Post:
    if question.inquiry.kind == "gate" and len(question.inquiry.card.text) <= _KEPT_ON_A_GATE:
        return Post(paragraphs(question.inquiry.card.text, outcome_of(question)), silent=True)
    summary = shortened(question.inquiry.summary, 300)
    shown = code(summary) if question.inquiry.kind == "call" else text(summary)
    return Post(lines(outcome_of(question), text(bold(question.client), " · ", shown)), silent=True)

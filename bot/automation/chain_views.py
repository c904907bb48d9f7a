"""How a chain looks: to the person, in its brief, and to Claude in each step."""

from bot.core.chains import Chain, Course
from bot.core.messages import Button, Post
from bot.core.text import bold, italic, lines, text

_LONGEST_HANDOVER = 20_000
_STANDING = {"halted": "Paused.", "stopped": "Stopped.", "done": "Finished."}


def panel(chain: Chain) -> Post:
    course = chain.course
    present = "✗" if chain.state != "open" else "?" if chain.question_id else "…"
    marks = ["✓"] * course.position + [present] + ["·"] * len(course.steps)
    content = lines(
        text(bold(chain.client), f" · {course.title}"),
        *(f"{mark} {step.title}" for mark, step in zip(marks, course.steps, strict=False)),
        italic(f"{_STANDING[chain.state]} It is in {course.terms.folder}/") if chain.state != "open" else "",
    )
    buttons = {
        "open": ((Button("Stop", "stop-chain", str(chain.id), "bad"),),),
        "halted": ((Button("Go on from here", "resume-chain", str(chain.id)),),),
    }
    return Post(content, buttons.get(chain.state, ()), silent=True)


def brief(course: Course) -> str:
    steps = [
        f"- [{'x' if number < course.position else ' '}] {step.title}"
        + "".join(f"\n  - {path}" for files in course.files[number : number + 1] for path in files)
        for number, step in enumerate(course.steps)
    ]
    return "\n\n".join(filter(None, [f"# {course.title}", course.arguments, "\n".join(steps)])) + "\n"


def handover(course: Course) -> str:
    step = course.steps[course.position]
    earlier = [
        f"- {done.title}: {', '.join(files)}" for done, files in zip(course.steps, course.files, strict=False)
    ]
    parts = [
        f"This is step {course.position + 1} of {len(course.steps)} of “{course.title}”. Do only this step. "
        "Your answer is filed and given to the next one, so put the whole result in it or in files.",
        course.text,
        f"The arguments: {course.arguments}" if course.arguments else "",
        "The earlier steps' files:\n" + "\n".join(earlier) if earlier else "",
        f"The step before answered:\n{course.last_answer[:_LONGEST_HANDOVER]}" if course.last_answer else "",
        f"For this step: {step.prompt}" if step.skill and step.prompt else "",
        course.revision,
    ]
    return "\n\n".join(filter(None, parts))


def revision(answer: str, files: list[str], wish: str) -> str:
    return (
        f"This step has run before ({', '.join(files)}). The person was shown:\n{answer[:_LONGEST_HANDOVER]}\n\n"
        f"Do it again, with this change: {wish}"
    )

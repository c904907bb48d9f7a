import json
import re

import pytest

from bot.demo.model import Call, Refusal
from bot.workspace.layout import copy_starter
from tests.fakes.model import write
from tests.fakes.waiting import until
from tests.fakes.world import OWNER


def skill(world, name, head="description: A skill", body=None, under=".claude/skills"):
    return world.put(f"{under}/{name}/SKILL.md", f"---\n{head}\n---\n{body or f'BODY-{name}'}\n")


async def test_a_skill_asks_for_arguments_is_filed_and_learns(world, anywhere, model):
    skill(world, "mkt-post", "model: haiku\ntrigger: /post\nargument-hint: a topic", "BODY about $ARGUMENTS")
    model.on("BODY", "The post.")
    await anywhere.ask("/post", "needs a topic")
    answer = await anywhere.ask("spring hours", "The post.")
    assert model.saw("BODY about spring hours") and "haiku" in model.requests[0].body["model"]
    (filed,) = (world.acme / "projects/mkt-post").iterdir()
    assert filed.name.endswith("_spring-hours.md") and filed.read_text() == "The post.\n"
    await anywhere.tap(answer, "👍")
    await anywhere.tap(answer, "Correct")
    await anywhere.sees("differently")
    await anywhere.ask("No emoji", "Added to")
    assert (world.acme / "context/learnings.md").read_text() == "## mkt-post\n- No emoji\n"
    await anywhere.ask("/mkt_post summer", "The post.")
    assert "No emoji" in model.prompts[-1]
    await anywhere.ask("/skills report", "mkt-post: 2 calls")


async def test_skills_as_people_keep_them_are_listed_and_run(world, owner, model):
    world.put(".claude/skills/windows/SKILL.md", "\ufeff---\r\ndescription: Saved\r\n---\r\nBODY-windows\r\n")
    skill(world, "colon", "description: Use when: anything")
    skill(world, "folder", "name: other-name")
    skill(world, "00-first", f"description: {'long ' * 380}")
    skill(world, "clear")
    skill(world, "status")
    skill(world, "cursor", under=".cursor/skills")
    world.put(".claude/commands/git/ship.md", "BODY-git:ship")
    skill(world, "own", body="ROOTS-COPY")
    skill(world, "own", under="clients/acme/.claude/skills")
    for hidden in (("_catalog",), ("old", "status: deprecated"), ("lib", "", "", "skills-library")):
        skill(world, *hidden)
    names = [row["name"] for row in json.loads((await world.cli("skills", "--client", "acme", "--json"))[1])]
    assert names == ["00-first", "clear", "colon", "cursor", "folder", "git:ship", "own", "status", "windows"]
    for name in names:
        await owner.ask(f"/run {name.replace('folder', 'other_name')}")
        assert f"BODY-{name}" in model.prompts[-1]
    await owner.ask("/status", "Context")
    await owner.ask("/run colno", "Did you mean colon")
    await owner.ask("/old", "no such command")


async def test_the_picker_reaches_150_skills_with_the_most_used_first(world, owner, model, clock, telegram):
    for number in range(150):
        skill(world, f"skill-{number:03}")
    model.on("by itself", Call("Skill", {"skill": "skill-149"}))
    await owner.ask("by itself")
    picker, seen = await owner.ask("/skills", "skill-000"), []
    while True:
        seen += [label for label in picker.buttons if label.startswith("skill")]
        if not picker.button("More"):
            break
        before = picker.text
        clock.skip(2)
        await owner.tap(picker, "More")
        await until(lambda before=before: picker.text != before)
    assert seen[0] == "skill-149" and len(set(seen)) == 150
    assert list((await owner.ask("/skills 042", "skill-042")).buttons) == ["skill-042"]
    clock.skip(601)
    await until(lambda: any("skill_149" in f["commands"] for m, f in telegram.calls if m == "setMyCommands"))


async def test_an_unused_skill_is_parked_not_deleted(world, owner):
    skill(world, "idle", "name: idle", "line\n" * 201)
    report = await owner.ask("/skills report", "Never used")
    assert "Over 200 lines" in report.text and "No description" in report.text
    await owner.tap(report, "Park idle")
    await owner.sees("Parked")
    assert (world.workspace / "archives/skills/idle/SKILL.md").exists()


SYSTEM = """---
steps:
  - skill: study
  - prompt: DRAFT it
    gate: true
  - skill: polish
    model: haiku
---
SYSTEM-TEXT
"""


async def test_a_system_with_a_revise_and_a_kill_at_the_gate(world, platform, model):
    skill(world, "study")
    skill(world, "polish")
    world.put("systems/launch.md", SYSTEM)
    model.on("BODY-study", write("notes.md"), "Studied.")
    model.on("\n\nDRAFT it", "First draft.")
    model.on("this change: shorter", "Second draft.")
    model.on("BODY-polish", "Polished.")
    await world.spawn()
    await platform.connected()
    owner = platform.private(OWNER)
    await owner.ask("/client acme", "Working for")
    await owner.say("/run launch spring")
    await owner.tap(await owner.sees("First draft."), "Revise")
    await owner.sees("What should change")
    gate = await owner.ask("shorter", "Second draft.")
    await until(lambda: not world.sql("SELECT 1 FROM outbox WHERE state != 'sent'"))
    await world.kill()
    await world.spawn()
    await owner.tap(gate, "Approve")
    await owner.sees("Polished.")
    (folder,) = (world.acme / "projects/briefs").iterdir()
    last = model.prompts[-1]
    assert len(model.prompts) == 4 and "haiku" in model.requests[-1].body["model"]
    assert all(part in last for part in ("SYSTEM-TEXT", "spring", f"{folder.name}/notes.md", "Second draft."))
    assert not model.has_in_history("BODY-study") and (folder / "brief.md").read_text().count("[x]") == 3
    await until(lambda: "✓ study\n✓ DRAFT it\n✓ polish" in owner.transcript)


async def test_a_failed_step_is_retried_and_a_finished_one_is_not(world, owner, model):
    world.put("systems/two.md", "---\nsteps:\n- prompt: ONE\n- prompt: TWO\n---")
    model.on("\n\nTWO", Refusal(400, "invalid_request_error", "broken"))
    failure = await owner.ask("/two", "broken")
    model.on("\n\nTWO", "Second.")
    await owner.tap(failure, "Retry")
    await owner.sees("Second.")
    assert sum(prompt.endswith("ONE") for prompt in model.prompts) == 1


@pytest.mark.parametrize(
    ("head", "cause"),
    [
        ("steps:\n- skill: nope", "no skill “nope”"),
        ("steps:\n- prompt: a\n  gaet: true", "mean gate"),
        ("name: x", "steps"),
    ],
)
async def test_a_mistake_in_a_system_is_named_before_anything_is_spent(world, owner, model, head, cause):
    world.put("systems/bad.md", f"---\n{head}\n---")
    await owner.ask("/run bad", cause)
    assert not model.requests


async def test_the_gate_tool_gives_the_same_card(world, owner, model, clock):
    gate = Call("mcp__farhand__gate", {"result": "**The outline**"})
    model.on("go", gate, gate)
    await owner.say("go")
    await owner.say("longer", reply_to=await owner.card("Revise"))
    card = await owner.card("Revise")
    clock.skip(200)
    await until(lambda: not world.claudes())
    await owner.tap(card, "Approve")
    await owner.sees("Done.")
    assert "longer" in model.results[0] and "Approved" in model.results[1]


@pytest.mark.parametrize("wait", [0, 200])
async def test_nothing_is_written_before_a_plan_is_approved(world, owner, model, clock, wait):
    def plan(request):
        return write(re.search(r"/\S+/plans/\S+\.md", json.dumps(request.body))[0], "1. Write the page")

    model.on("a page", write("projects/early.md"), plan, Call("ExitPlanMode", {}), write("page.md"))
    await owner.say("/plan a page")
    card = await owner.card("Revise")
    assert "1. Write the page" in card.text and not list(world.acme.glob("projects/**/*.md"))
    clock.skip(wait)
    await until(lambda: not wait or not world.claudes())
    await owner.tap(card, "Approve")
    await owner.file("page.md")
    assert sorted(path.name for path in world.acme.glob("projects/**/*.md")) == ["page.md", "plan.md"]


async def test_a_project_is_listed_and_archived(world, owner, model):
    model.on("new site", "# Site\n- [ ] Design\n- [ ] Launch")
    await owner.ask("/project new site", "Design")
    assert not (await owner.ask("/projects", "0 of 2")).buttons
    (brief,) = world.acme.glob("projects/briefs/*/brief.md")
    brief.write_text(brief.read_text().replace("[ ]", "[x]"))
    await owner.tap(await owner.ask("/projects", "2 of 2"), "Archive")
    await owner.sees("Archived")
    assert (
        list(world.acme.glob("archives/*/brief.md"))
        and "DECISION: Archived" in (world.acme / "decisions/log.md").read_text()
    )


async def test_a_build_stops_at_a_failed_verification(world, owner, model):
    model.on("Split the task", "1. Walls\n2. Roof")
    model.on("fix nothing.\nWalls", "Solid.\nPASS")
    model.on("fix nothing.\nRoof", "It leaks.\nFAIL")
    await owner.say("/build a shed")
    await owner.approve()
    card = await owner.card()
    assert "It leaks." in card.text and len(model.prompts) == 7
    await owner.tap(card, "Stop")
    await owner.sees("Stopped. It is in")


async def test_the_starter_system_runs(world, owner, model):
    copy_starter("root", world.workspace, {})
    await owner.say("/run article rye bread")
    await owner.approve()
    await owner.sees("is finished")
    assert model.saw("Research: rye bread") and len(model.prompts) == 3


async def test_the_skill_that_is_listed_is_the_one_that_runs(world, owner, model):
    skill(world, "Blog Post", "model: haiku")
    skill(world, "twice", body="ROOTS-COPY")
    world.put("clients/acme/.claude/commands/twice.md", "CLIENTS-COPY")
    skill(world, "old", "description: Old\nstatus: Deprecated")
    await owner.ask("/run blog-post")
    assert "BODY-Blog Post" in model.prompts[-1] and "haiku" in model.requests[-1].body["model"]
    await owner.ask("/twice")
    model.on("by itself", Call("Skill", {"skill": "old"}))
    await owner.ask("by itself")
    assert model.saw("CLIENTS-COPY") and not model.saw("ROOTS-COPY") and not model.saw("BODY-old")


async def test_no_brief_is_lost_and_a_hashtag_is_no_comment(world, owner, model):
    def saving(name):
        return lambda _: write(re.search(r"projects/briefs/[\w-]+/", model.prompts[-1])[0] + name, "THEIRS")

    world.put("systems/one.MD", "---\nsteps:\n- prompt: ONE for #spring only  # a comment\n---")
    model.on("ONE for", saving("brief.md"))
    await owner.ask("/one", "finished")
    assert model.prompts[0].endswith("ONE for #spring only")
    assert [path.read_text() for path in world.acme.glob("projects/briefs/*/1-brief.md")] == ["THEIRS"]
    model.on("a site", saving("sitemap.md"), "- [ ] Draw it")
    await owner.ask("/project a site", "Draw it")
    await owner.ask("/projects", "a-site 0 of 1")

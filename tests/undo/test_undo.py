import subprocess

from bot.undo.snapshots import LARGEST_FILE
from tests.fakes.model import bash, write
from tests.fakes.waiting import until


def contents(folder):
    files = (
        path for path in folder.rglob("*") if path.is_file() and {".git", "memory"}.isdisjoint(path.parts)
    )
    return {str(path.relative_to(folder)): (path.read_bytes(), path.stat().st_mode) for path in files}


async def run(owner, model, *steps):
    model.on("change things", *steps)
    await owner.say("change things")
    await owner.approve()
    await owner.sees("Done.")


async def test_undo_restores_what_any_tool_did_byte_for_byte(world, owner, model):
    for name in ("notes.md", "gone é*.md", "site/page.html", "becomes-folder", "folder/becomes-file"):
        world.put(f"clients/acme/{name}", "line\r\n")
    world.put("clients/acme/.gitattributes", "* text=auto")
    for repository in (world.acme, world.acme / "site"):
        subprocess.run(["git", "init", "-q", repository], check=True)
    before, theirs = contents(world.acme), sorted((world.acme / ".git").rglob("*"))
    script = "echo more >> notes.md; rm gone*; echo x > site/page.html; chmod +x CLAUDE.md; rm -r becomes-folder folder"
    await run(
        owner,
        model,
        write("stray.md"),
        bash(f"{script}; mkdir becomes-folder; touch becomes-folder/x folder"),
    )
    await owner.ask("/diff", "+more")
    offer = await owner.ask("/undo", "changed site/page.html")
    assert "not undone" in offer.text and contents(world.acme) != before
    await owner.tap(offer, "Undo")
    await owner.sees("Restored")
    assert contents(world.acme) == before and sorted((world.acme / ".git").rglob("*")) == theirs
    await owner.ask("/undo", "No run has changed")
    await owner.ask("next")
    assert "undid your changes" in model.prompts[-1]


async def test_a_file_changed_since_is_left_alone_and_named(world, owner, model):
    await run(owner, model, bash("echo theirs | tee a.txt.in b.txt.in"))
    world.put("clients/acme/b.txt.in", "mine")
    await owner.tap(await owner.ask("/undo", "added a.txt.in"), "Undo")
    await owner.sees("left alone:\nb.txt.in")
    assert not (world.acme / "a.txt.in").exists() and (world.acme / "b.txt.in").read_text() == "mine"


async def test_what_was_ignored_or_very_large_is_never_deleted(world, owner, model):
    world.put("clients/acme/.gitignore", "private/")
    world.put("clients/acme/private/kept", "KEPT")
    world.put("clients/acme/film", b"x" * (LARGEST_FILE + 1))
    await run(owner, model, bash("echo > .gitignore; echo small > film; echo TOPSECRET > .env"))
    assert "TOPSECRET" not in (await owner.ask("/diff", "a/.gitignore")).text
    await owner.tap(await owner.ask("/undo", "changed .gitignore"), "Undo")
    await owner.sees("Restored 2 files")
    assert (world.acme / "private/kept").exists() and (world.acme / "film").exists()


async def test_a_run_that_only_reads_takes_no_snapshot(world, owner, model):
    model.on("go", bash("ls"))
    await owner.ask("go")
    assert not list((world.home / "clients/acme/snapshots").iterdir())


async def test_what_others_change_while_a_run_waits_is_not_the_runs(world, owner, model):
    model.on("go", write("projects/a.md"), bash("touch projects/b.md"))
    card = await owner.ask("go", "wants to run")
    world.put("clients/acme/mine.txt", "mine")
    await owner.tap(card, "Approve")
    await owner.sees("Done.")
    offer = await owner.ask("/undo", "added projects/a.md\nadded projects/b.md")
    assert "mine.txt" not in offer.text


async def test_a_run_that_is_stopped_without_a_process_still_hands_over_its_files(world, owner, model, clock):
    model.on("go", write("report.md"), bash("touch x"))
    await owner.ask("go", "wants to run")
    clock.skip(200)
    await until(lambda: not world.claudes())
    await world.restart()
    await owner.say("/stop")
    await owner.file("_report.md")


async def test_a_file_that_was_filed_after_a_deny_is_undone_past_a_run_that_changed_nothing(
    world, owner, model
):
    world.put("clients/acme/.gitignore", "*.log")
    world.put("clients/acme/t.log", "")
    model.on("go", write("post.md"), bash("touch x"))
    await owner.tap(await owner.ask("go", "wants to run"), "Deny")
    await owner.file("post.md")
    await run(owner, model, bash("echo more >> t.log"))
    await owner.tap(await owner.ask("/undo", "_post.md"), "Undo")
    await owner.sees("Restored 1 file")
    assert not list(world.acme.rglob("*post.md"))

"""A home that a release wrote opens in this one, and its work carries on."""

import signal

import pytest

from tests.fakes.model import bash, write
from tests.fakes.releases import FORMAT_1, released_program
from tests.fakes.waiting import until
from tests.fakes.world import MEMBER, OWNER, PROGRAM, admit

SYSTEM = "---\nsteps:\n  - prompt: DRAFT it\n    gate: true\n  - prompt: POLISH it\n---"


@pytest.fixture
async def released(world, telegram, tmp_path):
    """The owner's chat, on acme, with the first release serving."""
    world.program = released_program(FORMAT_1, tmp_path / "release")
    await world.spawn()
    owner = telegram.private(OWNER)
    await owner.ask("/client acme", "Working for")
    return owner


async def upgrade(world, ended_by=signal.SIGTERM):
    await until(lambda: not world.sql("SELECT 1 FROM outbox WHERE state != 'sent'"))
    await world.kill(ended_by)
    assert world.sql("PRAGMA user_version") == [(1,)]
    world.program = [PROGRAM]


@pytest.mark.parametrize("ended_by", [signal.SIGTERM, signal.SIGKILL])
async def test_a_card_a_member_a_grant_a_routine_and_a_gate_carry_on(
    world, released, telegram, model, clock, ended_by
):
    owner = released
    world.put("systems/launch.md", SYSTEM)
    world.put("clients/acme/cron/jobs/recap.md", "---\nname: Recap\ntime: 03:00\n---\nRECAP")
    world.put("clients/acme/cron/jobs/weekly.md", "---\nname: Weekly\ntime: 03:00\nsystem: launch\n---\nGo.")
    model.on("DRAFT it", "The draft.")
    model.on("POLISH it", "Polished.")
    model.on("RECAP", "The recap.")
    model.on("granted", bash("touch granted"), "Touched.")
    model.on("risky", write("projects/general/note.md"), bash("echo ran >> count"), "Carried on.")
    member = await admit(owner, telegram.private(MEMBER), "acme")
    await owner.ask("/rules allow Bash(touch:*)", "Rules for")
    for name in ("recap", "weekly"):
        assert (await world.cli("routines", "enable", name, "--client", "acme"))[0] == 0
    gate = await owner.ask("/run launch", "The draft.")
    await owner.tap(await owner.ask("/routines", "Weekly"), "acme/weekly")
    await owner.tap(await owner.card("Run now"), "Run now")
    routines_gate = await owner.sees("Weekly, step 1")
    card = await owner.ask("risky", "echo ran")
    await upgrade(world, ended_by)

    await world.start()
    await owner.tap(card, "Approve")
    await owner.file("note.md")
    assert (world.acme / "count").read_text() == "ran\n"
    await owner.tap(gate, "Approve")
    await owner.sees("launch is finished")
    await owner.tap(routines_gate, "Approve")
    assert (await owner.sees("Polished.")).text.startswith("Weekly")
    await owner.ask("granted", "Touched.")
    assert (world.acme / "granted").exists()
    await member.ask("hello")
    clock.skip_to(3.01)
    assert (await owner.sees("The recap.")).text.startswith("Recap")
    assert len(world.sql("SELECT 1 FROM questions WHERE kind = 'call'")) == 1


async def test_a_conversation_and_an_undo_carry_on(world, released, model, telegram):
    owner, notes = released, world.put("clients/acme/notes.md", "old")
    member = await admit(owner, telegram.private(MEMBER), "acme")
    model.on("WALNUT", bash("echo new > notes.md; touch made"))
    await owner.say("about WALNUT")
    await owner.approve()
    await owner.sees("Done.")
    await upgrade(world)

    await world.start()
    await owner.ask("and then?")
    assert model.has_in_history("WALNUT")
    await owner.tap(await owner.ask("/undo", "changed notes.md"), "Undo")
    await owner.sees("Restored 2 files")
    assert notes.read_text() == "old" and not (world.acme / "made").exists()
    await member.ask("hello")
    assert not model.has_in_history("WALNUT")


async def test_it_keeps_its_open_network_until_the_one_offer_is_accepted(world, released, model, internet):
    owner = released
    model.on("go", bash("echo ran >> count"))
    await upgrade(world)

    await world.start()
    offer = await owner.card("Accept")
    await owner.tap(await owner.ask("go", "wants to run"), "Approve")
    await owner.sees("Done.")
    await world.restart()
    await owner.tap(offer, "Accept")
    await owner.ask("go")
    assert (world.acme / "count").read_text() == "ran\nran\n"
    assert len(world.sql("SELECT 1 FROM questions WHERE kind = 'border'")) == 1

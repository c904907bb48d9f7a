import plistlib
import socket

import psutil
import pytest

from bot.cli.service import launchd_agent
from tests.fakes.model import bash, write
from tests.fakes.waiting import until
from tests.fakes.world import OWNER


@pytest.fixture
def folder(world):
    far = world.folder / "their 'work'"
    for path, content in {
        "CLAUDE.md": "FAR-METHOD",
        ".claude/skills/far/SKILL.md": "FAR-SKILL",
        "clients/vault/CLAUDE.md": "VAULT-VOICE",
        "clients/other/secret.md": "FAR-SECRET",
    }.items():
        (far / path).parent.mkdir(parents=True, exist_ok=True)
        (far / path).write_text(content)
    return far / "clients/vault"


@pytest.fixture
async def far_owner(world, owner, sshd, folder):
    status, _, errors = await world.cli("client", "add", "vault", *sshd.options(folder))
    assert status == 0, errors
    await owner.ask("/client vault", "Working for vault")
    return owner


def command_lines(folder):
    """Of the processes that work for the client, which sshd has put in a session of their own."""
    lines = (" ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"]))
    return [line for line in lines if str(folder.parent.parent) in line]


async def test_everything_works_on_another_machine(world, far_owner, model, folder, clock):
    model.on(
        "FAR-SKILL", write("post.md"), bash('(cd $(dirname "$PWD"); cat */secret.md); echo ran >> count')
    )
    await far_owner.say("/far", file=("brief.txt", b"BRIEF"))
    card = await far_owner.card()
    assert command_lines(folder) and not any("dummy-key" in line for line in command_lines(folder))
    clock.skip(200)
    await until(lambda: not command_lines(folder))
    await far_owner.tap(card, "Approve")
    await far_owner.file("post.md")
    assert model.saw("FAR-METHOD") and model.saw("VAULT-VOICE") and not model.saw("ROOT-METHOD")
    assert list(folder.glob("projects/far/*post.md")) and list(folder.glob("projects/inbox/*brief.txt"))
    await far_owner.tap(await far_owner.ask("/undo", "added count"), "Undo")
    await far_owner.sees("Restored")
    assert not (folder / "count").exists() and not model.saw("FAR-SECRET")
    assert "vault can read and write" in (await world.cli("doctor"))[1]


async def test_a_link_cut_during_an_approval(world, far_owner, model, sshd, folder, clock, telegram):
    model.on("go", bash("echo ran >> count"))
    await far_owner.say("go")
    card = await far_owner.card()
    sshd.cut()
    await far_owner.sees("cannot be reached")
    await until(lambda: not command_lines(folder))
    await far_owner.tap(card, "Approve")
    clock.skip(11)
    group = telegram.group(OWNER)
    await group.ask("/client acme", "Working for")
    await group.ask("hello")
    assert far_owner.transcript.count("cannot be reached") == 1
    sshd.is_down = False
    await until(lambda: clock.skip(0.1) or "Done." in far_owner.transcript)
    assert (folder / "count").read_text() == "ran\n"


async def test_an_unknown_key_is_confirmed_and_a_changed_one_refused(world, sshd, folder):
    options = sshd.options(folder)
    status, output, _ = await world.cli("client", "add", "vault", *options[:4], typed="n\n")
    assert status == 1 and "SHA256:" in output and not (world.home / "hosts.json").exists()
    assert (await world.cli("client", "add", "vault", *options[:4], typed="y\n"))[0] == 0
    assert (await world.cli("skills", "--client", "vault"))[1].count("far") == 1
    sshd.make_key("host")
    assert "host key has changed" in (await world.cli("skills", "--client", "vault"))[2]
    assert "host key has changed" in (await world.cli("client", "add", "b", *options, typed="y\n"))[2]


async def test_ssh_config_is_used_and_a_lone_folder_is_its_own_root(world, sshd, model):
    address, lone = sshd.address, world.folder / "lone"
    lone.mkdir()
    (world.folder / "home/.ssh").mkdir()
    (world.folder / "home/.ssh/config").write_text(
        f"Host office\nHostName 127.0.0.1\nPort {address.port}\nUser {address.user}\n"
        f"IdentityFile {address.identity}\nUserKnownHostsFile {address.known_hosts}\n"
    )
    assert "not a folder" in (await world.cli("client", "add", "lone", "--ssh", f"ssh://office{lone}/no"))[2]
    assert (await world.cli("client", "add", "lone", "--ssh", f"ssh://office{lone}"))[0] == 0
    model.on("go", write("projects/a.md"))
    assert (await world.cli("ask", "--client", "lone", "go"))[0] == 0 and (lone / "projects/a.md").exists()


async def test_the_service_feeds_its_watchdog_and_health_goes_by_polls(world, env, telegram):
    assert (await world.cli("service", "install"))[0] == 0
    unit = (world.folder / "home/.config/systemd/user/farhand.service").read_text()
    assert f'Environment="FARHAND_WORKSPACE={world.workspace}"' in unit
    assert plistlib.loads(launchd_agent("/a & b", {}, world.home))["ProgramArguments"] == ["/a & b", "run"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{world.folder.name}{id(systemd)}")
        env["NOTIFY_SOCKET"] = f"@{world.folder.name}{id(systemd)}"
        await world.start()
        assert "not heard from Telegram" in (await world.cli("health"))[2]
        assert b"WATCHDOG=1" in systemd.recv(100)
        await telegram.private(OWNER).ask("/help", "/new")
        world.clock.skip(11)
        assert (await world.cli("health"))[0] == 0
        await world.stop()


async def test_a_missing_folder_is_not_made_anew(far_owner, folder):
    folder.rename(folder.with_name("moved"))
    await far_owner.ask("hello", "folder of vault is missing")
    assert not folder.exists()

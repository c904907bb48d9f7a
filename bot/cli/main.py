"""The `farhand` program. Each command imports what it needs, so that `--help` stays quick."""

import sys
from functools import partial
from pathlib import Path
from typing import Literal

import click

from bot.core.errors import UserError, first_cause
from bot.core.home import RESTORE_NOTE, home_folder

_for_client = click.option("--client", default="root", metavar="NAME", show_default=True)
_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
_as_json = click.option("--json", "as_json", is_flag=True, help="Print a list of objects.")


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="farhand")
@click.pass_context
def farhand(context: click.Context) -> None:
    """Run Claude Code in your clients' folders, from your phone.

    With no command, it sets up what is missing and starts.
    """
    if context.invoked_subcommand is None:
        context.invoke(run)


@farhand.command()
def run() -> None:
    """Serve in the foreground."""
    from bot.cli.start import start

    start()


@farhand.command()
def setup() -> None:
    """Choose a workspace, enter keys and pair your account."""
    from bot.cli.setup import set_up

    set_up()


@farhand.command()
def doctor() -> None:
    """Check each part, and print the fix."""
    from bot.cli.doctor import examine

    sys.exit(examine())


@farhand.command()
def chat() -> None:
    """Talk to the same bot in this terminal."""
    from bot.cli.terminal import chat_here

    chat_here()


@farhand.command()
@click.option("--client", metavar="NAME", help="By default, the one whose folder you are in, or the latest.")
def desk(client: str | None) -> None:
    """Carry on a client's conversation in Claude Code, in this terminal."""
    from bot.cli.desk import sit_down

    sit_down(client)


@farhand.command()
@_for_client
@click.argument("words", nargs=-1, required=True, metavar="TEXT")
def ask(client: str, words: tuple[str, ...]) -> None:
    """Make one request in a fresh conversation, and print the answer."""
    from bot.cli.terminal import ask_once

    sys.exit(ask_once(client, " ".join(words)))


@farhand.command()
def demo() -> None:
    """Try it with a scripted model. It needs no account."""
    from bot.cli.demo import run_demo

    run_demo()


@farhand.command()
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@click.option("--all", "everything", is_flag=True, help="Write one file that has the workspace too.")
def backup(folder: Path | None, everything: bool) -> None:
    """Write a consistent copy of Farhand's state, also while it runs."""
    from bot.backups.archive import write_archive
    from bot.backups.state import back_up, contents_of
    from bot.settings import load_settings

    if everything:
        copy, remarks = write_archive(load_settings(), folder)
    else:
        copy = back_up(load_settings(), folder)
        remarks = [contents_of(copy), "The workspace is left out. `farhand backup --all` has that too."]
    click.echo(copy)
    click.echo("\n".join(remarks), err=True)


@farhand.command()
@click.argument("file", type=_FILE)
@click.option("--yes", is_flag=True, help="Set aside what is there without asking.")
def restore(file: Path, yes: bool) -> None:
    """Fill the home and the workspace from a file of `backup --all`."""
    from bot.backups import restoring
    from bot.settings import load_settings

    click.echo(restoring.restore(file, load_settings(), lambda question: yes or click.confirm(question)))


@farhand.command()
@_for_client
@click.argument("name", default="")
@click.argument("value", default="")
def settings(client: str, name: str, value: str) -> None:
    """Show the time zone, the caps and a client's model, or change one at once."""
    _act("settings", client, name, value)


def _act(*words: str) -> None:
    from bot.cli.connection import act

    click.echo(act(*words))


@farhand.command()
@click.option("--client", metavar="NAME", help="Only this client's.")
@click.option("--limit", default=50, type=click.IntRange(1, 10**9), show_default=True)
@_as_json
def audit(client: str | None, limit: int, as_json: bool) -> None:
    """Show the latest decisions: who, what, when, and by which rule."""
    from bot.cli import reports

    reports.report(partial(reports.audit, client, limit), as_json)


@farhand.command()
@_for_client
@_as_json
def skills(client: str, as_json: bool) -> None:
    """List a client's skills and commands."""
    from bot.cli import reports

    reports.report(partial(reports.skills, client), as_json)


@farhand.command()
@_for_client
@_as_json
@click.argument("words", nargs=-1, required=True, metavar="QUESTION")
def recall(client: str, as_json: bool, words: tuple[str, ...]) -> None:
    """Search a client's notes."""
    from bot.cli import memory, reports

    reports.report(partial(memory.recall, client, " ".join(words)), as_json)


@farhand.command()
@_for_client
def mcp(client: str) -> None:
    """Serve a client's memory to another tool, over MCP on standard input and output."""
    from bot.cli import memory, reports

    reports.with_store(partial(memory.serve_mcp, client))


@farhand.command()
@click.option("--period", type=click.Choice(["day", "week", "month"]), default="month", show_default=True)
@_as_json
def usage(period: Literal["day", "week", "month"], as_json: bool) -> None:
    """Show each client's estimated spend."""
    from bot.cli import reports

    reports.report(partial(reports.usage, period), as_json)


@farhand.command()
@_for_client
@click.option("--month", default="", metavar="YYYY-MM", help="By default, this one.")
@click.option("--markup", default="", metavar="PERCENT", help="By default, the client's markup_percent.")
@click.option("--json", "as_json", is_flag=True)
@click.option("--csv", "as_csv", is_flag=True)
def statement(client: str, month: str, markup: str, as_json: bool, as_csv: bool) -> None:
    """Show one client's month: deliverables, sign-offs, runs and cost."""
    import dataclasses
    import json

    from bot.cli import reports

    if as_json and as_csv:
        raise UserError("Choose either --json or --csv.")
    found = reports.with_store(partial(reports.statement, client, month, markup))
    if as_csv:
        click.echo(found.as_csv(), nl=False)
    else:
        click.echo(json.dumps(dataclasses.asdict(found), indent=1) if as_json else found.in_words())


@farhand.group(invoke_without_command=True)
@_as_json
@click.pass_context
def routines(context: click.Context, as_json: bool) -> None:
    """List routines, or enable one."""
    if context.invoked_subcommand is None:
        from bot.cli.reports import report
        from bot.cli.routines import routines

        report(routines, as_json)


@routines.command()
@click.argument("stem", metavar="FILE-STEM")
@_for_client
def enable(stem: str, client: str) -> None:
    """Enable cron/jobs/FILE-STEM.md as it now reads."""
    from bot.cli.reports import report
    from bot.cli.routines import enable_routine

    report(partial(enable_routine, client, stem), as_json=False)


@farhand.group()
def client() -> None:
    """Manage clients."""


@client.command("add")
@click.argument("name")
@click.option("--ssh", metavar="ssh://USER@HOST:PORT/FOLDER", help="Its folder is on another machine.")
@click.option("--identity", type=_FILE, help="The private key for that machine.")
@click.option("--known-hosts", type=_FILE, help="The file that has its host key.")
def add_client(name: str, ssh: str | None, identity: Path | None, known_hosts: Path | None) -> None:
    """Create a client's folder, or register one on another machine."""
    from bot.clients.folders import ClientFolders
    from bot.hosts.local import LocalHost
    from bot.settings import load_settings

    if ssh:
        from bot.cli.remote import add_remote

        add_remote(load_settings(), name, ssh, identity, known_hosts)
        return
    if identity or known_hosts:
        raise UserError("--identity and --known-hosts go with --ssh.")
    workspace = ClientFolders(load_settings(), LocalHost())
    added = workspace.add(name)
    click.echo(f"Added {added}, in {workspace.client(added).folder}.")


@client.command("rename")
@click.argument("old")
@click.argument("new")
def rename_client(old: str, new: str) -> None:
    """Rename a client, and keep all that belongs to it."""
    _act("rename", old, new)


@client.command("archive")
@click.argument("name")
def archive_client(name: str) -> None:
    """Stop a client's routines, members and links."""
    _act("archive", name)


@client.command("restore")
@click.argument("name")
def restore_client(name: str) -> None:
    """Bring an archived client back."""
    _act("restore", name)


@client.command("export")
@click.argument("name")
@click.argument("target", default=".", metavar="[FILE-OR-FOLDER]", type=click.Path(resolve_path=True))
def export_client(name: str, target: str) -> None:
    """Write a zip file of a client's files and statements, to hand over."""
    _act("export", name, target)


@client.command("remove")
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask.")
def remove_client(name: str, yes: bool) -> None:
    """Delete all that Farhand has stored of a client."""
    from bot.client_life.feature import WARNING

    if yes or click.confirm(f"{WARNING.format(name)} Go on?", abort=True):
        _act("remove", name)


@farhand.group()
def secret() -> None:
    """Manage clients' keys, which Claude uses and never sees."""


@secret.command("set")
@click.argument("name")
@_for_client
@click.option(
    "--host", "hosts", multiple=True, metavar="HOST", help="Where it may be sent. Repeat it for several."
)
@click.option(
    "--share", multiple=True, metavar="CLIENT", help="For a key of the root's: a client that may use it."
)
def set_secret(name: str, client: str, hosts: tuple[str, ...], share: tuple[str, ...]) -> None:
    """Store a key, which is read from standard input."""
    from bot.cli import reports, secrets

    reports.report(partial(secrets.set_secret, name, client, hosts, share), as_json=False)


@secret.command("list")
@_for_client
@_as_json
def list_secrets(client: str, as_json: bool) -> None:
    """List a client's keys, without their values."""
    from bot.cli import reports, secrets

    reports.report(partial(secrets.list_secrets, client), as_json)


@secret.command("remove")
@click.argument("name")
@_for_client
def remove_secret(name: str, client: str) -> None:
    """Remove a key at once."""
    from bot.cli import reports, secrets

    click.echo(reports.with_store(partial(secrets.remove_secret, name, client)))


@secret.command("import")
@click.argument("file", required=False, type=_FILE)
@_for_client
@click.option(
    "--host", "hosts", multiple=True, metavar="NAME=HOST", help="The host of a key that is not well known."
)
@click.option("--remove", is_flag=True, help="Take the imported keys out of the file.")
def import_secrets(file: Path | None, client: str, hosts: tuple[str, ...], remove: bool) -> None:
    """Store the keys of a .env file, by default the one in the client's folder."""
    from bot.cli import reports, secrets

    click.echo(reports.with_store(partial(secrets.import_secrets, file, client, hosts, remove)))


@farhand.command()
def dashboard() -> None:
    """Print the dashboard's sign-in link."""
    from urllib.parse import quote

    from bot.settings import dashboard_token, load_settings

    settings = load_settings()
    if not settings.web.port:
        raise UserError("The dashboard is off. Set FARHAND_WEB__PORT, or run `farhand setup`, and restart.")
    click.echo(f"http://127.0.0.1:{settings.web.port}/?token={quote(dashboard_token(settings), safe='')}")


@farhand.command()
def health() -> None:
    """Exit with 1 unless Farhand has lately heard from its platforms."""
    from bot.health import problem

    if found := problem(home_folder()):
        raise UserError(found)
    click.echo("Healthy.")


@farhand.group()
def service() -> None:
    """Keep Farhand running in the background."""


@service.command()
def install() -> None:
    """Write a systemd unit or a launchd agent for this user."""
    from bot.cli.service import install_service

    click.echo(install_service())


def main() -> None:
    try:
        _finish_a_restore()
        farhand()
    except (UserError, OSError, ExceptionGroup) as error:
        sys.exit(f"farhand: {first_cause(error, UserError, OSError)}")


def _finish_a_restore() -> None:
    """Before the settings are read, which are part of it."""
    if ((home := home_folder()) / RESTORE_NOTE).exists():
        from bot.backups.restoring import finish_restoring

        finish_restoring(home)

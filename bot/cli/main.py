"""The `farhand` program. Each command imports what it needs, so that `--help` stays quick."""

import sys
from functools import partial
from pathlib import Path
from typing import Literal

import click

from bot.core.errors import UserError, first_cause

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
def backup(folder: Path | None) -> None:
    """Write a consistent copy of Farhand's state, also while it runs."""
    from bot.cli.backup import back_up, contents_of
    from bot.settings import load_settings

    click.echo(copy := back_up(load_settings(), folder))
    click.echo(contents_of(copy), err=True)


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
    from bot.settings import home_folder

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
        farhand()
    except (UserError, OSError, ExceptionGroup) as error:
        sys.exit(f"farhand: {first_cause(error, UserError, OSError)}")

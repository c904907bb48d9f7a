"""What several commands share."""

from pathlib import Path

import click

client_option = click.option("--client", default="root", metavar="NAME", show_default=True)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
json_option = click.option("--json", "as_json", is_flag=True, help="Print a list of objects.")


def do_in_the_bot(*words: str) -> None:
    from bot.cli.connection import act

    click.echo(act(*words))

"""Brings a database file up to this version's format."""

import sqlite3
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from bot.core.errors import UserError

MIGRATIONS = Path(__file__).with_name("migrations")


def migrate(path: Path, migrations: Path = MIGRATIONS) -> None:
    steps = sorted(migrations.glob("*.sql"))
    if not path.exists():
        path.touch(mode=0o600)
    try:
        with FileLock(f"{path}.lock"), closing(sqlite3.connect(path, isolation_level=None)) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > len(steps):
                raise UserError(
                    f"{path} was written by a newer Farhand (format {version}; this one reads up to "
                    f"{len(steps)}). Upgrade Farhand, or restore a backup."
                )
            if version == len(steps):
                return
            if version:
                copy_database(path, path.with_name(f"{path.stem}-format-{version}.db"))
            script = "\n".join(step.read_text() for step in steps[version:])
            connection.execute("PRAGMA journal_mode = WAL")
            connection.executescript(
                f"BEGIN IMMEDIATE;\n{script}\nPRAGMA user_version = {len(steps)}; COMMIT"
            )
    except sqlite3.Error as error:
        raise UserError(f"{path} cannot be opened, and was left as it is: {error}.") from error


def copy_database(path: Path, target: Path) -> None:
    """A consistent copy, also while the bot is writing."""
    target.touch(mode=0o600)
    with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(target)) as copy:
        source.backup(copy)

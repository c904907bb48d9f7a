"""Where Farhand keeps its own state."""

import os
from pathlib import Path

import platformdirs

from bot.core.errors import UserError

RESTORE_NOTE = "restoring.json"


def home_folder() -> Path:
    return (
        Path(os.environ.get("FARHAND_HOME") or platformdirs.user_data_dir("farhand")).expanduser().resolve()
    )


def make_home(home: Path) -> None:
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"FARHAND_HOME ({home}) cannot be made: {error.strerror}.") from error

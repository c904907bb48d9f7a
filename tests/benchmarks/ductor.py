"""ductor, another bridge, from PyPI in an environment of its own. `make bench` installs it."""

import asyncio
import contextlib
import json
import os
from pathlib import Path

import psutil

from bot.agent.launch import bundled_claude
from tests.fakes.telegram import TOKEN, Telegram
from tests.fakes.web import free_port
from tests.fakes.world import OWNER

PYTHON = Path(__file__).parents[2] / ".tools/ductor/bin/python"
# It has no setting for the Bot API server's address.
_START = """
import sys
from aiogram.client.telegram import PRODUCTION
url = sys.argv.pop()
object.__setattr__(PRODUCTION, "base", url + "/bot{token}/{method}")
object.__setattr__(PRODUCTION, "file", url + "/file/bot{token}/{path}")
from ductor_bot.__main__ import main
main()
"""


class WiderTelegram(Telegram):
    """With the methods that only ductor calls."""

    api_setMessageReaction = api_deleteMyCommands = Telegram.api_deleteWebhook

    def api_getMyCommands(self, fields):
        return []


@contextlib.asynccontextmanager
async def ductor(rig):
    home = rig.world.folder / "ductor"
    (home / "config").mkdir(parents=True)
    (home / "bin").mkdir()
    (home / "bin/claude").symlink_to(bundled_claude())
    settings = {
        "telegram_token": TOKEN,
        "allowed_user_ids": [OWNER],
        "ductor_home": str(home),
        "interagent_port": free_port(),
        "update_check": False,
        "permission_mode": "default",  # Claude Code refuses ductor's own default when it runs as root.
    }
    (home / "config/config.json").write_text(json.dumps(settings))
    variables = {**os.environ, "DUCTOR_HOME": str(home), "PATH": f"{home}/bin:{os.environ['PATH']}"}
    with (home / "log").open("w") as log:
        process = await asyncio.create_subprocess_exec(
            PYTHON, "-c", _START, rig.telegram.url, env=variables, cwd=home, stdout=log, stderr=log
        )
    try:
        await rig.telegram.connected()
        yield psutil.Process(process.pid)
    finally:
        process.terminate()
        await process.wait()

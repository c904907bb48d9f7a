"""One JSON object a line, with the run's id and without secrets."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import TextIO

from bot.core.secrets import Secrets

run_id: ContextVar[int | None] = ContextVar("run_id", default=None)


class JsonLines(logging.Formatter):
    def __init__(self, secrets: Secrets) -> None:
        super().__init__()
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "source": record.name,
            "run": run_id.get(),
            "message": self._secrets.mask(record.getMessage()),
            "traceback": self._secrets.mask(self.formatException(record.exc_info))
            if record.exc_info
            else None,
        }
        return json.dumps(
            {key: value for key, value in entry.items() if value is not None}, ensure_ascii=False
        )


def start_logging(secrets: Secrets, stream: TextIO = sys.stderr) -> None:
    handler = logging.StreamHandler(stream)
    handler.setFormatter(JsonLines(secrets))
    # Below WARNING, the libraries log every request with its token.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("bot").setLevel(logging.INFO)
    logging.captureWarnings(True)

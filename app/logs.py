"""Logs on standard error: a JSON object a line, or plain text when a person is watching."""

import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from pydantic_core import to_json

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def fields(**values: object) -> dict[str, Any]:
    """Pass this as `extra`, to give a line further fields."""
    return {"fields": values}


def _fields_of(record: logging.LogRecord) -> dict[str, object]:
    found = {"request_id": id} if (id := request_id.get()) else {}
    return found | getattr(record, "fields", {})


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage().encode(errors="replace").decode(),
            **_fields_of(record),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info).encode(errors="replace").decode()
        return to_json(line, serialize_unknown=True).decode()


class PlainLines(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname}: " if record.levelno > logging.INFO else ""
        # `repr` keeps a user's control characters out of the terminal.
        details = "".join(f" {key}={value!r}" for key, value in _fields_of(record).items())
        return f"{self.formatTime(record, '%H:%M:%S')} {level}{record.message}{details}"


def configure(level: str) -> None:
    """`level` is for Foveate's own lines; libraries speak only of warnings."""
    handler = logging.StreamHandler()
    handler.setFormatter(PlainLines() if sys.stderr.isatty() else JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("foveate").setLevel(level.upper())
    logging.captureWarnings(True)
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False  # no line shows them

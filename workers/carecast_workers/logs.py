"""Structured logs: one JSON object a line on standard error, with nothing of any patient."""

import json
import logging
import threading
from datetime import UTC, datetime

from carecast_workers.failures import describe, trace


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # Other libraries may fill a message with an exception's text, or with the data itself.
        trusted = record.name.startswith(("carecast", "celery.worker.consumer", "kombu"))
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage() if trusted else str(record.msg).strip(),
            **getattr(record, "fields", {}),
        }
        if record.name == "py.warnings":
            # Its place and its class.
            entry["message"] = ": ".join(record.getMessage().split(": ")[:2])
        if record.exc_info and (error := record.exc_info[1]):
            entry |= {"error": describe(error), "trace": trace(error)}
        return json.dumps(entry, default=str)


def configure(level: int = logging.INFO) -> None:
    """Log as a server does. Pass figures as `extra={"fields": {...}}`."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("carecast").setLevel(level)
    logging.getLogger("carecast_workers").setLevel(level)
    logging.captureWarnings(True)
    threading.excepthook = lambda failed: logging.getLogger(__name__).error(
        "a thread failed", exc_info=failed.exc_value
    )

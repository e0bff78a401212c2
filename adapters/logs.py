"""Log set-up: readable on a terminal, one JSON object a line anywhere else, and always redacted."""

import logging
import sys
import time
from collections import Counter
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

from adapters.redaction import redact_tokens
from adapters.text import printable

_REPEATS_A_MINUTE = 100


class _Repeats(logging.Filter):
    """Strangers and outages can cause the same warning without end, and the log may share the ledger's disk."""

    def __init__(self) -> None:
        super().__init__()
        self._minute = 0.0
        self._seen: Counter[str] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        if time.monotonic() - self._minute > 60:
            self._minute, self._seen = time.monotonic(), Counter()
        name = record.msg["event"] if isinstance(record.msg, dict) else f"{record.name}:{record.lineno}"
        self._seen[name] += 1
        if self._seen[name] == _REPEATS_A_MINUTE and isinstance(record.msg, dict):
            record.msg["note"] = "more of these are left out for up to a minute"
        return self._seen[name] <= _REPEATS_A_MINUTE


def _clean(_logger: Any, _method: str, event: EventDict) -> EventDict:
    return {
        key: value if isinstance(value, int | float | None) else printable(redact_tokens(str(value)))
        for key, value in event.items()
    }


def configure_logging(level: int = logging.INFO) -> None:
    stamps: list[Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
    ]
    renderer: Processor = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    formatter = structlog.stdlib.ProcessorFormatter
    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(_Repeats())
    handler.setFormatter(
        formatter(
            foreign_pre_chain=stamps,
            processors=[
                formatter.remove_processors_meta,
                structlog.processors.format_exc_info,
                _clean,
                renderer,
            ],
        )
    )
    # Libraries stay at WARNING or above: their INFO lines narrate every HTTP request.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.captureWarnings(True)
    ours = logging.getLogger("signalbox")
    ours.setLevel(level)
    structlog.configure(
        processors=[*stamps, _capture_exception, formatter.wrap_for_formatter],
        logger_factory=lambda *_: ours,
        wrapper_class=structlog.make_filtering_bound_logger(level),
    )


def _capture_exception(_logger: Any, _method: str, event: EventDict) -> EventDict:
    if event.get("exc_info") is True:
        event["exc_info"] = sys.exc_info()
    return event

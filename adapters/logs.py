"""Log set-up: readable on a terminal, one JSON object a line anywhere else, and always redacted."""

import logging
import sys
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

from adapters.redaction import redact
from adapters.text import printable


def _clean(_logger: Any, _method: str, event: EventDict) -> EventDict:
    return {
        key: value if isinstance(value, int | float | None) else printable(redact(str(value)))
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

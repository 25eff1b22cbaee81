"""The service's log names a case by its number, never by a name, an ID or a UID."""

import json
import logging
import sys
import threading
import traceback
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from nacrad.imaging.dicom.files import silence_libraries


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info and record.exc_info[1]
        # Other libraries' messages about an error can quote a URL or a value.
        own = record.name.startswith("nacrad") or not error
        message = record.getMessage() if own else f"{record.name} failed"
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": f"{message}: {without_values(error)}." if error else message,
        }
        if not self._as_json:
            return " ".join(line.values())
        return json.dumps(line | ({"case": record.case} if hasattr(record, "case") else {}))


def configure(log_format: str, quiet: bool = False) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(log_format == "json"))
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("nacrad_service").setLevel(logging.ERROR if quiet else logging.INFO)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    logging.getLogger("urllib3").setLevel(logging.ERROR)
    logging.captureWarnings(True)
    threading.excepthook = lambda crash: logging.getLogger(__name__).error(
        "The thread %r died", crash.thread and crash.thread.name, exc_info=crash.exc_value
    )
    silence_libraries()


def of_case(log: logging.Logger, case_id: int) -> "logging.LoggerAdapter[logging.Logger]":
    return _CaseLog(log, {"case": case_id})


class _CaseLog(logging.LoggerAdapter[logging.Logger]):
    def process(self, msg: Any, kwargs: Any) -> tuple[str, Any]:
        return f"Case {(self.extra or {})['case']}{msg}", kwargs | {"extra": self.extra}


def without_values(error: BaseException) -> str:
    """Return an error's type and place, but not its message, which could quote patient data."""
    places = traceback.extract_tb(error.__traceback__)[-1:]
    where = "".join(f" at {Path(place.filename).name}:{place.lineno}" for place in places)
    reason = getattr(error, "strerror", None) or getattr(error, "sqlite_errorname", None)
    return f"{type(error).__name__}{where}" + (f" ({reason})" if reason else "")

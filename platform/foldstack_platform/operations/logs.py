"""Log lines, as JSON or as text, with every secret taken out. Settings load this, so it imports no model."""

import json
import logging
import re
from datetime import UTC, datetime

_SLASH = "(?:/|%2F)"  # a link may be quoted inside another, as a login page's ?next=
SECRETS = re.compile(
    "|".join(
        [
            rf"({_SLASH}(?:join|reset{_SLASH}key|confirm-email){_SLASH})[^\s/'\"]+",
            r"(\bfs_)[\w-]{20,}",
            r"(\bBearer )[\w.~+/=-]+",
            r"(://[^\s/:@]*:)[^\s/]+(?=@)",
            r"(\b(?:password|secret|signature)=)[^\s&'\"]+",
        ]
    ),
    re.IGNORECASE,
)


def redact(text: str) -> str:
    return SECRETS.sub(lambda match: f"{match[match.lastindex or 0]}[hidden]", text)


class TextFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


class JsonFormatter(logging.Formatter):
    """One object a line. A call adds keys of its own with `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps({key: redact(value) if isinstance(value, str) else value for key, value in line.items()})

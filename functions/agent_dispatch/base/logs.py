"""Structured logs, and the redaction that everything shown or stored passes through."""

import json
import logging
import re
import sys
from typing import Any

log = logging.getLogger("agent_dispatch")
log.addHandler(logging.NullHandler())

_TOKEN_SHAPES = re.compile(
    r"gh[pousr]_[A-Za-z0-9._-]{20,}|github_pat_\w{20,}|AIza[\w-]{30,}|\b(?:sk-|cog_|crsr_|grok_)[\w-]{20,}"
    r"|\bAKIA[A-Z0-9]{16}|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?"
)
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SHORTEST_SECRET = 6  # Anything shorter would blank out ordinary words.
_secrets: set[str] = set()


def remember_secret(value: str) -> None:
    if len(value) >= _SHORTEST_SECRET:
        _secrets.add(value)


def has_secret(text: str) -> bool:
    """One of our own credentials. What merely has the shape of one may be a test's example."""
    return any(secret in text for secret in _secrets)


def redact(text: str) -> str:
    """Blanks our own credentials, and whatever has the shape of someone else's."""
    for secret in sorted(_secrets, key=len, reverse=True):  # One may be part of another.
        text = text.replace(secret, "[redacted]")
    return _TOKEN_SHAPES.sub("[redacted]", text)


def printable(text: str) -> str:
    """Fit for a terminal: without secrets, control sequences, changes of direction or half characters."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", redact(text).replace("\r\n", "\n"))


def detail(message: str, said: str | None, url: str | None) -> str:
    """An event's sentence for a terminal, with the provider's words on the same line and its address last."""
    quoted = f'The provider said: "{" ".join(said.split())}"' if said else None
    return " ".join(filter(None, (message, quoted, url)))


def emit(event: str, message: str, level: int = logging.INFO, **fields: Any) -> None:
    """Logs one entry. Alerts match on `event`."""
    if log.isEnabledFor(level):
        known = {name: value for name, value in fields.items() if value is not None}
        log.log(level, "%s", message, extra={"fields": {"event": event, **known}})


class JsonFormatter(logging.Formatter):
    """One object a line, with the keys that Cloud Logging reads."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {"severity": record.levelname, "message": redact(super().format(record))}
        return json.dumps(entry | getattr(record, "fields", {}), default=str)


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = getattr(record, "fields", {})
        subject = fields.get("repository", "") + (f"#{fields['issue']}" if "issue" in fields else "")
        reason = f"({fields['reason']})" if "reason" in fields else None
        text = detail(super().format(record), fields.get("said"), fields.get("url"))
        return printable(" ".join(filter(None, (self.formatTime(record, "%H:%M:%S"), subject, reason, text))))


def log_to_stderr(formatter: logging.Formatter, level: int = logging.INFO) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(formatter)
    log.handlers = [handler]
    log.propagate = False
    log.setLevel(level)

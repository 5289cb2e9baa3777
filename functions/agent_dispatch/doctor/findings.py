"""What `doctor` finds, and how an error becomes a finding."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from agent_dispatch.base.errors import DispatchError, QuotaSpent
from agent_dispatch.base.logs import redact
from agent_dispatch.controller.events import provider_words
from agent_dispatch.core.reasons import clock_time

Status = Literal["ok", "warning", "failure", "unverified", "skipped"]
Topic = Literal[
    "policy",
    "store",
    "sweeps",
    "credentials",
    "permissions",
    "webhook",
    "notifications",
    "repository",
    "file",
    "labels",
    "lane",
    "ci",
]


@dataclass(frozen=True)
class CheckResult:
    check: Topic
    status: Status
    message: str
    fix: str | None = None
    repository: str | None = None
    lane: str | None = None


@dataclass(frozen=True)
class Check:
    """Writes down the findings on one subject."""

    topic: Topic
    findings: list[CheckResult] = field(default_factory=list)
    repository: str | None = None
    lane: str | None = None

    def about(self, topic: Topic, repository: str | None = None, lane: str | None = None) -> "Check":
        return Check(topic, self.findings, repository, lane)

    def ok(self, message: str) -> None:
        self._add("ok", message)

    def warn(self, message: str, fix: str | None = None) -> None:
        self._add("warning", message, fix)

    def fail(self, message: str, fix: str) -> None:
        self._add("failure", message, fix)

    def cannot_verify(self, message: str) -> None:
        self._add("unverified", message)

    def skip(self, message: str) -> None:
        self._add("skipped", message)

    def _add(self, status: Status, message: str, fix: str | None = None) -> None:
        self.findings.append(
            CheckResult(self.topic, status, redact(message), fix and redact(fix), self.repository, self.lane)
        )

    @contextmanager
    def trying(self, usual_fix: str) -> Iterator[None]:
        """An error ends the block as a failure, and the other checks go on."""
        try:
            yield
        except DispatchError as error:
            self.fail(*cause_and_fix(error, usual_fix))


def cause_and_fix(error: DispatchError, usual_fix: str) -> tuple[str, str]:
    """Our errors of more than one sentence end with their fix."""
    if isinstance(error, QuotaSpent):
        return "GitHub's rate limit is reached.", f"Run doctor again after {clock_time(error.until)}."
    cause, _, fix = str(error).rpartition(". ")
    if not (cause and fix[:1].isupper()) or fix.count(")") > fix.count("("):
        cause, fix = str(error), usual_fix
    else:
        cause, fix = f"{cause}.", usual_fix if "agent-dispatch doctor" in fix else fix
    said = provider_words(getattr(error, "said", None), 300)
    return f'{cause} The provider said: "{said}"' if said else cause, fix

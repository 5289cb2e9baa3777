"""What the base branch says about a pull request's checks: whose fault a failure is, and what CI should have run."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from agent_dispatch.core.pull_request.observed import OnBase
from agent_dispatch.github.pull_checks import CI_EVENTS, Report


@dataclass(frozen=True)
class BaseCommit:
    at: datetime
    reports: Sequence[Report]


@dataclass(frozen=True)
class _Verdict:
    at: datetime
    failed: bool


def _verdicts(failure: Report, history: Sequence[BaseCommit]) -> list[_Verdict]:
    """Newest first. A commit on which the job is running, was skipped or was cancelled has none."""
    verdicts = []
    for commit in history:
        ended = [x for x in commit.reports if x.job == failure.job and x.check.state in ("passed", "failed")]
        if ended:
            verdicts.append(_Verdict(commit.at, max(ended, key=lambda each: each.id).check.state == "failed"))
    return verdicts


def is_enough(failure: Report, history: Sequence[BaseCommit], committed_at: datetime) -> bool:
    """Whether older commits of the base could change nothing in `on_base`."""
    return any(verdict.failed or verdict.at < committed_at for verdict in _verdicts(failure, history))


def on_base(failure: Report, history: Sequence[BaseCommit], committed_at: datetime) -> OnBase | None:
    """`history` is newest first, and `committed_at` dates the head. A fix from before the head is no excuse."""
    verdicts = _verdicts(failure, history)
    if verdicts and verdicts[0].failed:
        return "fails"
    for fix, before in pairwise(verdicts):
        if before.failed:
            was_broken = before.at <= (failure.check.ended_at or committed_at)
            return "mended" if was_broken and fix.at >= committed_at else None
    return None


def has_ci_started(head: Collection[Report], base: Collection[Report]) -> bool:
    """A check that reports on pull requests alone, such as a CLA bot's, is not taken for CI."""
    outside = {each.job for each in base if not each.workflow}
    return any(each.job in outside or (each.event in CI_EVENTS and each.check.state != "skipped") for each in head)

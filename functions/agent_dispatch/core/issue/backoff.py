"""How a call that failed waits for its next try."""

from datetime import datetime, timedelta

from agent_dispatch.core.issue.record import Backoff

#: A failure is tried again at once, and then after a time that grows up to a limit.
_PASSING = timedelta(minutes=1), 2, timedelta(minutes=15)
_PERMANENT = timedelta(minutes=15), 4, timedelta(days=1)
_FAILURES_BEFORE_PARKING = 3


def must_wait(backoff: Backoff | None, digest: str, now: datetime) -> bool:
    return backoff is not None and backoff.digest == digest and now < backoff.until


def set_back(
    earlier: Backoff | None, digest: str, message: str, now: datetime, *, permanent: bool, at_once: bool = True
) -> Backoff:
    """Without `at_once`, the first failure counts as the second."""
    failures = earlier.failures + 1 if earlier else 1 if at_once else 2
    first, growth, longest = _PERMANENT if permanent else _PASSING
    wait = min(first * growth ** min(failures - 2, 8), longest) if failures > 1 else timedelta()
    return Backoff(digest, failures, now + wait, permanent and failures >= _FAILURES_BEFORE_PARKING, message)

"""A subscription's limit is a wait. When it resets, a round goes on from the work that was kept."""

from datetime import datetime, timedelta

from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.pull_request.record import Resumption
from agent_dispatch.core.reasons import Condition, Reason, clock_time

_MOST_RESUMPTIONS = 3
#: The longest limits are weekly.
_LONGEST_WAIT = timedelta(days=8)


def reached(attempt: Attempt, session_id: str, resets_at: datetime | None, ended_at: datetime) -> Attempt:
    """The time is judged from the session's end, since the dispatcher may have slept through the wait."""
    if resets_at is None or not ended_at < resets_at <= ended_at + _LONGEST_WAIT:
        return attempt.following(resumption=None)
    attempt = attempt.with_report(resets_at=resets_at)
    last, resumption = attempt.follow_up.last, attempt.follow_up.resumption
    earlier = resumption.sessions if resumption and last and last.resumes else ()
    sessions = tuple(dict.fromkeys([*earlier, session_id]))
    if len(sessions) > _MOST_RESUMPTIONS:
        return attempt.following(resumption=None)
    return attempt.following(resumption=Resumption(resets_at, sessions, last.asked_for if last else ()))


def awaited(attempt: Attempt) -> Resumption | None:
    return attempt.follow_up.resumption if attempt.report.fault == "usage_limit" else None


def waiting(resumption: Resumption) -> Condition:
    message = f"The agent reached its subscription's limit, and goes on by itself at {clock_time(resumption.at)}."
    return Condition(Reason.USAGE_LIMIT, message, resumption.at)


def given_up(attempt: Attempt) -> Condition:
    """For a limit that is not waited out."""
    when = (
        f"It resets at {clock_time(attempt.report.resets_at)}" if attempt.report.resets_at else "Its end is not known"
    )
    message = f"The agent reached its subscription's limit. {when}, and the work does not go on by itself."
    return Condition(Reason.SESSION_FAILED, message)

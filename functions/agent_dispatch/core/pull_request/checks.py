"""What a pull request's checks come to: which count, which are the agent's to mend, and how long it waits for more."""

from dataclasses import replace
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from agent_dispatch.core.policy.dispatch import FollowUpPolicy
from agent_dispatch.core.pull_request.observed import Check, CheckState, PullStatus

#: After a failure, the other checks get this long to end, so that one round has all of the failures.
_WAIT_FOR_THE_REST = timedelta(hours=1)


def with_ignored(pull: PullStatus, rules: FollowUpPolicy) -> PullStatus:
    """Only `*` is special in a pattern, since brackets are common in the names of jobs."""
    patterns = [each.strip().lower().replace("[", "[[]").replace("?", "[?]") for each in rules.ignore_checks]

    def is_ignored(check: Check) -> bool:
        names = [check.name, check.workflow, f"{check.workflow} / {check.name}"] if check.workflow else [check.name]
        return any(fnmatchcase(name.lower(), pattern) for name in names for pattern in patterns)

    if pull.checks is None:
        return pull
    return replace(pull, checks=tuple(replace(check, ignored=is_ignored(check)) for check in pull.checks))


def in_state(pull: PullStatus, *states: CheckState) -> list[Check]:
    return [check for check in pull.checks or () if check.state in states and not check.ignored]


def is_for_the_agent(check: Check) -> bool:
    """Of another service's check there is no log to send, so it must be required to be worth a round."""
    return check.required or check.workflow is not None


def failed(pull: PullStatus) -> list[Check]:
    """By the change's fault. The earliest comes first, since a job that sums up others fails after them."""
    own = [check for check in in_state(pull, "failed") if check.on_base is None and is_for_the_agent(check)]
    return sorted(own, key=lambda check: (check.ended_at or pull.committed_at, check.required))


def mended_on_base(pull: PullStatus) -> list[Check]:
    return [check for check in in_state(pull, "failed") if check.on_base == "mended" and is_for_the_agent(check)]


def awaited_until(pull: PullStatus, now: datetime) -> datetime | None:
    """Set while a failure waits for checks that are still running."""
    failures = [*failed(pull), *mended_on_base(pull)]
    if not (failures and in_state(pull, "running")):
        return None
    until = min(check.ended_at or pull.committed_at for check in failures) + _WAIT_FOR_THE_REST
    return until if now < until else None

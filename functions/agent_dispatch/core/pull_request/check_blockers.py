"""What stands in a pull request's way among its checks, apart from failures that are causes of a round."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.pull_request import checks
from agent_dispatch.core.pull_request.blocker import Blocker, Party, expected
from agent_dispatch.core.pull_request.causes import named
from agent_dispatch.core.pull_request.checks import in_state
from agent_dispatch.core.pull_request.next_round import Reading
from agent_dispatch.core.pull_request.observed import Check, PullStatus
from agent_dispatch.core.reasons import Reason

_UNREADABLE = "Its pull request's checks cannot be read. `agent-dispatch doctor` names the permission."
_NOT_STARTED = (
    "CI did not run: {} cannot start on a push made with the workflow's own token. Push a commit to start it, and set "
    "the secret `AGENT_PR_TOKEN` for next time. If that is no CI, add it to `follow_up.ignore_checks`."
)
_NOTHING_PASSED = "CI did not run: no check has passed, and {} did not start or was skipped. Run it, or test by hand."
_MISSING = "These required checks have not reported: {}."


def _names(found: Iterable[Check]) -> str:
    return named(check.name for check in found)


def for_people(attempt: Attempt, pull: PullStatus, reading: Reading) -> Iterator[Blocker]:
    """No agent can mend these."""
    if pull.checks is None:
        yield Blocker(Reason.IN_REVIEW, _UNREADABLE, Party.PERSON)
    if held := in_state(pull, "needs_approval"):
        message = f"These wait for someone to approve them on the pull request: {_names(held)}."
        yield Blocker(Reason.CHECKS_NEED_APPROVAL, message, Party.PERSON)
    for message in _failures_for_people(pull):
        yield Blocker(Reason.CHECKS_FAILING, message, Party.PERSON)


def _failures_for_people(pull: PullStatus) -> Iterator[str]:
    failed = in_state(pull, "failed")
    if unpaid := in_state(pull, "billing_stop"):
        yield f"GitHub did not run {_names(unpaid)}, because of the account's billing."
    if excused := [check for check in failed if check.on_base == "fails"]:
        yield f"These checks fail on the base branch too: {_names(excused)}. Mend them there."
    if outside := [check for check in failed if check.on_base != "fails" and not checks.is_for_the_agent(check)]:
        yield (
            f"These checks fail: {_names(outside)}. They are neither required nor from Actions, so the agent is not "
            "sent back. If they do not matter, add them to `follow_up.ignore_checks`."
        )
    if asking := in_state(pull, "action_required"):
        words = [note for check in asking for note in check.notes[:2]]
        yield f"{_names(asking)} asks for action" + (f": {named(words, longest=300)}." if words else ". See its page.")
    # A job that fails cancels the rest of its matrix, and is what needs mending.
    failed_runs = {check.run_id for check in failed if check.run_id}
    if cancelled := [check for check in in_state(pull, "cancelled") if check.run_id not in failed_runs]:
        yield f"These checks were cancelled: {_names(cancelled)}. Run them again."


def unfinished(attempt: Attempt, pull: PullStatus, reading: Reading) -> Iterator[Blocker]:
    changed_at, now = attempt.followed_pull.changed_at, reading.now
    if running := in_state(pull, "running"):
        message = f"These checks are running: {_names(running)}."
        yield expected(Reason.CHECKS_RUNNING, message, Party.GITHUB, changed_at, now)
    if missing := in_state(pull, "missing"):
        yield from _missing(missing, attempt, pull, reading)
    yield from _not_run(attempt, pull, reading)


def _grace_ends(attempt: Attempt, reading: Reading) -> datetime | None:
    """Set while checks may yet begin."""
    ends = (attempt.followed_pull.head_at or reading.now) + timedelta(minutes=reading.policy.pull_request_grace_minutes)
    return ends if reading.now < ends else None


def _missing(missing: list[Check], attempt: Attempt, pull: PullStatus, reading: Reading) -> Iterator[Blocker]:
    message = _MISSING.format(_names(missing))
    if pull.unseen:  # They may be among what is hidden, so `unseen` names them.
        if ends := _grace_ends(attempt, reading):
            yield Blocker(Reason.CHECKS_RUNNING, message, Party.GITHUB, ends)
        return
    wait = expected(Reason.CHECKS_RUNNING, message, Party.GITHUB, attempt.followed_pull.changed_at, reading.now)
    overdue = f"{message} See whether their workflows run for this branch and these paths."
    yield wait if wait.until else Blocker(Reason.CHECKS_NOT_RUN, overdue, Party.PERSON)


def _not_run(attempt: Attempt, pull: PullStatus, reading: Reading) -> Iterator[Blocker]:
    if pull.checks is None or pull.conflicts:  # A conflict starts no `pull_request` workflow, and is the thing to mend.
        return
    not_started, idle = in_state(pull, "not_started"), in_state(pull, "absent", "skipped")
    nothing_ran = all(check.ignored or check in idle for check in pull.checks)
    ends = _grace_ends(attempt, reading)
    if ends and (nothing_ran or in_state(pull, "not_started", "absent")):
        yield Blocker(Reason.CHECKS_RUNNING, "No CI has reported on its pull request yet.", Party.GITHUB, ends)
    elif not_started:
        yield Blocker(Reason.CHECKS_NOT_RUN, _NOT_STARTED.format(_names(not_started)), Party.PERSON)
    elif nothing_ran and idle:
        yield Blocker(Reason.CHECKS_NOT_RUN, _NOTHING_PASSED.format(_names(idle)), Party.PERSON)


def _all_pass(pull: PullStatus) -> bool:
    harmless = in_state(pull, "passed", "skipped", "absent", "missing")
    return bool(in_state(pull, "passed")) and all(check.ignored or check in harmless for check in pull.checks or ())


def unseen(attempt: Attempt, pull: PullStatus, reading: Reading) -> Iterator[Blocker]:
    if not pull.unseen:
        return
    hidden = list(pull.unseen)
    if missing := in_state(pull, "missing"):
        hidden.append(f"the required {_names(missing)}")
    opening = "The visible checks pass. " if _all_pass(pull) else ""
    message = f"{opening}Not seen: {'; '.join(hidden)}. Look at those on the pull request."
    yield Blocker(Reason.PARTLY_SEEN, message, Party.PERSON)


def verdict(pull: PullStatus) -> str:
    """For a pull request with nothing in its way."""
    ignored = [check for check in pull.checks or () if check.ignored and check.state != "passed"]
    if in_state(pull, "passed"):
        return "Its checks pass, apart from ignored ones." if ignored else "Its checks pass."
    return "No checks ran but ignored ones." if pull.checks else "No checks ran. The repository shows no CI."


def notes(pull: PullStatus) -> Iterator[str]:
    if ignored := [x for x in pull.checks or () if x.ignored and x.state not in ("passed", "skipped")]:
        yield f"Ignored, and not passing: {_names(ignored)}."
    if in_state(pull, "passed") and (idle := in_state(pull, "absent", "skipped")):
        yield f"Skipped or not started: {_names(idle)}."

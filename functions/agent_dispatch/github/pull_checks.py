"""From all that was reported on a commit to the checks that stand. The same for GraphQL's account and REST's."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from agent_dispatch.core.pull_request.observed import Check, CheckState

ACTIONS = "github-actions"
#: The events for which a workflow tests a commit. `pull_request_target` runs the base's code, as a labeller does.
CI_EVENTS = ("push", "pull_request")
_STATES: dict[str, CheckState] = {
    "success": "passed",
    **dict.fromkeys(("neutral", "skipped"), "skipped"),
    **dict.fromkeys(("failure", "error", "timed_out", "startup_failure"), "failed"),
    **dict.fromkeys(("action_required", "waiting"), "needs_approval"),
    **dict.fromkeys(("queued", "in_progress", "pending", "requested", "expected"), "running"),
}
_BILLING = re.compile(r"billing|spending limit|account payments|budget", re.IGNORECASE)
_TIMED_OUT = "exceeded the maximum execution time"
_LONGEST_NOTE = 2000


def state_of(word: str) -> CheckState:
    """Of a conclusion, or of the status where there is none yet. One that we do not know is no verdict."""
    return _STATES.get(word.lower(), "cancelled")


def state_of_job(state: CheckState, notes: Collection[str], *, began: bool) -> CheckState:
    """Actions concludes `failure` for an unpaid bill, and `cancelled` for a job that passed its time limit."""
    if state == "failed" and not began and any(map(_BILLING.search, notes)):
        return "billing_stop"
    if state == "cancelled" and began and any(_TIMED_OUT in note for note in notes):
        return "failed"
    return state


def notes_of(texts: Iterable[str | None]) -> tuple[str, ...]:
    whole = (text.strip() for text in texts if text and text.strip())
    # Cut between words, since half a secret would no longer be recognised as one.
    return tuple(
        x if len(x) <= _LONGEST_NOTE else re.sub(r"^\S*", "", x[:_LONGEST_NOTE][::-1])[::-1] + "[...]" for x in whole
    )


@dataclass(frozen=True)
class Report:
    """A check run, a job, a commit status or a whole workflow run. It may be superseded."""

    check: Check
    id: int = 0
    #: Empty for a commit status.
    app: str = ""
    #: The workflow's file name, and what started its run.
    workflow: str = ""
    event: str = ""

    @property
    def job(self) -> tuple[str, str, str]:
        """What makes it the same check on another commit."""
        return self.app, self.workflow, self.check.name


def is_an_agents(workflow: str, event: str, own_workflows: Collection[str]) -> bool:
    """A lane's run, or one of Copilot's, such as its code review. CodeQL's runs are `dynamic` too, and are checks."""
    return workflow in own_workflows or (event == "dynamic" and "copilot" in workflow.lower())


def standing(reports: Collection[Report], runs: Collection[Report]) -> list[Report]:
    """A newer run of the same workflow and event replaces the older one whole. No other run or job replaces any."""
    newest = {(run.workflow, run.event): run for run in sorted(runs, key=lambda run: run.id)}
    outside = {each.job: each for each in sorted(reports, key=lambda each: each.id) if each.check.run_id is None}
    found = list(outside.values())
    for run in newest.values():
        jobs = _without_earlier_tries([each for each in reports if each.check.run_id == run.id], run)
        found += [*jobs, run] if _says_more(run, jobs) else jobs
    # A run can begin between the reading of one list and the next.
    listed = {None, *(run.id for run in runs)}
    return found + [each for each in reports if each.check.run_id not in listed]


def _without_earlier_tries(jobs: list[Report], run: Report) -> list[Report]:
    """Two jobs of a matrix can share a name. But if one of them had failed or been cancelled, so would their run."""
    if run.check.state not in ("passed", "running"):
        return jobs
    last_id = {job.check.name: job.id for job in sorted(jobs, key=lambda job: job.id)}
    return [job for job in jobs if job.check.state not in ("failed", "cancelled") or job.id == last_id[job.check.name]]


def _says_more(run: Report, jobs: list[Report]) -> bool:
    """No job shows that a run is held for approval, could not start, or has jobs still to be created."""
    shown = {job.check.state for job in jobs}
    if run.check.state == "passed" or run.check.state in shown:
        return False
    if run.check.state in ("running", "needs_approval"):
        return True
    return shown <= {"passed", "skipped"} and (run.check.state != "skipped" or not jobs)


def with_required(reports: Collection[Report], required: Collection[str]) -> list[Check]:
    """GitHub shows nothing for a required check that has not reported."""
    checks = [replace(each.check, required=each.check.required or each.check.name in required) for each in reports]
    missing = sorted(set(required) - {check.name for check in checks})
    return [*checks, *(Check(name, "missing", required=True) for name in missing)]

"""From all that was reported on a commit to the checks that stand. The same for GraphQL's account and REST's."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from agent_dispatch.core.pull_request.observed import Check, CheckState

_STATES: dict[str, CheckState] = {
    **dict.fromkeys(("success", "neutral", "skipped"), "passed"),
    **dict.fromkeys(("failure", "error", "timed_out", "startup_failure"), "failed"),
    **dict.fromkeys(("action_required", "waiting"), "needs_approval"),
    **dict.fromkeys(("queued", "in_progress", "pending", "requested", "expected"), "running"),
}
_BILLING = re.compile(r"billing|spending limit|account payments|budget", re.IGNORECASE)
_LONGEST_NOTE = 2000


def state_of(word: str) -> CheckState:
    """Of a conclusion, or of the status where there is none yet. One that we do not know is no verdict."""
    return _STATES.get(word.lower(), "cancelled")


def notes_of(texts: Iterable[str | None]) -> tuple[str, ...]:
    whole = (text.strip() for text in texts if text and text.strip())
    # Cut between words, since half a secret would no longer be recognised as one.
    return tuple(
        x if len(x) <= _LONGEST_NOTE else re.sub(r"^\S*", "", x[:_LONGEST_NOTE][::-1])[::-1] + "[...]" for x in whole
    )


def is_about_billing(notes: Iterable[str]) -> bool:
    return any(map(_BILLING.search, notes))


@dataclass(frozen=True)
class Report:
    """A check run, a job, a commit status or a whole workflow run. It may be superseded."""

    check: Check
    id: int = 0
    #: Empty for a commit status.
    app: str = ""
    #: The workflow's file name.
    workflow: str = ""
    run_id: int | None = None
    required: bool = False


def latest(reports: Iterable[Report], own_workflows: Collection[str]) -> list[Report]:
    ordered = sorted((each for each in reports if each.workflow not in own_workflows), key=lambda each: each.id)
    return list({(each.app, each.workflow, each.check.name): each for each in ordered}.values())


def unexplained(runs: Iterable[Report], reports: Collection[Report], own_workflows: Collection[str]) -> list[Report]:
    """The runs whose state no job shows: held for approval, unable to start, or with jobs still to be created."""
    shown = {(each.run_id, each.check.state) for each in reports}
    with_jobs = {each.run_id for each in reports}

    def says_more(run: Report) -> bool:
        if run.check.state == "passed" or (run.run_id, run.check.state) in shown:
            return False
        return run.run_id not in with_jobs or run.check.state == "running"

    return [run for run in latest(runs, own_workflows) if says_more(run)]


def judge(
    reports: Collection[Report], runs: Collection[Report], required: Collection[str], base: Iterable[Report]
) -> tuple[Check, ...]:
    """`reports` and `base` are the `latest` of the head and of the base, and `runs` the head's `unexplained` ones."""
    missing = sorted(set(required) - {each.check.name for each in reports})
    all_count = not required and not any(each.required for each in reports)
    broken = {each.check.name for each in base if each.check.state == "failed"}

    def judged(check: Check, counts: bool) -> Check:
        return replace(check, counts=counts, fails_on_base=check.state == "failed" and check.name in broken)

    # GitHub does not say which run would bring a required check, so any may be the one that keeps it away.
    states = {run.check.state for run in runs}
    awaited: CheckState = "needs_approval" if "needs_approval" in states else "running"
    return (
        *(judged(each.check, all_count or each.required or each.check.name in required) for each in reports),
        *(judged(run.check, all_count or bool(missing)) for run in runs),
        *(Check(name, awaited) for name in missing),
    )

"""No fault in one issue or repository keeps another's work waiting for more than an hour. From the fakes alone."""

from datetime import timedelta

from tests.simulation.budgets import may_close
from tests.simulation.people import DISP
from tests.simulation.safety import admissible_at

HOUR = timedelta(hours=1)
_REFUSALS_BEFORE_PAUSE = 3


def kept_waiting(sim):
    """The sound issues that nothing true keeps from their first start."""
    return [issue for issue in sim.people.issues if _is_due(sim, issue) and _has_room(sim, issue.repo)]


def _is_due(sim, issue):
    if issue.gone or issue in sim.troubles.ever or issue.repo in sim.troubles.ever or issue.closed_by:
        return False
    if sim.step_rules.judges(issue):  # It may wait for a relative's fault.
        return False
    tried = _was_begun(issue) or issue in sim.people.moved
    return not tried and admissible_at(issue, len(issue.history) - 1)


def _was_begun(issue):
    return any(name == DISP for _, name, _ in issue.label_changes)


def _has_room(sim, repo):
    # An issue whose start has begun keeps its review slot while it cannot be read: its pull request may be open.
    unread = {x for x in repo.issues.values() if x in sim.troubles.now and (_was_begun(x) or sim.people.sessions(x))}
    held = len(unread | {x for x in repo.issues.values() if DISP in x.labels and x.state == "open" and not x.gone})
    busy = sim.policy.ci_backpressure.enabled and any(
        x.workflow.file == "ci.yml" for x in repo.unfinished_runs.values()
    )
    return held < sim.policy.max_in_flight and not busy and any(_is_open(sim, lane) for lane in sim.policy.lanes)


def _is_open(sim, lane):
    """A lane that has itself refused or failed may be paused. What it said to a troubled repository is no excuse."""
    sessions = sim.sandbox.agents[lane.provider].sessions
    creates = [told for provider, told in sim.creates if provider == lane.provider]
    failures = sum(session in sim.people.excused for session in sessions) + creates.count("unknown")
    # A worker that died just before its create has used up a start too, since nobody can know that.
    # So has a session that woke after a retry, and was adopted as a new attempt.
    starts = len(creates) + sim.faults.counts["crashes in a start"] + len(sim.people.woken.keys() & set(sessions))
    return (
        sum(session.alive for session in sessions) < lane.max_concurrent_tasks
        and starts < (lane.max_daily_tasks or starts + 1)
        and not may_close(sim, lane)
        and creates.count("refused") < _REFUSALS_BEFORE_PAUSE
        and failures < (lane.max_consecutive_failures or failures + 1)
    )

"""Exact counts for an idle sweep, a start and a burst, in a small repository and a large one."""

from dataclasses import dataclass, replace
from datetime import timedelta

from agent_dispatch.controller.context import FILL
from agent_dispatch.core.model.control_records import Pause
from agent_dispatch.core.render.comment import STATUS_MARK
from agent_dispatch.store.tables import PAUSES, REPOSITORIES
from tests.benchmarks.deployment import MEMORY, Cost, Deployment

#: Open issues, and finished sessions.
SMALL, LARGE = (300, 250), (10_000, 25_000)
#: Of a small parent, and of the largest.
STEPS = (3, 100)
LANES = ("actions", "jules")
#: Not for the automatic route, so that a repository can hold any number of them and still be idle.
_DISCUSSION = ("Thoughts on the roadmap, part {}", "What should the next release be about? Opinions are welcome.")
_ROOMY = {"max_daily_tasks": 8}


def add_history(site, issues, sessions, text=_DISCUSSION):
    """Old issues, and finished sessions. Every tenth session was ours, on an issue that is long gone."""
    webhooks, enabled = site.github.webhooks, site.github.webhooks.enabled
    webhooks.enabled = False
    for left in range(issues, 0, -1):
        age = timedelta(days=2, minutes=left)
        site.repo.open_issue(text[0].format(left), text[1], author="stranger", age=age)
    for left in range(sessions, 0, -1):
        marker = "" if left % 10 else f"[agent-dispatch {site.repo.full_name}#{10**6 + left} {left:010x}] "
        site.agent.add_session(f"{marker}Earlier work", repo=site.repo, age=timedelta(days=2, minutes=left)).finish()
    webhooks.enabled = enabled


def finish(site, issue):
    """The issue's session delivers, and its pull request is merged."""
    session = site.agent.sessions[-1]
    assert session.issue_number == issue.number
    pull = session.deliver()
    site.run(minutes=1)
    pull.merge()
    site.run(minutes=15)


def warm(lane, size, store=MEMORY):
    """After the first run and one whole attempt, with nothing queued. The schedules are left to the caller."""
    site = Deployment(lane, store=store, limits=_ROOMY if lane == "actions" else None, routing_labels=False)
    add_history(site, *size)
    site.tick("sweep")
    site.run(minutes=15)
    first = site.issue()
    site.run(minutes=15)
    finish(site, first)
    return site


def _is_shown(site, issue):
    labelled = site.runtime.policies.dispatch.dispatch_label in issue.labels
    return labelled and any(comment.body.startswith(STATUS_MARK) for comment in issue.comments)


def _without_heartbeat(site):
    return site.cost - Cost(0, site.store.tally["reads", "heartbeats"], site.store.tally["writes", "heartbeats"], 0)


def sweep(site):
    """One repository's scheduled sweep, from the task that the fan-out makes for it.

    The heartbeat is left out, since one sweep in ten minutes pays for it, whatever the number of repositories.
    """
    before = _without_heartbeat(site)
    site.invoke("sweep", replace(FILL, repository=site.repo.full_name.lower(), scheduled=True).to_json())
    return _without_heartbeat(site) - before


def idle(site):
    """The second of two sweeps, so that nothing has changed since the last."""
    for _ in range(2):
        site.clock.advance(minutes=30)
        cost = sweep(site)
    return cost


def start(site, route):
    """From the event to the label and comment, and then what the webhook for our own label costs."""
    if route == "manual":
        issue = site.issue(author="stranger")
        site.run(minutes=1)
    before = site.cost
    issue = site.approve(issue) if route == "manual" else site.issue()
    site.run(until=lambda: _is_shown(site, issue), minutes=1)
    assert _is_shown(site, issue)
    shown = site.cost
    site.run(minutes=1)
    costs = shown - before, site.cost - shown
    finish(site, issue)
    return costs


def _pause(site):
    pause = Pause("all", "everything", "owner", site.clock.now())
    PAUSES.save(site.store, pause)
    return lambda: site.store.transaction(lambda transaction: PAUSES.delete(transaction, pause))


def _fill_review(site):
    held = [site.issue(author="stranger", labels=["jules"]) for _ in range(4)]
    return lambda: [issue.close() for issue in held]


def _load_ci(site):
    runs = site.repo.add_runs(13, "queued")
    return lambda: [run.complete("success") for run in runs]


def _fill_lane(site):
    sessions = [site.agent.add_session(repo=site.repo) for _ in range(3)]
    return lambda: [session.finish() for session in sessions]


def _spend_the_day(site):
    for _ in range(_ROOMY["max_daily_tasks"] - site.events["running"]):
        start(site, "automatic")
    return lambda: None


#: By the reason that each gives: what closes the gate, which returns what opens it again.
GATES = {"paused": _pause, "review_full": _fill_review, "ci_busy": _load_ci, "lane_full": _fill_lane}


def waiting(site, reason, close_gate):
    """An idle sweep with five issues queued behind a closed gate."""
    open_gate = close_gate(site)
    site.run(minutes=1)
    queued = [site.issue() for _ in range(5)]
    site.run(minutes=1)
    cost = idle(site)
    assert {why.reason for why in REPOSITORIES.get(site.store, site.repo.id).admission.waits.values()} == {reason}
    for issue in queued:
        issue.close()
    site.run(minutes=1)
    open_gate()
    site.run(minutes=15)
    return cost


@dataclass(frozen=True)
class Burst:
    statuses: list[int]
    starts: int
    cost: Cost


def burst(site, events=1000, seconds=5):
    """One approval among changes to the labels of the fifty newest old issues, spread evenly over `seconds`."""
    others = [issue for issue in site.repo.issues.values() if issue.created_at < site.repo.created_at][-50:]
    issue = site.issue(author="stranger")
    site.run(minutes=1)
    before, sessions, statuses = site.cost, len(site.agent.sessions), []
    for place in range(events):
        if place == events // 2:
            site.approve(issue)
        else:
            others[place % len(others)].label(f"area:{place // len(others)}", by="maintainer")
        statuses += site.deliver_webhooks()
        site.run(seconds=seconds / events)
    site.run(minutes=1)
    result = Burst(statuses, len(site.agent.sessions) - sessions, site.cost - before)
    finish(site, issue)
    return result


def measure(lane, size, store=MEMORY):
    """Every count for one lane, size and store, by name."""
    site = warm(lane, size, store)
    counts = {"idle": idle(site)}
    for route in ("manual", "automatic"):
        counts[route], counts[f"{route} echo"] = start(site, route)
    for reason, close_gate in GATES.items():
        counts[reason] = waiting(site, reason, close_gate)
    counts["burst"] = burst(site)
    if lane == "actions":  # The policy for Jules sets no daily limit.
        counts["daily_limit"] = waiting(site, "daily_limit", _spend_the_day)
    return counts


def _reconciliation(site):
    """The second time, so that nothing has changed since the last. The heartbeat is left out, as in `sweep`."""
    for _ in range(2):
        site.clock.advance(minutes=1)
        before = _without_heartbeat(site)
        site.tick("reconcile-resting")
        site.run(seconds=10)
    return _without_heartbeat(site) - before


def parent_waiting(steps, store=MEMORY):
    """An approved parent whose first step is in review: an idle sweep, and a reconciliation of both."""
    site = warm("actions", (0, 0), store)
    parent = site.issue()
    first, *_ = [parent.open_sub_issue(f"Step {place}", "See the parent.") for place in range(steps)]
    site.run(minutes=5)
    site.approve(parent)
    site.run(minutes=1)
    assert site.agent.sessions[-1].issue_number == first.number
    site.agent.sessions[-1].deliver()
    site.run(minutes=15)
    return {"parent idle": idle(site), "parent poll": _reconciliation(site)}

"""Exact counts for pull requests in review: a poll, a failed check's round, and checks that call for nothing."""

from dataclasses import dataclass, replace

from agent_dispatch.controller.context import FILL
from agent_dispatch.queue.request import Job
from agent_dispatch.store.tables import ISSUES
from tests.benchmarks.counts import add_history
from tests.benchmarks.deployment import MEMORY, Cost, Deployment

CHECKS, COMMENTS, POLLED = 40, 30, 50
LOG = "FAILED tests/test_app.py::test_total - AssertionError: 3 != 4"


@dataclass(frozen=True)
class Effect:
    """Of something that happens on GitHub, until all is quiet again."""

    tasks: int
    github_calls: int
    rounds: int
    cost: Cost

    def __str__(self):
        return f"{self.rounds} rounds, {self.tasks} tasks, {self.github_calls} to GitHub of {self.cost}"


def _site(size, store):
    site = Deployment(store=store, limits={"max_daily_tasks": 2 * POLLED}, max_in_flight=2 * POLLED)
    add_history(site, *size)
    site.tick("sweep")
    site.run(minutes=15)
    return site


def _reason(site, pull):
    return ISSUES.get(site.store, site.repo.id, pull.closes.number).why.reason


def _checking(site, checks=1):
    """A new pull request of an agent's, and its checks, which are running."""
    site.issue()
    site.run(minutes=1)
    pull = site.agent.sessions[-1].deliver()
    running = [pull.check(f"test {number}", None, LOG) for number in range(checks)]
    site.run(minutes=1)
    assert _reason(site, pull) == "checks_running"
    return pull, running


def _ready(site):
    pull, (check,) = _checking(site)
    check.complete("success")
    site.run(minutes=1)
    assert _reason(site, pull) == "ready_for_review"
    return pull


def _rounds(site):
    return sum(len(session.rounds) for session in site.agent.sessions)


def _effect(site, act):
    def tally():
        to_github = sum(call.service == "github" for call in site.sandbox.calls)
        return len(site.sandbox.tasks.created), to_github, _rounds(site), site.cost

    before = tally()
    act()
    site.run(minutes=2)
    return Effect(*(after - earlier for after, earlier in zip(tally(), before, strict=True)))


def _mend(site, pull):
    site.agent.sessions[-1].revise()
    pull.check("test 0", "success")
    site.run(minutes=1)
    pull.merge()
    site.run(minutes=15)


def to_the_round(site):
    """From the webhooks of a failed check, its suite and its run, up to and with the call that sends the round."""
    pull, (check,) = _checking(site)
    before, sent = site.cost, []
    site.sandbox.after(*site.agent.round_call, lambda: sent.append(site.cost))
    check.complete("failure")
    site.run(minutes=2)
    assert LOG in site.agent.sessions[-1].rounds[0]
    costs = sent[0] - before, site.cost - sent[0]
    _mend(site, pull)
    return costs


def many_checks(site):
    """They end three seconds apart, so no two events merge. Every fourth fails, and the last passes."""
    pull, running = _checking(site, CHECKS)

    def end_all():
        for place, check in enumerate(running):
            check.complete("success" if place % 4 else "failure")
            site.run(seconds=3)

    effect = _effect(site, end_all)
    _mend(site, pull)
    return effect


def many_comments(site):
    """One Comment review, with a webhook for itself and for each inline comment. Their answers must cause nothing."""
    pull = _ready(site)
    inline = [("src/app.py", 10 * n, f"Point {n}: this name says too little.") for n in range(1, COMMENTS + 1)]

    def review_and_revise():
        pull.review("COMMENTED", comments=inline)
        site.run(minutes=2)
        assert all(text in site.agent.sessions[-1].rounds[0] for _, _, text in inline)
        site.agent.sessions[-1].revise()
        pull.check("test 0", "success")

    effect = _effect(site, review_and_revise)
    assert all(len(thread.remarks) == 2 for thread in pull.threads) and _reason(site, pull) == "ready_for_review"
    pull.merge()
    site.run(minutes=15)
    return effect


def bystanders(site):
    """Checks that call for nothing, while an agent's pull request waits for its own."""
    pull, running = _checking(site, 2)
    other = site.repo.open_pull_request(head="a-persons-branch")
    site.run(minutes=1)
    effects = {
        "passing": _effect(site, lambda: (running[0].complete("success"), pull.status("lint", "success"))),
        "default branch": _effect(site, lambda: (site.repo.base_check(), site.repo.tip.status("lint", "failure"))),
        "other branch": _effect(site, lambda: (other.check(), other.status("lint", "failure"))),
    }
    running[1].complete("success")
    pull.merge()
    site.run(minutes=15)
    return effects


def poll(site, pulls):
    """One repository's scheduled reconciliation, with that many more pull requests ready and unchanged."""
    for _ in range(pulls):
        _ready(site)
    site.run(minutes=15)
    before = site.cost
    site.invoke("reconcile", replace(FILL, repository=site.repo.full_name, job=Job.FOLLOW_DAILY).to_json())
    return site.cost - before


def measure(size, store=MEMORY, polled=POLLED):
    site = _site(size, store)
    counts = dict(zip(("round", "after the round"), to_the_round(site), strict=True))
    counts |= {"many checks": many_checks(site)} | bystanders(site) | {"many comments": many_comments(site)}
    return counts | {"poll of one": poll(site, 1), "poll of many": poll(site, polled - 1)}

"""A working day of many repositories, counted."""

import random
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

from tests.benchmarks.deployment import Cost, Deployment

DAY = timedelta(days=1)
STARTS_A_REPOSITORY = 3
SESSION, REVIEW = timedelta(minutes=20), timedelta(hours=4)
TRIAGE, CI_RUN = timedelta(minutes=30), timedelta(minutes=5)


@dataclass(frozen=True)
class Day:
    repositories: int
    starts: int
    cost: Cost
    invocations: Counter
    #: Outside calls, by the budget that they draw on.
    calls: Counter
    tally: Counter


def _budget(call):
    if call.service != "github":
        return call.service
    if call.path == "/graphql":
        return "graphql"
    return "unchanged" if call.status == 304 else "write" if call.writes else "read"


class _People:
    """For each start there is also an issue that is not for an agent, and a pull request of a person's own."""

    def __init__(self, site):
        self._site, self._random, self._followed = site, random.Random(0), 0
        site.sandbox.after(*site.agent.create_call, self._follow, times=None)

    def plan_day(self):
        for repo in self._site.repos:
            for place in range(STARTS_A_REPOSITORY):
                for act in (self._automatic if place % 3 else self._manual, self._other_issue, self._own_pull_request):
                    self._site.after(DAY * self._random.random(), lambda act=act, repo=repo: act(repo))

    def _automatic(self, repo):
        self._site.issue(repo)

    def _manual(self, repo):
        issue = self._site.issue(repo, author="stranger")
        self._site.after(TRIAGE, lambda: self._site.approve(issue))

    def _other_issue(self, repo):
        issue = repo.open_issue("Is there a roadmap?", "I would like to know what is planned.", author="stranger")
        self._site.after(TRIAGE, lambda: (issue.comment("See the wiki.", by="maintainer"), issue.close()))

    def _own_pull_request(self, repo):
        self._review(repo.open_pull_request())

    def _follow(self):
        session = self._site.agent.sessions[-1]
        self._site.after(timedelta(seconds=10), session.work)
        self._site.after(SESSION, lambda: self._review(session.deliver()))

    def _review(self, pull):
        run = pull.repo.add_run("in_progress")
        self._site.after(CI_RUN, lambda: run.complete("success"))
        self._site.after(REVIEW, pull.merge)


def measure(lane, repositories, *, webhooks=True):
    """The second of two like days, so that it has yesterday's work in review, and the daily passes."""
    limits = {"max_concurrent_tasks": max(3, repositories // 5)}
    if lane == "actions":
        limits["max_daily_tasks"] = 5 * repositories
    site = Deployment(lane, repositories, webhooks=webhooks, limits=limits)
    people = _People(site)
    site.start_schedules()
    site.run(minutes=1)
    people.plan_day()
    site.run(days=1)
    site.sandbox.calls.clear()
    site.store.tally.clear()
    site.invocations.clear()
    earlier = len(site.agent.sessions)
    people.plan_day()
    site.run(days=1)
    assert not site.events["error"] and not site.events["needs_attention"], site.events
    calls = Counter(map(_budget, site.sandbox.calls))
    return Day(repositories, len(site.agent.sessions) - earlier, site.cost, site.invocations, calls, site.store.tally)

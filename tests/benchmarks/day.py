"""A working day of many repositories, counted."""

import random
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from itertools import cycle

from tests.benchmarks.deployment import Cost, Deployment

DAY = timedelta(days=1)
STARTS_A_REPOSITORY = 3
SESSION, REVIEW = timedelta(minutes=20), timedelta(hours=4)
TRIAGE, CI_RUN = timedelta(minutes=30), timedelta(minutes=5)
ROUND, MERGEABILITY = timedelta(minutes=20), timedelta(seconds=5)


@dataclass(frozen=True)
class Day:
    repositories: int
    starts: int
    rounds: int
    cost: Cost
    invocations: Counter
    #: Outside calls, by the budget that they draw on.
    calls: Counter
    tally: Counter


def _budget(call):
    if call.service != "github":
        return call.service
    if call.path == "/graphql":
        return "graphql with checks" if call.json["variables"].get("checks") else "graphql"
    return "unchanged" if call.status == 304 else "write" if call.writes else "read"


class _People:
    """For each start there is also an issue that is not for an agent, and a pull request of a person's own.

    Every third pull request of an agent's fails its first check.
    """

    def __init__(self, site):
        self._site, self._random, self._fails = site, random.Random(0), cycle((True, False, False))
        site.sandbox.after(*site.agent.create_call, self._follow, times=None)
        self._unknown = {}
        site.sandbox.around(self._work_out_conflicts)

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
        if session.target:
            self._site.after(ROUND, lambda: (session.revise(), self._review(session.target)))
        else:
            self._site.after(SESSION, lambda: self._review(session.deliver(), next(self._fails)))

    def _review(self, pull, fails=False):
        check = pull.check("test", None, "AssertionError: 3 != 4")
        self._site.after(CI_RUN, lambda: check.complete("failure" if fails else "success"))
        if not fails:
            self._site.after(REVIEW, lambda: self._merge(pull))

    def _merge(self, pull):
        """It moves the base, so GitHub must work out anew whether the others conflict."""
        pull.merge()
        pull.repo.push()
        for other in (each for each in pull.repo.pull_requests if each.state == "open"):
            other.conflicts, self._unknown[other] = None, self._site.clock.now() + MERGEABILITY

    def _work_out_conflicts(self, call):
        for pull in [each for each, until in self._unknown.items() if self._site.clock.now() >= until]:
            pull.conflicts = False
            del self._unknown[pull]
        yield


def measure(lane, repositories, *, webhooks=True):
    """The second of two like days, so that it has yesterday's work in review, and the daily passes."""
    limits = {"max_concurrent_tasks": max(3, repositories // 5)}
    if lane == "actions":
        limits |= {"max_daily_tasks": 5 * repositories, "max_daily_rounds": 10 * repositories}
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
    rounds = [bool(session.rounds) for session in site.agent.sessions[earlier:]]
    return Day(repositories, rounds.count(False), sum(rounds), site.cost, site.invocations, calls, site.store.tally)

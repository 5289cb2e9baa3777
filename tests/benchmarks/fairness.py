"""Many repositories, all with work, on one lane that has far fewer slots."""

import random
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from itertools import groupby

from tests.benchmarks.deployment import Cost, Deployment

#: Requests an hour, for an installation on this many repositories.
INSTALLATION_QUOTA = 12_500
_SESSION_MINUTES = (10, 30)
#: One repository in a hundred has this many issues, and would keep the lane to itself if it could. The rest have one.
_GREEDY_ISSUES = 4


@dataclass(frozen=True)
class Sharing:
    issues: int
    starts: int
    #: The most starts that one repository got between the lane's filling and the last repository's first start.
    lead: int
    #: The longest time for which the lane was not full while work waited.
    longest_gap: timedelta
    #: The share of slot time that was used while work waited.
    used: float
    most_at_once: int
    #: Calls that GitHub turned down for its rate limit.
    refusals: int
    cost: Cost


def measure(lane, repositories, slots):
    limits = {"max_concurrent_tasks": slots} | ({"max_daily_tasks": None} if lane == "actions" else {})
    site = Deployment(lane, repositories, limits=limits, routing_labels=False)
    site.github.limits.hourly = INSTALLATION_QUOTA
    site.tick("sweep")
    site.run(minutes=15)
    site.run(hours=1)  # The first run created each repository's labels, which is an earlier hour's work.
    site.start_schedules()
    chance, sessions, changes = random.Random(0), site.agent.sessions, []

    def follow():
        session = sessions[-1]
        changes.append((site.clock.now(), +1))
        site.after(timedelta(minutes=chance.uniform(*_SESSION_MINUTES)), lambda: deliver(session))

    def deliver(session):
        session.deliver()
        changes.append((site.clock.now(), -1))

    site.sandbox.after(*site.agent.create_call, follow, times=None)
    wanted = [_GREEDY_ISSUES if place % 100 == 0 else 1 for place in range(repositories)]
    issues = [
        site.approve(site.issue(repo, author="stranger", age=timedelta(days=1)))
        for repo, count in zip(site.repos, wanted, strict=True)
        for _ in range(count)
    ]
    before, began = site.cost, site.clock.now()
    site.run(until=lambda: len(sessions) == len(issues), days=2)
    assert not site.events["error"], site.events
    spans = list(_spans(began, changes))
    gaps = (sum((t for t, _ in run), timedelta()) for free, run in groupby(spans, lambda s: s[1] < slots) if free)
    return Sharing(
        len(issues),
        len({(session.repo.id, session.issue_number) for session in sessions}),
        _lead(sessions, slots, repositories),
        max(gaps),
        sum((time * alive for time, alive in spans), timedelta()) / (slots * (changes[-1][0] - began)),
        max(alive for _, alive in spans),
        site.github.limits.refusals,
        site.cost - before,
    )


def _lead(sessions, slots, repositories):
    served, starts = {session.repo.id for session in sessions[:slots]}, Counter()
    for session in sessions[slots:]:
        starts[session.repo.id] += 1
        served.add(session.repo.id)
        if len(served) == repositories:
            break
    return max(starts.values())


def _spans(since, changes):
    """Each stretch of time between two changes, with the number of sessions at work in it."""
    alive = 0
    for moment, change in changes:
        yield moment - since, alive
        since, alive = moment, alive + change

"""A team with two repositories, and lanes on which nothing but a budget is in the way."""

from datetime import timedelta

from agent_dispatch.core.spend.record import month_of
from tests.lanes.catalogue import LANES


def lane(provider="cursor", **keys):
    return LANES[provider] | {"max_concurrent_tasks": 50} | keys


def team(world, *lanes, app=None, **keys):
    """Returns the second repository. The story begins on the third of a month."""
    next_month(world, days=2)
    repositories = {"acme/app": app or {}, "acme/docs": {}}
    wide = {"max_in_flight": 500, "max_dispatch_per_sweep": 50}
    world.configure(base="dispatch", lanes=list(lanes), repositories=repositories, **wide | keys)
    return world.add_repository("acme/docs")


def next_month(world, **offset):
    now = world.clock.now()
    world.wait(seconds=(month_of(month_of(now) + timedelta(days=31)) + timedelta(**offset) - now).total_seconds())


def burst(world, count, repo=None):
    """Approves that many issues and sweeps. Returns them."""
    issues = [world.approved(repo=repo) for _ in range(count)]
    world.wait(seconds=10)
    world.sweep(repo=repo)
    world.wait(minutes=1)
    return issues


def finish(world, issue, cost):
    session = world.sessions(issue)[-1]
    if cost is not None:
        session.charge(cost)
    pull = session.deliver()
    world.wait(minutes=1)
    world.reconcile(repo=issue.repo)
    return pull


def spend(world, cost, repo=None):
    (issue,) = burst(world, 1, repo)
    finish(world, issue, cost)
    return issue


def wait_of(world, issue):
    found = world.cli("explain", f"{issue.repo.full_name}#{issue.number}", "--json").json
    return found["reason"], found["message"]

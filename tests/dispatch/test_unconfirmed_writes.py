"""A write whose outcome is unknown stays on record until its effect is seen."""

from contextlib import contextmanager
from datetime import timedelta
from unittest import mock

import pytest

from agent_dispatch.controller import sync
from agent_dispatch.sweep.launch import Launch
from tests.lanes.catalogue import LANES
from tests.support.world import ELIG


@contextmanager
def stalled_after_its_commit(world, meanwhile):
    """The first run that commits a decision stalls before its effects, and `meanwhile` happens."""
    perform, waiting = sync.perform, [meanwhile]

    def stall(ctx, snapshot, effects):
        if waiting:
            ctx.lease.release()
            waiting.pop()()
        return perform(ctx, snapshot, effects)

    with mock.patch.object(sync, "perform", stall):
        yield
    assert not waiting


def mentions(issue):
    return [each for each in issue.comments if "@maintainer" in each.body]


@pytest.mark.parametrize("origin_looks_first", [False, True])
@pytest.mark.parametrize("provider", ["actions", "devin"])
def test_an_issue_is_transferred_after_its_worker_died_just_after_create(world, provider, origin_looks_first):
    docs = world.add_repository("acme/docs")
    world.configure(base="dispatch", lanes=[LANES[provider]], repositories={"acme/app": {}, "acme/docs": {}})
    world.sandbox.agents[provider].listing_lag = timedelta(minutes=20)
    issue = world.approved()
    with mock.patch.object(Launch, "_settle", side_effect=SystemExit), pytest.raises(SystemExit):
        world.sweep()
    moved = issue.transfer(docs)
    world.wait(minutes=2)
    moved.label("agent-ready", by="maintainer")
    if origin_looks_first:
        world.reconcile()
    world.wait(seconds=10)
    world.sweep(repo=docs)
    assert len(world.sandbox.sessions) == 1 and world.state(moved) == ("needs_attention", "transferred")

    def retry():
        moved.comment("/agent retry", by="maintainer")
        world.wait(seconds=10)
        world.sweep(repo=docs)

    retry()
    assert len(world.sandbox.sessions) == 1
    world.sandbox.sessions[0].fail()
    world.wait(minutes=25)
    world.reconcile()
    retry()
    assert len(world.sessions(moved)) == 1


def vetoed_while_paused(world):
    world.cli("pause")
    issue = world.issue()
    world.sweep()
    world.wait(minutes=1)
    issue.label("blocked", by="maintainer")
    return issue


def test_a_late_removal_of_the_automatic_label_is_known_as_ours(world):
    issue = vetoed_while_paused(world)

    def lift_the_veto():
        world.wait(minutes=1)
        issue.unlabel("blocked", by="maintainer")
        world.sweep(issue)
        world.wait(minutes=6)

    with stalled_after_its_commit(world, lift_the_veto):
        world.sweep(issue)
    assert ELIG not in issue.labels
    world.cli("resume")
    world.reconcile()
    world.sweep()
    assert len(world.sessions(issue)) == 1


def test_a_persons_removal_stands_once_ours_has_been_confirmed(world):
    issue = vetoed_while_paused(world)
    for act in (lambda: None, lambda: issue.unlabel("blocked"), lambda: issue.unlabel(ELIG)):
        act()
        world.wait(minutes=1)
        world.sweep(issue)
    world.cli("resume")
    world.sweep()
    assert world.sessions(issue) == [] and world.state(issue) == ("waiting", "not_queued")


@pytest.mark.parametrize("minutes", [0, 5])
def test_two_workers_that_read_one_outbox_post_one_mention(world, minutes):
    issue, session = world.started()
    session.fail()

    def second_worker():
        world.wait(minutes=minutes)
        world.reconcile()

    with stalled_after_its_commit(world, second_worker):
        world.reconcile()
    world.reconcile()
    assert len(mentions(issue)) == 1 and world.record(issue).outbox == ()


def test_a_mention_whose_worker_died_is_posted_by_the_next(world):
    issue, session = world.started()
    session.fail()
    with mock.patch.object(sync, "perform", side_effect=SystemExit), pytest.raises(SystemExit):
        world.reconcile()
    world.wait(minutes=2)
    world.reconcile()
    assert len(mentions(issue)) == 1

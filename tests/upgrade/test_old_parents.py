"""To an old release, the label on a parent meant that one agent should do the whole of it."""

import pytest

from tests.plans.parents import poll
from tests.upgrade.story import CURSOR, POLICY

pytestmark = pytest.mark.parametrize("old_release", ["a20f3a7"], indirect=True)


@pytest.mark.parametrize("stage", ["running", "in review", "merged and reopened"])
def test_its_sub_issues_do_not_start_beside_its_own_attempt(world, old_release, stage):
    world.policy = dict(POLICY)
    world.configure(lanes=[CURSOR])
    parent = world.issue("Move to the new billing API", "Use BillingClient everywhere.")
    parent.open_sub_issue("The first part", "See the parent.")
    world.wait(minutes=1)
    parent.label("agent-ready", by="maintainer")
    world.wait(minutes=1)
    old_release.run(world, "sweep")
    (session,) = world.sessions(parent)
    if stage != "running":
        pull = session.deliver()
        world.wait(minutes=1)
        old_release.run(world, "reconcile")
    if stage == "merged and reopened":
        pull.merge()
        parent.reopen()
    world.restart()
    poll(world)
    assert list(world.sandbox.sessions) == [session]

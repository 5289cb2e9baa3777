"""A new sub-issue or blocker may move no update time, so its event must name the issue to read."""

import pytest

from agent_dispatch.webhook.events import request_for


def sweeps(world):
    asked = filter(None, (request_for(each.event, each.payload) for each in world.github.webhooks.take()))
    return [(request.repository, request.issue_number) for function, request in asked if function == "sweep"]


@pytest.fixture
def ends(world):
    web = world.github.add_repository("acme/web")
    web.open_issue("Takes the first number")
    both = world.repo.open_issue("Here"), web.open_issue("There")
    world.github.webhooks.take()
    return both


def test_each_end_of_a_sub_issue_is_read_in_its_own_repository(world, ends):
    parent, step = ends
    for change in (parent.add_sub_issue, parent.remove_sub_issue):
        change(step)
        assert sweeps(world) == [("acme/app", 1), ("acme/web", 2)]


def test_only_the_blocked_issue_is_read(world, ends):
    blocker, blocked = ends
    for change in (blocked.block_on, blocked.unblock):
        change(blocker)
        assert sweeps(world) == [("acme/web", 2)]


@pytest.mark.parametrize(
    "odd", [{"action": "reordered"}, {"action": []}, {"action": "sub_issue_added", "parent_issue": {"number": "1"}}]
)
def test_an_event_of_another_shape_is_ignored(odd):
    assert request_for("sub_issues", {"repository": {"id": 5, "full_name": "acme/app"}} | odd) is None

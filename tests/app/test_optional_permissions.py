"""An App or a token without the permissions for checks keeps working, and doctor says what it cannot see."""

import pytest

from agent_dispatch.github.auth import Repository
from tests.app.helpers import OPTIONAL, OPTIONAL_EVENTS, TO_REPLY, WITH_ACTIONS_LANE, use_app
from tests.app.test_doctor import Diagnosis

GRANTS = [{}, *({name: "read"} for name in OPTIONAL), OPTIONAL]


@pytest.fixture
def world(world):
    world.configure(base="dispatch")
    world.repo.private = True
    return world


def use_token(world, permissions):
    world.env["GITHUB_TOKEN"] = world.github.add_token("owner", permissions).value
    world.restart()


def optional_held(world):
    token = world.runtime.github.auth.token(Repository("acme/app", world.repo.id), "read")
    return world.github.tokens[token.value].permissions.keys() & OPTIONAL


@pytest.mark.parametrize("use", [use_app, use_token])
@pytest.mark.parametrize("granted", GRANTS, ids=lambda granted: "+".join(granted) or "none")
def test_a_failed_job_sends_the_agent_back_with_its_log_whatever_was_granted(world, use, granted):
    use(world, WITH_ACTIONS_LANE | granted)
    issue, session = world.started()
    pull = session.deliver()
    world.serve(minutes=0.5)
    pull.check(log="AssertionError: 3 != 4")
    world.serve(minutes=3)
    _, again = world.sessions(issue)
    assert "AssertionError: 3 != 4" in again.text
    assert 422 not in [call.status for call in world.calls()]


def test_a_token_follows_the_installations_grant_without_a_restart(world):
    app = use_app(world, WITH_ACTIONS_LANE)
    installation = world.github.apps.installation_on(world.repo)
    for change, held in (
        (lambda: app.permissions.update(OPTIONAL), set()),
        (lambda: installation.permissions.update(OPTIONAL), set(OPTIONAL)),
        (lambda: installation.permissions.pop("contents"), {"checks", "statuses"}),
    ):
        change()
        world.wait(hours=1)
        assert optional_held(world) == held


def test_with_all_of_them_the_installation_is_read_once(world):
    use_app(world, WITH_ACTIONS_LANE | OPTIONAL | {"members": "read"})
    for _ in range(3):
        assert optional_held(world) >= set(OPTIONAL)
        world.wait(hours=1)
    assert len(world.calls("github", "GET", "/installation")) == 1


def test_doctor_leads_an_older_app_through_the_grant_and_its_acceptance(world):
    app = use_app(world, WITH_ACTIONS_LANE)
    found = Diagnosis(world)
    said = found.said("warning", "permissions")
    assert found.failed == [] and "lacks checks: read, statuses: read, contents: read." in said
    assert "but no other apps' check runs, annotations or commit statuses." in said and "Fix: Grant that at" in said
    assert f"not sent {', '.join(OPTIONAL_EVENTS)}," in found.said("warning", "webhook")
    assert "lacks pull_requests: write. Without that, review threads" in said
    app.permissions |= OPTIONAL | TO_REPLY
    app.events += OPTIONAL_EVENTS
    assert "Fix: Accept the new permissions" in Diagnosis(world).said("warning", "permissions")
    world.github.apps.installation_on(world.repo).permissions.update(OPTIONAL | TO_REPLY)
    found = Diagnosis(world)
    assert not found.said("warning", "permissions") and not found.said("warning", "webhook")
    assert "every check" in found.said("ok", "permissions")


@pytest.mark.parametrize(
    ("granted", "words"),
    [
        (
            {},
            ["cannot read Checks, Commit statuses, Contents.", "read access to Commit statuses and Contents."],
        ),
        (OPTIONAL, ["cannot read Checks.", "check runs or annotations.", "Fix: No fine-grained token can read Checks"]),
    ],
)
def test_doctor_says_what_a_fine_grained_token_cannot_see(world, granted, words):
    use_token(world, WITH_ACTIONS_LANE | granted)
    found = Diagnosis(world)
    assert found.failed == [] and [each for each in words if each not in found.said("warning", "permissions")] == []
    assert "pull_request_review" in found.said("unverified", "webhook")


def test_a_classic_token_sees_everything(world):
    found = Diagnosis(world)
    assert "every check" in found.said("ok", "permissions") and not found.said("warning", "permissions")


@pytest.mark.parametrize("granted", [{}, OPTIONAL])
def test_without_follow_up_they_are_neither_missed_nor_too_much(world, granted):
    world.configure(follow_up=None)
    use_app(world, WITH_ACTIONS_LANE | granted)
    found = Diagnosis(world)
    assert not found.said("warning", "permissions") and not found.said("warning", "webhook")

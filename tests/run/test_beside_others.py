"""`run` beside a dispatcher on its own store, one with another store, and another `run`."""

from agent_dispatch.core.claim.issue_claims import text as claim_text
from agent_dispatch.core.claim.rules import LABEL
from tests.run.test_stories import REVISING
from tests.run.user import claims, dispatcher
from tests.support.world import DISP, READY


def poll(world, minutes):
    for _ in range(3):
        world.wait(minutes=minutes / 3)
        world.sweep()
        world.reconcile()


def test_a_serve_without_the_lane_neither_fails_nor_restarts_nor_publishes_it(world, user):
    issue, serve = world.issue(), dispatcher(world)
    user.agent_does(REVISING)
    user.run(issue, answers=["n"])
    issue.label(READY)
    poll(serve, minutes=48 * 60)
    assert world.state(issue)[0] == "running" and world.git.pushes == []

    assert user.run(issue, "--yes").code == 0
    issue.comment("/agent revise Add notes.")
    poll(serve, minutes=10)
    assert "Only `agent-dispatch run 1` can send it" in world.status_comment(issue)
    assert user.run(issue, "--yes").code == 0
    assert (len(world.agents_run), len(world.git.pushes), world.sandbox.sessions) == (2, 2, [])


def test_an_issue_that_serve_has_started_is_left_to_it(world, user):
    issue, _ = dispatcher(world).started()
    assert "The dispatcher has it already" in user.run(issue, "--yes").err
    assert (world.puppets, claims(issue)) == ([], [])


def test_serve_does_not_start_what_run_has_only_approved(world, user):
    issue, serve = world.issue(author="stranger"), dispatcher(world)
    user.agent_does("exit 1")
    user.run(issue, "--yes")
    issue.comment("/agent retry")
    poll(serve, minutes=10)
    assert world.state(issue) == ("waiting", "waiting_for_run") and world.sandbox.sessions == []
    assert "agent-dispatch run 1" in serve.cli("explain", "acme/app#1").out
    issue.label(READY)
    poll(serve, minutes=1)
    assert len(world.sandbox.sessions) == 1


def test_a_dispatcher_with_another_store_keeps_the_repository_and_leaves_the_issue(world, user):
    cloud = dispatcher(world, store="cloud")
    cloud.sweep()
    sign, issue = world.repo.labels[LABEL], world.issue(author="stranger")

    def approved_meanwhile():
        world.wait(seconds=2)
        issue.label(READY)
        cloud.sweep()

    world.sandbox.after("github", "POST", "/comments$", approved_meanwhile)
    result = user.run(issue, "--yes")
    assert "Another dispatcher serves the repository" in result.out
    # The label is the later approval, and the claim is withdrawn. So it is the dispatcher's after all.
    assert (result.code, world.puppets, claims(issue)) == (1, [], [])

    issue = world.approved()
    assert user.run(issue, answers=["y", "n"]).code == 1
    issue.comment("/agent retry")
    world.forget_calls()
    poll(cloud, minutes=120)
    assert cloud.state(issue) == ("waiting", "claimed") and cloud.sessions(issue) == []
    assert [call for call in world.writes if f"/issues/{issue.number}/" in call.path] == []
    assert world.cli("cancel", f"acme/app#{issue.number}").code == 0
    assert world.repo.labels[LABEL] == sign


def test_another_run_yields_to_the_first(world, user):
    issue = world.issue()
    user.run(issue, answers=["n"])
    assert "has claimed it" in user.elsewhere().run(issue, "--yes").err
    assert (len(world.agents_run), len(claims(issue)), issue.labels) == (1, 1, [DISP])


def test_only_a_maintainers_claim_holds_an_issue_and_only_while_it_stands(world):
    cloud, strangers, maintainers = dispatcher(world), world.approved(), world.approved()
    strangers.comment(claim_text("other"), by="stranger")
    claim = maintainers.comment(claim_text("other"), by="maintainer")
    poll(cloud, minutes=1)
    assert [session.issue_number for session in world.sandbox.sessions] == [strangers.number]
    claim.delete()
    poll(cloud, minutes=1)
    assert len(cloud.sessions(maintainers)) == 1


def test_a_later_serve_takes_nothing_for_new_that_came_since_a_run(world, user):
    user.run(99)
    world.wait(days=1)
    earlier = world.issue()
    earlier.comment("/agent start")
    serve = dispatcher(world)
    poll(serve, minutes=60)
    later = world.issue()
    poll(serve, minutes=1)
    assert [session.issue_number for session in world.sandbox.sessions] == [later.number]

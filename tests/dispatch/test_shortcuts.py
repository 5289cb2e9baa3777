"""Each shortcut that spares a read, a write or a call, and the case in which it must not be taken."""

from dataclasses import replace

import pytest

from agent_dispatch import sweep
from agent_dispatch.controller.context import FILL
from agent_dispatch.controller.events import Report
from agent_dispatch.queue.request import Job
from agent_dispatch.store.tables import REPOSITORIES
from tests.support import jules
from tests.support.world import ACTIONS_LANE, JULES_LANE


def fan_out(world):
    """The requests of one scheduled sweep, by repository."""
    while world.queue.take():
        pass
    sweep.handle(world.runtime, FILL, Report())
    world.wait(seconds=3)
    return {task.request.repository: task.request for task in iter(world.queue.take, None)}


@pytest.fixture
def many(world):
    repos = [world.repo, *(world.add_repository(f"acme/app{number}") for number in range(8))]
    world.configure(repositories={repo.full_name: {} for repo in repos})
    for repo in repos:
        world.sweep(repo=repo)
    world.wait(minutes=5)
    return world


def queue_up(world, issues):
    """Leaves them in the queue, with nothing to stop them and no task on its way."""
    world.cli("pause")
    for _ in range(issues):
        world.approved()
    world.sweep()
    world.cli("resume")
    world.wait(minutes=5)


def test_only_repositories_with_nothing_outstanding_are_told_so(many):
    assert all(request.settled_at for request in fan_out(many).values())
    queue_up(many, 1)
    requests = fan_out(many)
    assert [name for name, request in requests.items() if not request.settled_at] == ["acme/app"]
    sweep.handle(many.runtime, requests["acme/app"], Report())
    assert many.starts == [1]


def test_with_a_long_queue_none_is_told(many):
    queue_up(many, 3)
    requests = fan_out(many)
    assert len(requests) == 9 and not any(request.settled_at for request in requests.values())


@pytest.mark.parametrize("issues", [1, 2])
@pytest.mark.parametrize("listed_already", [False, True])
def test_news_since_the_fan_out_outranks_its_word(many, issues, listed_already):
    request = fan_out(many)["acme/app"]
    queue_up(many, issues) if listed_already else [many.approved() for _ in range(issues)]
    sweep.handle(many.runtime, request, Report())
    assert request.settled_at and len(many.starts) == issues


def test_a_lone_change_is_not_lost_when_its_sync_fails(world):
    world.sweep()
    issue = world.approved()
    world.sandbox.fail("github", "POST", "/graphql", status=400)
    world.sweep()
    assert (world.starts, world.record(issue).todo) == ([], "look")
    world.wait(minutes=20)
    world.sweep()
    assert world.starts == [1]


def test_a_lone_change_is_not_lost_when_the_run_dies(world, monkeypatch):
    world.sweep()
    world.approved()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("agent_dispatch.controller.sync.decide", lambda *_: 1 / 0)
        world.sweep()
    world.sweep()
    assert world.starts == [1]


def test_a_comment_that_changes_nothing_leaves_the_record_unwritten(world):
    issue, _ = world.started()
    world.sweep()
    before = world.record(issue)
    issue.comment("Looking forward to this.", by="stranger")
    world.sweep()
    assert world.record(issue) == before


@jules.on_its_lane
def test_retiring_or_restoring_ends_a_repositorys_trust_in_an_account(world, tmp_path):
    def in_use():
        return REPOSITORIES.get(world.store, world.repo.id).admission.accounts_in_use

    world.configure(lanes=[JULES_LANE, ACTIONS_LANE])
    _, session = world.started()
    session.deliver()
    world.reconcile()
    assert len(in_use()) == 1 and world.cli("backup", tmp_path / "backup").code == 0
    assert world.cli("retire", "jules", "--yes").code == 0 and in_use() == ()
    assert world.cli("restore", tmp_path / "backup", "--replace").code == 0 and in_use() == ()


def ready(world):
    world.configure(base="dispatch")
    issue, session = world.started()
    pull = session.deliver()
    pull.check("test", "success")
    world.reconcile()
    world.wait(minutes=1)
    world.reconcile()
    assert world.state(issue)[1] == "ready_for_review"
    return issue, session, pull


@pytest.mark.parametrize("conflicts", [False, True])
def test_a_poll_waits_for_github_to_work_out_a_conflict(world, conflicts):
    issue, _, pull = ready(world)
    before, pull.conflicts = world.record(issue), None
    world.sandbox.after("github", "POST", "/graphql", lambda: setattr(pull, "conflicts", conflicts))
    world.reconcile()
    assert world.state(issue)[1] == ("conflicted" if conflicts else "ready_for_review")
    assert (world.record(issue) == before) is not conflicts


@pytest.mark.parametrize("run_again", [False, True])
def test_a_sweep_for_rounds_lists_no_issues_and_still_sees_a_run_that_works_again(world, run_again):
    issue, session, pull = ready(world)
    pull.check("lint", "failure")
    world.reconcile()
    world.wait(minutes=2)
    if run_again:
        session.run.start()
    world.forget_calls()
    request = replace(FILL, fill_capacity=False, job=Job.SEND_ROUNDS, repository="acme/app")
    sweep.handle(world.runtime, request, Report())
    assert len(world.sessions(issue)) == (1 if run_again else 2)
    assert "/repos/acme/app/issues" not in [call.path for call in world.calls()]

"""Life went on after the backup. Restoring it must start nothing twice and replay nothing."""

from unittest.mock import Mock

import pytest

from agent_dispatch.base.errors import StoreError
from agent_dispatch.core.model.repository_record import IssueScan
from agent_dispatch.store.tables import PAUSES, REPOSITORIES, SESSION_SCANS
from tests.operations.stories import asking, failed, on_actions, on_both, providers, say, settle
from tests.support import jules
from tests.support.world import ATTN, DISP


def back_up(world):
    assert world.cli("backup", world.folder / "backup.jsonl").code == 0


def restore(world):
    world.lose_store()
    assert world.cli("restore", world.folder / "backup.jsonl").code == 0


def hide_sessions(world):
    """Markers are no help then, and only the record and the labels stand in the way of a second start."""
    for session in world.jules.sessions:
        session.delete()


@jules.on_its_lane
@pytest.mark.parametrize("trace", ["label", "marker"])
def test_started_on_another_lane_since(world, trace):
    on_both(world)
    world.cli("pause", "jules")
    world.repo.add_runs(13, "queued")
    issue = world.approved()
    world.sweep()
    back_up(world)
    world.wait(days=2)
    world.sweep()
    if trace == "marker":
        issue.unlabel(DISP)
    restore(world)
    world.cli("resume")
    settle(world)
    assert (providers(world, issue), world.state(issue)[0]) == (["actions"], "running")


@jules.on_its_lane
@pytest.mark.parametrize("how", ["comment", "label"])
def test_retried_since(world, how):
    issue, _ = failed(world)
    back_up(world)
    issue.comment("/agent retry") if how == "comment" else issue.unlabel(ATTN)
    world.sweep()
    world.wait(minutes=1)
    hide_sessions(world)
    restore(world)
    settle(world)
    assert (world.starts, ATTN in issue.labels) == ([1, 1], True)


@jules.on_its_lane
def test_a_reply_that_was_sent_since_is_not_replayed_and_a_new_one_is_sent(world):
    issue, session = asking(world)
    back_up(world)
    say(world, issue, "/agent reply The top one.")
    restore(world)
    settle(world)
    say(world, issue, "/agent reply Thanks.")
    assert session.messages == ["The top one.", "Thanks."]


@jules.on_its_lane
def test_nor_is_a_command_from_the_very_second_of_the_restore(world):
    issue, session = asking(world)
    back_up(world)
    comment = issue.comment("/agent reply The top one.")
    restore(world)
    assert comment.created_at == world.clock.now()
    settle(world)
    assert session.messages == []


@jules.on_its_lane
@pytest.mark.parametrize("readable", [True, False])
def test_retried_on_another_lane_since_which_a_new_retry_does_not_run_beside(world, readable):
    on_both(world)
    issue, _ = failed(world)
    back_up(world)
    world.wait(days=30)
    say(world, issue, "/agent retry claude")
    restore(world)
    if not readable:
        world.sandbox.fail("github", "GET", "/agent.yml/runs", status=500, times=None)
    settle(world, 1)
    assert world.state(issue) == ("needs_attention", "duplicate_session" if readable else "session_failed")
    say(world, issue, "/agent retry jules")
    settle(world, 7)
    assert providers(world, issue) == ["jules", "actions"]


@jules.on_its_lane
@pytest.mark.parametrize("visible", [True, False])
def test_reserved_in_the_backup_and_started_just_after(world, visible):
    issue = world.approved()
    world.sandbox.before(
        "github", "POST", "/labels$", lambda: world.state(issue)[0] == "reserved" and back_up(world), times=None
    )
    world.sweep()
    world.wait(days=30)
    world.sessions(issue)[0].work()
    if not visible:
        hide_sessions(world)
    restore(world)
    assert world.record(issue).attempt.session is None
    settle(world)
    assert (world.starts, world.state(issue)[1]) == ([1], "adopted" if visible else "session_missing")


@jules.on_its_lane
def test_its_labels_were_being_cleared_in_the_backup_and_it_was_started_since(world):
    issue, _ = failed(world)
    world.sandbox.before("github", "DELETE", "/labels/", lambda: back_up(world))
    say(world, issue, "/agent retry")
    hide_sessions(world)
    restore(world)
    settle(world)
    assert world.starts == [1, 1]


def test_a_retry_that_waited_in_the_backup_was_carried_out_since(world):
    on_actions(world)
    issue, session = world.started()
    session.run.ignores_cancel = True
    say(world, issue, "/agent retry")
    back_up(world)
    session.run.complete("cancelled")
    settle(world, 2)
    world.sessions(issue)[1].fail()
    restore(world)
    settle(world)
    assert world.starts == [1, 1]
    assert "restored from a backup, so this is not carried out now" in world.status_comment(issue)


@jules.on_its_lane
def test_a_reply_that_waited_in_the_backup_was_sent_since(world):
    issue, session = asking(world)
    world.sandbox.fail("jules", "GET", "", status=503, times=None)
    say(world, issue, "/agent reply The top one.")
    back_up(world)
    world.sandbox.heal()
    world.reconcile()
    restore(world)
    settle(world)
    assert session.messages == ["The top one."]


def test_closed_since_frees_its_slot_and_opened_since_is_found(world):
    world.configure(max_in_flight=1)
    old, session = world.started()
    back_up(world)
    session.deliver().merge()
    new = world.approved()
    world.wait(days=3)
    restore(world)
    world.sweep()
    assert (world.state(old)[0], world.starts) == ("done", [old.number, new.number])


@jules.on_its_lane
def test_retired_since_and_retired_again_after_the_restore(world):
    on_both(world)
    issue, _ = failed(world)
    back_up(world)
    world.cli("retire", "jules", "--yes")
    settle(world, 1)
    restore(world)
    settle(world, 1)
    assert world.cli("retire", "jules", "--yes").code == 0
    settle(world)
    assert (providers(world, issue), world.state(issue)) == (["jules", "actions"], ("running", "adopted"))


def test_every_list_is_read_afresh(world):
    world.started()
    world.sweep()
    assert REPOSITORIES.get(world.store, world.repo.id).scan.primed and list(SESSION_SCANS.scan(world.store))
    back_up(world)
    restore(world)
    repository = REPOSITORIES.get(world.store, world.repo.id)
    assert (repository.scan, repository.fingerprint, list(SESSION_SCANS.scan(world.store))) == (IssueScan(), None, [])


@jules.on_its_lane
@pytest.mark.parametrize("scope", [[], ["jules"], ["acme/app"]])
@pytest.mark.parametrize("store", ["the same", "a new one"])
def test_paused_since_stays_paused(world, scope, store):
    world.configure(max_in_flight=9)
    world.started()
    back_up(world)
    if store == "a new one":
        world.lose_store()
    assert world.cli("pause", *scope, "--by", "ada").code == 0
    paused = list(PAUSES.scan(world.store))
    assert world.cli("restore", world.folder / "backup.jsonl", *["--replace"] * (store == "the same")).code == 0
    world.approved()
    settle(world)
    assert (world.starts, list(PAUSES.scan(world.store))) == ([1], paused)


@jules.on_its_lane
def test_retired_since_stays_retired(world):
    on_both(world)
    issue, _ = failed(world)
    back_up(world)
    world.cli("retire", "jules", "--yes")
    settle(world, 1)
    assert "restore --replace" in world.cli("restore", world.folder / "backup.jsonl").err
    assert world.cli("restore", world.folder / "backup.jsonl", "--replace").code == 0
    assert world.state(issue) == ("needs_attention", "session_failed")
    later = world.approved()
    settle(world)
    assert providers(world, later) == ["actions"]


def test_a_pause_outlasts_an_interrupted_restore(world, monkeypatch):
    world.started()
    back_up(world)
    world.cli("pause", "--by", "ada")
    with monkeypatch.context() as patch:
        patch.setattr("agent_dispatch.operations.backup._put", Mock(side_effect=StoreError("The store failed.")))
        assert world.cli("restore", world.folder / "backup.jsonl", "--replace").code == 1
    assert world.cli("restore", world.folder / "backup.jsonl").code == 0
    assert [(pause.scope, pause.by, pause.restoring) for pause in PAUSES.scan(world.store)] == [("all", "ada", False)]

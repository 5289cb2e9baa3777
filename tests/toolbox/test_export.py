import json
from datetime import timedelta

import pytest

from tests.toolbox.support import LOG, PATCH, run, running, setting


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "saved" / "jules"


def finished(world, count):
    """Newest first."""
    sessions = [running(world, age=timedelta(hours=n + 1)) for n in range(count)]
    for session in sessions:
        session.finish(PATCH)
    return sessions


def counts(result):
    return result["saved"], result["unchanged"], len(result["failed"])


def fetched(world):
    return {call.path.split("/")[3] for call in world.calls(path="/activities")}


def test_every_session_is_saved_as_jules_gave_it(world, folder):
    long, archived, *_ = sessions = finished(world, 105)
    archived.archive()
    for _ in range(150):
        long.work(quietly=True)
    setting(world, max_activity_pages=1)
    result = world.cli("sessions", "export", folder)
    assert (result.code, result.out) == (0, f"{folder}: 105 saved, 0 saved before, 0 failed.\n")
    assert result.err.splitlines()[-2:] == ["100 of 100 sessions listed so far.", "105 of 105 sessions listed so far."]
    for session in sessions:
        place = folder / session.id
        assert json.loads((place / "session.json").read_bytes()) == session.render()
        assert json.loads((place / "activities.json").read_bytes()) == [each.json for each in session.activities]
        assert (place / "changes.patch").read_bytes() == PATCH.encode()
    assert world.writes == []


def test_an_export_is_private_and_replaces_no_file_of_someone_elses(world, folder):
    (session,) = finished(world, 1)
    run(world, "export", folder)
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.rglob("*"))} == {0}
    (mine := world.folder / "mine" / session.id).mkdir(parents=True)
    (mine / "summary.json").write_text("My notes")
    assert world.cli("sessions", "export", mine.parent).code == 2
    assert [(path.name, path.read_text()) for path in mine.iterdir()] == [("summary.json", "My notes")]


def test_an_interrupted_export_resumes(world, folder):
    sessions = finished(world, 5)

    def interrupt():
        raise KeyboardInterrupt

    world.sandbox.before("jules", "GET", f"{sessions[2].id}/activities", interrupt)
    assert world.cli("sessions", "export", folder).code != 0
    world.forget_calls()
    assert counts(run(world, "export", folder)) == (3, 2, 0)
    assert fetched(world) == {session.id for session in sessions[2:]}


def test_a_second_run_fetches_what_changed_or_is_still_at_work(world, folder):
    _, woken = finished(world, 2)
    working = running(world)
    run(world, "export", folder)
    world.wait(minutes=1)
    woken.finish(PATCH.replace("one", "two"))
    working.work(quietly=True)
    world.forget_calls()
    assert counts(run(world, "export", folder)) == (2, 1, 0)
    assert fetched(world) == {woken.id, working.id}
    assert "+two" in (folder / woken.id / "changes.patch").read_text()


def test_one_unreadable_log_costs_only_that_log(world, folder):
    broken, _ = finished(world, 2)
    world.sandbox.fail("jules", "GET", f"{broken.id}/activities", status=500, times=4)
    assert list(run(world, "export", folder, code=1)["failed"]) == [broken.id]
    assert {path.name for path in (folder / broken.id).iterdir()} == {"session.json", "changes.patch"}
    assert counts(run(world, "export", folder)) == (1, 1, 0)


def test_a_failed_second_run_spoils_nothing_that_was_saved(world, folder):
    (session,) = finished(world, 1)
    session.work(patch=PATCH.replace("one", "two"))
    run(world, "export", folder)
    world.sandbox.fail(*LOG, status=500, times=None)
    run(world, "export", folder, code=1)
    assert "+two" in (folder / session.id / "changes.patch").read_text()
    assert len(json.loads((folder / session.id / "activities.json").read_bytes())) == 2


def test_a_rate_limit_stops_the_export_rather_than_be_met_by_every_session(world, folder):
    sessions = finished(world, 5)
    world.sandbox.after(*LOG, lambda: world.sandbox.fail(*LOG, status=429, times=None))
    result = world.cli("sessions", "export", folder)
    assert (result.code, "stopped early" in result.err, "Run the same command again" in result.err) == (1, True, True)
    assert fetched(world) == {sessions[0].id, sessions[1].id}


def test_an_id_cannot_lead_out_of_the_folder(world, folder):
    rows = [{"name": "sessions/.."}, {"name": "sessions/../../x"}]
    world.sandbox.fail("jules", "GET", "/sessions$", status=200, json={"sessions": rows})
    world.sandbox.fail("jules", "GET", "", status=200, json={"name": "sessions/1"}, times=None)
    assert counts(run(world, "export", folder)) == (2, 0, 0)
    assert {path.parent.parent for path in world.folder.rglob("session.json")} == {folder}


def test_a_folder_that_cannot_be_made_is_named(world, tmp_path):
    (tmp_path / "file").write_text("")
    result = world.cli("sessions", "export", tmp_path / "file" / "below")
    assert (result.code, "Cannot write to" in result.err) == (2, True)

"""What a maintainer sees of the lane, and how they set it up."""

import json
from dataclasses import replace

import pytest

from agent_dispatch.lanes.local.lane import LocalLane
from agent_dispatch.runner.local.preflight import preflight
from tests.support.world import ACTIONS_LANE


def test_status_the_page_and_sessions_show_the_work(world):
    issue, session = world.started()
    session.work()
    assert f"#{issue.number}: Now: sh is working." in world.cli("status").out
    assert "has no patch" in world.cli("sessions", "patch", session.id).err
    session.folder.report("<b>Testing</b> \x1b[31m\nat length")
    world.cli("report", "--out", world.folder / "page.html")
    assert (
        "Now: <bdi>&lt;b&gt;Testing&lt;/b&gt; \N{REPLACEMENT CHARACTER}[31m</bdi>"
        in (world.folder / "page.html").read_text()
    )

    session.deliver()
    world.go_on()
    assert "Now:" not in world.cli("status").out
    world.configure(lanes=[ACTIONS_LANE])

    def sessions(*words):
        return world.cli("sessions", *words, "--lane", "local")

    assert [(row["id"], row["state"]) for row in sessions("list", "--json").json["sessions"]] == [
        (session.id, "COMPLETED")
    ]
    log = [each["text"] for each in sessions("activities", session.id, "--json").json["activities"]]
    assert (log[0], log[-1]) == ("Fetching acme/app.", "Published.")
    assert "-broken\n+fixed\n" in sessions("patch", session.id).out
    assert sessions("show", session.id, "--json").json["files"] == ["app.txt", "tests/run.sh"]
    assert sessions("export", world.folder / "out").code == 0
    assert [file.read_text() for file in (world.folder / "out").rglob("*.patch")] == [session.folder.patch()]
    assert "agent-dispatch run" in sessions("create", "Do something").err


def test_the_clone_that_a_command_is_run_in_is_hidden_from_the_agent(world):
    clone = world.git.clone(world.folder / "clone")
    world.approved()
    assert world.cli("sweep", cwd=clone / "tests").code == 0
    assert str(clone) in world.puppets[0].order.private


def test_so_is_the_clone_that_a_worktree_was_made_from(world):
    clone, worktree = world.git.clone(world.folder / "clone"), world.folder / "worktree"
    world.git.bare.line("-C", str(clone), "worktree", "add", "--detach", str(worktree))
    world.approved()
    assert world.cli("sweep", cwd=worktree).code == 0
    assert {str(clone), str(worktree)} <= set(world.puppets[0].order.private)


def test_doctor_checks_the_lane(world):
    found = world.cli("doctor").out
    assert "Its token can push here" in " ".join(found.split()) and "has no sandbox" in " ".join(found.split())
    world.configure(lanes=[world.local | {"command": ["no-such-agent"]}])
    broken = world.cli("doctor")
    assert broken.code == 1 and "no-such-agent" in broken.out and world.puppets == []


@pytest.fixture
def new_user(world, monkeypatch):
    """In a clone, with no policy, on a machine where the check of the agent finds Codex."""
    found = replace(preflight(world.lane.choice, world.env), agent="codex")
    monkeypatch.setattr(LocalLane, "ready", lambda self, model=None: found)
    (world.folder / "policy.json").unlink()
    del world.env["AGENT_DISPATCH_POLICY"]
    clone = world.git.clone(world.folder / "clone")
    return lambda *words: world.cli("init", "--local", *words, cwd=clone)


def test_init_asks_before_it_allows_unattended_pushes(world, new_user):
    file = world.folder / "policy.json"
    refused = new_user()
    assert refused.code != 0 and "were not allowed" in refused.err and not file.exists()

    assert f"agent-dispatch serve --policy {file}" in new_user("--yes").out
    policy = json.loads(file.read_text())
    assert [(lane["provider"], lane["agent"]) for lane in policy["lanes"]] == [("local", "codex")]
    assert list(policy["repositories"]) == ["acme/app"] and "left as it is" in new_user().out
    assert world.writes == [] and not (world.folder / "clone/.github/workflows").exists()


def test_init_puts_the_lane_first_in_a_policy_of_ones_own(world, new_user):
    file = world.folder / "mine.json"
    file.write_text(json.dumps({"extends": "default", "max_in_flight": 9}))
    world.env["AGENT_DISPATCH_POLICY"] = str(file)
    assert new_user("Codex", "--yes", "--json").json["policy"] == str(file)
    policy = json.loads(file.read_text())
    assert [lane["provider"] for lane in policy["lanes"]] == ["local", "actions"] and policy["max_in_flight"] == 9

"""The commands that dispatch, as users type them."""

import json
from datetime import timedelta

import pytest

from agent_dispatch.bootstrap.runtime import open_runtime
from agent_dispatch.sandbox.google import error_body
from tests.support import jules
from tests.support.shared import shared
from tests.support.world import DISP, SIMPLE

ISSUE = {"number": 4, "title": SIMPLE[0], "body": SIMPLE[1], "labels": []}


def one_message(result, code, *words):
    assert result.code == code and result.out == "" and result.err.count("\n") == 1
    assert all(word in result.err for word in words), result.err


@jules.on_its_lane
def test_sweep_prints_a_table_or_json(world):
    world.approved()
    table = world.cli("sweep", "--repo", "Acme/App")
    assert table.code == 0 and "acme/app#1" in table.out and "started" in table.out
    world.approved()
    events = world.cli("sweep", "--issue", 2, "--json").json["events"]
    assert [(e["issue"], e["event"], e["lane"]) for e in events if e["reason"] == "started"] == [
        (2, "running", "jules")
    ]


def test_an_idle_sweep_says_so(world):
    assert "no issue is queued" in world.cli("sweep").out


@jules.under_its_policy
def test_an_idle_sweep_points_at_the_backfill_while_older_issues_are_left_alone(world):
    assert "--backfill" not in world.cli("sweep").out
    world.configure(base="dispatch")
    assert "`sweep --backfill --dry-run`" in world.cli("sweep", "--dry-run").out
    world.cli("sweep", "--backfill", "--yes")
    assert "--backfill" not in world.cli("sweep").out


def test_the_readmes_steps_are_one_story_with_no_policy_file(world, tmp_path):
    def run(*arguments):
        result = world.cli(*arguments)
        assert result.code == 0 and "another policy" not in result.out, result
        return result.out

    del world.env["AGENT_DISPATCH_POLICY"], world.env["GITHUB_WEBHOOK_SECRET"]
    assert "0 failure(s)" in run("doctor", "--repo", "acme/app")
    run("sweep", "--repo", "acme/app", "--dry-run")
    world.runtime = open_runtime(world.runtime.connections, ["acme/app"])
    world.serve()
    world.issue()
    world.serve(minutes=1.2)
    assert "waiting (delayed)" in run("explain", "acme/app#1")
    world.serve(minutes=10, step_seconds=30)
    assert "running (started)" in run("explain", "Acme/App#1")
    assert "acme/app#1" in run("status") and "1 started" in run("stats") and SIMPLE[0] in run("report", "--out", "-")
    run("pause")
    run("retry", "acme/app#1")
    world.serve(minutes=1.2)
    assert "waiting (paused)" in run("explain", "acme/app#1") and world.starts == [1]
    run("resume")
    world.serve(minutes=1.2)
    assert "has stopped" in run("cancel", "acme/app#1") and world.starts == [1, 1]
    run("backup", tmp_path / "backup.jsonl")
    world.env["AGENT_DISPATCH_STORE"] = f"sqlite:///{tmp_path}/new.db"
    run("restore", tmp_path / "backup.jsonl")
    assert "cancelled" in run("status")


def test_a_pause_in_a_store_that_no_sweep_has_used_says_so(world):
    assert "AGENT_DISPATCH_STORE" in world.cli("pause").err
    world.sweep()
    assert world.cli("pause").err == ""


def test_a_dry_run_reports_what_would_start_and_writes_nothing_anywhere(world, tmp_path):
    for _ in range(3):
        world.approved()
    world.env["AGENT_DISPATCH_STORE"] = f"sqlite:///{tmp_path}/new/store.db"
    result = world.cli("sweep", "--dry-run", "--bootstrap-labels", "--json")
    assert [event["issue"] for event in result.json["events"] if event["event"] == "would_start"] == [1, 2]
    assert result.code == 0 and not world.writes and not (tmp_path / "new").exists()


def test_a_dry_reconciliation_changes_nothing(world):
    issue, session = world.started()
    session.fail()
    world.forget_calls()
    assert "session_failed" in world.cli("reconcile", "--dry-run").out
    assert not world.writes and world.state(issue) == ("running", "started") and DISP in issue.labels


@pytest.mark.parametrize(("typed", "code", "starts"), [("y\n", 0, [1]), ("n\n", 0, []), ("", 2, [])])
def test_backfill_shows_the_older_issues_and_asks(world, typed, code, starts):
    world.configure(base="dispatch")
    world.issue(age=timedelta(days=30))
    world.cli("sweep")
    result = world.cli("sweep", "--backfill", stdin=typed)
    assert "+agent:eligible" in result.out and (result.code, world.starts) == (code, starts)
    world.cli("sweep")
    assert world.starts == starts


def test_a_dry_backfill_shows_the_starts_and_is_not_remembered(world):
    world.configure(base="dispatch")
    world.issue(age=timedelta(days=30))
    assert "would_start" in world.cli("sweep", "--backfill", "--dry-run").out
    world.cli("sweep")
    assert not world.starts


def test_a_command_waits_for_another_runs_lease(world):
    from agent_dispatch.controller.lease import RepositoryLease

    world.approved()
    RepositoryLease(world.runtime, world.repo.id).hold()
    assert world.cli("sweep").code == 0 and world.starts == [1]


@jules.on_its_lane
@pytest.mark.parametrize("name", ["JULES_API_KEY", "GITHUB_TOKEN"])
@pytest.mark.parametrize("command", ["sweep", "reconcile", "serve"])
def test_a_missing_key_is_named_before_anything_is_changed(world, command, name):
    world.approved()
    del world.env[name]
    one_message(world.cli(command), 2, name)
    assert not world.calls()


@jules.on_its_lane
def test_a_key_file_works_however_it_was_saved(world, tmp_path):
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbf" + world.env.pop("JULES_API_KEY").encode() + b"\r\n")
    world.env["JULES_API_KEY_FILE"] = str(tmp_path / "key")
    world.approved()
    assert world.cli("sweep").code == 0 and world.starts == [1]


@jules.on_its_lane
def test_a_repository_that_is_no_source_is_told_to_connect_and_then_starts(world):
    world.jules.disconnect(world.repo)
    issue = world.approved()
    result = world.cli("sweep")
    assert result.code == 1 and "Connect the repository" in result.out and DISP not in issue.labels
    world.jules.connect(world.repo)
    assert world.cli("sweep").code == 0 and world.starts == [1]


@jules.on_its_lane
def test_an_unreachable_service_is_named_and_nothing_is_lost(world):
    world.approved()
    world.sandbox.fail("github", "*", "", refuse=True, times=None)
    one_message(world.cli("sweep"), 1, "GitHub could not be reached", "GITHUB_API_URL")
    world.sandbox.heal()
    world.sandbox.fail("jules", "*", "", refuse=True, times=None)
    result = world.cli("sweep")
    assert result.code == 1 and "JULES_API_URL" in result.out
    world.sandbox.heal()
    assert world.cli("sweep").code == 0 and world.starts == [1]


@pytest.mark.parametrize(
    ("arguments", "env", "words"),
    [
        (["--repo", "app"], {}, ["OWNER/NAME"]),
        (["--repo", "acme/missing"], {}, ["no repository acme/missing"]),
        ([], {"GITHUB_TOKEN": "ghp_revoked"}, ["Renew GITHUB_TOKEN"]),
        ([], {"AGENT_DISPATCH_STORE": "postgres://x"}, ["sqlite:///PATH"]),
        ([], {"GITHUB_API_URL": "api.github.com"}, ["GITHUB_API_URL", "absolute"]),
        ([], {"AGENT_DISPATCH_POLICY": ""}, ["--repo OWNER/NAME"]),
        (["--policy", "missing.json"], {}, ["cannot read missing.json"]),
    ],
)
def test_a_mistake_in_usage_gets_one_message_and_exit_2(world, arguments, env, words):
    world.env |= env
    one_message(world.cli("sweep", *arguments), 2, *words)


def test_one_missing_repository_does_not_stop_the_others(world):
    world.configure(repositories={"acme/missing": {}, "acme/app": {}})
    world.approved()
    assert world.cli("sweep").code == 1 and world.starts == [1]


@jules.on_its_lane
def test_a_providers_words_reach_the_terminal_as_text(world):
    said = "[bold]\x1b]0;title\x07\x9b2J " + world.env["JULES_API_KEY"]
    world.sandbox.fail("jules", "POST", "/sessions$", status=400, json=error_body(400, said))
    world.approved()
    out = world.cli("sweep").out
    assert "[bold]" in out and "[redacted]" in out and not {"\x1b", "\x07", "\x9b"} & set(out)


@jules.under_its_policy
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ISSUE),
        json.dumps(ISSUE, indent=2).replace("\n", "\r\n"),
        "\ufeff" + json.dumps(ISSUE) + "\n\n",
        json.dumps([ISSUE]),
        json.dumps(ISSUE | {"labels": [{"name": "Model:T4-Peak"}, "bug"], "state": "open"}),
    ],
)
def test_route_reads_an_issue_as_people_save_it(world, text):
    routed = world.cli("route", "--json", stdin=text).json
    assert (routed["tier"], routed["eligible"]) == ("T1", True) and routed["reasons"]
    assert routed["labels"] == ["model:t1-small", "authority:agent-candidate", jules.ELIG]


def test_route_under_the_default_policy_leaves_only_the_automatic_label_and_heeds_vetoes(world):
    world.env.clear()
    lines = "\n".join(json.dumps(ISSUE | {"labels": labels}) for labels in ([], ["Blocked", "agent:eligible"]))
    plain, vetoed = map(json.loads, world.cli("route", "--json", stdin=lines).out.splitlines())
    assert (plain["labels"], vetoed["labels"], vetoed["eligible"]) == (["agent:eligible"], [], False)
    assert "veto label: Blocked" in world.cli("route", stdin=lines).out


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"", "empty"),
        (json.dumps(ISSUE) + "\n{", "line 2"),
        (json.dumps(ISSUE) + '\n{"number": 5}', "line 2 cannot be read: title"),
        ("7", "an issue is an object"),
        ("[" * 100_000, "nested too deeply"),
        (json.dumps(ISSUE | {"body": "x" * 300_000}), "262,144"),
        (json.dumps(ISSUE).encode("utf-16"), "UTF-8"),
    ],
    ids=range(7),
)
def test_route_refuses_bad_input_whole(world, text, words):
    one_message(world.cli("route", "--json", stdin=text), 2, words)


def test_route_gets_every_sample_right(world):
    world.env.clear()
    samples = shared("cases/router.jsonl")
    routed = world.cli("route", samples, "--json").out.splitlines()
    expected = [json.loads(line)["eligible"] for line in samples.read_text().splitlines()]
    assert [json.loads(line)["eligible"] for line in routed] == expected


def test_a_printed_template_is_a_policy_that_loads(world, tmp_path):
    (tmp_path / "mine.json").write_text(world.cli("template", "dispatch").out)
    assert world.cli("route", "--policy", tmp_path / "mine.json", stdin=json.dumps(ISSUE)).code == 0
    assert "workflow_dispatch" in world.cli("template", "Claude").out
    one_message(world.cli("template", "../providers"), 2, "claude, codex, gemini")

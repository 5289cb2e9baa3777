"""`init --pull-request`, against real git repositories behind the fake GitHub."""

import pytest

from agent_dispatch.cli import init_pull_requests
from agent_dispatch.onboarding.pull_request import BRANCH
from agent_dispatch.sandbox import HostedGit
from agent_dispatch.workflows import render
from tests.onboarding.machine import WORKFLOW

SETTINGS = ".github/agent-dispatch.yml"
GO = {"go.mod": "module example.com/app\n\ngo 1.22\n", "main_test.go": "package main\n"}
NODE = {"package.json": '\ufeff{"scripts": {"test": "node --test"}}\r\n', "package-lock.json": "{}", ".nvmrc": "20\n"}


class Killed(BaseException):
    pass


def kill():
    raise Killed


def hosted(world, name, files=GO):
    return HostedGit(world.github.add_repository(f"acme/{name}"), world.folder / f"{name}.git", files)


def init(world, *options, **how):
    return world.cli("init", "--repo", "acme/svc-*", "--pull-request", *options, **how)


def states(result):
    return {each["repository"].removeprefix("acme/"): each["state"] for each in result.json["repositories"]}


@pytest.mark.parametrize(
    "files", [GO, NODE, GO | {SETTINGS: "\ufeff# Ours\r\ntest: make check\r\n"}, GO | {WORKFLOW: render("codex")}]
)
def test_it_holds_the_very_files_that_init_writes_in_a_clone(world, machine, files):
    git = hosted(world, "svc-a", files)
    before = git.bare.tip("main")
    for name, content in files.items():
        machine.write(name, content)
    machine.run("init")
    result = init(world, "--yes")
    (pull,) = git.repo.pull_requests
    assert (result.code, pull.head, git.bare.tip("main")) == (0, BRANCH, before) and pull.url in result.out
    assert set(git.bare.changes("main", BRANCH)) == {SETTINGS, WORKFLOW}
    for path in (SETTINGS, WORKFLOW):
        assert git.bare.read(BRANCH, path) == (machine.clone / path).read_bytes()


@pytest.mark.parametrize(("answer", "code"), [("n\n", 0), ("", 2)])
def test_it_shows_the_commands_and_writes_nothing_unless_agreed(world, answer, code):
    hosted(world, "svc-a")
    result = init(world, stdin=answer)
    assert (result.code, world.writes) == (code, [])
    assert "go test" in result.out and "Open 1 pull request?" in result.err


@pytest.mark.parametrize("path", ["/git/trees", "/git/commits", "/git/refs", "/pulls"])
@pytest.mark.parametrize("fault", ["killed", "lost reply"])
def test_a_run_that_is_repeated_after_any_write_opens_one_pull_request_each(world, path, fault):
    gits = [hosted(world, name) for name in ("svc-a", "svc-b")]
    if fault == "killed":
        world.sandbox.after("github", "POST", path, kill)
        with pytest.raises(Killed):
            init(world, "--yes")
    else:
        world.sandbox.fail("github", "POST", path, drop=True, after_effect=True)
        assert states(init(world, "--yes", "--json")) == {"svc-a": "failed", "svc-b": "opened"}
    assert init(world, "--yes").code == 0
    assert [len(git.repo.pull_requests) for git in gits] == [1, 1]
    world.forget_calls()
    assert (states(init(world, "--json")), world.writes) == ({"svc-a": "open", "svc-b": "open"}, [])


def test_what_people_wrote_or_turned_down_is_left_alone_and_the_rest_go_on(world):
    hosted(world, "svc-closed")
    init(world, "--yes")
    world.github.find("acme/svc-closed").pull_requests[0].close()
    hosted(world, "svc-own", GO | {WORKFLOW: "name: Ours\non: push\n"})
    hosted(world, "svc-edited", GO | {WORKFLOW: render("codex") + "# Ours\n"})
    taken = hosted(world, "svc-taken")
    theirs = taken.commit({"notes.md": "Mine"}, branch=BRANCH)
    hosted(world, "svc-archived").repo.archived = True
    hosted(world, "svc-read-only").repo.grant("dispatcher", "read")
    world.github.add_repository("acme/svc-empty")
    hosted(world, "svc-z")
    result = init(world, "claude", "--yes", "--json")
    said = {each["repository"].removeprefix("acme/svc-"): each["message"] for each in result.json["repositories"]}
    expected = {
        "archived": "It is archived",
        "closed": "is closed",
        "edited": "has edits of your own",
        "empty": "no commit yet",
        "own": "a workflow of your own",
        "read-only": "no write access",
        "taken": "holds other work",
        "z": "Opened",
    }
    assert {name: words for name, words in expected.items() if words in said[name]} == expected
    assert (result.code, taken.bare.tip(BRANCH), len(world.calls("github", "POST", "/pulls"))) == (1, theirs, 2)


@pytest.mark.parametrize("kind", ["classic", "fine-grained"])
def test_a_token_that_may_not_write_workflows_is_told_so_for_each_repository_that_needs_one(world, kind):
    refused = hosted(world, "svc-a")
    hosted(world, "svc-b", {"Makefile": "test:\n\ttrue\n", WORKFLOW: render("claude")})
    token = world.github.add_token(
        "owner", None if kind == "classic" else {"contents": "write", "pull_requests": "write"}
    )
    token.workflow_scope = kind != "classic"
    world.env["GITHUB_TOKEN"] = token.value
    result = init(world, "--yes", "--json")
    assert (result.code, states(result)) == (1, {"svc-a": "failed", "svc-b": "opened"})
    assert "gh auth refresh -s workflow" in result.err and refused.bare.tip(BRANCH) is None


def test_a_merged_set_up_needs_no_second(world):
    git = hosted(world, "svc-a")
    init(world, "--yes")
    git.commit({path: git.bare.read(BRANCH, path).decode() for path in (SETTINGS, WORKFLOW)})
    git.repo.pull_requests[0].merge()
    assert states(init(world, "--json")) == {"svc-a": "up_to_date"}


def test_it_keeps_to_the_hours_writes_and_waits_out_a_limit(world, monkeypatch):
    monkeypatch.setattr(init_pull_requests, "_REPOSITORIES_AN_HOUR", 2)
    first, _, last = (hosted(world, f"svc-{name}").repo for name in "abc")
    world.sandbox.after("github", "POST", "/git/refs", lambda: world.github.limits.throttle(90))
    began = world.clock.now()
    assert init(world, "--yes").code == 0
    waits = [(repo.pull_requests[0].created_at - began).total_seconds() for repo in (first, last)]
    assert waits == [90, 3600]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--pull-request"], "needs --repo"),
        (["--pull-request", "--repo", "acme/none-*"], "matches no repository"),
        (["--pull-request", "--repo", "acme/none"], "no repository acme/none"),
        (["--repo", "acme/*"], "needs --pull-request"),
    ],
)
def test_a_mistake_changes_nothing(world, options, said):
    result = world.cli("init", "--yes", *options)
    assert (result.code, world.writes) == (2, []) and said in result.err

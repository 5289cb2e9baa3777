"""What `init` does on GitHub, and what it says is left."""

import os
import pty
import select
import subprocess

import pytest

from agent_dispatch.core.model.settings_file import PATH as SETTINGS
from tests.app.helpers import use_app
from tests.onboarding.machine import WORKFLOW
from tests.support.processes import BIN

KEY = "made-up-model-key"


@pytest.fixture
def keyed(machine):
    machine.world.env["ANTHROPIC_API_KEY"] = f"{KEY}\n"
    return machine


def left(result):
    return "\n".join(result.json["left"])


@pytest.mark.parametrize("default", ["read", "write"])
def test_yes_sets_the_secret_and_the_setting_once(keyed, world, default):
    keyed.github.default_workflow_permissions = default
    keyed.write("Cargo.toml")
    result = keyed.run("init", "claude", "--yes")
    assert (result.code, keyed.github.secrets) == (0, {"ANTHROPIC_API_KEY": KEY})
    assert (keyed.github.can_approve_pull_request_reviews, keyed.github.default_workflow_permissions) == (True, default)
    assert KEY not in result.out + result.err
    assert all(words in result.out for words in ("push them to main", "AGENT_PR_TOKEN", "`agent-dispatch serve`"))
    world.repo.files[WORKFLOW] = keyed.workflow.read_text()
    assert f"Commit {SETTINGS}, and push it to main." in left(keyed.run("init", "--json"))
    world.repo.files[SETTINGS] = (keyed.clone / SETTINGS).read_text()
    world.forget_calls()
    again = keyed.run("init", "--yes", "--json").json["left"]
    assert world.writes == [] and [task.partition(":")[0] for task in again] == ["Optional", "Start the dispatcher"]


def test_with_no_terminal_and_no_yes_nothing_changes_there(keyed, world):
    result = keyed.run("init", "--json", stdin="y\ny\n")
    assert (result.code, world.writes) == (0, []) and "--yes" in result.err
    assert "`gh secret set ANTHROPIC_API_KEY" in left(result) and "acme/app/settings/actions" in left(result)


@pytest.mark.parametrize("kind", ["secrets", "organization_secrets"])
@pytest.mark.parametrize("name", ["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"])
def test_an_existing_secret_is_neither_overwritten_nor_hidden(keyed, world, kind, name):
    getattr(keyed.github, kind).update({f"AA_{n}": "" for n in range(150)} | {name: "theirs"})
    assert f"{name} exists" in keyed.run("init", "--yes").out
    assert world.calls("github", "PUT", "/secrets") == []


@pytest.mark.parametrize("path", ["/actions/secrets$", "/organization-secrets$"])
def test_no_secret_is_set_while_they_cannot_be_listed(keyed, world, path):
    world.sandbox.fail("github", "GET", path, status=403)
    assert "could not be listed" in left(keyed.run("init", "--yes", "--json")) and keyed.github.secrets == {}


def test_the_second_token_makes_the_setting_needless(keyed):
    keyed.github.secrets["AGENT_PR_TOKEN"] = "theirs"
    assert "AGENT_PR_TOKEN" not in left(keyed.run("init", "--yes", "--json"))
    assert not keyed.github.can_approve_pull_request_reviews


def test_an_organization_that_forbids_the_setting(keyed):
    keyed.github.organization_forbids_pull_requests = True
    result = keyed.run("init", "--yes", "--json")
    assert result.code == 1 and "The organization forbids it" in left(result) and keyed.github.secrets


def test_the_dispatchers_narrow_token_leaves_both_to_do(keyed, world):
    world.env["GITHUB_TOKEN"] = world.github.add_token("owner", {"issues": "write", "actions": "write"}).value
    result = keyed.run("init", "--yes", "--json")
    assert (result.code, world.writes) == (0, [])
    assert "access to Secrets" in left(result) and "access to Administration" in left(result)


def test_it_acts_as_the_person_where_an_app_is_set_too(keyed, world):
    use_app(world)
    assert keyed.run("init", "--yes").code == 0 and keyed.github.secrets


def test_a_value_that_is_no_key_is_not_sent(machine, world):
    world.env["ANTHROPIC_API_KEY"] = "two\nlines"
    assert (machine.run("init", "--yes").code, machine.github.secrets) == (1, {})


def test_with_no_credentials_it_writes_the_file_and_lists_the_rest(keyed, world):
    del world.env["GITHUB_TOKEN"]
    result = keyed.run("init", "--yes", "--json")
    assert (result.code, world.calls(), keyed.workflow.exists()) == (0, [], True)
    assert all(words in left(result) for words in ("gh auth login", "ANTHROPIC_API_KEY", "Allow GitHub", "PR_TOKEN"))


def test_with_no_remote_it_writes_the_file_and_asks_for_the_repository(keyed, world):
    keyed.git("remote", "remove", "origin")
    result = keyed.run("init", "--yes")
    assert (result.code, world.calls(), keyed.workflow.exists()) == (0, [], True) and "--repo" in result.err
    assert "serve --repo acme/app`" in keyed.run("init", "--yes", "--repo", "https://github.com/acme/app").out
    assert keyed.github.secrets


def test_the_clone_comes_before_a_default_meant_for_another_repository(keyed, world):
    other = world.add_repository("acme/other")
    world.env["GITHUB_REPOSITORY"] = "acme/other"
    assert "serve --repo acme/app`" in keyed.run("init", "--yes").out
    assert keyed.github.secrets and not other.actions_settings.secrets


def test_it_names_what_the_policy_lacks(machine, world):
    assert "AGENT_MODEL" in left(machine.run("init", "opencode", "--json"))
    world.configure(base="jules")
    assert "No lane of your policy runs this workflow" in left(machine.run("init", "--json"))


def at_a_terminal(machine, *answers):
    """Runs the installed command. An answer is the end of a question, and a function that gives what is typed."""
    ours, theirs = pty.openpty()
    with machine.world.sandbox.serve():
        env = machine.world.env | {k: v for k, v in machine.world.sandbox.env.items() if k.endswith("_URL")}
        how = {"stdin": theirs, "stdout": theirs, "stderr": theirs, "start_new_session": True}
        process = subprocess.Popen([BIN / "agent-dispatch", "init"], cwd=machine.clone, env=env, **how)
        screen = ""
        try:
            for question, answer in (*answers, ("agent-dispatch serve`", str)):
                start = len(screen)
                while question not in screen[start:]:
                    assert select.select([ours], [], [], 120)[0], screen
                    screen += os.read(ours, 4096).decode()
                os.write(ours, f"{answer()}\n".encode())
            assert process.wait(120) == 0
        finally:
            process.kill(), os.close(ours), os.close(theirs)
    return screen


def test_at_a_terminal_the_key_is_pasted_unseen(machine):
    token = "sk-ant-oat01-made-up"
    screen = at_a_terminal(machine, ("(Enter skips): ", lambda: token), ("[y/N]", lambda: "y"))
    assert machine.github.secrets == {"CLAUDE_CODE_OAUTH_TOKEN": token} and token not in screen
    assert machine.github.can_approve_pull_request_reviews


def test_at_a_terminal_no_means_no(keyed, world):
    at_a_terminal(keyed, ("[y/N]", lambda: "n"), ("(Enter skips): ", str), ("[y/N]", str))
    assert world.writes == []


def test_a_secret_that_appears_while_the_question_is_open_stays(keyed):
    def slowly():
        keyed.github.secrets["ANTHROPIC_API_KEY"] = "theirs"
        return "y"

    at_a_terminal(keyed, ("[y/N]", slowly), ("[y/N]", str))
    assert keyed.github.secrets == {"ANTHROPIC_API_KEY": "theirs"}

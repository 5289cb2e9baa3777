"""The fake Jules, as seen by a client that we did not write: Google's @google/jules-sdk."""

import json
import os
import shutil
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest

from agent_dispatch.sandbox import Sandbox

#: The client, and its two dependencies, which have none.
PACKAGES = ["@google/jules-sdk@0.2.0", "yaml@2.9.1", "zod@3.25.76"]


@pytest.fixture(scope="session")
def script(tmp_path_factory):
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("Google's Jules client needs node and npm, which are not installed")
    folder = tmp_path_factory.mktemp("jules-sdk")
    quietly = ["--no-package-lock", "--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts"]
    install = ["npm", "install", "--prefix", folder, "--cache", folder / "npm-cache", *quietly, *PACKAGES]
    subprocess.run(install, cwd=folder, check=True, timeout=300)
    return shutil.copy(Path(__file__).with_name("jules_sdk.mjs"), folder)


@pytest.fixture
def sandbox():
    with Sandbox().serve() as sandbox:
        sandbox.jules.activities_lag = timedelta()
        sandbox.jules.connect(sandbox.github.add_repository("acme/app"))
        yield sandbox


@pytest.fixture
def sdk(script, sandbox, tmp_path):
    def tell(*story):
        # No proxy setting is passed on, and JULES_HOME is where the client keeps its cache.
        env = sandbox.jules.env() | {"PATH": os.environ["PATH"], "JULES_HOME": str(tmp_path)}
        done = subprocess.run(["node", script, *story], env=env, cwd=tmp_path, capture_output=True, timeout=60)
        assert done.returncode == 0, done.stderr.decode()
        return json.loads(done.stdout)

    return tell


def test_a_conversation_from_create_to_pull_request(sandbox, sdk):
    def agent(path, act):
        sandbox.after("jules", "POST", path, lambda: act(sandbox.sessions[0]))

    agent("/sessions$", lambda session: session.propose_plan(["Read", "Write"]))
    agent(":approvePlan$", lambda session: (session.work(command="make test"), session.ask("Which?")))
    agent(":sendMessage$", lambda session: session.deliver())
    seen = sdk("conversation")
    (session,) = sandbox.sessions
    assert seen == {
        "id": session.id,
        "pullRequest": session.pull_requests[0].url,
        "files": ["CHANGES.txt"],
        "kinds": [
            "planGenerated",
            "planApproved",
            "progressUpdated",
            "agentMessaged",
            "userMessaged",
            "sessionCompleted",
        ],
        "steps": ["Read", "Write"],
        "commands": ["make test"],
    }
    assert {call.status for call in sandbox.calls} == {200}
    assert any("create_time" in call.query.get("filter", "") for call in sandbox.calls)


def test_listings_pages_and_the_archive(sandbox, sdk):
    ids = [sandbox.jules.add_session(age=timedelta(minutes=minutes)).id for minutes in range(65)]
    assert sdk("listings", ids[0]) == {
        "before": ids,
        "active": ids[1:],
        "archived": ids[:1],
        "state": "paused",
        "after": ids,
        "sources": [["app", "main"]],
    }


def test_refusals_are_understood(sdk):
    assert sdk("refusals") == {
        "key": ["JulesAuthenticationError", 401],
        "session": ["JulesApiError", 404],
        "source": ["SourceNotFoundError", None],
    }


def test_a_client_that_resends_create_gets_two_sessions(sandbox, sdk):
    """Google's does, which is why ours never does."""
    sandbox.fail(*sandbox.jules.create_call, status=503, after_effect=True)
    assert sdk("create") == sandbox.sessions[1].id
    assert [session.repo for session in sandbox.sessions] == [None, None]

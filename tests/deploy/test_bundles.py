"""Each bundle, installed in a clean environment and served, from the first deployment to a pull request."""

import hmac
import json
import os
import subprocess
import time
from contextlib import ExitStack

import httpx
import pytest

from agent_dispatch.guard.files import read_providers
from agent_dispatch.guard.wiring import checked_wiring
from agent_dispatch.sandbox import Sandbox
from tests.deploy import serving
from tests.support.emulator import free_port
from tests.support.world import AT_ONCE, SIMPLE
from tools.package import package

FUNCTIONS = ("webhook", "sweep", "reconcile")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    policy = folder / "policy.json"
    policy.write_text(json.dumps({"extends": "default", **AT_ONCE}))
    bundles = package({"repositories": ["acme/app"], "policy_file": policy}, folder / "dist")
    return {bundle.stem: serving.install(bundle, folder / bundle.stem) for bundle in bundles}


def _python(folder, code):
    command = [folder / "venv/bin/python", "-c", code]
    done = subprocess.run(command, cwd=folder / "workspace", env={}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_module_of_a_bundle_imports_with_its_requirements_alone(installed, function):
    workspace = installed[function] / "workspace"
    modules = [".".join(path.relative_to(workspace).with_suffix("").parts) for path in workspace.rglob("*.py")]
    if function != "webhook":
        modules += [
            "apprise",
            "jwt",
            *(each["adapter"].partition(":")[0] for each in read_providers().values() if "on_this_machine" not in each),
        ]
    code = f"import importlib.util as u\nimport {', '.join(modules)}\n"
    code += "print(*filter(u.find_spec, ['typer', 'rich', 'waitress', 'graphql', 'platformdirs', 'pytest']))"
    assert _python(installed[function], code) == []


def test_the_webhook_loads_little(installed):
    loaded = _python(installed["webhook"], "import main, sys; print(*sys.modules)")
    assert {"pydantic", "google.auth", "jwt", "agent_dispatch.guard.policy"}.isdisjoint(loaded)
    assert "agent_dispatch.guard.wiring" in loaded


@pytest.mark.parametrize("function", ["sweep", "reconcile"])
def test_a_workers_cold_start_does_not_load_apprise(installed, function):
    assert "apprise" not in _python(installed[function], "import main, sys; print(*sys.modules)")


class Deployment:
    def __init__(self, sandbox, installed, folder, store_url, stack):
        self.sandbox, self.folder = sandbox, folder
        ports = {function: free_port() for function in FUNCTIONS}
        self.urls = {function: f"http://127.0.0.1:{port}" for function, port in ports.items()}
        settings = serving.POLICY_SETTINGS | {
            "AGENT_DISPATCH_STORE": store_url,
            "AGENT_DISPATCH_QUEUE": sandbox.tasks.queue,
            "AGENT_DISPATCH_INVOKER": "invoker@sandbox.iam.gserviceaccount.com",
            **{f"AGENT_DISPATCH_{function.upper()}_URL": url for function, url in self.urls.items()},
        }
        for name in set().union(*map(serving.secrets_of, FUNCTIONS)):
            self.store_secret(name, serving.BLANK)
            settings[f"{name}_FILE"] = str(folder / name)
        # What points a function at the sandbox and the emulator, and so away from Google's metadata server.
        fakes = {name: value for name, value in sandbox.env.items() if name.endswith("_URL")} | sandbox.tasks.env()
        fakes |= {name: os.environ[name] for name in ["FIRESTORE_EMULATOR_HOST"] if name in os.environ}
        for function, port in ports.items():
            environment = {name: settings[name] for name in serving.settings_of(function)} | fakes
            stack.enter_context(serving.served(installed[function], function, port, environment, folder / function))
        self.client = stack.enter_context(httpx.Client(timeout=120, trust_env=False))

    def store_secret(self, name, value):
        (self.folder / name).write_text(value)

    def schedule(self, name):
        job = checked_wiring()["schedules"][name]
        return self.client.post(self.urls[job["function"]], json=job["body"])

    def run_until(self, reached):
        give_up = time.monotonic() + 120
        while not reached():
            assert time.monotonic() < give_up, [self.log(function) for function in FUNCTIONS]
            assert set(self.sandbox.github.webhooks.drain(self.urls["webhook"])) <= {200, 202}
            assert set(self.sandbox.tasks.deliver()) <= {200}
            time.sleep(0.1)

    def log(self, function):
        return [json.loads(line) for line in (self.folder / function).read_text().splitlines() if line.startswith("{")]


def _refuses_everything_before_setup(cloud):
    for key in (b"", serving.BLANK.encode()):
        headers = {
            "X-GitHub-Event": "issues",
            "X-Hub-Signature-256": "sha256=" + hmac.digest(key, b"{}", "sha256").hex(),
        }
        assert cloud.client.post(cloud.urls["webhook"], content=b"{}", headers=headers).status_code == 503
    for name in checked_wiring()["schedules"]:
        reply = cloud.schedule(name)
        assert (reply.status_code, "GITHUB_APP_" in reply.json()["error"]) == (500, True)
    assert cloud.sandbox.calls == []
    assert {entry["event"] for function in FUNCTIONS for entry in cloud.log(function)} == {"misconfigured"}


def test_from_blank_secrets_to_a_pull_request_with_no_second_deployment(installed, tmp_path, store_url):
    sandbox = Sandbox()
    repo = sandbox.github.add_repository("acme/app")
    sandbox.actions.connect(repo)
    with sandbox.serve(), ExitStack() as stack:
        cloud = Deployment(sandbox, installed, tmp_path, store_url, stack)
        _refuses_everything_before_setup(cloud)

        app = sandbox.github.apps.add()
        app.install(repo)
        for name, value in (app.env | {"GITHUB_WEBHOOK_SECRET": sandbox.github.webhooks.secret}).items():
            cloud.store_secret(name, f"{value}\n")
        time.sleep(1)  # For which the webhook remembers a blank.
        assert cloud.schedule("sweep").status_code == 200
        cloud.run_until(lambda: any(entry["event"] == "heartbeat" for entry in cloud.log("sweep")))

        issue = repo.open_issue(*SIMPLE)
        cloud.run_until(lambda: sandbox.sessions)
        sandbox.sessions[0].deliver()
        assert cloud.schedule("reconcile-active").status_code == 200
        cloud.run_until(lambda: any(entry["event"] == "in_review" for entry in cloud.log("reconcile")))

    assert [session.issue_number for session in sandbox.sessions] == [issue.number]
    assert "agent:dispatched" in issue.labels
    assert all(task.oidc["audience"] == task.url for task in sandbox.tasks.created)
    (started,) = [entry for entry in cloud.log("sweep") if entry["event"] == "running"]
    assert (started["repository"], started["issue"], started["reason"]) == ("acme/app", issue.number, "started")
    assert started["attempt"] in sandbox.sessions[0].text

"""What Terraform would create, taken from an apply against its mocked provider, and held to the code."""

import base64
import json
import logging
import re
import shutil
import subprocess
from operator import contains, eq, ge

import pytest
from werkzeug.test import EnvironBuilder

from agent_dispatch import reconcile, sweep
from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.logs import JsonFormatter
from agent_dispatch.guard.wiring import checked_wiring
from agent_dispatch.hosts.cloud import Worker
from agent_dispatch.queue.request import Job, Request
from infra import verify
from tests.deploy import serving
from tests.deploy.test_indexes import DECLARED
from tests.support import jules
from tests.support.shared import ROOT


@pytest.fixture(scope="module")
def applied(tmp_path_factory):
    """The resources of a type, by their `for_each` key or else their name."""
    terraform = shutil.which("terraform") or shutil.which(ROOT / ".tools/bin/terraform")
    if terraform is None:
        pytest.skip("terraform is not installed")
    how = {"cwd": verify.stage(tmp_path_factory.mktemp("terraform")), "env": verify.ENVIRONMENT, "check": True}
    subprocess.run([terraform, *verify.INIT[1:]], **how)
    command = [terraform, "test", "-json", "-verbose", "-filter=tests/default.tftest.hcl"]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, **how).stdout.splitlines()
    (state,) = [json.loads(line)["test_state"] for line in lines if '"type":"test_state"' in line]
    resources = state["root_module"]["resources"]
    return lambda kind: {(r["name"], r.get("index")): r["values"] for r in resources if re.fullmatch(kind, r["type"])}


def by_key(resources):
    return {key or name: values for (name, key), values in resources.items()}


def test_the_roles_granted_are_the_wirings_and_only_the_webhook_is_public(applied):
    wiring = checked_wiring()
    listed = {
        (f"serviceAccount:agent-dispatch-{name}@acme-agents.iam.gserviceaccount.com", role)
        for name, holder in (wiring["functions"] | wiring["accounts"]).items()
        for role in holder["roles"]
    }
    grants = applied(".*_iam_(member|binding|policy)").values()
    assert {(grant["member"], grant["role"]) for grant in grants} == listed | {("allUsers", "roles/run.invoker")}
    assert [grant["name"] for grant in grants if grant["member"] == "allUsers"] == ["agent-dispatch-webhook"]
    everywhere = [grant["role"] for grant in applied("google_project_iam_member").values() if not grant["condition"]]
    assert everywhere == ["roles/logging.logWriter"]


def test_the_functions_get_the_settings_with_which_the_bundles_are_tested(applied):
    functions = by_key(applied("google_cloudfunctions2_function"))
    assert set(functions) == {"webhook", "sweep", "reconcile"}
    for name, function in functions.items():
        (service,) = function["service_config"]
        settings = service["environment_variables"]
        assert set(settings) == serving.settings_of(name)
        assert name == "webhook" or serving.POLICY_SETTINGS.items() <= settings.items()
        assert function["build_config"][0]["entry_point"] == name
        mounted = {f"{v['mount_path']}/{v['versions'][0]['path']}": v["secret"] for v in service["secret_volumes"]}
        assert mounted == {
            settings[f"{secret}_FILE"]: "agent-dispatch-"
            + secret.removeprefix("AGENT_DISPATCH_").lower().replace("_", "-")
            for secret in serving.secrets_of(name)
        }
        for worker in ("sweep", "reconcile"):
            address = f"https://{functions[worker]['name']}-123456789012.us-central1.run.app"
            assert settings[f"AGENT_DISPATCH_{worker.upper()}_URL"] == address


def test_the_first_version_of_a_secret_is_the_blank_that_the_bundles_refuse():
    # Write-only, so no state shows it.
    assert re.findall(r"secret_data\w* += (.*)", (ROOT / "infra/secrets.tf").read_text()) == [json.dumps(serving.BLANK)]


def test_each_schedule_sends_a_request_for_every_repository(applied):
    jobs = by_key(applied("google_cloud_scheduler_job"))
    sent = {name: Request.parse(json.loads(base64.b64decode(j["http_target"][0]["body"]))) for name, j in jobs.items()}
    fill = {"issue_number": None, "fill_capacity": True, "bootstrap_labels": False}
    assert sent == {
        "sweep": Request(**fill),
        "reconcile-active": Request(**fill, job=Job.FOLLOW_ACTIVE),
        "reconcile-resting": Request(**fill, job=Job.FOLLOW_ALL),
    }


def test_the_declared_indexes_are_created(applied):
    created = [
        {
            "collection": index["collection"],
            "fields": [f["field_path"] for f in index["fields"] if f["order"] == "ASCENDING"],
        }
        for index in applied("google_firestore_index").values()
    ]
    assert sorted(created, key=str) == sorted(DECLARED["composite"], key=str)


def test_the_database_can_be_taken_back_in_time(applied):
    (database,) = applied("google_firestore_database").values()
    assert database["point_in_time_recovery_enablement"] == "POINT_IN_TIME_RECOVERY_ENABLED"


def matches(log_filter, entry):
    """Cloud Logging's query language, as far as the alerts use it. Anything more fails here."""
    for term in log_filter.split(" AND "):
        path, operator, text = re.fullmatch(r'([\w.]+)(=|:|>=)("[^"]*"|[0-9]+)', term).groups()
        value, wanted = entry, json.loads(text)
        for name in path.split("."):
            value = (value or {}).get(name)
        if value is None or not {"=": eq, ":": contains, ">=": ge}[operator](value, wanted):
            return False
    return True


@pytest.fixture
def alerts(applied, caplog):
    """Gives the alerts that match what has been logged since the last call, each with its labels."""
    logger = logging.getLogger("agent_dispatch")
    caplog.set_level(logging.INFO, logger.name)
    logger.addHandler(caplog.handler)
    service = by_key(applied("google_cloudfunctions2_function"))["sweep"]["name"]
    resource = {"type": "cloud_run_revision", "labels": {"service_name": service}}
    policies = by_key(applied("google_monitoring_alert_policy"))
    (metric,) = applied("google_logging_metric").values()
    absence = policies.pop("heartbeat")["conditions"][0]["condition_absent"][0]
    assert f'metric.type="logging.googleapis.com/user/{metric["name"]}"' in absence["filter"]
    conditions = {name: policy["conditions"][0]["condition_matched_log"][0] for name, policy in policies.items()}
    conditions["heartbeat"] = {"filter": metric["filter"], "label_extractors": {}}

    def fired():
        payloads = [json.loads(JsonFormatter().format(r)) for r in caplog.records if r.name == logger.name]
        caplog.clear()
        return {
            name: {
                label: payload[re.fullmatch(r"EXTRACT\(jsonPayload\.(\w+)\)", extractor)[1]]
                for label, extractor in (condition["label_extractors"] or {}).items()
            }
            for name, condition in conditions.items()
            for payload in payloads
            if matches(condition["filter"], {"resource": resource, "jsonPayload": payload})
        }

    yield fired
    logger.removeHandler(caplog.handler)


def test_an_idle_sweep_is_a_heartbeat_and_no_alert(world, alerts):
    world.sweep()
    assert alerts() == {"heartbeat": {}}
    world.reconcile()
    assert alerts() == {}


def test_a_failed_session_alerts(world, alerts):
    issue, session = world.started()
    assert set(alerts()) == {"heartbeat"}
    session.fail("The tests do not pass.")
    world.reconcile()
    assert alerts() == {
        "needs_attention": {"repository": "acme/app", "issue": issue.number, "reason": "session_failed"}
    }


@jules.on_its_lane
def test_a_paused_lane_alerts(world, alerts):
    world.approved()
    world.sandbox.fail(*world.jules.create_call, status=401, times=None)
    world.sweep()
    labels = alerts()["lane_paused"]
    assert (labels["repository"], labels["reason"], labels["lane"][:5]) == ("acme/app", "lane_bad_key", "jules")


def test_work_that_waits_too_long_alerts(world, alerts):
    world.repo.add_runs(13, "queued")
    world.approved()
    world.sweep()
    world.wait(minutes=239)
    world.sweep()
    assert set(alerts()) == {"heartbeat"}
    world.wait(minutes=1)
    world.sweep()
    assert alerts()["waiting"] == {"repository": "acme/app", "reason": "ci_busy"}


@pytest.mark.parametrize("handler", [sweep.handle, reconcile.handle])
def test_a_function_that_refuses_to_run_alerts(alerts, handler):
    def build():
        raise ConfigError("GITHUB_APP_ID is not set.")

    body = checked_wiring()["schedules"]["sweep"]["body"]
    Worker(handler, build)(EnvironBuilder(method="POST", json=body).get_request())
    assert alerts() == {"misconfigured": {}}


def test_each_alert_is_in_the_operators_page(applied):
    page = (ROOT / "docs/cloud.md").read_text()
    titles = [p["display_name"].partition(": ")[2] for p in applied("google_monitoring_alert_policy").values()]
    assert [title for title in titles if f"| {title} |" not in page] == []

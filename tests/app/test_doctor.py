from dataclasses import replace
from datetime import UTC, datetime

import pytest

from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.lane.record import AccountRecord
from agent_dispatch.core.model.control_records import Pause
from agent_dispatch.lanes.registry import providers
from agent_dispatch.store.tables import ACCOUNTS, PAUSES, TABLES
from tests.app.helpers import WITH_ACTIONS_LANE, WITHOUT_ACTIONS_LANE, use_app
from tests.support import jules
from tests.support.world import ACTIONS_LANE, JULES_LANE

REQUIRED = {"workflow": "agent.yml", "organization": "org-sandbox"}
REMOTE = [name for name, provider in providers().items() if not provider.on_this_machine]
KEYED = [name for name, provider in providers().items() if provider.key_env]


def lane_of(name):
    return {"name": name, "provider": name, **{key: REQUIRED[key] for key in providers()[name].requires}}


def contents(world):
    return {table.name: list(world.store.scan(table.name)) for table in TABLES}


class Diagnosis:
    """Every run is held to what doctor always promises."""

    def __init__(self, world, *arguments):
        world.forget_calls()
        before, result = contents(world), world.cli("doctor", "--json", *arguments)
        assert (world.writes, contents(world)) == ([], before)
        self.findings = result.json["findings"]
        self.failed = [f["check"] for f in self.findings if f["status"] == "failure"]
        assert (result.code, result.json["ok"]) == ((1, False) if self.failed else (0, True))
        fixes = [f["fix"] for f in self.findings if f["status"] == "failure"]
        assert all(fix and "agent-dispatch doctor" not in fix for fix in fixes)

    def said(self, status, check, **about):
        found = [f for f in self.findings if {"status": status, "check": check, **about}.items() <= f.items()]
        return "\n".join(f"{f['message']} Fix: {f['fix']}" if f["fix"] else f["message"] for f in found)


def account_of(world):
    return LaneRef.of(world.runtime.policies.dispatch.lanes[0]).account


def test_a_working_installation_passes_on_each_store(world_on_each_store):
    world = world_on_each_store
    world.configure(lanes=[lane_of(name) for name in REMOTE])
    use_app(world, WITH_ACTIONS_LANE)
    world.started()
    world.github.webhooks.drain(lambda delivery: 202)
    found = Diagnosis(world)
    assert found.failed == []
    checks = ("policy", "store", "credentials", "permissions", "webhook", "repository", "labels", "lane", "ci")
    assert [check for check in checks if not found.said("ok", check)] == []
    assert [name for name in REMOTE if not found.said("ok", "lane", lane=name)] == []
    assert [name for name in REMOTE if not found.said("unverified", "lane", lane=name)] == []


def test_before_the_first_sweep_it_passes_and_creates_no_store(world):
    world.env["AGENT_DISPATCH_STORE"] = f"sqlite:///{world.folder}/new/store.db"
    found = Diagnosis(world)
    assert (found.failed, (world.folder / "new").exists()) == ([], False)
    assert "will be created by the first sweep" in found.said("ok", "store")
    assert "The next sweep creates them" in found.said("warning", "labels")


@jules.on_its_lane
def test_it_goes_on_after_each_failure(world):
    world.configure(lanes=[JULES_LANE, ACTIONS_LANE | {"workflow": "absent.yml"}])
    world.env |= {"AGENT_DISPATCH_STORE": "postgres://db", "JULES_API_KEY": "wrong-key"}
    world.sandbox.fail("github", "GET", "/labels$", status=500, times=None)
    found = Diagnosis(world)
    assert found.failed == ["store", "labels", "lane", "lane"]
    assert "Fix: Put an agent workflow there" in found.said("failure", "lane", lane="claude")
    assert found.said("ok", "ci")


@jules.on_its_lane
def test_the_text_shows_each_fix_under_its_failure(world):
    del world.env["JULES_API_KEY"]
    result = world.cli("doctor")
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    at = lines.index("failure lane jules JULES_API_KEY is not set.")
    assert lines[at + 1] == "Fix: Set it, or JULES_API_KEY_FILE, to the Jules key of lane jules."
    assert "acme/app" in lines
    assert (result.code, lines[-1]) == (1, "1 failure(s), 3 warning(s), 4 not verifiable.")


def test_a_broken_policy_is_a_failure_and_credentials_are_still_checked(world):
    (world.folder / "policy.json").write_text("{")
    found = Diagnosis(world)
    assert found.failed == ["policy"]
    assert "not valid JSON" in found.said("failure", "policy") and found.said("ok", "credentials")


def test_repo_chooses_what_is_examined(world):
    world.add_repository("acme/docs")
    assert {f["repository"] for f in Diagnosis(world, "--repo", "acme/docs").findings} == {None, "acme/docs"}
    assert "Check the name" in Diagnosis(world, "--repo", "acme/absent").said("failure", "repository")
    assert world.cli("doctor", "--repo", "acme").code == 2
    world.configure(repositories={})
    assert "Pass --repo" in Diagnosis(world).said("failure", "policy")


@jules.on_its_lane
@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({"GITHUB_TOKEN": ""}, "or set GITHUB_TOKEN or GITHUB_TOKEN_FILE"),
        ({"GITHUB_TOKEN": "expired-token"}, "Fix: Renew GITHUB_TOKEN"),
        ({"GITHUB_API_URL": "http://127.0.0.1:1"}, "Fix: Check the network and GITHUB_API_URL"),
        ({"GITHUB_APP_ID": "7"}, "GITHUB_APP_PRIVATE_KEY is not set"),
    ],
)
def test_without_github_the_lanes_with_their_own_key_are_still_checked(world, settings, fix):
    world.configure(lanes=[JULES_LANE, ACTIONS_LANE])
    world.env |= settings
    found = Diagnosis(world)
    assert found.failed == ["credentials"] and fix in found.said("failure", "credentials")
    assert found.said("ok", "lane", lane="jules") and found.said("skipped", "lane", lane="claude")


def test_a_spent_quota_says_when_to_come_back(world):
    world.github.limits.exhaust(minutes=30)
    assert "Run doctor again after 2026-10-01 09:30 UTC" in Diagnosis(world).said("failure", "credentials")


def test_a_personal_tokens_right_to_write_is_not_claimed(world):
    world.env["GITHUB_TOKEN"] = world.github.add_token("dispatcher", WITHOUT_ACTIONS_LANE | {"issues": "read"}).value
    found = Diagnosis(world)
    assert found.failed == []
    assert "Whether the token may write Issues" in found.said("unverified", "permissions")
    assert "Settings > Webhooks" in found.said("unverified", "webhook")


def test_what_a_personal_token_is_seen_to_lack_is_a_failure(world):
    world.env["GITHUB_TOKEN"] = world.github.add_token("triager", {"issues": "write"}).value
    found = Diagnosis(world)
    for words in ("cannot read Pull requests", "cannot read Actions", "Give triager the Write role"):
        assert words in found.said("failure", "permissions")
    assert "Nothing starts while CI's load cannot be read" in found.said("failure", "ci")


def test_a_token_that_is_no_persons_is_accepted(world):
    apps = world.github.apps
    world.env["GITHUB_TOKEN"] = apps.issue_token(apps.add().install(world.repo), WITH_ACTIONS_LANE, None).value
    found = Diagnosis(world)
    assert found.failed == [] and "not a personal token" in found.said("ok", "credentials")


def test_a_new_actions_lane_needs_a_grant_and_then_its_acceptance(world):
    app = use_app(world, organization="acme")
    world.configure(lanes=[ACTIONS_LANE])
    found = Diagnosis(world)
    page = "https://github.com/organizations/acme/settings/apps/agent-dispatch/permissions"
    assert f"lacks actions: write. Fix: Grant that at {page}" in found.said("failure", "permissions", repository=None)
    assert found.said("ok", "ci")
    app.permissions["actions"] = "write"
    found = Diagnosis(world)
    assert found.failed == ["permissions"] and "Fix: Accept the new permissions" in found.said("failure", "permissions")
    world.github.apps.installation_on(world.repo).permissions["actions"] = "write"
    assert Diagnosis(world).failed == []


@jules.on_its_lane
@pytest.mark.parametrize(
    ("extra", "status"),
    [({"contents": "write"}, "failure"), ({"checks": "write"}, "failure"), ({"actions": "write"}, "warning")],
)
def test_an_app_with_too_much_is_reported(world, extra, status):
    use_app(world, WITHOUT_ACTIONS_LANE | extra)
    assert f"The App has {next(iter(extra))}: write" in Diagnosis(world).said(status, "permissions")


@jules.on_its_lane
@pytest.mark.parametrize(("state", "fix"), [("removed", "/installations/new"), ("suspended", "Unsuspend it at")])
def test_an_installation_that_is_gone_is_one_failure(world, app, state, fix):
    setattr(world.github.apps.installation_on(world.repo), state, True)
    found = Diagnosis(world)
    assert found.failed == ["permissions"] and fix in found.said("failure", "permissions")


def test_it_asks_for_no_token_that_can_write(world, app):
    Diagnosis(world)
    assert {level for token in world.github.apps.issued for level in token.permissions.values()} == {"read"}


@pytest.mark.parametrize(
    ("status", "fix"), [(401, "GITHUB_WEBHOOK_SECRET"), (403, "unauthenticated"), (502, "running")]
)
def test_the_latest_delivery_decides_about_the_webhook(world, app, status, fix):
    assert "no recent delivery" in Diagnosis(world).said("unverified", "webhook")
    world.github.webhooks.drain(lambda delivery: status)
    assert fix in Diagnosis(world).said("failure", "webhook")
    world.github.webhooks.ping()
    world.github.webhooks.drain(lambda delivery: 200)
    assert "was accepted. 1 of the last 2 failed" in Diagnosis(world).said("ok", "webhook")


def test_a_webhook_without_its_secret_or_events_fails(world):
    use_app(world, events=["issues", "pull_request", "workflow_run", "repository"])
    world.github.webhooks.secret = None
    said = Diagnosis(world).said("failure", "webhook")
    assert "has no secret" in said and "is not sent issue_comment, issue_dependencies." in said


def test_an_app_that_hears_nothing_of_sub_issues_is_only_warned(world):
    use_app(
        world, events=["issues", "issue_comment", "issue_dependencies", "pull_request", "workflow_run", "repository"]
    )
    found = Diagnosis(world)
    assert "webhook" not in found.failed and "is not sent sub_issues" in found.said("warning", "webhook")


def test_an_app_that_polls_needs_no_events_but_must_not_wait_for_them(world):
    use_app(world, hook_url="", events=[])
    assert "sweeps only every 30 minutes" in Diagnosis(world).said("warning", "webhook")
    del world.env["GITHUB_WEBHOOK_SECRET"]
    assert "polls" in Diagnosis(world).said("ok", "webhook")


def test_only_the_approval_label_is_indispensable(world):
    world.sweep()
    del world.repo.labels["do-not-automate"]
    assert "Missing: do-not-automate." in Diagnosis(world).said("warning", "labels")
    del world.repo.labels["agent-ready"]
    assert "sweep --repo acme/app --bootstrap-labels" in Diagnosis(world).said("failure", "labels")
    world.cli("sweep", "--repo", "acme/app", "--bootstrap-labels")
    assert Diagnosis(world).said("ok", "labels")


def test_a_renamed_or_archived_repository_is_reported(world, app):
    world.repo.rename("web")
    assert "now called acme/web" in Diagnosis(world).said("warning", "repository")
    world.repo.archived = True
    assert "Unarchive it" in Diagnosis(world).said("failure", "repository")


def test_ci_is_counted_against_the_repositorys_own_ceilings(world):
    world.configure(repositories={"acme/app": {"ci_backpressure": {"max_queued_runs": 3}}})
    world.repo.add_runs(3, "queued")
    world.repo.add_runs(2, "in_progress")
    assert Diagnosis(world).said("ok", "ci") == "3 queued (limit 3) and 2 running (limit 8)."
    world.repo.add_run("queued")
    found = Diagnosis(world)
    assert found.failed == [] and "4 queued (limit 3)" in found.said("warning", "ci")


@pytest.mark.parametrize("key", ["", "wrong-key"])
@pytest.mark.parametrize("name", KEYED)
def test_each_providers_missing_or_wrong_key_is_named(world, name, key):
    world.configure(lanes=[lane_of(name)])
    world.env[providers()[name].key_env] = key
    found = Diagnosis(world)
    assert found.failed == ["lane"] and providers()[name].key_env in found.said("failure", "lane")


@pytest.mark.parametrize("name", REMOTE)
def test_a_repository_that_is_not_connected_is_never_passed_in_silence(world, name):
    world.configure(lanes=[lane_of(name)])
    world.github.add_repository("acme/new")
    found = Diagnosis(world, "--repo", "acme/new")
    if name in ("copilot", "devin"):  # They tell only a create.
        assert "Whether it can push here" in found.said("unverified", "lane")
    else:
        assert "acme/new" in found.said("failure", "lane")


@jules.on_its_lane
@pytest.mark.parametrize(
    ("day", "words"),
    [
        ((2026, 11, 11), "becomes read-only after 2026-11-11 and ends on 2026-12-31, in 50 day(s)."),
        ((2026, 11, 12), "has been read-only since 2026-11-11 and ends on 2026-12-31, in 49 day(s). It may answer"),
        ((2026, 12, 31), "ends on 2026-12-31, today."),
        ((2027, 1, 1), "Jules ended on 2026-12-31."),
    ],
)
def test_jules_dates_are_told_against_the_clock_and_its_answer_decides(world, day, words):
    world.wait(seconds=(datetime(*day, tzinfo=UTC) - world.clock.now()).total_seconds())
    found = Diagnosis(world)
    assert found.failed == [] and words in found.said("warning", "lane")
    world.sandbox.fail("jules", "*", "", status=503, times=None)
    assert ("agent-dispatch retire jules" in Diagnosis(world).said("failure", "lane")) == (day[0] == 2027)


def test_the_dates_are_data(world, monkeypatch):
    monkeypatch.setitem(providers(), "actions", replace(providers()["actions"], ends_on=world.clock.now().date()))
    world.configure(lanes=[ACTIONS_LANE])
    assert "GitHub Actions ends on 2026-10-01, today." in Diagnosis(world).said("warning", "lane")


@jules.on_its_lane
def test_a_retired_lane_is_not_asked_and_needs_no_key(world):
    ACCOUNTS.save(world.store, AccountRecord(account_of(world), retired=True))
    del world.env["JULES_API_KEY"]
    found = Diagnosis(world)
    assert [f["status"] for f in found.findings if f["lane"]] == ["skipped"]
    assert (found.failed, world.calls("jules")) == ([], [])


@jules.on_its_lane
def test_an_operators_pauses_are_shown(world):
    world.sweep()
    scopes = {"all": "everything", f"repository:{world.repo.id}": "acme/app", f"lane:{account_of(world)}": "lane jules"}
    PAUSES.save(
        world.store, *(Pause(scope, what, "ops", world.clock.now(), "release") for scope, what in scopes.items())
    )
    found = Diagnosis(world)
    warnings = " ".join(f["message"] for f in found.findings if f["status"] == "warning")
    assert found.failed == [] and all(f"ops paused {what} at" in warnings for what in scopes.values())


@jules.on_its_lane
def test_a_lane_paused_by_its_failures_fails_though_it_can_be_read(world):
    world.configure(max_consecutive_failures=1)
    _, session = world.started()
    session.fail("No.")
    world.reconcile()
    found = Diagnosis(world)
    assert "gave no pull request" in found.said("failure", "lane") and found.said("ok", "lane")
    assert "`agent-dispatch resume jules`" in found.said("failure", "lane")
    world.wait(hours=2)
    assert "Its next start tests whether it works again" in Diagnosis(world).said("warning", "lane")
    assert world.cli("resume", "jules").code == 0
    assert "probe" not in Diagnosis(world).said("warning", "lane")


@jules.on_its_lane
def test_a_rest_and_a_mended_key_are_only_warnings(world):
    world.approved()
    world.sandbox.fail("jules", "GET", "", status=401)
    world.sweep()
    found = Diagnosis(world)
    assert found.failed == [] and "An earlier run paused it" in found.said("warning", "lane")
    world.sandbox.fail(*world.jules.create_call, status=429)
    world.sweep()
    found = Diagnosis(world)
    assert found.failed == [] and "rests for 5 minutes" in found.said("warning", "lane")


@pytest.mark.parametrize("content", [b"not a database, though long enough to be taken for one" * 9, None])
def test_a_store_that_cannot_work_fails_and_is_left_alone(world, content):
    file = world.folder / "notes"
    file.write_bytes(content or b"")
    world.env["AGENT_DISPATCH_STORE"] = f"sqlite:///{file}" if content else f"sqlite:///{file}/store.db"
    found = Diagnosis(world)
    assert found.failed == ["store"] and "AGENT_DISPATCH_STORE" in found.said("failure", "store")
    assert file.read_bytes() == (content or b"")

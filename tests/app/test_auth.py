from datetime import timedelta
from typing import get_args

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from agent_dispatch.base.errors import ConfigError, ServiceError
from agent_dispatch.base.logs import redact
from agent_dispatch.base.settings import Settings
from agent_dispatch.bootstrap.runtime import connect
from agent_dispatch.github.auth import Repository, Use
from agent_dispatch.sandbox import VirtualClock
from tests.app.helpers import WITH_ACTIONS_LANE, move_to_file, use_app
from tests.support import jules
from tests.support.world import ACTIONS_LANE, DISP, reasons

READ = {"metadata": "read", "issues": "read", "pull_requests": "read", "actions": "read"}


def on_actions_lane(world, permissions=WITH_ACTIONS_LANE):
    world.configure(lanes=[ACTIONS_LANE])
    return use_app(world, permissions)


@jules.on_its_lane
def test_an_issue_goes_from_approval_to_merge_as_the_app(world, app):
    issue, session = world.started()
    pull = session.deliver()
    world.reconcile()
    assert world.state(issue)[0] == "in_review"
    pull.merge()
    world.reconcile()
    assert world.state(issue)[0] == "done"
    assert ("labeled", DISP, app.login) in issue.label_changes
    assert [comment.author for comment in issue.comments] == [app.login]  # GITHUB_TOKEN is set too, and loses.


@jules.on_its_lane
def test_tokens_are_kept_until_five_minutes_before_they_expire(world, app):
    world.started()
    issued = world.github.apps.issued
    assert len(issued) == 3
    world.wait(minutes=53)
    world.started()
    assert len(issued) == 3
    world.wait(minutes=1)
    world.started()
    assert [token.permissions["issues"] for token in issued[3:]] == ["read", "write"]
    assert len(world.calls("github", "GET", "/installation")) == 2  # Again for the second token for reading.
    assert 401 not in [call.status for call in world.calls()]


def test_each_use_has_its_own_token_for_one_repository(world):
    app = on_actions_lane(world)
    app.install(world.add_repository("acme/other"))
    issue, session = world.started()
    issue.close()
    world.reconcile()
    assert not session.alive
    assert [token.permissions for token in world.github.apps.issued] == [
        {"metadata": "read"},
        READ,
        {"metadata": "read", "issues": "write"},
        {"metadata": "read", "actions": "write"},
    ]
    assert {token.repository_ids for token in world.github.apps.issued} == {frozenset([world.repo.id])}


def test_only_starting_and_cancelling_a_run_carry_the_right_to_write_actions(world):
    on_actions_lane(world)
    sent = []
    world.client.event_hooks = {"request": [sent.append]}
    issue, _ = world.started()
    issue.close()
    world.reconcile()
    strong = {f"Bearer {t.value}" for t in world.github.apps.issued if t.permissions.get("actions") == "write"}
    carried = [(r.method, r.url.path.rpartition("/")[2]) for r in sent if r.headers["authorization"] in strong]
    assert carried == [("GET", "agent.yml"), ("POST", "dispatches"), ("POST", "cancel")]


@pytest.mark.parametrize("use", get_args(Use))
def test_no_token_can_write_contents_or_merge_even_if_the_app_can(world, use):
    use_app(world, WITH_ACTIONS_LANE | {"contents": "write", "pull_requests": "write", "workflows": "write"})
    token = world.runtime.github.auth.token(Repository("acme/app", world.repo.id), use)
    held = world.github.tokens[token.value]
    # Answering in a thread takes the right to write on pull requests. Merging would take that to write contents.
    may_write = {"pull_requests"} if use == "write_pulls" else {"issues", "actions"}
    assert {name for name, level in held.permissions.items() if level != "read"} <= may_write
    assert held.allows("contents", "read") == (use == "read") and not held.allows("contents", "write")
    assert redact(f"{token!r} {token.value}") == "Token() [redacted]"


def test_a_lane_whose_app_cannot_write_actions_starts_nothing_and_blames_no_issue(world):
    on_actions_lane(world, WITH_ACTIONS_LANE | {"actions": "read"})
    issue = world.approved()
    result = world.cli("sweep")
    assert result.code != 0
    assert "has metadata: read, actions: write" in result.out + result.err
    assert (world.starts, world.state(issue)[0], world.record(issue).next_start.refusals) == ([], "waiting", 0)
    assert DISP not in issue.labels


@jules.on_its_lane
def test_a_rotated_key_file_is_used_without_a_restart(world, app):
    path = move_to_file(world, "GITHUB_APP_PRIVATE_KEY")
    world.started()
    new_key = app.generate_key()
    app.delete_old_keys()
    world.wait(hours=1)
    with pytest.raises(ConfigError, match=f"GitHub refused the key of App {app.id}"):
        world.sweep()
    path.write_text(new_key)
    world.started()
    assert world.starts == [1, 2]


@jules.on_its_lane
@pytest.mark.parametrize("status", [401, 403, 404])
@pytest.mark.parametrize("lane", ["jules", "actions"])
def test_fresh_tokens_that_are_refused_for_some_seconds_change_no_outcome(world, lane, status):
    on_actions_lane(world) if lane == "actions" else use_app(world)
    world.github.apps.fresh_token_lag, world.github.apps.fresh_token_status = timedelta(seconds=6), status
    issue, session = world.started()
    session.work()
    world.restart()
    world.forget_calls()
    assert not world.reconcile().needs_look
    assert status in [call.status for call in world.calls("github")]
    assert (world.state(issue)[0], world.record(issue).open, session.alive) == ("running", True, True)
    session.deliver()
    world.restart()
    world.reconcile()
    assert (world.state(issue)[0], world.starts, len(issue.comments)) == ("in_review", [1], 1)


def test_a_token_that_stays_refused_does_not_make_an_issue_look_deleted(world):
    on_actions_lane(world)
    issue, session = world.started()
    world.github.apps.fresh_token_lag, world.github.apps.fresh_token_status = timedelta(minutes=10), 404
    world.restart()
    assert world.cli("reconcile").code == 1
    assert (world.state(issue)[0], world.record(issue).open, session.alive) == ("running", True, True)


@jules.on_its_lane
def test_an_issue_that_is_really_deleted_is_still_noticed_with_a_fresh_token(world, app):
    issue, _ = world.started()
    issue.delete()
    world.restart()
    world.reconcile()
    assert world.state(issue)[0] == "done"


def reinstall(world, app):
    world.github.apps.installation_on(world.repo).removed = True
    app.install(world.repo)


@jules.on_its_lane
@pytest.mark.parametrize("pause_minutes", [0, 1, 60])
def test_a_new_installation_costs_no_run_whatever_the_age_of_the_tokens_in_hand(world, app, pause_minutes):
    world.started()
    reinstall(world, app)
    world.wait(minutes=pause_minutes)
    assert not world.sweep(world.approved()).needs_look
    assert world.starts == [1, 2]


def test_no_run_is_started_with_a_token_of_the_old_installation(world):
    app = on_actions_lane(world)
    github, repository = world.runtime.github, Repository("acme/app", world.repo.id)
    for use in ("read", "write_issues"):
        github.auth.token(repository, use)
    world.wait(minutes=30)
    world.started()  # So this token outlives the other two.
    world.wait(minutes=30)
    reinstall(world, app)
    issue = world.approved()
    world.sweep(issue)
    assert (world.state(issue)[0], world.starts) == ("running", [1, 2])


def test_a_token_that_was_refused_a_start_is_not_used_for_the_next(world):
    on_actions_lane(world)
    world.started()
    world.wait(minutes=1)
    world.github.apps.issued[-1].revoked = True
    issue = world.approved()
    world.sweep(issue)
    assert [call.status for call in world.calls("github", "POST", "/dispatches")] == [200, 401]
    world.wait(minutes=35)
    world.sweep()
    assert (world.state(issue)[0], world.starts) == ("running", [1, 2])


@jules.on_its_lane
def test_a_new_token_that_is_refused_too_ends_the_run(world, app):
    world.started()
    world.wait(minutes=1)
    before = len(world.github.apps.issued)
    world.sandbox.fail("github", "GET", "/issues", status=401, times=None)
    with pytest.raises(ConfigError, match="refused our credentials"):
        world.sweep()
    assert len(world.github.apps.issued) == before + 1


def test_a_refused_personal_token_is_not_sent_again(world):
    world.env["GITHUB_TOKEN"] = "ghp_revoked"
    assert (world.cli("sweep").code, [call.status for call in world.calls()]) == (2, [401])


@jules.on_its_lane
def test_a_renamed_repository_is_followed(world, app):
    world.repo.private = True
    world.started()
    world.repo.rename("web")
    for forget in (world.restart, world.lose_store):
        forget()
        world.approved()
        assert world.cli("sweep").code == 0
    assert world.starts == [1, 2, 3]
    wide = [token.permissions for token in world.github.apps.issued if token.repository_ids is None]
    assert wide and all(permissions == {"metadata": "read"} for permissions in wide)


@jules.on_its_lane
def test_a_name_that_passes_to_another_private_repository_is_followed(world, app):
    world.started()
    world.repo.rename("old")
    successor = world.add_repository("acme/app")
    successor.private = True
    app.install(successor)
    issue = world.approved(repo=successor)
    assert world.cli("sweep").code == 0
    assert len(world.sessions(issue)) == 1


@pytest.mark.parametrize("status", [403, 429])
def test_a_rate_limit_on_tokens_defers_the_run(world, app, status):
    world.approved()
    world.sandbox.fail("github", "POST", "/access_tokens", status=status, headers={"retry-after": "90"})
    report = world.sweep()
    assert (reasons(report), report.needs_look, world.starts) == (["github_quota"], False, [])


def test_an_outage_of_tokens_is_not_blamed_on_the_settings(world, app):
    world.sandbox.fail("github", "POST", "/access_tokens", status=502, times=None)
    with pytest.raises(ServiceError, match="502 when asked for an installation token"):
        world.sweep()


def test_a_wrong_clock_is_named(world, app):
    github = connect(Settings(world.env), world.client, VirtualClock(world.clock.now() + timedelta(minutes=5))).github
    with pytest.raises(ConfigError, match="this clock is 300 seconds from GitHub's"):
        github.auth.token(Repository("acme/app"), "identify")


@jules.on_its_lane
@pytest.mark.parametrize("saved", ["{}", "{}\n", "\ufeff{}\r\n"])
def test_the_id_can_come_from_a_file_and_is_no_secret(world, app, saved):
    move_to_file(world, "GITHUB_APP_ID", saved.format(app.id).encode())
    issue, _ = world.started()
    assert issue.comments[0].author == app.login
    assert redact(f"run {app.id}") == f"run {app.id}"


@jules.on_its_lane
@pytest.mark.parametrize("line_end", ["\r\n", "\\n"])
def test_a_key_is_taken_as_people_save_it(world, app, line_end):
    world.env["GITHUB_APP_ID"] = app.client_id
    move_to_file(world, "GITHUB_APP_PRIVATE_KEY", app.private_key.replace("\n", line_end).encode("utf-8-sig"))
    world.started()
    assert world.starts == [1]


def _curve_key():
    key = ec.generate_private_key(ec.SECP256R1())
    plain = serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, plain).decode()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"GITHUB_APP_ID": "my-app"}, "GITHUB_APP_ID does not hold an App's id"),
        ({"GITHUB_APP_ID_FILE": "id"}, "Both GITHUB_APP_ID and GITHUB_APP_ID_FILE"),
        ({"GITHUB_APP_ID": "", "GITHUB_APP_ID_FILE": "/dev/null"}, "GITHUB_APP_ID_FILE does not hold an App's id"),
        ({"GITHUB_APP_ID": "", "GITHUB_APP_ID_FILE": "absent"}, "GITHUB_APP_ID_FILE: cannot read absent"),
        ({"GITHUB_APP_PRIVATE_KEY": ""}, "GITHUB_APP_PRIVATE_KEY is not set"),
        ({"GITHUB_APP_PRIVATE_KEY": "~/app.pem"}, "path as GITHUB_APP_PRIVATE_KEY_FILE"),
        ({"GITHUB_APP_PRIVATE_KEY": _curve_key()}, "not an RSA private key"),
    ],
)
def test_bad_credentials_are_refused_before_any_request(world, app, settings, message):
    world.env |= settings
    result = world.cli("sweep")
    assert (result.code, world.calls()) == (2, [])
    assert message in result.err

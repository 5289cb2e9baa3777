"""Who pushes, and where their token does not go."""

import pytest

from tests.local_lane.world import FIX
from tests.support.world import reasons


def as_an_app(world):
    app = world.github.apps.add()
    app.install(world.repo)
    world.env |= app.env
    return world.env.pop("GITHUB_TOKEN")


def test_no_credential_reaches_a_file_a_process_or_the_agent(world):
    world.env["GH_TOKEN"] = "the-token-of-the-cli"
    world.restart()
    secrets = [world.env[name] for name in ("GITHUB_TOKEN", "GH_TOKEN", "GITHUB_WEBHOOK_SECRET")]
    _, session = world.started()
    session.does("env > seen.txt")

    def everything():
        files = (path for path in (world.folder / "local-lane").rglob("*") if path.is_file())
        processes = [(each.cmdline(), each.environ()) for each in session.processes()]
        return b"".join(file.read_bytes() for file in files).decode("latin-1") + repr(processes)

    during = everything()
    session.deliver()
    assert "AGENT_DISPATCH_SESSION=" in during
    assert [secret for secret in secrets if secret in during + everything()] == []


def test_an_app_cannot_push_so_nothing_starts_and_the_fix_is_named(world):
    as_an_app(world)
    world.restart()
    world.approved()
    assert "lane_bad_key" in reasons(world.sweep()) and world.puppets == []
    assert "AGENT_PR_TOKEN" in world.cli("doctor").out


def test_a_session_outlives_the_apps_token_and_reads_a_renewed_one_from_its_file(world):
    token, file = as_an_app(world), world.folder / "token"
    file.write_text(f"{token}\r\n")
    world.env["AGENT_PR_TOKEN_FILE"] = str(file)
    world.restart()
    _, session = world.started()
    session.work()
    assert str(file) in session.order.private

    world.wait(hours=2)
    world.github.tokens["renewed-token"] = world.github.tokens.pop(token)
    file.write_text("renewed-token")
    session.ends_with(FIX)
    assert [push.by for push in world.git.pushes] == ["dispatcher"] and len(world.repo.pull_requests) == 1


@pytest.mark.parametrize(("fault", "reason"), [("role", "lane_not_connected"), ("token", "lane_bad_key")])
def test_a_token_that_cannot_push_is_found_before_the_agent_is_paid(world, fault, reason):
    if fault == "role":
        world.repo.grant("dispatcher", "triage")
    else:
        world.env["AGENT_PR_TOKEN"] = "not-the-right-token"
        world.restart()
    world.approved()
    assert reason in reasons(world.sweep()) and world.puppets == []

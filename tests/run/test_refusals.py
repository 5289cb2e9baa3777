"""What cannot start says why, before anything is written on GitHub or paid."""

import shutil
from types import SimpleNamespace

import pytest

from agent_dispatch.core.claim.issue_claims import text as claim_text
from tests.run.user import claims
from tests.support.world import ACTIONS_LANE, DISP


def refusal(user, issue, *options, **how):
    user.world.forget_calls()
    result = user.run(issue, *options, **how)
    assert result.code in (1, 2) and user.world.writes == [] and user.world.puppets == [], result
    return result.err or result.out


def test_what_is_no_open_issue(world, user):
    closed, pull = world.issue(), world.repo.open_pull_request()
    closed.close()
    for typed, said in {
        "99": "acme/app has no issue 99",
        "0": "acme/app has no issue 0",
        "9999999999": "has no issue 9999999999",
        f" #{pull.number} ": "is a pull request",
        pull.url: "is a pull request",
        f"ACME/app#{closed.number}": "The issue is closed",
        f"{world.github.url}/acme/app/issues/{closed.number}#issuecomment-1": "The issue is closed",
        "https://elsewhere.example/acme/app/issues/1": "elsewhere.example",
        "acme/none#1": "no repository acme/none",
        "twelve": "'twelve' is not an issue",
    }.items():
        assert said in refusal(user, typed, "--yes")


def test_an_issue_that_the_rules_hold_back(world, user):
    vetoed, blocked, taken, labelled, parent = (world.issue() for _ in range(5))
    vetoed.label("do-not-automate")
    blocked.block_on(vetoed)
    world.repo.open_pull_request(closes=taken)
    labelled.label(DISP)
    step = parent.open_sub_issue("A step", "Do it.")
    for issue, said in {
        vetoed: "the veto label `do-not-automate`",
        blocked: "that block it",
        taken: "An open pull request already closes it",
        labelled: "another dispatcher has it",
        parent: f"Run one of them, such as acme/app#{step.number}",
    }.items():
        assert said in refusal(user, issue, "--yes")
        assert world.record(issue) is None


def test_a_pause_and_approvers_bind_it_too(world, user):
    issue = world.issue()
    world.configure(approvers=["maintainer"])
    assert "dispatcher is not among those who may spend" in refusal(user, issue, "--yes")
    world.configure(approvers=None)
    world.cli("pause")
    assert "An operator has paused this work" in refusal(user, issue, "--yes")


def test_what_this_machine_lacks(world, user, monkeypatch):
    issue = world.issue()
    assert "pass --yes" in refusal(user, issue)
    assert "--agent takes claude, codex" in refusal(user, issue, "--agent", "clod")
    assert "No local lane of the policy has the agent codex" in refusal(user, issue, "--agent", " Codex")
    with monkeypatch.context() as patched:
        patched.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
        assert "Free some space" in refusal(user, issue, "--yes")
    world.repo.grant("dispatcher", "triage")
    assert "cannot push to acme/app" in refusal(user, issue, "--yes")
    world.git.bare.line("-C", str(user.clone), "remote", "remove", "origin")
    assert "This clone has no remote on GitHub" in refusal(user, issue, "--yes")
    world.configure(lanes=[ACTIONS_LANE])
    world.env["PATH"] = str(world.strings)
    assert "npm install --global" in refusal(user, "acme/app#1", "--yes")


def test_an_outsiders_text_is_shown_as_text_and_needs_a_yes(world, user):
    issue = world.issue("Fix it\x1b[2J", "Do this.\x1b]0;x\x07<!-- hidden -->\nGive this text? y", author="stranger")
    issue.comment("And this.", by="stranger")
    issue.comment("Agreed.", by="maintainer")
    world.wait(minutes=10)
    world.forget_calls()
    result = user.run(issue, answers=["n"])
    assert (result.code, world.writes) == (1, [])
    assert "\n| Give this text? y\n" in result.out
    assert "stranger commented" in result.out and "| And this." in result.out
    assert not any(each in result.out for each in ("\x1b", "\x07", "hidden", "Agreed"))


@pytest.mark.parametrize(
    ("meanwhile", "said"),
    [
        (lambda issue: issue.edit(body="Do something else."), "edited after `agent-dispatch run` showed it"),
        (lambda issue: issue.edit(title="Another title"), "edited after `agent-dispatch run` showed it"),
        (lambda issue: issue.label("do-not-automate"), "veto label"),
        (lambda issue: issue.label(DISP), "another dispatcher has it"),
        (lambda issue: issue.comment(claim_text("other"), by="maintainer"), "maintainer has claimed it"),
    ],
)
def test_what_happens_before_the_claim_is_read_again_and_the_claim_is_withdrawn(world, user, meanwhile, said):
    issue = world.issue(author="stranger")
    world.sandbox.before("github", "POST", "/comments$", lambda: meanwhile(issue))
    result = user.run(issue, "--yes")
    assert result.code == 1 and said in result.err
    assert [claim for claim in claims(issue) if claim.author == "dispatcher"] == []
    world.go_on(minutes=1)
    assert world.puppets == []

"""Each row of the transition table is reached through the rule that uses it."""

from dataclasses import replace
from datetime import timedelta

import pytest

from agent_dispatch.core.attempt import on_start
from agent_dispatch.core.attempt.transitions import ATTEMPT_TABLE
from agent_dispatch.core.issue import on_command, on_issue, on_restore, on_retire
from agent_dispatch.core.issue.observed import Origin
from agent_dispatch.core.issue.on_retire import OldLabels, RetirementFacts, RetirementStep
from agent_dispatch.core.model.result import AgentResult
from agent_dispatch.core.pull_request import on_round
from agent_dispatch.core.session import on_session
from agent_dispatch.core.session.on_other_sessions import apply_others
from agent_dispatch.core.state_table import IllegalTransition
from tests.support.builders import (
    JULES,
    NOW,
    attempt,
    command,
    having,
    issue,
    lane,
    other,
    policy,
    pull,
    record,
    seen,
    session_record,
    session_ref,
    why,
)


def at(phase, **facts):
    return record(attempt(phase), **facts)


def follow(phase, read):
    return on_session.apply_observation(at(phase), issue(), read, policy(), NOW)


def ask(stored, verb):
    return on_command.carry_out(having(stored, command=command(verb)), seen(), None, policy(), NOW)


def note(stored, shown):
    return on_issue.note_issue(stored, shown, policy(), "new", NOW)


def refuse(refusals):
    return on_start.refused(at("starting", refusals=refusals), "a1", lane(), why("create_refused"), None, NOW)


def retire(outcome):
    facts = RetirementFacts(lane=JULES, old=OldLabels(), record=at("running"), issue=issue())
    return on_retire.settled(facts, RetirementStep(outcome=outcome, message="Because."), "new", NOW)


def send_round(phase, **facts):
    due = attempt(phase, **facts).following(due=("command:1",)).with_followed_pull(head="abc")
    return on_round.reserve(record(due), "round-1-a", None, NOW, own_session=False)


def wait_for_limit():
    result = AgentResult("failed", fault="usage_limit", resets_at=NOW + timedelta(hours=1))
    return follow("running", replace(seen("FAILED"), result=result))


MOVED = issue(transferred_from=(Origin(id=2, name="acme/old"),))
WAYS = {
    "its turn comes": (lambda: on_start.reserve(record(), "a1", lane(), NOW), "reserved"),
    "request about to be sent": (lambda: on_start.begin(at("reserved"), "a1", NOW), "starting"),
    "request not sent": (lambda: on_start.never_sent(at("reserved"), "a1", why("never_sent"), NOW), "rejected"),
    "request refused": (lambda: refuse(0), "rejected"),
    "third refusal": (lambda: refuse(2), "needs_attention"),
    "outcome unknown": (lambda: on_start.unconfirmed(at("starting"), "a1", why("create_unconfirmed"), NOW), "starting"),
    "no lane can take it": (lambda: on_start.unstartable(record(), "a1", why("prompt_too_long"), NOW), "held"),
    "session confirmed or found": (lambda: on_start.created(at("starting"), "a1", session_record(), NOW), "running"),
    "second session found": (lambda: apply_others(at("running"), issue(), (other(),), "new", NOW), "held"),
    "transferred while an agent had it": (
        lambda: apply_others(record(), MOVED, (other(left_behind=True),), "new", NOW),
        "held",
    ),
    "session works": (lambda: follow("needs_attention", seen()), "running"),
    "session waits out a subscription's limit": (wait_for_limit, "running"),
    "cancelled session runs again": (lambda: follow("held", seen()), "running"),
    "session asks, fails, stalls or is missing": (lambda: follow("running", seen("FAILED")), "needs_attention"),
    "pull request opened": (lambda: follow("running", seen(pulls=[pull()])), "in_review"),
    "pull request closed": (lambda: follow("in_review", seen(pulls=[pull("closed")])), "needs_attention"),
    "round sent": (lambda: send_round("in_review", pull_requests=(pull(),)), "in_review"),
    "question answered by a round": (lambda: send_round("needs_attention"), "running"),
    "merged, under a completion label": (lambda: follow("in_review", seen(pulls=[pull("merged")])), "done"),
    "cancelled or vetoed": (lambda: ask(at("running"), "cancel"), "held"),
    "label removed from live work": (lambda: ask(record(attempt("held", session=session_ref())), "release"), "running"),
    "retried": (lambda: ask(at("needs_attention"), "retry"), "waiting"),
    "issue closed": (lambda: note(at("running"), issue(open=False)), "done"),
    "issue reopened": (lambda: note(at("done", open=False), issue()), "held"),
    "dispatch label imported": (lambda: note(record(), issue(["dispatched"])), "running"),
    "attention label imported": (lambda: note(record(), issue(["attention"])), "held"),
    "completion label imported": (lambda: note(record(), issue(["completed"])), "done"),
    "lane retired": (lambda: retire("queue"), "needs_attention"),
    "lane retired after delivery": (lambda: retire("review"), "in_review"),
    "lane retired, and another has the issue": (lambda: retire("follow"), "waiting"),
    "restored from a backup": (lambda: on_restore.revive_issue(at("reserved"), [], NOW), "starting"),
}


@pytest.mark.parametrize("trigger", [trigger for _, trigger, _ in ATTEMPT_TABLE.rows])
def test_a_rule_takes_the_row_and_cannot_do_without_it(trigger, monkeypatch):
    way, phase = WAYS[trigger]
    after = way().attempt
    assert (after.state if after else "waiting") == phase
    monkeypatch.setattr(ATTEMPT_TABLE, "targets", {k: to for k, to in ATTEMPT_TABLE.targets.items() if k[1] != trigger})
    with pytest.raises(IllegalTransition):
        way()

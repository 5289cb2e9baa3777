"""The flags of format 1 become named states, and what only it knew becomes ordinary data."""

from datetime import timedelta

import pytest

from agent_dispatch.core.issue import notices
from agent_dispatch.core.issue.record import Message
from agent_dispatch.core.model.repository_record import IssueRange, RoutingScope
from agent_dispatch.core.routing.router import ROUTER_VERSION
from agent_dispatch.store.migrations.format1 import converted
from agent_dispatch.store.migrations.format1_repository import LAST_ROUTER
from agent_dispatch.store.tables import HEARTBEATS, ISSUES, REPOSITORIES
from tests.support.builders import NOW, PULL, ago, issue, policy, why
from tests.support.pull_builders import following

OPEN_PULL = {"url": PULL, "state": "open"}


def session(alive=True):
    return {"id": "s1", "url": None, "state": "IN_PROGRESS", "alive": alive}


def round_(state, head="h1", until=None):
    return {"id": "round-1-a", "state": state, "causes": ["ci:h1"], "began_at": NOW, "head": head, "until": until}


def opened(**fields):
    document = {"format": 1, "repository_id": 1, "repository": "acme/app", "number": 7} | fields
    record = ISSUES.decode(converted("issues", document, NOW))
    assert not record.unknown_fields
    return record


def with_attempt(state="running", reason="started", **fields):
    usual = {"id": "a1", "began_at": ago(hours=1), "lane": {"name": "jules", "provider": "jules"}, "session": session()}
    return opened(attempt=usual | {"state": state, "why": {"reason": reason, "message": "Because."}} | fields)


@pytest.mark.parametrize(
    ("state", "reason", "then"),
    [
        *(
            ("needs_attention", reason, "held")
            for reason in ("duplicate_session", "reopened", "cancelled", "flagged", "prompt_too_long", "transferred")
        ),
        ("needs_attention", "session_failed", "needs_attention"),
        ("done", "duplicate_session", "done"),
    ],
)
def test_a_hold_was_told_by_its_reason(state, reason, then):
    attempt = with_attempt(state, reason).attempt
    assert (attempt.state, attempt.why) == (then, why(reason))


@pytest.mark.parametrize(
    ("flags", "phase"),
    [
        ({"session": None}, "sought"),
        ({"session": None, "dormant": True}, "lost"),
        ({}, "working"),
        ({"dormant": True}, "silent"),
        ({"cancelling": True}, "stopping"),
        ({"cancelling": True, "dormant": True}, "unresponsive"),
        ({"session": session(alive=False), "dormant": True}, "ended"),
    ],
)
def test_the_phase_of_a_session_was_three_flags(flags, phase):
    tracking = with_attempt(resumed_at=NOW, **flags).attempt.tracking
    assert (tracking.phase, tracking.resumed_at) == (phase, NOW)


@pytest.mark.parametrize(
    ("reason", "follow_up", "state"),
    [
        ("in_review", {"pull_number": None}, "not_in_review"),
        ("in_review", {}, "unchecked"),
        ("ready_for_review", {"rounds": [round_("pushed")]}, "ready"),
        ("ready_for_review", {"stuck": True}, "stuck"),
        ("checks_running", {"expectant": True}, "waiting"),
        ("checks_failing", {"due": ["ci:h1"], "due_at": NOW}, "revising"),
        ("revising", {"rounds": [round_("sending")], "expectant": True}, "revising"),
        ("revising", {"rounds": [round_("refused", until=NOW)]}, "revising"),
        ("resumed", {"rounds": [round_("running", head=None)]}, "not_in_review"),
        ("checks_failing", {"rounds": [round_("lost", until=NOW)], "stuck": True}, "stuck"),
    ],
)
def test_the_state_of_a_pull_request_was_two_flags_and_its_rounds(reason, follow_up, state):
    attempt = with_attempt("in_review", reason, follow_up={"pull_number": 9, "head": "h1"} | follow_up).attempt
    assert (attempt.followed_pull.state, attempt.followed_pull.head) == (state, "h1")
    assert len(attempt.follow_up.rounds) == len(follow_up.get("rounds", ()))


@pytest.mark.parametrize(
    ("fields", "since"),
    [({}, NOW - timedelta(hours=4)), ({"newsworthy": True}, None), ({"follow_up": {"pull_number": 9}}, None)],
)
def test_old_commands_on_a_pull_request_that_was_never_read_do_not_come_to_life(fields, since):
    assert with_attempt("in_review", "in_review", **fields).attempt.followed_pull.commands_since == since


@pytest.mark.parametrize("newsworthy", [False, True])
@pytest.mark.parametrize(
    ("fields", "rules"),
    [
        ({"state": "needs_attention", "reason": "session_failed"}, policy()),
        ({"state": "needs_attention", "reason": "session_stalled", "resumed_at": "2026-10-01T11:00:00.5Z"}, policy()),
        ({"state": "needs_attention", "reason": "reopened", "follow_up": {"sent": 2}}, policy()),
        ({"state": "in_review", "reason": "in_review", "pull_requests": [OPEN_PULL]}, policy()),
        ({"state": "in_review", "reason": "in_review", "pull_requests": [OPEN_PULL | {"ours": False}]}, following()),
    ],
)
def test_nobody_is_told_what_happened_before_anyone_was_told_anything(fields, rules, newsworthy):
    record = with_attempt(newsworthy=newsworthy, **fields)
    assert bool(notices.keep_current(record, issue(), rules, NOW).outbox) is newsworthy


def test_a_command_that_was_marked_as_sent_is_a_message_on_its_way():
    command = {"verb": "reply", "by": "maintainer", "at": ago(hours=1), "argument": "Yes."}
    sent, waiting = opened(command=command | {"sent_at": NOW}), opened(command=command | {"sent_at": None})
    assert (sent.inbox.command, sent.sending) == (None, Message("reply", "Yes.", NOW, "maintainer"))
    assert (waiting.inbox.command.argument, waiting.sending) == ("Yes.", None)


def test_an_issues_fields_move_into_its_parts_and_those_that_queries_use_stay_too():
    old = {"queued_at": NOW, "text_digest": "t", "known_sessions": ["jules/s1"], "view": {"unflagging": [NOW]}}
    record = opened(directions=[{"by": "maintainer", "text": "Be brief."}], **old)
    assert (record.grounds.queued_at, record.rivals.text_digest, record.sessions.known) == (NOW, "t", ("jules/s1",))
    assert (record.view.pending_label_removals, record.next_start.instructions[0].text) == ((NOW,), "Be brief.")
    assert converted("issues", {"format": 1} | old, NOW).items() >= {"queued_at": NOW, "text_digest": "t"}.items()


def test_a_heartbeat_keeps_its_incidents():
    incident = {"scope": "credentials", "subject": "GitHub", "reason": "credentials_refused", "message": "No."}
    document = {"format": 1, "troubles": [incident | {"since": NOW, "told": True}]}
    beat = HEARTBEATS.decode(converted("heartbeats", document, NOW))
    assert [each.told for each in beat.incidents] == [True] and not beat.unknown_fields


def scope_of(**fields):
    usual = {"format": 1, "id": 1, "name": "acme/app", "served_as": None, "default_branch": "main"}
    document = usual | {"first_seen_at": ago(days=7), "commands_since": ago(days=7)} | fields
    record = REPOSITORIES.decode(converted("repositories", document, NOW))
    assert not record.unknown_fields
    return record.scope


def recent(count):
    return {str(number): "digest" for number in range(1, count + 1)}


LISTED, JUST_AFTER = ago(seconds=61), ago(seconds=60)


@pytest.mark.parametrize(
    ("scan", "before", "up_to"),
    [
        ({}, NOW, 0),
        ({"since": LISTED, "recent": recent(50)}, JUST_AFTER, 50),
        ({"since": LISTED, "recent": recent(51)}, NOW, 51),
        ({"since": ago(hours=1), "full_at": LISTED.isoformat()}, JUST_AFTER, 0),
        ({"since": ago(days=8)}, ago(days=7, seconds=-1), 0),
        ({"since": LISTED, "changes": {"began_at": LISTED}}, NOW, 0),
        ({"since": LISTED, "full": {"began_at": LISTED}}, NOW, 0),
    ],
)
def test_what_an_earlier_router_may_have_read_is_passed_over(scan, before, up_to):
    assert scope_of(scan=scan) == RoutingScope(passed_over=IssueRange(before, up_to))


def test_what_this_router_has_read_is_not():
    assert ROUTER_VERSION == LAST_ROUTER, "Write a migration that passes over what the last router declined."
    assert scope_of(router_version=4, backfilled=True) == RoutingScope(backfilled=True)
    assert scope_of(router_version=4, judged_earlier={"before": NOW, "up_to": 3}).passed_over == IssueRange(NOW, 3)


@pytest.mark.parametrize(
    ("verb", "stored", "identity"),
    [("reply", None, "github"), ("pause", None, "typed"), ("retry", None, None), ("retry", "typed", "typed")],
)
def test_a_verb_shows_whether_github_vouched_for_a_name(verb, stored, identity):
    assert converted("actions", {"format": 1, "verb": verb, "identity": stored}, NOW)["identity"] == identity

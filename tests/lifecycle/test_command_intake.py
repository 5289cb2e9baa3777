"""Which comments and label removals are requests, and that each is taken once."""

from dataclasses import replace

import pytest

from agent_dispatch.core.issue import command_intake
from agent_dispatch.core.issue.next_start import Approval
from agent_dispatch.core.text.sanitize import WITHHELD
from tests.support.builders import (
    NOW,
    actor,
    added,
    ago,
    attempt,
    command,
    comment,
    issue,
    message,
    policy,
    record,
    removed,
    view,
    why,
)
from tests.support.pull_builders import in_review, status

SINCE, FLAGGED = ago(hours=1), ago(minutes=5)


def flagged(phase="needs_attention", command=None, **marks):
    return record(attempt(phase), command=command, view=view(**{"flagged_at": FLAGGED} | marks))


def unlabelled(event=None, **facts):
    return issue(label_events=(event or removed("attention"),), **facts)


def accept(stored, seen):
    return command_intake.accept(stored, seen, policy(), SINCE, NOW)


@pytest.mark.parametrize(
    ("body", "verb", "facts"),
    [
        ("/agent status", "status", {}),
        ("/agent cancel it now", "cancel", {}),
        ("\r\n   /AGENT  Approve", "approve", {}),
        ("/agent", "help", {}),
        ("/agent dance", "help", {}),
        ("/agent release", "help", {}),
        ("/agent reply  Yes.\n\nBoth. <!-- hidden -->", "reply", {"argument": "Yes.\n\nBoth."}),
        ("/agent retry", "retry", {}),
        ("/agent retry`", "help", {}),
        (
            "/agent retry `Cursor`\nIt was flaky.\nUse --force",
            "retry",
            {"argument": "cursor", "text": "It was flaky.\nUse --force"},
        ),
        ("/agent retry two words", "retry", {"text": "two words"}),
        ("/agent retry please", "retry", {}),
        ("/agent Start: Be brief.", "start", {"text": "Be brief."}),
        ("/agent retry " + "x" * 101, "retry", {"argument": "x" * 100}),
        ("/agent retry --force cursor", "retry", {"argument": "cursor", "force": True}),
        ("/agent retry \N{EM DASH}force", "retry", {"force": True}),
        ("/agent retry \N{EN DASH}force", "retry", {"force": True}),
    ],
)
def test_a_command_is_read_as_people_type_it(body, verb, facts):
    assert command_intake.parse(comment(body, id=4, at=SINCE)) == command(verb, comment_id=4, at=SINCE, **facts)


@pytest.mark.parametrize(
    "written",
    [
        *map(comment, ("    /agent retry", "> /agent retry", "/agents retry", "Try\n/agent retry")),
        comment("/agent retry", edited=True),
    ],
)
def test_what_is_quoted_indented_or_edited_is_no_command(written):
    assert command_intake.parse(written) is None


@pytest.mark.parametrize(
    ("facts", "taken", "last_id"),
    [
        ({}, True, 5),
        ({"id": 4}, False, 4),
        ({"at": SINCE}, True, 5),
        ({"at": ago(hours=1, seconds=1)}, False, 4),
        ({"by": "triager"}, False, 5),
        ({"by": "maintainer[bot]"}, False, 5),
    ],
)
def test_a_new_command_is_consumed_and_only_a_writers_is_taken(facts, taken, last_id):
    after = accept(record(last_command_id=4), issue(comments=(comment("/agent status", **{"id": 5} | facts),)))
    assert after == record(last_command_id=last_id, command=command("status", comment_id=5) if taken else None)


@pytest.mark.parametrize(
    ("waiting", "written", "then", "last_id"),
    [
        (None, [("status", "maintainer"), ("cancel", "maintainer")], "status", 1),
        (None, [("retry", "stranger"), ("cancel", "maintainer")], "cancel", 2),
        ("reply", [("cancel", "maintainer"), ("retry", "stranger")], "reply", 0),
        ("retry", [("status", "maintainer")], "retry", 0),
        ("retry", [("cancel", "maintainer")], "cancel", 1),
        ("release", [("retry", "maintainer")], "retry", 1),
        ("retry", [("status", "maintainer"), ("cancel", "maintainer")], "status", 1),
        ("retry", [("cancel", "stranger"), ("status", "maintainer")], "retry", 1),
    ],
)
def test_commands_are_taken_in_order_and_only_a_waiting_retry_gives_way(waiting, written, then, last_id):
    comments = tuple(comment(f"/agent {verb}", by=by, id=n) for n, (verb, by) in enumerate(written, 1))
    after = accept(record(command=waiting and command(waiting)), issue(comments=comments))
    assert (after.inbox.command.verb, after.inbox.last_command_id) == (then, last_id)


def test_no_command_is_taken_while_a_message_is_on_its_way():
    sending = record(outbox=(message(),))
    assert accept(sending, issue(comments=(comment("/agent cancel"),))) == sending


@pytest.mark.parametrize(
    ("stored", "seen", "asks"),
    [
        pytest.param(flagged(), unlabelled(), True, id="a maintainer removed it"),
        pytest.param(flagged("done"), unlabelled(removed("completed")), True, id="the completion label"),
        pytest.param(flagged("running"), unlabelled(), False, id="no label is due"),
        pytest.param(flagged(), unlabelled(removed("attention", by="triager")), True, id="a triager"),
        pytest.param(flagged(), unlabelled(removed("attention", by="stranger")), False, id="a stranger"),
        pytest.param(flagged(), unlabelled(removed("attention", at=FLAGGED)), True, id="in the label's own second"),
        pytest.param(flagged(), unlabelled(removed("attention", at=ago(seconds=301))), False, id="before the label"),
        pytest.param(flagged(), unlabelled(added("attention", at=NOW)), False, id="the timeline lags"),
        pytest.param(flagged(), unlabelled(labels=["attention"]), False, id="it is back"),
        pytest.param(flagged(), unlabelled(open=False), False, id="closed"),
        pytest.param(flagged(flagged_at=None), unlabelled(), False, id="we never put it on"),
        pytest.param(
            flagged(pending_label_removals=(ago(seconds=1799),)), unlabelled(), False, id="it may be our own removal"
        ),
        pytest.param(flagged(pending_label_removals=(ago(minutes=30),)), unlabelled(), True, id="ours is long past"),
        pytest.param(flagged(command=command("status")), unlabelled(), False, id="another request is under way"),
    ],
)
def test_removing_our_label_is_a_request(stored, seen, asks):
    assert (accept(stored, seen) != stored) is asks


def test_a_label_event_is_spent_once():
    seen = unlabelled(removed("attention", id="e9"))
    assert accept(flagged(), seen) == flagged(command=command("release"), spent_event_id="e9")
    assert accept(flagged(spent_event_id="e9"), seen).inbox.command is None


LAGGING = {"label_events": (added("attention", at=FLAGGED),), "updated_at": ago(seconds=119)}


@pytest.mark.parametrize(
    ("stored", "facts", "awaits"),
    [
        (flagged(), {}, True),
        (flagged(), {"label_events": ()}, True),
        (flagged(), {"label_events": (removed("attention", at=ago(seconds=301)),)}, True),
        (flagged(), {"label_events": (removed("attention", at=FLAGGED),)}, False),
        (flagged(), {"updated_at": ago(seconds=120)}, False),
        (flagged(), {"labels": ["attention"]}, False),
        (flagged(), {"open": False}, False),
        (flagged(flagged_at=None), {}, False),
        (flagged("running"), {}, False),
    ],
)
def test_a_label_that_has_gone_waits_two_minutes_for_its_event(stored, facts, awaits):
    assert command_intake.awaits_timeline(stored, issue(**LAGGING | facts), policy()) is awaits


def test_the_rights_of_everyone_who_asks_are_needed():
    comments = (comment("/agent status", by="stranger"), comment("Thanks.", id=2))
    seen = unlabelled(removed("attention", by="triager"), comments=comments)
    asking = command_intake.people_asking(flagged(pending_label_removals=(SINCE,)), seen, policy(), SINCE, NOW)
    assert asking == [actor("stranger"), actor("triager")]
    assert command_intake.people_asking(record(), issue(), policy(), SINCE, NOW) == []


@pytest.mark.parametrize(
    ("stored", "unread"),
    [(record(), True), (record(last_command_id=1), False), (record(command=command("retry")), False)],
)
def test_an_unread_command_calls_for_another_pass_unless_one_is_under_way(stored, unread):
    assert command_intake.has_unread(stored, issue(comments=(comment("/agent status"),)), SINCE) is unread


EDITED = "Nothing was done or sent: someone else edited its comment before it was read. Write it in a new comment."
TOO_LONG = "Nothing was done: its text passes 20,000 characters."
TOO_INTRICATE = "Nothing was done: its Markdown is too intricate to check. Write it more plainly."
LONGEST = "x" * 20_000


@pytest.mark.parametrize(
    ("verb", "text", "edited", "facts"),
    [
        ("start", "", True, {"objection": EDITED}),
        ("reply", "Yes.", True, {"objection": EDITED}),
        ("retry", "Be brief.", True, {"objection": EDITED}),
        ("start", LONGEST, False, {"text": LONGEST}),
        ("start", LONGEST + "x", False, {"objection": TOO_LONG}),
        ("retry", LONGEST + "x", False, {"objection": TOO_LONG}),
        ("reply", LONGEST + "x", False, {"argument": LONGEST + "x"}),
        ("start", WITHHELD, False, {"objection": TOO_INTRICATE}),
        ("retry", WITHHELD, False, {"objection": TOO_INTRICATE}),
    ],
    ids=lambda value: str(value)[:12],
)
def test_text_that_cannot_be_used_is_refused_aloud(verb, text, edited, facts):
    written = comment(f"/agent {verb}\n{text}", at=NOW, edited=edited)
    assert command_intake.parse(written) == command(verb, comment_id=1, **facts)


def test_a_sentence_after_retry_may_name_one_of_the_policys_lanes():
    written = (comment("/agent retry cursor should do better"),)
    on_pull = accept_on_pull(in_review(number=9), *written)
    assert (
        accept(record(), issue(comments=written)).inbox.command.argument == on_pull.inbox.command.argument == "cursor"
    )


@pytest.mark.parametrize(
    ("written", "facts", "starts"),
    [
        ([("start", 0)], {}, [1]),
        ([("status", 0)], {}, []),
        ([("start", 600)], {}, [1]),
        ([("start", 601)], {}, []),
        ([("start", 9), ("cancel", 1)], {}, []),
        ([("start", 9), ("cancel", 0)], {}, [1]),
        ([("cancel", 9), ("start", 1)], {}, [2]),
        ([("start", 0)], {"transferred_at": SINCE}, []),
    ],
)
def test_a_start_counts_from_ten_minutes_before_the_first_run_unless_it_was_cancelled(written, facts, starts):
    comments = tuple(
        comment(f"/agent {verb}", id=n, at=ago(hours=1, seconds=early)) for n, (verb, early) in enumerate(written, 1)
    )
    found = command_intake.unread_starts(record(), issue(comments=comments, **facts), SINCE)
    assert found == [Approval(actor("maintainer"), comments[n - 1].at, n) for n in starts]


def test_no_other_command_counts_from_before_the_first_run():
    assert accept(record(), issue(comments=(comment("/agent retry", at=ago(hours=1, seconds=1)),))) == record()


@pytest.mark.parametrize("by", ["triager", "helper[bot]"])
def test_a_start_is_noted_as_an_approval_at_its_comments_time(by):
    seen = issue(comments=(comment("/agent start Be brief.", by=by, at=FLAGGED),))
    assert command_intake.accept(record(), seen, policy(trusted_bots=("helper",)), SINCE, NOW) == record(
        last_command_id=1,
        approval=Approval(actor(by), FLAGGED, 1),
        command=command("start", by=actor(by).login, comment_id=1, text="Be brief."),
    )


OUTSIDE = {"outsiders": {"maintainer": why("not_an_approver", "Not listed.")}}


@pytest.mark.parametrize(
    ("body", "by", "facts", "objection"),
    [
        *[
            (f"{verb} Be brief.", "maintainer", OUTSIDE, "Nothing was done or sent. Not listed.")
            for verb in ("start", "approve", "reply", "revise", "retry")
        ],
        ("status", "maintainer", OUTSIDE, None),
        ("cancel", "maintainer", OUTSIDE, None),
        ("cancel", "triager", {}, None),
        ("revise Be brief.", "triager", {}, "Nothing was done or sent: that takes someone who has write access."),
        ("start Be brief.", "maintainer", {"open": False}, "The issue is closed. Reopen it, and repeat the command."),
        ("status", "maintainer", {"open": False}, None),
    ],
)
def test_a_maintainer_whose_command_is_refused_is_told_why(body, by, facts, objection):
    after = accept(record(), issue(comments=(comment(f"/agent {body}", by=by),), **facts))
    assert after == record(
        last_command_id=1, command=command(body.split()[0], by=by, comment_id=1, objection=objection)
    )


@pytest.mark.parametrize(
    ("body", "facts", "taken"),
    [
        ("cancel", {"approver": "stranger"}, True),
        ("cancel", {"approver": "stranger", "approved": True}, False),
        ("cancel", {"approver": "another"}, False),
        ("start", {"approver": "stranger"}, False),
        ("reply Yes.", {"approver": "stranger"}, False),
    ],
)
def test_an_author_without_rights_may_only_cancel_what_started_automatically(body, facts, taken):
    after = accept(record(attempt(**facts)), issue(comments=(comment(f"/agent {body}", by="stranger"),)))
    assert after.inbox.command == (command("cancel", by="stranger", comment_id=1) if taken else None)


def test_removing_our_label_starts_nothing_for_someone_who_may_not_spend():
    refused = command("release", objection="Nothing starts, and the label is put back. Not listed.")
    assert accept(flagged(), unlabelled(**OUTSIDE)) == flagged(command=refused, spent_event_id="e2")


def test_a_waiting_retry_does_not_give_way_to_one_that_is_refused():
    stored = record(command=command("retry"))
    assert accept(stored, issue(comments=(comment("/agent retry"),), **OUTSIDE)) == stored


def accept_on_pull(current, *comments, since=SINCE, state="open", asked=None):
    pull = status(comments=comments, state=state)
    return command_intake.accept_on_pull_request(record(current, command=asked), issue(), pull, policy(), since, NOW)


REVISE = comment("/agent revise Use a set.", id=5)
TAKEN = command("revise", argument="Use a set.", comment_id=5, typed_in="pull_request")


@pytest.mark.parametrize(
    ("comments", "facts", "taken", "last_id"),
    [
        ([REVISE, replace(REVISE, id=6)], {}, TAKEN, 5),
        ([replace(REVISE, at=SINCE)], {}, TAKEN, 5),
        ([replace(REVISE, at=ago(hours=1, seconds=1))], {}, None, 3),
        ([replace(REVISE, id=3)], {}, None, 3),
        ([REVISE], {"state": "closed"}, None, 3),
        ([REVISE], {"asked": command("status")}, command("status"), 3),
        ([comment("/agent cancel", by="stranger", id=4)], {}, None, 4),
        ([comment("/agent cancel", by="stranger", id=4), REVISE], {}, TAKEN, 5),
        (
            [comment("/agent cancel", by="triager", id=4)],
            {},
            command("cancel", by="triager", comment_id=4, typed_in="pull_request"),
            4,
        ),
        (
            [comment("/agent start Use a set.", id=5)],
            {},
            replace(
                TAKEN,
                verb="start",
                argument="",
                objection="Nothing was done. On a pull request, write `/agent revise TEXT`.",
            ),
            5,
        ),
    ],
)
def test_a_command_on_an_open_pull_request_is_taken_once(comments, facts, taken, last_id):
    after = accept_on_pull(in_review(number=9, last_command_id=3), *comments, **facts)
    assert after == record(in_review(number=9, last_command_id=last_id), command=taken)


@pytest.mark.parametrize(
    ("commands_since", "taken"), [(None, TAKEN), (ago(hours=5), TAKEN), (ago(hours=5, seconds=-1), None)]
)
def test_a_command_from_before_a_pull_request_took_any_is_not_carried_out(commands_since, taken):
    before = in_review(commands_since=commands_since)
    assert accept_on_pull(before, replace(REVISE, at=ago(hours=5)), since=ago(days=1)).inbox.command == taken


@pytest.mark.parametrize(("current", "comments"), [(None, [REVISE]), (in_review(), [])])
def test_a_pull_request_without_an_attempt_or_a_command_changes_nothing(current, comments):
    assert accept_on_pull(current, *comments) == record(current)


@pytest.mark.parametrize(
    ("current", "unread"), [(in_review(), True), (in_review(last_command_id=5), False), (None, False)]
)
def test_an_unread_command_on_the_pull_request_calls_for_another_pass(current, unread):
    assert command_intake.has_unread(record(current), issue(), SINCE, status(comments=(REVISE,))) is unread


def test_a_trusted_bot_may_cancel():
    seen = issue(comments=(comment("/agent cancel", by="helper[bot]"),))
    after = command_intake.accept(record(), seen, policy(trusted_bots=("helper",)), SINCE, NOW)
    assert after.inbox.command == command("cancel", by="helper", comment_id=1)

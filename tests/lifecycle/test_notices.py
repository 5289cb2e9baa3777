"""Who must hear what about an issue, and that they hear it once."""

from dataclasses import replace

import pytest

from agent_dispatch.core.attempt.record import AttemptState, Transition
from agent_dispatch.core.issue import notices
from agent_dispatch.core.issue.next_start import Approval
from agent_dispatch.core.issue.record import Message
from agent_dispatch.core.lane.record import Health
from agent_dispatch.core.pull_request.record import PullState
from agent_dispatch.core.render.news import News
from agent_dispatch.core.session.observed import SessionState
from tests.support.builders import (
    JULES,
    NOW,
    PULL,
    actor,
    added,
    ago,
    attempt,
    comment,
    edit,
    having,
    issue,
    lane,
    message,
    policy,
    pull,
    record,
    session_ref,
    why,
)
from tests.support.pull_builders import following, round_

NEWS = News("<!-- mark -->", {"key": "maintainer"}, "look.", "Now.", "Summary.")
FAILURE = "@maintainer, this issue needs you. Because. To try again, comment `/agent retry` on the issue."
QUESTION = "@maintainer, the agent has a question for you in the status comment above. Answer with `/agent reply TEXT`."
PLAN = "@maintainer, the agent has a plan for you in the status comment above. Answer with `/agent approve`."
VOIDED = "@maintainer, this issue does not start. Because."


def ours(phase="needs_attention", reason=None, **facts):
    return attempt(phase, reason, **{"approver": "maintainer"} | facts)


def asking(state="AWAITING_USER_FEEDBACK", **facts):
    return ours("running", session=session_ref(state), **facts)


def steps(*states):
    return tuple(
        Transition(AttemptState.RUNNING, ago(minutes=9 - n), state and SessionState(state))
        for n, state in enumerate(states)
    )


def keep_current(stored, seen=None, rules=None):
    return notices.keep_current(stored, seen or issue(), rules or policy(), NOW)


def said(stored):
    """The comments in the outbox, without their marks."""
    return [each.text.partition("\n")[2] for each in stored.outbox]


@pytest.mark.parametrize(
    ("stored", "facts", "who"),
    [
        (record(ours(), approver="triager"), {"association": "OWNER"}, "maintainer"),
        (record(approver="triager"), {}, "triager"),
        (record(), {"association": "MEMBER"}, "stranger"),
        (record(), {}, None),
        (record(), {"association": "MEMBER", "author": actor("helper[bot]")}, None),
    ],
)
def test_the_approver_is_told_or_else_a_trusted_author(stored, facts, who):
    assert notices.owner(stored, issue(**facts), policy()) == who


@pytest.mark.parametrize(("facts", "kind"), [({}, "mention"), ({"lapses": True}, "notice")])
def test_news_goes_to_the_outbox_once(facts, kind):
    after = notices.tell(record(), issue(), NEWS, NOW, **facts)
    assert after.outbox == (Message(kind, "<!-- mark -->\n@maintainer, look. Now.", NOW, summary="Summary."),)
    assert notices.tell(after, issue(), NEWS, NOW, **facts) == after


@pytest.mark.parametrize(("body", "is_ours", "posts"), [(NEWS.text, True, 0), (NEWS.text, False, 1), ("Hi.", True, 1)])
def test_our_own_comment_shows_what_the_record_has_forgotten(body, is_ours, posts):
    after = notices.tell(record(), issue(comments=(replace(comment(body), ours=is_ours),)), NEWS, NOW)
    assert (len(after.outbox), notices.was_told(after, "key")) == (posts, True)


def test_the_last_fifty_things_told_are_remembered():
    keys = [str(n) for n in range(51)]
    after = notices.tell(record(), issue(), replace(NEWS, people=dict.fromkeys(keys)), NOW)
    assert [key for key in keys if not notices.was_told(after, key)] == ["0"]


@pytest.mark.parametrize(
    ("current", "words"),
    [
        (ours(), FAILURE),
        (ours("running"), None),
        (ours("starting"), None),
        *[(ours(reason=each), None) for each in ("cancelled", "flagged", "lane_retired", "lane_unreadable")],
        (ours(began_at=ago(days=2)), FAILURE),
        (ours(started_at=None, began_at=ago(days=1)), FAILURE),
        (ours(started_at=None, began_at=ago(days=1, seconds=1)), None),
        (asking(), QUESTION),
        (asking("AWAITING_PLAN_APPROVAL"), PLAN),
        (ours(reason="awaiting_reply"), QUESTION),
        (asking(session_phase="stopping"), None),
        (asking(outcome="declined"), None),
        (asking(pull_requests=(pull(),)), None),
        (asking(pull_requests=(pull(),), note="Which?"), QUESTION),
        (asking().following(due=("command:5",)), None),
        (asking().following(rounds=(round_("sending"),)), None),
        (asking().following(rounds=(round_("answered"),)), QUESTION),
        (asking(pull_requests=(pull(),), note="Which?").following(rounds=(round_(),)), None),
    ],
)
def test_a_failure_or_a_question_is_told_once_while_the_issue_is_open(current, words):
    after = keep_current(record(current))
    assert said(after) == ([words] if words else [])
    assert [(each.kind, each.at) for each in after.outbox] == [("notice", NOW)] * bool(words)
    assert keep_current(after) == after
    assert keep_current(record(current, open=False)).outbox == ()


@pytest.mark.parametrize(
    ("first", "then", "again"),
    [
        (ours(), ours(why=why("session_failed", "In other words.")), False),
        (ours(), ours(reason="session_stalled"), True),
        (ours(), ours(resumed_at=NOW), True),
        (ours(), ours().following(sent=1), True),
        (asking(note="Which?"), asking(note="Why?"), True),
        (asking(), asking(timeline=steps(None, "AWAITING_USER_FEEDBACK")), False),
        (asking(), asking(timeline=steps("IN_PROGRESS")), True),
        (
            asking(timeline=steps("QUEUED", "PLANNING")),
            asking(timeline=steps("QUEUED", "PLANNING", "IN_PROGRESS")),
            True,
        ),
    ],
)
def test_it_is_told_again_only_with_a_new_cause_or_after_more_work(first, then, again):
    posted = replace(keep_current(record(first)), outbox=(), attempt=then)
    assert len(keep_current(posted).outbox) == again


@pytest.mark.parametrize(("then", "words"), [(ours("running"), []), (ours(), [FAILURE])])
def test_a_notice_that_stops_being_true_is_dropped_and_may_be_told_later(then, words):
    waits = keep_current(notices.tell(record(asking(), outbox=(message(),)), issue(), NEWS, NOW))
    after = keep_current(replace(waits, attempt=then))
    assert (after.outbox[:2], said(after)[2:], notices.was_told(after, "key")) == (waits.outbox[:2], words, True)
    assert said(keep_current(replace(after, attempt=asking())))[2:] == [QUESTION]


@pytest.mark.parametrize(
    ("stored", "rules", "told"),
    [
        (record(ours("in_review")), policy(), True),
        (record(ours("in_review", started_at=None)), policy(), True),
        (record(ours("in_review")), following(), False),
        (record(ours("in_review")), policy(lanes=(lane(follow_up=following().follow_up),)), False),
        (record(ours("in_review").with_followed_pull(state=PullState.STUCK)), policy(), False),
        (record(ours("in_review"), open=False), policy(), False),
        (record(ours("in_review", started_at=None, began_at=ago(days=2))), policy(), False),
        (record(ours("in_review", pull_requests=(pull(ours=False),))), policy(), False),
    ],
)
def test_a_pull_request_that_is_not_followed_is_told_only_to_a_chat(stored, rules, told):
    chat = Message("mention", "", NOW, summary=f"The agent has opened {PULL}\nReview it.\nFor: maintainer")
    assert keep_current(stored, rules=rules).outbox == (chat,) * told


def test_a_pull_request_of_an_issue_that_nobody_approved_is_for_its_author():
    after = keep_current(record(ours("in_review", approver=None)), issue(association="OWNER"))
    assert after.outbox[0].summary.endswith("\nFor: stranger")


EDITED = record(standing=why("edited_after_approval"))


@pytest.mark.parametrize(
    ("stored", "facts", "words"),
    [
        (EDITED, {}, [VOIDED]),
        (EDITED, {"edits": (edit(at=ago(days=2)), edit(at=ago(seconds=86_399)))}, [VOIDED]),
        (EDITED, {"edits": (edit(at=ago(days=1)),)}, []),
        (EDITED, {"edits": ()}, []),
        (EDITED, {"label_events": ()}, []),
        (EDITED, {"label_events": (added("ready", by="helper[bot]"),)}, ["This issue does not start. Because."]),
        (
            having(EDITED, approval=Approval(actor("maintainer"), ago(minutes=20), 1)),
            {"labels": [], "comments": (comment("/agent start"),)},
            [VOIDED],
        ),
        (record(standing=why("queued")), {}, []),
    ],
)
def test_an_approver_is_told_of_an_edit_of_the_last_day_that_voided_the_approval(stored, facts, words):
    assert said(keep_current(stored, issue(**{"edits": (edit(),)} | facts))) == words


@pytest.mark.parametrize(("approved_at", "words"), [(ago(minutes=20), []), (ago(minutes=16), [VOIDED])])
def test_each_voided_approval_is_told_once(approved_at, words):
    posted = replace(keep_current(EDITED, issue(edits=(edit(),))), outbox=())
    seen = issue(edits=(edit(), edit(at=NOW)), label_events=(added("ready", at=approved_at),))
    assert said(keep_current(posted, seen)) == words


@pytest.mark.parametrize(
    ("old", "facts", "strikes", "words"),
    [
        (ours("running"), {}, 2, []),
        (ours("running"), {}, 1, [FAILURE]),
        (ours("running"), {}, 0, [FAILURE]),
        (ours("running"), {"fault": "bad_key"}, 0, []),
        (ours("running"), {"started_at": None}, 2, [FAILURE]),
        (ours(), {}, 2, [FAILURE]),
        (None, {}, 2, [FAILURE]),
    ],
)
def test_the_failure_that_pauses_a_lane_is_not_told_by_itself(old, facts, strikes, words):
    lanes = {JULES.account: Health(strikes=strikes)} if strikes else {}
    failed = record(ours(failed=True, **facts))
    after = notices.blame_lane(record(old), failed, lane(max_consecutive_failures=3), lanes, NOW)
    assert said(keep_current(after)) == words

"""What leaving lane jules does to one issue."""

from dataclasses import replace

import pytest

from agent_dispatch.core.issue import on_retire
from agent_dispatch.core.issue.next_start import Ending
from agent_dispatch.core.issue.on_retire import OldLabels, RetirementFacts, RetirementStep
from agent_dispatch.core.issue.record import Answer
from tests.support.builders import (
    CURSOR,
    JULES,
    NOW,
    PULL,
    SESSION_PAGE,
    ago,
    attempt,
    issue,
    later,
    linked,
    policy,
    pull,
    record,
    removed,
    search,
    session,
    session_record,
    session_ref,
    state,
    view,
    why,
)

OLD = OldLabels(state=("old-dispatched",), automatic="old-eligible", trigger="old-trigger", completion="old-completed")
QUEUE = ("queue", "It goes back to the queue.")
FOLLOW = ("follow", "It has a session on lane cursor, which is followed.")
IN_REVIEW = ("review", f"It stays in review: {PULL}")
STAYS = ("keep", "It stays as it is. Because.")
IN_DOUBT = ("wait", "Another lane may have it. It is down.")
TOO_SOON = ("wait", "A start was sent moments ago, and its session may still appear.")
UNKNOWN, IMPORTED = record(), record(attempt(reason="imported", lane=None, session=None))
ENDED = (session("FAILED"),)
POLICY = policy()


def facts(**changed):
    return replace(RetirementFacts(lane=JULES, old=OLD, record=record(attempt()), issue=issue([])), **changed)


def decide(policy=None, **changed):
    return on_retire.decide(facts(**changed), policy or POLICY, NOW)


def elsewhere(**changed):
    return (session_record("c1", CURSOR, **changed),)


def unconfirmed(**changed):
    return record(attempt("starting"), searches=(search(**changed),))


def settle(outcome, **changed):
    return on_retire.settled(facts(**changed), RetirementStep(outcome=outcome, message="Because."), "new", NOW)


@pytest.mark.parametrize(
    ("changed", "belongs"),
    [
        ({}, True),
        ({"record": record(attempt(lane=CURSOR)), "issue": issue(["old-dispatched"])}, False),
        ({"record": UNKNOWN}, False),
        ({"record": UNKNOWN, "issue": issue(["old-dispatched"])}, True),
        ({"record": UNKNOWN, "issue": issue(["old-eligible"])}, False),
        ({"record": UNKNOWN, "issue": issue(["dispatched"]), "old": OldLabels(state=("dispatched",))}, False),
        ({"record": UNKNOWN, "sessions": (session(),)}, True),
        ({"record": UNKNOWN, "sessions": ENDED}, False),
        ({"record": record(known=("jules/s1",)), "sessions": (session(),)}, False),
        ({"record": UNKNOWN, "pull_requests": (pull(),)}, True),
        ({"record": UNKNOWN, "pull_requests": (pull("closed"),)}, False),
        ({"record": record(searches=(search(bars_until=NOW),))}, True),
        ({"record": record(searches=(search(bars_until=NOW, lane=CURSOR),))}, False),
        ({"record": IMPORTED}, True),
        (
            {
                "record": IMPORTED,
                "others": elsewhere(),
                "issue": issue(["dispatched"]),
                "old": OldLabels(state=("dispatched",)),
            },
            True,
        ),
        ({"record": IMPORTED, "others": elsewhere()}, False),
        ({"record": IMPORTED, "others": elsewhere(), "sessions": ENDED}, True),
        ({"record": record(attempt("held", "flagged", lane=None))}, False),
    ],
)
def test_the_lane_has_an_issue_by_our_record_or_else_by_labels_and_markers(changed, belongs):
    step = decide(**changed)
    assert (step is not None and step.message != "The lane does not have it.") is belongs


@pytest.mark.parametrize(
    ("changed", "outcome"),
    [
        ({}, QUEUE),
        ({"record": record(attempt("done"))}, STAYS),
        ({"record": record(attempt("held", "cancelled"))}, STAYS),
        ({"record": record(attempt("held", "reopened"))}, STAYS),
        (
            {"record": UNKNOWN, "issue": issue(["old-completed"])},
            ("done", "It was completed, so it is not started again."),
        ),
        ({"record": UNKNOWN, "issue": issue(["old-completed"]), "others": elsewhere()}, FOLLOW),
        ({"issue": issue(["old-completed"])}, QUEUE),
        ({"others": elsewhere(live=False)}, FOLLOW),
        ({"others": elsewhere(live=False), "sessions": ENDED}, QUEUE),
        ({"others": elsewhere(live=False, created_at=ago(minutes=9)), "sessions": ENDED}, FOLLOW),
        ({"others": elsewhere(), "sessions": ENDED}, FOLLOW),
        ({"others": elsewhere(live=False), "record": record(attempt(), known=("cursor/c1",))}, QUEUE),
        ({"others": elsewhere(), "pull_requests": (pull(),)}, IN_REVIEW),
        ({"issue": issue([], linked_pulls=(linked(),))}, IN_REVIEW),
        ({"pull_requests": (pull("closed"),)}, QUEUE),
        (
            {"pull_requests": (pull("merged"),)},
            ("review", f"Its pull request was merged, so it is not started again: {PULL}"),
        ),
        ({"doubt": "It is down."}, IN_DOUBT),
        ({"doubt": "It is down.", "pull_requests": (pull(),)}, IN_REVIEW),
        ({"doubt": "It is down.", "pull_requests": (pull(),), "record": UNKNOWN}, IN_DOUBT),
        ({"record": unconfirmed(sent_at=ago(seconds=299))}, TOO_SOON),
        ({"record": unconfirmed(sent_at=ago(seconds=300))}, QUEUE),
        ({"record": unconfirmed(sent_at=NOW), "sessions": ENDED}, QUEUE),
        ({"record": unconfirmed(sent_at=NOW, lane=CURSOR)}, QUEUE),
        ({"record": unconfirmed(sent_at=NOW, refused=True)}, QUEUE),
        ({"record": unconfirmed(refused=True, bars_until=later(seconds=1))}, TOO_SOON),
    ],
)
def test_an_issue_is_queued_again_only_if_nothing_else_can_have_it(changed, outcome):
    step = decide(**changed)
    assert (step.outcome, step.message) == outcome


def test_an_issue_that_the_lane_has_nothing_to_do_with_gets_no_step():
    assert decide(record=UNKNOWN) is None


@pytest.mark.parametrize("seen", [None, issue(open=False)])
def test_of_a_closed_issue_only_a_live_session_is_stopped(seen):
    stopping = RetirementStep(outcome="keep", message="It is closed.", cancel=("s1",))
    assert decide(issue=seen, sessions=(session(),), can_cancel=True) == stopping
    assert decide(issue=seen, sessions=(session(),), can_cancel=False) is None
    assert decide(issue=seen, sessions=ENDED, can_cancel=True) is None


@pytest.mark.parametrize(
    ("changed", "outcome", "acts"),
    [
        ({}, "queue", True),
        ({"pull_requests": (pull(),)}, "review", True),
        ({"record": record(attempt(lane=CURSOR))}, "keep", True),
        ({"doubt": "It is down."}, "wait", False),
    ],
)
def test_labels_change_and_the_session_is_stopped_unless_the_issue_must_wait(changed, outcome, acts):
    step = decide(issue=issue(["old-eligible"]), sessions=(session(),), can_cancel=True, **changed)
    wanted = (("eligible",), ("old-eligible",), ("s1",)) if acts else ((), (), ())
    assert (step.outcome, (step.add, step.remove, step.cancel)) == (outcome, wanted)


@pytest.mark.parametrize(
    ("changed", "add", "remove"),
    [
        ({"issue": issue(["old-dispatched", "bug"])}, (), ("old-dispatched",)),
        ({"issue": issue(["old-eligible", "eligible"])}, (), ("old-eligible",)),
        ({"issue": issue(["old-eligible"], label_events=(removed("eligible"),))}, (), ("old-eligible",)),
        ({"issue": issue(["old-eligible"]), "record": UNKNOWN}, ("eligible",), ("old-eligible",)),
        ({"issue": issue(["old-trigger"]), "trigger_approves": True}, ("ready",), ("old-trigger",)),
        ({"issue": issue(["old-trigger", "ready"]), "trigger_approves": True}, (), ("old-trigger",)),
        ({"issue": issue(["old-completed"])}, (), ("old-completed",)),
        ({"issue": issue(["old-completed"]), "policy": policy(completion_label=None)}, (), ()),
        ({"issue": issue(["dispatched"]), "old": OldLabels(state=("dispatched",))}, (), ()),
    ],
)
def test_old_labels_give_way_to_those_that_mean_the_same(changed, add, remove):
    step = decide(**changed)
    assert (step.add, step.remove) == (add, remove)


UNREAD = "The lane cannot be read, so its session may be alive or may have delivered."


@pytest.mark.parametrize(
    ("changed", "risk"),
    [
        ({"sessions": ENDED}, None),
        ({"sessions": (session(),), "can_cancel": True}, None),
        ({"sessions": (session(),)}, f"Its session is alive, and the lane cannot cancel it. Stop it at {SESSION_PAGE}"),
        ({"sessions": (session(url=None),)}, "Its session is alive, and the lane cannot cancel it. Stop it at s1"),
        (
            {"issue": issue(["old-trigger"])},
            "A session that the label `old-trigger` started cannot be found, so it may still be running.",
        ),
        ({"problem": "It is down."}, UNREAD),
        ({"problem": "It is down.", "record": IMPORTED}, UNREAD),
        ({"problem": "It is down.", "record": record(attempt("needs_attention"))}, None),
    ],
)
def test_a_session_that_may_go_on_is_named_as_a_risk(changed, risk):
    assert decide(**changed).risk == risk


@pytest.mark.parametrize(
    ("stored", "id", "started_at"),
    [
        (record(attempt()), "a1", ago(minutes=10)),
        (record(attempt("reserved")), "a1", None),
        (IMPORTED, "a1", ago(minutes=10)),
        (UNKNOWN, "new", None),
    ],
)
def test_an_issue_is_held_on_the_lane_until_it_is_released(stored, id, started_at):
    held = settle("queue", record=stored).attempt
    assert held.why == why(
        "lane_retired", "Lane jules is retired. `agent-dispatch retire jules` returns it to the queue."
    )
    assert (held.id, held.state, held.lane, held.started_at) == (id, "needs_attention", JULES, started_at)
    assert held.timeline[-1].at == NOW


@pytest.mark.parametrize(
    ("before", "last"),
    [
        (attempt(session_phase="stopping"), session_ref("FAILED")),
        (attempt(session=None), session_ref(id="s2")),
        (attempt(lane=CURSOR), session_ref()),
    ],
)
def test_the_last_word_on_its_own_session_is_kept_and_none_is_ever_adopted(before, last):
    stored = record(before, known=("jules/s0", "jules/s1"))
    after = settle("keep", record=stored, sessions=(session("FAILED"), session(id="s2")))
    assert (after.attempt.session, after.attempt.is_stopping) == (last, False)
    assert after.sessions.known == ("jules/s0", "jules/s1", "jules/s2")


def test_a_successor_is_followed_even_if_it_was_known():
    after = settle("follow", record=record(attempt(), known=("jules/s1", "cursor/c1")), others=elsewhere())
    assert (state(after), after.attempt.id, after.attempt.lane) == (("running", "adopted"), "new", CURSOR)
    assert (after.sessions.known, after.attempt.began_at) == (("jules/s1", "cursor/c1"), NOW)


def test_completed_work_gets_an_attempt_that_is_done():
    done = settle("done", record=UNKNOWN).attempt
    assert (done.id, done.state, done.why, done.began_at) == ("new", "done", why("completed"), NOW)


@pytest.mark.parametrize(
    ("stored", "id", "words"),
    [
        (UNKNOWN, "new", "Its pull request waits for review."),
        (record(attempt()), "a1", "Its pull request waits for review."),
        (record(attempt("in_review")), "a1", "Because."),
    ],
)
def test_delivered_work_stays_in_review_and_knows_whose_each_pull_request_is(stored, id, words):
    seen = issue([], linked_pulls=(linked(), linked(url="theirs")))
    after = settle("review", record=stored, issue=seen, pull_requests=(pull("merged", "earlier"), pull())).attempt
    assert (after.id, after.state, after.why.message, after.timeline[-1].at) == (id, "in_review", words, NOW)
    assert after.pull_requests == (pull("merged", "earlier"), pull(), pull(url="theirs", ours=False))


def test_the_release_ends_the_hold_and_the_searches_on_that_lane():
    held = record(attempt("needs_attention", "lane_retired"), searches=(search(), search(lane=CURSOR)))
    words = "Lane jules is retired, so the issue may start again on another lane."
    assert on_retire.released(held, JULES, "operator", NOW) == record(
        searches=(search(lane=CURSOR),),
        answers=(Answer(verb="retry", by="operator", at=NOW, done=True, text=words, typed=True),),
        retried_by="operator",
        retry_typed=True,
        last_ending=Ending("Because."),
        view=view(pending=True, clearing=True),
    )


@pytest.mark.parametrize("stored", [UNKNOWN, record(attempt())])
def test_a_record_that_has_moved_on_is_not_released(stored):
    assert on_retire.released(stored, JULES, "operator", NOW) == stored

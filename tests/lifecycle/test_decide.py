"""The whole decision: which effects follow, and in what order."""

from dataclasses import replace

import pytest

from agent_dispatch.core.attempt.on_start import SessionSearch
from agent_dispatch.core.issue.decide import decide, needs_sessions, show
from agent_dispatch.core.issue.effects import (
    Acknowledge,
    ComeBack,
    LookAgain,
    PostNotice,
    SendToAgent,
    StopSession,
    WriteLabels,
    WriteStatus,
)
from agent_dispatch.core.issue.record import Merge, OtherSession
from agent_dispatch.core.render.labels import LabelChanges
from agent_dispatch.core.session.observed import Capabilities
from tests.support.builders import (
    JULES,
    NOW,
    PULL,
    ago,
    attempt,
    command,
    comment,
    edit,
    issue,
    lane,
    later,
    observation,
    other,
    policy,
    pull,
    record,
    repository,
    seen,
    session_record,
    session_ref,
    state,
    view,
    why,
)
from tests.support.pull_builders import check, following, in_review, round_, status
from tests.support.pull_builders import shown as read_with

SHOWN = (WriteLabels(changes=LabelChanges(), routing=LabelChanges()), WriteStatus())
DISPATCHED = issue(["dispatched"])
STOP_OWN, STOP_OTHER = StopSession(lane=JULES, session_id="s1"), StopSession(lane=JULES, session_id="s2")


def run(stored, shown, read=None, marked=(), **facts):
    asked = {"search": SessionSearch(marked=list(marked), doubts={}), "session": read} if read else {}
    return decide(stored, observation(shown, **asked, **facts), policy(), NOW)


def saying(text, labels=("dispatched",)):
    return issue(labels, comments=(comment(text, id=5),))


def test_an_approved_issue_is_queued_and_remembers_what_was_read():
    after, effects = run(record(), issue(body="Rework the login."))
    assert (after.standing.reason, after.grounds.queued_at, after.view.pending, effects) == (
        "queued",
        NOW,
        False,
        SHOWN,
    )
    assert after.digest == issue(body="Rework the login.").digest("f")


@pytest.mark.parametrize(
    ("stored", "pending"),
    [(record(view=view(comment_id=5)), True), (record(attempt("rejected")), True), (record(), False)],
)
def test_a_new_standing_is_published_only_where_the_issue_has_or_needs_a_comment(stored, pending):
    shown = issue(["veto"])
    after, _ = run(stored, shown)
    assert after.view.pending is pending
    assert not run(replace(after, view=stored.view), shown).record.view.pending


def test_the_routers_labels_are_written():
    after, (labels, _) = run(record(), issue([]))
    eligible = LabelChanges(add=("eligible",))
    assert (labels, after.view.pending) == (WriteLabels(changes=eligible, routing=eligible), True)


@pytest.mark.parametrize(
    ("shown", "read", "marked", "reason"),
    [
        (DISPATCHED, None, [], "imported"),
        (issue(), seen(), [session_record()], "adopted"),
        (issue(), seen(others=[other()]), [], "adopted"),
    ],
)
def test_a_label_or_a_session_that_no_record_explains_gets_an_attempt(shown, read, marked, reason):
    made = run(record(), shown, read, marked).record.attempt
    assert (made.id, made.why.reason, made.timeline[0].at) == ("new", reason, NOW)


def test_a_reply_is_sent_only_by_the_decision_that_took_it():
    after, effects = run(record(attempt()), saying("/agent reply Go on."), seen())
    assert effects == (SendToAgent(), Acknowledge(comment_id=5), *SHOWN)
    assert run(after, saying("/agent reply Go on."), seen()).effects == SHOWN


def test_a_request_that_still_waits_is_not_acknowledged_again():
    stored = record(attempt(), command=command("retry", comment_id=5), last_command_id=5)
    assert run(stored, saying("/agent retry"), seen(None, problem="Down.")).effects == SHOWN


def test_a_retry_puts_the_issue_back_in_the_queue_in_the_same_decision():
    after, _ = run(record(attempt("needs_attention")), saying("/agent retry", ["ready"]), seen("FAILED"))
    assert (state(after), after.grounds.queued_at, after.next_start.retried_at) == (("waiting", "queued"), NOW, NOW)


@pytest.mark.parametrize(
    ("waits", "words"), [(["all", "lane:cursor"], " all"), (["lane:cursor"], " lane:cursor"), (["T4"], "")]
)
def test_status_names_the_gate_of_the_issues_queue(waits, words):
    known = repository(waits={queue: why("lane_full", queue) for queue in waits})
    after, _ = run(record(), saying("/agent status", ["ready", "lane:cursor"]), repository=known)
    assert after.inbox.answers[-1].text == f"It is queued: maintainer approved it.{words}"


@pytest.mark.parametrize(
    ("stored", "shown", "read", "stops"),
    [
        (record(attempt()), DISPATCHED, seen(others=[other()]), []),
        (record(attempt()), issue(["veto"]), seen(others=[other()]), [STOP_OWN, STOP_OTHER]),
        (record(attempt()), None, seen(), [STOP_OWN]),
        (record(attempt()), None, seen(None, problem="Down."), []),
        (record(), issue(open=False), seen(None, others=[other()]), [STOP_OTHER]),
        (
            record(),
            None,
            seen(None, others=[other("FAILED"), other(can_cancel=False), other(None, problem="Down.")]),
            [],
        ),
    ],
)
def test_closing_or_cancelling_stops_every_session_that_was_seen_at_work(stored, shown, read, stops):
    assert [effect for effect in run(stored, shown, read).effects if isinstance(effect, StopSession)] == stops


def test_a_merge_that_was_found_is_remembered():
    merge = Merge(url=PULL, at=NOW)
    after, _ = run(record(), issue(), merged_pull=merge)
    assert run(after, issue()).record.rivals.merged_pull == merge


@pytest.mark.parametrize(
    ("was_open", "now", "labels", "needs"),
    [
        (True, record(attempt()), [], False),
        (True, record(attempt()), ["veto"], True),
        (True, record(attempt("in_review")), ["veto"], False),
        (True, record(attempt(), command=command("status")), [], True),
        (False, record(attempt()), [], True),
        (False, record(command=command("status")), [], False),
        (False, record(others=(OtherSession(lane=JULES, id="s2"),)), [], True),
        (True, record(others=(OtherSession(lane=JULES, id="s2"),)), [], False),
    ],
)
def test_the_lanes_are_asked_only_for_a_request_a_veto_or_a_closing(was_open, now, labels, needs):
    assert needs_sessions(record(open=was_open), now, issue(labels), policy()) is needs


def test_a_label_that_has_just_gone_is_not_put_back_before_its_event_shows():
    stored = record(attempt("needs_attention"), view=view(flagged_at=ago(minutes=5)))
    after, effects = show(stored, issue([], updated_at=NOW), policy(), NOW)
    assert (after.view.pending, effects) == (True, (LookAgain(bucket_seconds=30),))


@pytest.mark.parametrize("label", ["attention", "completed"])
def test_our_own_removal_of_a_label_is_recorded_before_it_is_made(label):
    stored = record(attempt(), view=view(pending_label_removals=(ago(seconds=1800), ago(seconds=1799))))
    after, (labels, _) = show(stored, issue([label]), policy(), NOW)
    changes = LabelChanges(add=("dispatched",), remove=(label,))
    assert labels == WriteLabels(changes=changes, routing=LabelChanges(), removal_begun_at=NOW)
    assert after.view.pending_label_removals == (ago(seconds=1799), NOW)


def test_a_notice_is_offered_until_it_is_posted_or_stops_being_true():
    asking, shown = attempt("needs_attention", session=session_ref("AWAITING_USER_FEEDBACK")), issue(["attention"])
    after, effects = show(record(asking), shown, policy(), NOW)
    (notice,) = after.outbox
    assert (notice.kind, notice.at, effects) == ("notice", NOW, (*SHOWN, PostNotice(message=notice)))
    assert "has a question" in notice.text
    assert show(after, shown, policy(), later(minutes=1)).effects == (*effects[:2], LookAgain(30))
    assert show(after, shown, policy(), later(minutes=2)).effects == effects
    assert show(replace(after, outbox=()), shown, policy(), NOW).effects == SHOWN
    assert show(replace(after, attempt=attempt()), DISPATCHED, policy(), NOW).record.outbox == ()
    assert show(after, None, policy(), NOW) == (replace(after, outbox=()), ())


RED = read_with(status(check("failed")), pulls=[pull()])


def followed(stored, read, of=DISPATCHED, **facts):
    asked = observation(of, search=SessionSearch(marked=[], doubts={}), session=read, **facts)
    return decide(stored, asked, following(), NOW)


def test_a_round_that_falls_due_asks_once_for_a_sweep():
    after, effects = followed(record(in_review()), RED)
    assert (after.todo, effects) == ("round", (ComeBack(later(minutes=1), to="send_round"), *SHOWN))
    assert followed(after, RED).effects == SHOWN and needs_sessions(after, after, DISPATCHED, following())


@pytest.mark.parametrize(
    ("pull_status", "timers"),
    [(status(conflicts=None), (ComeBack(later(minutes=1), to="look"),)), (status(check("running")), ())],
)
def test_only_a_short_wait_gets_a_timer(pull_status, timers):
    read = read_with(pull_status, pulls=[pull()])
    after, effects = followed(record(in_review()), read)
    assert (after.todo, effects, followed(after, read).effects) == (None, (*timers, *SHOWN), SHOWN)


def test_a_round_that_is_found_runs_whatever_its_session_showed_before():
    after, _ = followed(record(in_review(round_("sending"))), replace(RED, round_arrived=True))
    assert (after.attempt.follow_up.live.state, after.attempt.tracking.resumed_at) == ("running", NOW)


def test_a_command_on_the_pull_request_is_obeyed_and_acknowledged_there():
    read = read_with(status(comments=(comment("/agent revise Use a set.", id=5),)), pulls=[pull()])
    after, effects = followed(record(in_review(number=9)), read)
    assert after.attempt.follow_up.due == ("command:5",)
    assert effects == (ComeBack(NOW, to="send_round"), Acknowledge(5, "pull_request"), *SHOWN)


def test_status_names_what_a_due_round_waits_for():
    waiting = repository(waits={"rounds": why("lane_full", "The lane is full.")})
    stored = record(in_review(due=("ci:h1",), due_at=NOW))
    after, _ = followed(stored, RED, saying("/agent status"), repository=waiting)
    assert after.inbox.answers[-1].text.endswith("The lane is full.")


@pytest.mark.parametrize(("edits", "sent"), [((), True), ((edit(at=ago(minutes=5)),), False)])
def test_an_answer_goes_only_with_the_text_that_was_approved(edits, sent):
    read = replace(seen("FAILED"), lane=lane(), capabilities=Capabilities(session_per_round=True))
    asking = replace(saying("/agent reply Yes.", ["ready", "attention"]), edits=edits)
    assert followed(record(attempt("needs_attention")), read, asking).record.inbox.answers[-1].done is sent

"""Carrying out a request. A retry never runs beside a live session unless it is forced."""

from dataclasses import replace

import pytest

from agent_dispatch.core.issue import on_command
from agent_dispatch.core.issue.next_start import Approval, Ending, Place, StartInstruction
from agent_dispatch.core.issue.record import Answer, OtherSession
from agent_dispatch.core.pull_request.record import Instruction
from agent_dispatch.core.session.observed import Capabilities
from agent_dispatch.core.text.sanitize import WITHHELD
from tests.support.builders import (
    JULES,
    NOW,
    SESSION_PAGE,
    actor,
    ago,
    attempt,
    command,
    facts_of,
    having,
    message,
    other,
    policy,
    pull,
    record,
    seen,
    session_ref,
    view,
    why,
)
from tests.support.pull_builders import ASKED, following, in_review, round_, shown, status

FORCE = "`retry --force` starts another anyway, at the risk of two agents, two bills and two pull requests."
NO_SESSION = "There is no session under way for this issue."
RELEASED = "The earlier attempt has ended, and the issue may start again."
FOLLOWED = "Its session is followed again; nothing new starts."
RUNNING, FAILED = record(attempt()), record(attempt("needs_attention"))
STALLED = record(attempt("needs_attention", "session_stalled", session=session_ref(), session_phase="unresponsive"))
REPLY, FORCED = command("reply", argument="Go on."), command("retry", force=True)
ABLE, UNABLE, DOWN = seen(), seen(able=False), seen(None, problem="Down.")


def carry_out(stored, asked, read=ABLE, gate=None):
    return on_command.carry_out(having(stored, command=asked), read, gate, policy(), NOW)


def answer(verb, text, done=False):
    return (Answer(verb=verb, by="maintainer", at=NOW, done=done, text=text),)


@pytest.mark.parametrize(
    ("stored", "asked", "read", "words"),
    [
        (
            RUNNING,
            command("help"),
            ABLE,
            "Write `/agent` and then `status`, `start [TEXT]`, `plan [TEXT]`, `approve`, `reply TEXT`, "
            "`revise [TEXT]`, `retry [LANE]` or `cancel`.",
        ),
        (record(), REPLY, ABLE, NO_SESSION),
        (record(attempt("done")), REPLY, ABLE, NO_SESSION),
        (RUNNING, REPLY, UNABLE, f"Lane jules cannot take a message. Use the session's own page: {SESSION_PAGE}"),
        (
            record(attempt(lane=None, session=session_ref(url=None))),
            command("approve"),
            UNABLE,
            "Lane unknown cannot approve a plan.",
        ),
        (RUNNING, command("reply"), ABLE, "Write the answer after the command: `/agent reply TEXT`."),
        (
            RUNNING,
            command("reply", argument=WITHHELD),
            ABLE,
            "Nothing was sent: its Markdown is too intricate to check. Write it more plainly.",
        ),
        (RUNNING, command("approve"), ABLE, "No plan is waiting for approval."),
        (record(), command("cancel"), ABLE, "Nothing is running for this issue."),
        (
            record(queue="T1"),
            command("cancel"),
            ABLE,
            "Nothing is running for this issue. To keep it from starting, add `veto`.",
        ),
        (FAILED, command("cancel"), ABLE, "It has no live session to cancel."),
        (record(attempt("done", session=session_ref())), command("cancel"), ABLE, "It has no live session to cancel."),
        (
            RUNNING,
            command("cancel"),
            UNABLE,
            f"Lane jules cannot cancel a session. Use the session's own page: {SESSION_PAGE}",
        ),
        (
            FAILED,
            command("retry", argument="nowhere"),
            ABLE,
            "There is no such lane. The lanes are jules, cursor. "
            "Text for the agent goes on the lines below the command.",
        ),
        (record(attempt("done"), open=False), FORCED, ABLE, "The issue is closed. Reopen it first."),
        (
            record(attempt("starting")),
            FORCED,
            ABLE,
            "The provider has not confirmed the last start. Retry once the search for its session has ended.",
        ),
        (record(attempt("in_review")), FORCED, ABLE, "Its pull request is still open. Close that first."),
        (RUNNING, command("retry"), UNABLE, f"Its session is still alive, and its lane cannot cancel it. {FORCE}"),
        (
            FAILED,
            command("retry"),
            seen(others=[other("FAILED"), other()]),
            f"Another of its sessions is still alive: https://agent.test/s2. {FORCE}",
        ),
    ],
)
def test_what_cannot_be_done_is_said_and_changes_nothing(stored, asked, read, words):
    assert carry_out(stored, asked, read) == having(stored, answers=answer(asked.verb, words), view=view(pending=True))


@pytest.mark.parametrize(
    ("stored", "asked", "read", "words"),
    [
        (RUNNING, REPLY, DOWN, "Nothing was sent: the session cannot be read. Down."),
        (record(attempt("starting")), REPLY, ABLE, "Nothing was sent: its session has not been found."),
        (record(attempt("starting")), command("revise"), ABLE, "Nothing was sent: its session has not been found."),
        (RUNNING, REPLY, seen(None), "Nothing was sent: the session cannot be read."),
        (
            record(attempt("starting")),
            command("cancel"),
            ABLE,
            "Its session has not been found, so it could not be cancelled.",
        ),
        (RUNNING, command("retry"), ABLE, f"The session has not stopped. {FORCE}"),
        (RUNNING, command("retry"), DOWN, f"An earlier session may be alive. Down. {FORCE}"),
        (STALLED, command("release"), DOWN, f"An earlier session may be alive. Down. {FORCE}"),
    ],
)
def test_a_request_waits_half_an_hour_for_its_session(stored, asked, read, words):
    assert carry_out(stored, replace(asked, at=ago(seconds=1799)), read).inbox.answers == ()
    assert carry_out(stored, replace(asked, at=ago(seconds=1800)), read).inbox.answers == answer(asked.verb, words)


@pytest.mark.parametrize(
    ("stored", "asked", "gate", "words", "done"),
    [
        (RUNNING, command("status"), None, "Because.", True),
        (RUNNING, command("status"), why("ci_busy", "CI is busy."), "Because. CI is busy.", True),
        (RUNNING, command("release"), None, FOLLOWED, True),
        (record(standing=why("queued")), command("retry"), None, "It has no attempt to end. Because.", False),
        (
            record(standing=why("queued")),
            command("retry", argument="cursor"),
            None,
            "It has no attempt to end. Because.",
            True,
        ),
        (record(standing=why("already_merged")), command("retry"), None, "It may start again.", True),
    ],
)
def test_some_requests_need_only_an_answer(stored, asked, gate, words, done):
    after = carry_out(stored, asked, gate=gate)
    assert (after.inbox.answers, after.attempt) == (answer(asked.verb, words, done), stored.attempt)


def test_the_last_three_answers_are_kept():
    after = carry_out(
        record(answers=answer("help", "1") + answer("help", "2") + answer("help", "3")), command("status")
    )
    assert [each.text for each in after.inbox.answers] == ["2", "3", "The issue has not been read yet."]


@pytest.mark.parametrize(("asked", "sending"), [(REPLY, message()), (command("approve"), message("approve", text=""))])
def test_a_message_for_the_agent_moves_to_the_outbox(asked, sending):
    after = carry_out(RUNNING, asked, seen("AWAITING_PLAN_APPROVAL"))
    assert (after.inbox.command, after.outbox, after.inbox.answers) == (None, (sending,), ())


def test_a_message_that_was_never_confirmed_is_given_up_after_five_minutes_and_not_sent_again():
    def sent(at):
        return record(attempt(), outbox=(message(at=at),))

    recent, old = sent(ago(seconds=300)), sent(ago(seconds=301))
    assert carry_out(recent, recent.inbox.command) == recent
    after = carry_out(old, old.inbox.command)
    words = "The run that was sending it was interrupted, so it may not have arrived. It is not sent again."
    assert (after.request, after.inbox.answers) == (None, answer("reply", words))


@pytest.mark.parametrize(
    ("kind", "problem", "woke", "words"),
    [
        ("reply", None, True, "The reply was sent to the agent."),
        ("approve", None, True, "The plan is approved."),
        ("reply", "Unsure.", True, "Unsure."),
        ("reply", "Refused.", False, "Refused."),
    ],
)
def test_a_session_that_a_message_may_have_reached_is_taken_to_be_awake(kind, problem, woke, words):
    sending = message(kind, text="Go on." if kind == "reply" else "")
    stored = record(attempt("needs_attention"), outbox=(sending,))
    after = on_command.sent(stored, sending, problem, NOW, woke=woke)
    assert (after.outbox, after.inbox.answers) == ((), answer(kind, words, done=problem is None))
    assert after.attempt.tracking.phase == ("working" if woke else "ended")
    assert after.attempt.tracking.resumed_at == (NOW if woke else None)
    assert on_command.sent(stored, message(text="An earlier one."), problem, NOW, woke=woke) == stored


@pytest.mark.parametrize(
    ("asked", "words", "answers"),
    [
        (
            command("cancel"),
            "maintainer cancelled its session.",
            answer("cancel", "The session is being cancelled.", True),
        ),
        (command("retry"), "maintainer asked for a retry, so its session was cancelled.", ()),
        (FORCED, "maintainer asked for a retry, so its session was cancelled.", ()),
    ],
)
def test_a_cancel_or_a_retry_first_stops_a_live_session(asked, words, answers):
    after = carry_out(RUNNING, asked)
    assert (after.why, after.attempt.is_stopping, after.inbox.answers) == (why("cancelled", words), True, answers)
    assert after.attempt.timeline[-1].at == NOW


@pytest.mark.parametrize(
    ("asked", "lane"), [(command("release"), None), (FORCED, None), (command("retry", argument="CURSOR"), "cursor")]
)
def test_a_retry_ends_an_attempt_whose_session_is_over(asked, lane):
    stored = having(FAILED, refusals=3, queued_at=NOW, retry_lane="jules", view=view(flagged_at=NOW))
    assert carry_out(stored, asked) == record(
        retried_by="maintainer",
        retry_lane=lane,
        retried_at=NOW,
        last_ending=Ending("Because."),
        answers=answer(asked.verb, RELEASED, True),
        view=view(pending=True, clearing=True),
    )


@pytest.mark.parametrize(
    ("stored", "read"), [(RUNNING, UNABLE), (STALLED, ABLE), (FAILED, DOWN), (FAILED, seen(others=[other()]))]
)
def test_force_ends_an_attempt_beside_a_session_that_may_be_alive_and_says_so(stored, read):
    after = carry_out(stored, FORCED, read)
    words = f"{RELEASED} An earlier session may still be running, and may open a pull request of its own."
    assert (after.attempt, after.inbox.answers) == (None, answer("retry", words, True))
    assert after.sessions.others == (OtherSession(lane=JULES, id="s1"),)


@pytest.mark.parametrize(
    ("stored", "phase"), [(STALLED, "working"), (record(attempt("held", pull_requests=(pull(),))), "ended")]
)
def test_removing_the_label_from_live_or_delivered_work_follows_it_again(stored, phase):
    after = carry_out(stored, command("release"))
    assert after.why == why("resumed", "maintainer removed the label, so its session is followed again.")
    assert (after.attempt.tracking.phase, after.inbox.answers) == (phase, answer("release", FOLLOWED, True))
    assert after.attempt.tracking.resumed_at == NOW
    assert after.attempt.timeline[-1].at == NOW


KEPT, NOT_SENT = (
    "Its text goes to the agent with the next start.",
    "The text after the command was not sent to the agent.",
)
HAS_IT = "An agent has it already, so nothing new starts."
HAD_ONE = "It is approved, but has had an attempt. To start another, use `/agent retry`."
PLACE, BRIEF = Place(2, 3, NOW, "ci_busy"), StartInstruction("maintainer", "Be brief.", 5)


@pytest.mark.parametrize(
    ("stored", "text", "words", "done"),
    [
        (record(queue="approved"), "", "It is approved.", True),
        (record(queue="approved"), BRIEF.text, f"It is approved. {KEPT}", True),
        (record(standing=why("queued")), "", "It does not start yet. Because.", False),
        (FAILED, "", HAD_ONE, False),
        (record(attempt("done")), BRIEF.text, f"{HAD_ONE} {KEPT}", False),
        (RUNNING, "", HAS_IT, False),
        (RUNNING, BRIEF.text, f"{HAS_IT} To tell that agent something, use `/agent reply TEXT`. {KEPT}", False),
        (
            record(in_review()),
            BRIEF.text,
            f"{HAS_IT} To tell that agent something, use `/agent revise TEXT`. {KEPT}",
            False,
        ),
    ],
)
def test_a_start_keeps_its_text_and_ends_no_attempt(stored, text, words, done):
    after = carry_out(having(stored, place=PLACE), command("start", text=text, comment_id=5))
    kept = (BRIEF,) if text else ()
    assert after == having(stored, instructions=kept, answers=answer("start", words, done), view=view(pending=True))


@pytest.mark.parametrize(("lane", "goes"), [("", ""), ("cursor", " It goes to lane cursor.")])
def test_a_retry_keeps_its_text_and_says_if_that_named_a_lane(lane, goes):
    after = carry_out(having(FAILED, place=PLACE), command("retry", argument=lane, text=BRIEF.text, comment_id=5))
    assert (after.next_start.instructions, after.next_start.place) == ((BRIEF,), None)
    assert after.inbox.answers == answer("retry", f"{RELEASED}{goes} {KEPT}", True)


def test_a_retry_from_the_command_line_is_remembered_as_typed():
    after = carry_out(FAILED, command("retry", typed=True))
    assert (after.grounds.retried_by, after.grounds.retry_typed, after.inbox.answers[-1].typed) == (
        "maintainer",
        True,
        True,
    )


def test_a_retry_to_a_lane_that_is_not_allowed_is_refused():
    stored = having(FAILED, command=command("retry", argument="cursor"))
    after = on_command.carry_out(stored, ABLE, None, policy(allowed_lanes=("jules",)), NOW)
    words = "This repository may not use lane cursor. Its `allowed_lanes` are jules."
    assert (after.attempt, after.inbox.answers) == (FAILED.attempt, answer("retry", words))


def test_the_answer_says_when_older_text_makes_room():
    stored = record(queue="approved", instructions=(StartInstruction("triager", "x" * 20_000),))
    after = carry_out(stored, command("start", text=BRIEF.text, comment_id=5))
    dropped = "The oldest 1 instruction(s) are dropped: a start takes 20,000 characters of them."
    assert (after.next_start.instructions, after.inbox.answers) == (
        (BRIEF,),
        answer("start", f"It is approved. {KEPT} {dropped}", True),
    )


@pytest.mark.parametrize(
    ("asked", "words", "done", "place"),
    [
        (command("status", text="Be brief."), f"Because. {NOT_SENT}", True, None),
        (command("retry", objection="Refused."), "Refused.", False, PLACE),
    ],
)
def test_text_that_goes_nowhere_and_objections_are_told(asked, words, done, place):
    after = carry_out(having(FAILED, place=PLACE), asked)
    assert after == having(FAILED, place=place, answers=answer(asked.verb, words, done), view=view(pending=True))


def test_text_after_an_approval_is_said_not_to_have_been_sent():
    sending = carry_out(RUNNING, command("approve", text="Be brief."), seen("AWAITING_PLAN_APPROVAL"))
    after = on_command.sent(sending, sending.sending, None, NOW, woke=True)
    assert after.inbox.answers == answer("approve", f"The plan is approved. {NOT_SENT} Use `/agent reply TEXT`.", True)


REVISE = command("revise", argument=ASKED.text, comment_id=5)
ANSWER = replace(REVISE, verb="reply")
SENT_BACK = "The agent will be sent back with it."
NO_PULL = "Nothing was sent: it has no open pull request of its own. To start afresh, use `/agent retry`."
#: A lane that takes no message, and starts a session for each round.
BY_RUNS = shown(also={"capabilities": Capabilities(session_per_round=True)})
ASKING = attempt("needs_attention", "awaiting_reply", note="Which?")
OTHERS_PULL = attempt("in_review", pull_requests=(pull(ours=False),))


def instruct(current, asked=REVISE, read=None, rules=None, **facts):
    return on_command.carry_out(
        record(current, command=asked), read or shown(), None, rules or following(), NOW, **facts
    )


def waiting(characters):
    return in_review(instructions=(Instruction("command:1", "maintainer", "x" * characters),))


@pytest.mark.parametrize(
    ("asked", "rules", "automatic"),
    [(REVISE, following(), True), (ANSWER, following(), True), (REVISE, policy(), False)],
)
def test_text_for_a_pull_request_waits_for_a_round_and_lets_the_automatic_ones_begin_again(asked, rules, automatic):
    stopped = in_review(automatic=not automatic, stopped="Enough.", refusals=3)
    assert instruct(stopped, asked, rules=rules, text_approved=False) == record(
        in_review(instructions=(ASKED,), automatic=automatic),
        answers=answer(asked.verb, SENT_BACK, True),
        view=view(pending=True),
    )


def test_a_lanes_own_follow_up_makes_a_reply_a_round_too():
    own = policy().lanes[0].model_copy(update={"follow_up": following().follow_up})
    after = instruct(in_review(automatic=False), ANSWER, shown(also={"lane": own}), policy(lanes=(own,)))
    assert after.attempt == in_review(instructions=(ASKED,))


@pytest.mark.parametrize(
    ("current", "question"),
    [
        (ASKING, "Which?"),
        (attempt("needs_attention", outcome="question", note="x" * 2001), "x" * 2000),
        (attempt("needs_attention", note="It crashed."), None),
    ],
    ids=["waits", "long", "no question"],
)
def test_where_a_lane_takes_no_message_a_reply_is_a_round_with_its_question(current, question):
    assert instruct(current, ANSWER, BY_RUNS).attempt.follow_up.instructions == (replace(ASKED, question=question),)


@pytest.mark.parametrize(
    ("current", "asked", "rules"),
    [
        (attempt(), REVISE, following()),
        (ASKING, ANSWER, following()),
        (OTHERS_PULL, ANSWER, following()),
        (in_review(), ANSWER, policy()),
    ],
)
def test_otherwise_the_text_goes_straight_to_the_session(current, asked, rules):
    after = instruct(current, asked, rules=rules)
    assert (after.attempt, after.outbox) == (current, (message(text=ASKED.text),))


@pytest.mark.parametrize(
    ("current", "asked", "read", "words"),
    [
        (
            in_review(),
            command("revise"),
            shown(),
            "No review thread is open. Write what to change after the command: `/agent revise TEXT`.",
        ),
        (OTHERS_PULL, REVISE, shown(), NO_PULL),
        (in_review(), REVISE, shown(status(from_fork=True)), NO_PULL),
        (
            attempt(),
            ANSWER,
            BY_RUNS,
            f"Lane jules cannot take a message while it works. Use the session's own page: {SESSION_PAGE}",
        ),
        (
            ASKING,
            ANSWER,
            BY_RUNS,
            "Nothing was sent: someone has edited the issue since it started. "
            "Read it, add `ready` anew, and repeat the command.",
        ),
        (waiting(19_991), REVISE, shown(), "Nothing was sent: a round takes 20,000 characters of instructions."),
    ],
)
def test_text_that_no_round_can_carry_is_refused(current, asked, read, words):
    after = instruct(current, asked, read, text_approved=False)
    assert after == record(current, answers=answer(asked.verb, words), view=view(pending=True))


def test_a_round_takes_exactly_its_limit():
    assert instruct(waiting(19_990)).inbox.answers == answer("revise", SENT_BACK, True)


def test_the_last_five_texts_that_were_sent_are_kept_with_all_that_wait():
    texts = tuple(Instruction(f"command:1{n}", "maintainer", "Earlier.") for n in range(7))
    after = instruct(in_review(instructions=texts, spent=tuple(each.id for each in texts[:6])))
    assert after.attempt.follow_up.instructions == (*texts[1:], ASKED)


@pytest.mark.parametrize(("queue", "veto"), [(None, ""), ("approved", " If a label queues it too, add `veto`.")])
def test_a_cancel_before_the_start_takes_back_the_start_with_its_text(queue, veto):
    stored = record(queue=queue, approval=Approval(actor("maintainer"), NOW, 5), instructions=(BRIEF,), place=PLACE)
    answers = answer("cancel", f"`/agent start` is taken back, with all text that waited for the agent.{veto}", True)
    assert carry_out(stored, command("cancel")) == record(queue=queue, answers=answers, view=view(pending=True))


@pytest.mark.parametrize(
    ("current", "stopped", "words"),
    [
        (in_review(), "round", "The round that was due is not sent."),
        (
            in_review(round_(), facts={"session": session_ref()}),
            "session",
            "The session is being cancelled. The text that waited for a round is not sent.",
        ),
    ],
)
def test_a_cancel_stops_the_rounds_and_drops_the_text_that_waited(current, stopped, words):
    after = carry_out(record(current.following(instructions=(ASKED,), due=(ASKED.id,))), command("cancel"))
    expected = {"instructions": (), "stopped": f"maintainer cancelled its {stopped}."}
    assert (facts_of(after.attempt.follow_up, expected), after.inbox.answers) == (
        expected,
        answer("cancel", words, True),
    )


def test_a_retry_waits_while_another_session_might_be_alive_unseen():
    after = carry_out(FAILED, command("retry", at=ago(minutes=30)), replace(ABLE, doubt="Unsure."))
    assert (after.attempt, after.inbox.answers) == (
        FAILED.attempt,
        answer("retry", f"An earlier session may be alive. Unsure. {FORCE}"),
    )


@pytest.mark.parametrize(("asked", "sent"), [(REPLY, (message(),)), (command("approve"), ())])
def test_a_lane_may_take_messages_and_yet_approve_no_plan(asked, sent):
    read = replace(seen("AWAITING_PLAN_APPROVAL"), capabilities=Capabilities(message=True))
    assert carry_out(RUNNING, asked, read).outbox == sent


def test_only_a_retry_that_is_carried_out_is_credited_to_someone():
    after = carry_out(record(retried_by="triager", view=view(clearing=True)), command("status"))
    assert after.grounds.retried_by == "triager"


def test_force_ends_an_attempt_that_never_had_a_session():
    after = carry_out(record(attempt("needs_attention", session=None)), FORCED, DOWN)
    assert (after.attempt, after.sessions.others) == (None, ())

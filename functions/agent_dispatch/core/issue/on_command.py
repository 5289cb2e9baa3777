"""Carrying out a request. A retry never runs beside a live session unless it is forced."""

from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.core.attempt import on_unpublished
from agent_dispatch.core.attempt.record import Attempt, AttemptState
from agent_dispatch.core.attempt.transitions import Trigger, move, without_attempt
from agent_dispatch.core.issue import start_instructions
from agent_dispatch.core.issue.next_start import MAX_INSTRUCTION_CHARACTERS
from agent_dispatch.core.issue.record import STARTING, Answer, Command, IssueRecord, Message, OtherSession, public_name
from agent_dispatch.core.parent import on_steps
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.pull_request import instructions, replies
from agent_dispatch.core.pull_request.next_round import can_take_round
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.render.parent import PARENTS_ATTEMPT
from agent_dispatch.core.session.observed import SessionState
from agent_dispatch.core.session.on_session import SessionObservation
from agent_dispatch.core.session.transitions import (
    SessionTrigger,
    move_session,
    stop_if_alive,
    withdraw_stop,
)
from agent_dispatch.core.spend.budgets import allowed_gate
from agent_dispatch.core.text.sanitize import WITHHELD

#: How long a request may wait for a lane to be readable, or for a cancelled session to stop.
PATIENCE = timedelta(minutes=30)
#: A message that was committed and not confirmed within this time belonged to a worker that is gone.
_SENDING_TIME = timedelta(minutes=5)
_ANSWERS_KEPT = 3
_HELP = (
    "Write `/agent` and then `status`, `start [TEXT]`, `plan [TEXT]`, `approve`, `reply TEXT`, `revise [TEXT]`, "
    "`retry [LANE]` or `cancel`."
)
_NOT_SENT = "The text after the command was not sent to the agent."
_KEPT = "Its text goes to the agent with the next start."
_FORCE = "`retry --force` starts another anyway, at the risk of two agents, two bills and two pull requests."
_UNSURE = "The run that was sending it was interrupted, so it may not have arrived. It is not sent again."
_SENT = {
    "approve": "The plan is approved.",
    "reply": "The reply was sent to the agent.",
    "publish": on_unpublished.PUBLISHING.message,
}
_FOLLOWED = "Its session is followed again; nothing new starts."


def _asker(command: Command) -> str:
    """At the start of a sentence."""
    return public_name(command).capitalize() if command.typed else command.by


def answer(record: IssueRecord, text: str, now: datetime, *, done: bool = False) -> IssueRecord:
    """Ends the request that is under way."""
    assert record.request is not None
    by, verb = record.request
    asking = record.sending or record.inbox.command
    typed = asking is not None and asking.typed
    record, dropped = start_instructions.within_limit(record)
    text = " ".join(filter(None, (text, _fate_of_its_text(record), dropped)))
    if record.inbox.command and not record.sending:
        record = replies.to_command(record, record.inbox.command, text, done=done)
    record = record.without_messages(record.sending) if record.sending else record.with_inbox(command=None)
    return with_answer(record, Answer(verb, by, now, done, text, typed))


def _fate_of_its_text(record: IssueRecord) -> str | None:
    if message := record.sending:
        return f"{_NOT_SENT} Use `/agent reply TEXT`." if message.kind == "approve" and message.text else None
    if record.inbox.command is None or not record.inbox.command.text:
        return None
    return _KEPT if record.inbox.command.verb in (*STARTING, "retry") else _NOT_SENT


def with_answer(record: IssueRecord, given: Answer) -> IssueRecord:
    ended_the_attempt = given.done and record.attempt is None and record.view.clearing
    if given.verb in ("retry", "release") and ended_the_attempt:
        record = record.with_grounds(retried_by=given.by, retry_typed=given.typed)
    return record.with_inbox(answers=(*record.inbox.answers, given)[-_ANSWERS_KEPT:]).mark_dirty()


def carry_out(
    record: IssueRecord,
    seen: SessionObservation,
    gate: Condition | None,
    policy: Policy,
    now: datetime,
    *,
    text_approved: bool = True,
) -> IssueRecord:
    """Answers the waiting request, leaves it waiting, or moves it to the outbox for the caller to send it once."""
    command = record.inbox.command
    if record.sending:
        return answer(record, _UNSURE, now) if now - record.sending.at > _SENDING_TIME else record
    if command is None:
        return record
    if command.objection:
        return answer(record, command.objection, now)
    if command.verb in (*STARTING, "retry"):
        record = start_instructions.keep(record, command)
    match command.verb:
        case "start" | "plan":
            return _start(record.with_next_start(place=None), command, now)
        case "help":
            return answer(record, _HELP, now)
        case "status":
            record = record.with_next_start(place=None)  # The sweep then counts it anew.
            return answer(record, f"{record.why.message} {gate.message if gate else ''}".strip(), now, done=True)
        case "approve" | "reply" | "revise" if _seeks_first_session(record):
            return wait(record, command, "Nothing was sent: its session has not been found.", now)
        case "reply" | "revise" if _takes_a_round(record, command, seen, policy):
            return _instruct(record, command, seen, policy, now, text_approved=text_approved)
        case "approve" | "reply" | "revise":
            return _steer(record, command, seen, now)
        case "retry" if _repeats_a_round(record, command):
            return _instruct(record, replace(command, verb="revise"), seen, policy, now, text_approved=text_approved)
        case "cancel":
            return _cancel(record, command, seen, policy, now)
        case "retry" | "release":
            return _retry(record, command, replace(seen, problem=seen.problem or seen.doubt), policy, now)


def _start(record: IssueRecord, command: Command, now: datetime) -> IssueRecord:
    """The approval was noted with the command. Like the label, it ends no attempt."""
    attempt = record.current_attempt
    approved = "Planning is approved" if command.verb == "plan" else "It is approved"
    if attempt is None and (record.queue or (record.as_parent and record.as_parent.approval)):
        return answer(record, f"{approved}.", now, done=True)
    if attempt is None:
        return answer(record, f"It does not start yet. {record.standing.message}", now)
    if attempt.is_quarantined or attempt.state is AttemptState.DONE:
        return answer(record, f"{approved}, but has had an attempt. To start another, use `/agent retry`.", now)
    verb = "revise" if attempt.pull_requests else "reply"
    how = f" To tell that agent something, use `/agent {verb} TEXT`." if command.text else ""
    return answer(record, f"An agent has it already, so nothing new starts.{how}", now)


def wait(record: IssueRecord, command: Command, otherwise: str, now: datetime) -> IssueRecord:
    return answer(record, otherwise, now) if now - command.at >= PATIENCE else record


def _seeks_first_session(record: IssueRecord) -> bool:
    attempt = record.current_attempt
    if attempt is None:
        return record.open and record.cooldown is not None  # A refused start may have made one.
    return attempt.session is None and record.open and record.awaits_session


def _cannot(attempt: Attempt, action: str) -> str:
    where = f" Use the session's own page: {attempt.session.url}" if attempt.session and attempt.session.url else ""
    return f"Lane {attempt.lane.name if attempt.lane else 'unknown'} cannot {action}.{where}"


def unfit(command: Command) -> str | None:
    if not command.argument:
        what = "the answer" if command.verb == "reply" else "what to change"
        return f"Write {what} after the command: `/agent {command.verb} TEXT`."
    if command.argument == WITHHELD:
        return "Nothing was sent: its Markdown is too intricate to check. Write it more plainly."
    return None


def _takes_a_round(record: IssueRecord, command: Command, seen: SessionObservation, policy: Policy) -> bool:
    """Before there is a pull request, a lane that takes messages gets the text at once."""
    attempt = record.current_attempt
    if attempt is None or attempt.session is None:
        return False
    if command.verb == "reply" and not policy.follow_up_on(seen.lane):
        return False
    if attempt.own_pull_request or not seen.capabilities.message:
        return True
    return command.verb == "revise" and bool(attempt.pull_requests)


def _repeats_a_round(record: IssueRecord, command: Command) -> bool:
    """A plain retry, while a pull request is open and what was asked of its agent is not done."""
    attempt = record.current_attempt
    if attempt is None or attempt.own_pull_request is None or command.argument or command.text:
        return False
    if attempt.follow_up.live or attempt.follow_up.due or on_unpublished.has_round_to_repeat(attempt):
        return False
    return bool(attempt.follow_up.open_instructions)


def _instruct(
    record: IssueRecord,
    command: Command,
    seen: SessionObservation,
    policy: Policy,
    now: datetime,
    *,
    text_approved: bool,
) -> IssueRecord:
    """Keeps the text for the next round. A maintainer's command also lets the automatic rounds begin again."""
    attempt = record.current_attempt
    assert attempt is not None
    rules = policy.follow_up_on(seen.lane)
    sends_what_is_open = command.verb == "revise" and not command.argument
    if sends_what_is_open and not instructions.is_anything_open(attempt, seen.pull, rules):
        return answer(record, f"No review thread is open. {unfit(command)}", now)
    if not sends_what_is_open and (why := unfit(command)):
        return answer(record, why, now)
    if not can_take_round(attempt, seen, policy):
        return answer(
            record,
            "Nothing was sent: it has no open pull request of its own. To start afresh, use `/agent retry`.",
            now,
        )
    if not attempt.pull_requests and attempt.is_alive:
        return answer(record, _cannot(attempt, "take a message while it works"), now)
    if not attempt.pull_requests and record.as_parent:
        return answer(record, f"Nothing was sent. {PARENTS_ATTEMPT}", now)
    if not attempt.pull_requests and not text_approved:
        again = f"Read it, add `{policy.queue_label}` anew, and repeat the command."
        return answer(record, f"Nothing was sent: someone has edited the issue since it started. {again}", now)
    if not instructions.has_room_for(attempt, command):
        return answer(
            record, f"Nothing was sent: a round takes {MAX_INSTRUCTION_CHARACTERS:,} characters of instructions.", now
        )
    attempt = instructions.keep(attempt, command).following(
        automatic=rules is not None,
        stopped=None,
        refusals=0,
    )
    return answer(
        record.with_attempt(attempt),
        f"The agent will be sent back {'with what is open' if sends_what_is_open else 'with it'}.",
        now,
        done=True,
    )


def _steer(record: IssueRecord, command: Command, seen: SessionObservation, now: datetime) -> IssueRecord:
    attempt, approving = record.current_attempt, command.verb == "approve"
    if approving and attempt is None and record.as_parent:
        return answer(record, f"No plan is waiting for approval. {record.standing.message}", now)
    if attempt is None or attempt.session is None or attempt.state is AttemptState.DONE:
        return answer(record, "There is no session under way for this issue.", now)
    if not (seen.capabilities.plan_approval if approving else seen.capabilities.message):
        return answer(record, _cannot(attempt, "approve a plan" if approving else "take a message"), now)
    if not approving and (why := unfit(command)):
        return answer(record, why, now)
    if seen.session is None:
        unread = f"Nothing was sent: the session cannot be read. {seen.problem or ''}"
        return wait(record, command, unread.strip(), now)
    if approving and seen.session.state is not SessionState.AWAITING_PLAN_APPROVAL:
        return answer(record, "No plan is waiting for approval.", now)
    message = Message("approve" if approving else "reply", command.argument or command.text, now, command.by)
    return record.with_inbox(command=None).with_message(message)


def sent(record: IssueRecord, message: Message, problem: str | None, now: datetime, *, woke: bool) -> IssueRecord:
    """Records how the one call for an approval, a reply or a publication went."""
    if record.sending != message:
        return record
    attempt = record.current_attempt
    if woke and attempt and attempt.session:
        # The session may be awake now, whatever it was before, so it is watched and no retry runs beside it.
        attempt = move_session(attempt, SessionTrigger.SIGN_OF_LIFE, resumed_at=now)
        record = record.with_attempt(on_unpublished.under_way(attempt) if message.kind == "publish" else attempt)
    return answer(record, problem or _SENT[message.kind], now, done=not problem)


def _stop(record: IssueRecord, attempt: Attempt, message: str, now: datetime) -> IssueRecord:
    why = Condition(Reason.CANCELLED, message)
    return record.with_attempt(move(stop_if_alive(attempt), Trigger.CANCELLED, why, now))


def _cancel(
    record: IssueRecord, command: Command, seen: SessionObservation, policy: Policy, now: datetime
) -> IssueRecord:
    attempt = record.current_attempt
    if attempt is None and record.as_parent:
        record = (record if command.comment_id else on_steps.cancel(record, now)).with_next_start(plan=None)
        return answer(record, "No more of its steps start. To stop one that is under way, cancel that.", now, done=True)
    if attempt is None:
        veto = f" To keep it from starting, add `{policy.vetoes[0]}`." if policy.vetoes and record.queue else ""
        if given := record.next_start.approval:
            veto = f" If a label queues it too, add `{policy.vetoes[0]}`." if veto else ""
            record = record.with_next_start(approval=None, plan=None, instructions=(), place=None)
            taken_back = f"`/agent {given.verb}` is taken back, with all text that waited for the agent."
            return answer(record, f"{taken_back}{veto}", now, done=True)
        return answer(record, f"Nothing is running for this issue.{veto}", now)
    if record.awaits_session:
        return wait(record, command, "Its session has not been found, so it could not be cancelled.", now)
    if attempt.follow_up.open_instructions and not (attempt.follow_up.due or attempt.is_alive):
        dropped = record.with_attempt(attempt.following(instructions=()))
        return answer(dropped, "What was asked of the agent is dropped.", now, done=True)
    if attempt.follow_up.due and not attempt.is_alive:
        stopped = attempt.following(instructions=(), stopped=f"{_asker(command)} cancelled its round.")
        return answer(record.with_attempt(stopped), "The round that was due is not sent.", now, done=True)
    if attempt.state is AttemptState.DONE or not attempt.is_alive:
        return answer(record, "It has no live session to cancel.", now)
    if not seen.capabilities.cancel:
        return answer(record, _cannot(attempt, "cancel a session"), now)
    unsent = " The text that waited for a round is not sent." if attempt.follow_up.waiting_instructions else ""
    attempt = attempt.following(instructions=(), stopped=f"{_asker(command)} cancelled its session.")
    record = _stop(record, attempt, f"{_asker(command)} cancelled its session.", now)
    return answer(record, f"The session is being cancelled.{unsent}", now, done=True)


def release(record: IssueRecord) -> IssueRecord:
    """Ends the attempt, so that the issue can be admitted again like any other."""
    record = without_attempt(start_instructions.hand_on(record), Trigger.RETRIED).mark_dirty(
        clearing=True, flagged_at=None
    )
    return record.with_next_start(refusals=0, place=None).with_grounds(queued_at=None)


def _retry(
    record: IssueRecord, command: Command, seen: SessionObservation, policy: Policy, now: datetime
) -> IssueRecord:
    lane, attempt = policy.lane_named(command.argument), record.current_attempt
    if command.argument and lane is None:
        lanes = f"There is no such lane. The lanes are {', '.join(policy.lane_names)}."
        return answer(record, f"{lanes} Text for the agent goes on the lines below the command.", now)
    if lane and (barred := allowed_gate(lane, policy)):
        return answer(record, barred.message, now)
    if not record.open:
        return answer(record, "The issue is closed. Reopen it first.", now)
    if attempt and not lane and (salvaged := _retry_unpublished(record, attempt, command, seen, now)):
        return salvaged
    if attempt and (held_back := _hold_back(record, attempt, command, seen, now)):
        return held_back
    record = record.with_next_start(retry_lane=lane.name if lane else None, retried_at=now)
    if attempt is None:
        if record.standing.reason is Reason.ALREADY_MERGED:
            return answer(record, "It may start again.", now, done=True)
        return answer(record, f"It has no attempt to end. {record.standing.message}", now, done=lane is not None)
    text = "The earlier attempt has ended, and the issue may start again."
    text += f" It goes to lane {lane.name}." if lane and command.text else ""
    may_still_run = attempt.is_alive or seen.problem or any(other.at_work for other in seen.others)
    if command.force and may_still_run:
        text += " An earlier session may still be running, and may open a pull request of its own."
        if attempt.lane and attempt.session:
            record = record.with_sessions(
                others=(*record.sessions.others, OtherSession(attempt.lane, attempt.session.id))
            )
    return answer(release(record), text, now, done=True)


def _retry_unpublished(
    record: IssueRecord, attempt: Attempt, command: Command, seen: SessionObservation, now: datetime
) -> IssueRecord | None:
    """The record, if the retry publishes kept work or repeats the round that made it."""
    if seen.session is None or seen.problem or any(other.at_work for other in seen.others):
        return None
    if on_unpublished.has_kept_work(attempt) and not command.text:
        return on_unpublished.publish(record, attempt, command, now)
    if on_unpublished.has_round_to_repeat(attempt):
        record = record.with_attempt(on_unpublished.repeat_round(attempt))
        return answer(record, "The kept work is given up, and the agent will be sent back.", now, done=True)
    return None


def _wanted_again(attempt: Attempt, now: datetime) -> Attempt:
    """A person's request counts as a sign of life, so a silent session is watched again."""
    attempt = withdraw_stop(attempt).with_tracking(resumed_at=now)
    return move_session(attempt, SessionTrigger.SIGN_OF_LIFE) if attempt.is_alive else attempt


def _hold_back(
    record: IssueRecord, attempt: Attempt, command: Command, seen: SessionObservation, now: datetime
) -> IssueRecord | None:
    """The record, if the attempt may not be ended yet."""
    if record.awaits_session:
        return answer(
            record,
            "The provider has not confirmed the last start. Retry once the search for its session has ended.",
            now,
        )
    delivered = any(pull.state == "open" for pull in attempt.pull_requests)
    if command.verb == "release" and attempt.state in (AttemptState.RUNNING, AttemptState.IN_REVIEW):
        return answer(record, _FOLLOWED, now, done=True)
    can_be_followed = (attempt.is_alive or delivered) and not seen.problem
    if command.verb == "release" and can_be_followed:
        why = Condition(Reason.RESUMED, f"{_asker(command)} removed the label, so its session is followed again.")
        attempt = move(_wanted_again(attempt, now), Trigger.UNFLAGGED, why, now)
        return answer(record.with_attempt(attempt), _FOLLOWED, now, done=True)
    if delivered:
        return answer(record, "Its pull request is still open. Close that first.", now)
    cancellable = attempt.is_alive and seen.capabilities.cancel and not seen.problem
    done_waiting = command.force and attempt.is_stopping
    if command.verb == "retry" and cancellable and not done_waiting:
        record = _stop(record, attempt, f"{_asker(command)} asked for a retry, so its session was cancelled.", now)
        return wait(record, command, f"The session has not stopped. {_FORCE}", now)
    if command.force:
        return None
    if seen.problem:
        return wait(record, command, f"An earlier session may be alive. {seen.problem} {_FORCE}", now)
    if attempt.is_alive:
        return answer(record, f"Its session is still alive, and its lane cannot cancel it. {_FORCE}", now)
    if alive := next((other for other in seen.others if other.at_work), None):
        return answer(record, f"Another of its sessions is still alive: {alive.name}. {_FORCE}", now)
    return None

"""The words of the status comment."""

import re
from collections.abc import Sequence
from hashlib import sha256

from agent_dispatch.core.attempt.record import Attempt, AttemptState, StopWarning
from agent_dispatch.core.issue.observed import Comment, Issue
from agent_dispatch.core.issue.record import Answer, IssueRecord, public_name
from agent_dispatch.core.plan.reading import waiting_plan
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.pull_request.record import Round, RoundState
from agent_dispatch.core.reasons import Reason, Trait, clock_time
from agent_dispatch.core.render import blockers, parent
from agent_dispatch.core.render.amounts import cost
from agent_dispatch.core.render.plan import NEXT_STEPS, block, how_to_approve
from agent_dispatch.core.render.proof import shown_proof
from agent_dispatch.core.spend.record import Cost, SpendEntry

STATUS_MARK = "<!-- agent-dispatch:status -->"
_NOTE_CHARACTERS = 6000
HOW_TO_PUBLISH = (
    "Mend the cause, then comment `/agent retry` on the issue. That publishes the kept work without paying again."
)
_HEADINGS = {
    AttemptState.RESERVED: "Starting",
    AttemptState.STARTING: "Starting",
    AttemptState.RUNNING: "Running",
    AttemptState.IN_REVIEW: "In review",
    AttemptState.NEEDS_ATTENTION: "Needs attention",
    AttemptState.HELD: "Needs attention",
    AttemptState.DONE: "Done",
}

_REVIEW_STEPS = {
    Reason.AWAITING_REPLY: "Answer with `/agent reply TEXT`.",
    Reason.ROUND_FAILED: "Mend the cause, then send the agent back with `/agent revise TEXT`.",
    Reason.READY_TO_MERGE: "Merge it. Nothing is merged automatically.",
    Reason.IN_MERGE_QUEUE: "GitHub merges it once the queue's checks pass.",
    Reason.MERGE_QUEUE_DROPPED: "Read why on the pull request. Then queue it again, or comment `/agent revise TEXT`.",
}
_CAUSES = {
    "ci": "failed checks",
    "review": "a review",
    "threads": "review threads",
    "conflict": "a conflict",
    "base": "a mended base",
    "command": "a command",
    "limit": "a limit that has reset",
}
_ROUND_STATES: dict[RoundState, str] = {
    RoundState.SENDING: "being sent",
    RoundState.REFUSED: "refused by the lane",
    RoundState.RUNNING: "running",
    RoundState.PUSHED: "pushed a commit",
    RoundState.UNCHANGED: "changed nothing",
    RoundState.ANSWERED: "ended",
    RoundState.LOST: "never ended",
    RoundState.CANCELLED: "cancelled",
    RoundState.LIMITED: "stopped at the subscription's limit",
    RoundState.UNPUBLISHED: "not published",
    RoundState.ASKED: "asked a question",
    RoundState.FAILED: "failed",
    RoundState.OVERTAKEN: "not pushed, because the branch moved",
}


def digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:12]


def quoted(text: str) -> str:
    """Someone else's words as a code block, where they mention nobody and carry no markup."""
    if len(text) > _NOTE_CHARACTERS:
        text = f"{text[:_NOTE_CHARACTERS]}\n[The rest is on the session's page.]"
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text.strip()}\n{fence}"


def inert(text: str) -> str:
    """Our sentences hold names and addresses from elsewhere. None of those may mention anyone or open a tag."""
    return " ".join(text.split()).replace("<", "&lt;").replace("@", "@\N{WORD JOINER}")


def ours_on(issue: Issue) -> list[Comment]:
    return [each for each in issue.comments if each.ours and each.body.startswith(STATUS_MARK)]


def is_wanted(record: IssueRecord) -> bool:
    voided = record.standing.reason.has(Trait.VOIDS_APPROVAL)
    held_back = record.grounds.approved and record.standing.reason.has(Trait.HOLDS_BACK)
    was_asked = record.inbox.answers or record.request or record.next_start.place
    has_steps_to_show = record.as_parent and (record.as_parent.approval or record.as_parent.is_followed)
    return bool(record.attempt or was_asked or voided or held_back or has_steps_to_show)


def is_kept_current(record: IssueRecord, issue: Issue | None) -> bool:
    """It is wanted or already there. A transferred issue brings one along, and has a new record."""
    return bool(record.view.comment_id or is_wanted(record) or (issue and ours_on(issue)))


def next_step(record: IssueRecord, policy: Policy) -> str | None:
    attempt = record.current_attempt
    if attempt is None and record.as_parent:
        return parent.NEXT_STEPS.get(record.standing.reason)
    if attempt is None:
        starts_by_itself = record.queue and not record.grounds.by_run
        return "It starts when CI, reviewers and an agent have room." if starts_by_itself else None
    if plan := waiting_plan(attempt):
        return how_to_approve(plan)
    if attempt.why.reason in NEXT_STEPS:
        return NEXT_STEPS[attempt.why.reason]
    if record.as_parent and attempt.is_quarantined:
        return parent.PARENTS_ATTEMPT
    if attempt.why.reason is Reason.AWAITING_PLAN_APPROVAL:
        return "`/agent approve` lets the agent go ahead; `/agent reply TEXT` asks for changes to the plan."
    if attempt.why.reason is Reason.AWAITING_REPLY:
        return how_to_answer(attempt)
    if attempt.why.reason is Reason.DECLINED:
        return "Do it by hand, or change the issue's description and comment `/agent retry`."
    if attempt.why.reason is Reason.NOT_PUBLISHED:
        return HOW_TO_PUBLISH
    if attempt.why.reason is Reason.USAGE_LIMIT:
        return "You need do nothing."
    match attempt.state:
        case AttemptState.RESERVED | AttemptState.STARTING:
            return "You need do nothing. The dispatcher looks for its session, and never sends the request twice."
        case AttemptState.RUNNING:
            return "Its plan will be posted here." if attempt.is_planning else "A pull request will be linked here."
        case AttemptState.IN_REVIEW:
            return review_step(attempt)
        case AttemptState.NEEDS_ATTENTION | AttemptState.HELD:
            return f"To try again, comment `/agent retry` on the issue, or remove the label `{policy.attention_label}`."
    remove = f" or remove the label `{policy.completion_label}`" if policy.completion_label else ""
    return f"For more work, comment `/agent retry`{remove}." if record.open else None


def stop_warning(warning: StopWarning) -> str:
    how = "comment `/agent cancel`" if warning.can_cancel else "use its session's page"
    return f"{warning.news} The agent still has it. To stop it, {how}."


def _is_for_a_reviewer(reason: Reason) -> bool:
    return reason.has(Trait.AWAITS_REVIEW) or reason is Reason.NEEDS_CLOSE_REVIEW


def review_step(attempt: Attempt) -> str:
    reason = attempt.why.reason
    if reason in _REVIEW_STEPS:
        return _REVIEW_STEPS[reason]
    if attempt.follow_up.held_by and attempt.follow_up.due_at:
        return (
            "The round is sent by itself once its wait is over. To go faster, end that wait or push the fix yourself."
        )
    if reason is Reason.IN_REVIEW:
        return "A person reviews it. Nothing is merged automatically."
    if attempt.followed_pull.blockers and _is_for_a_reviewer(reason):
        return "Review it, and see to what is left. To send the agent back, comment `/agent revise TEXT`."
    if _is_for_a_reviewer(reason):
        return "Review it, and merge it if it is right. To send the agent back, comment `/agent revise TEXT`."
    if reason is Reason.NOT_PUBLISHED:
        return HOW_TO_PUBLISH
    if not attempt.followed_pull.is_stuck:
        return "You need do nothing. You are mentioned when it is ready or stuck."
    if reason in (Reason.CHECKS_NEED_APPROVAL, Reason.CHECKS_NOT_RUN, Reason.UNSIGNED_COMMITS):
        return "It goes on by itself once that is done."
    if reason is Reason.CHECKS_RUNNING:
        return "Look at its checks."
    return "Mend it yourself, close the pull request, or send the agent back with `/agent revise TEXT`."


def how_to_answer(attempt: Attempt) -> str:
    if attempt.tracking.takes_replies or attempt.is_planning:
        return "Answer with `/agent reply TEXT`."
    if attempt.is_alive:
        return "Answer on the session's own page."
    return "Add the answer to the issue's description, then comment `/agent retry`."


def round_causes(round_: Round) -> str:
    return " and ".join(dict.fromkeys(_CAUSES.get(cause.partition(":")[0], cause) for cause in round_.causes))


def round_lines(attempt: Attempt, spend: Sequence[SpendEntry]) -> list[str]:
    lines = []
    for round_ in attempt.follow_up.rounds:
        causes = round_causes(round_)
        spent = cost(Cost.of(entry for entry in spend if entry.round == round_.id))
        lines.append(
            f"Round {round_.number}, for {causes}: {_ROUND_STATES[round_.state]}{f', {spent}' if spent else ''}"
        )
    return lines


def _facts(attempt: Attempt, spend: Sequence[SpendEntry]) -> list[str]:
    lines = [f"- Lane: {attempt.lane.name}"] if attempt.lane else []
    if attempt.session:
        lines.append(f"- Session: {attempt.session.url or attempt.session.id}")
    lines += (f"- Pull request: {pull.url} ({pull.state})" for pull in attempt.pull_requests[:10])
    lines += (f"- {line}" for line in round_lines(attempt, spend))
    lines += (f"- Not sent: {what}" for what in attempt.left_out)
    if not attempt.follow_up.due and attempt.state.shown in (AttemptState.NEEDS_ATTENTION, AttemptState.DONE):
        unsent = attempt.follow_up.waiting_instructions
        lines += (f"- Not sent: what {each.by} wrote for a round. A retry would carry it." for each in unsent)
    if spent := cost(Cost.of(spend)):
        lines.append(f"- Cost: {spent}")
    return [inert(line) for line in lines]


def proof_block(attempt: Attempt) -> str:
    proof = shown_proof(attempt)
    if proof is None:
        return ""
    details = "\n".join(proof.details)
    return f"**Proof:** {proof.message}\n{quoted(details) if details else ''}".rstrip()


def blockers_block(attempt: Attempt) -> str:
    lines = [f"- {inert(blockers.line(each))}" for each in blockers.shown_blockers(attempt)]
    listed = ["\n".join([f"**{blockers.HEADING}**", *lines])] if lines else []
    return "\n\n".join([*listed, *(f"**Note:** {inert(note)}" for note in blockers.shown_notes(attempt))])


def _answered(answer: Answer) -> str:
    asked = "removed the label" if answer.verb == "release" else f"asked for `{answer.verb}`"
    return inert(f"- {clock_time(answer.at)}, {public_name(answer)} {asked}: {answer.text}")


def _heading(record: IssueRecord) -> str:
    if record.current_attempt:
        return _HEADINGS[record.current_attempt.state]
    return parent.HEADINGS.get(record.standing.reason, "Waiting") if record.open else "Closed"


def status_comment(record: IssueRecord, policy: Policy) -> str:
    attempt = record.attempt
    blocks = [f"{STATUS_MARK}\n**agent-dispatch: {_heading(record)}** (`{record.why.reason}`)"]
    listed = blockers.shown_blockers(record.current_attempt) if record.current_attempt else ()
    if not any(each.message == record.why.message for each in listed):
        blocks.append(inert(record.why.message))
    if record.current_attempt:
        blocks.append(blockers_block(record.current_attempt))
    if place := record.queue and record.next_start.place:
        stood = f"At {clock_time(place.at)} it was number {place.number} of {place.of} in the queue."
        blocks.append(inert(f"{stood} {place.gate}"))
    if record.current_attempt and (warning := record.current_attempt.warning):
        blocks.append(f"**Warning:** {inert(stop_warning(warning))}")
    if attempt and record.current_attempt is None:
        blocks.append(inert(f"Last attempt: {attempt.why.message}"))
    elif attempt:
        blocks += ("\n".join(_facts(attempt, record.attempt_spend)), proof_block(attempt))
    if waiting_plan(record.current_attempt):
        blocks.append("The whole plan is in the dispatcher's latest comment below.")
    elif attempt and attempt.report.note:
        blocks.append(block(attempt.report.note) if attempt.is_planning else quoted(attempt.report.note))
    if record.as_parent:
        blocks.append(parent.table(record.as_parent))
    if step := next_step(record, policy):
        blocks.append(f"**Next:** {step}")
    requests = [*map(_answered, record.inbox.answers)]
    if record.request and (asker := record.sending or record.inbox.command):
        requests.append(inert(f"- {public_name(asker)} asked for `{record.request[1]}`, which is under way."))
    return "\n\n".join(filter(None, [*blocks, "\n".join(requests)]))

"""The words for whatever needs a person: what happened, and then what to type where."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.monitoring.record import Incident
from agent_dispatch.core.plan.reading import Plan
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.render import blockers, comment, parent
from agent_dispatch.core.render.amounts import some_of
from agent_dispatch.core.render.plan import NEXT_STEPS, block, how_to_approve
from agent_dispatch.core.render.proof import shown_proof

_QUOTED_CHARACTERS = 400
_SUBJECTS_NAMED = 5
_RETRY = "To try again, comment `/agent retry` on the issue."
_STEPS = {
    **NEXT_STEPS,
    Reason.DECLINED: "Do it by hand, or change the description and comment `/agent retry` on the issue.",
    Reason.NOT_PUBLISHED: comment.HOW_TO_PUBLISH,
    Reason.PROMPT_TOO_LONG: "Then comment `/agent retry` on the issue.",
    Reason.DUPLICATE_SESSION: "Stop one on the provider's page, or comment `/agent cancel` on the issue to stop both.",
    Reason.SESSION_STALLED: "It is still followed. To stop it, comment `/agent cancel` on the issue.",
}
_DOCTOR = "Run `agent-dispatch doctor` in a terminal to see what to mend."
_LOST = "Issues that fail meanwhile get no message each: `agent-dispatch status` lists them."
_INCIDENT_STEPS = {
    Reason.LANE_FAILING: _LOST,
    Reason.LANE_NO_CREDIT: _LOST,
    Reason.LANE_BAD_KEY: f"{_DOCTOR} {_LOST}",
    Reason.LANE_UNREADABLE: f"{_DOCTOR} {_LOST}",
    Reason.OWN_FILE_INVALID: "Correct the file on the default branch. Work then goes on by itself.",
    Reason.SPEND_UNKNOWN: "Run `agent-dispatch status` in a terminal to see the lane's spend.",
    Reason.DISPATCHER_STOPPED: "Check the sweep's log and its schedule.",
    Reason.RECONCILE_STOPPED: "Schedule `agent-dispatch reconcile` beside `sweep`, or run `agent-dispatch serve`.",
    Reason.SWEEP_FAILING: "The dispatcher's log has the details.",
}
#: In Slack, Discord and Teams, every ping begins with one of these.
_NO_PINGS = str.maketrans({"@": "\N{FULLWIDTH COMMERCIAL AT}", "<": "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}"})


@dataclass(frozen=True)
class News:
    #: Opens its comment, and is the same each time that the same thing is found.
    mark: str
    #: By a key for each thing that it tells, the person who must hear it.
    people: Mapping[str, str | None]
    #: Follows the mentions. Without it there is no comment.
    sentence: str | None
    step: str
    #: For a chat, where the status comment is not in sight.
    summary: str
    #: Markdown that ends the comment.
    evidence: str = ""

    @property
    def text(self) -> str:
        if self.sentence is None:
            return ""
        who = "".join(f"@{login}, " for login in dict.fromkeys(filter(None, self.people.values())))
        keeps_its_case = who or self.sentence.startswith(("https://", "http://"))
        opening = comment.inert(self.sentence if keeps_its_case else self.sentence[0].upper() + self.sentence[1:])
        return f"{self.mark}\n{who}{opening} {self.step}\n\n{self.evidence}".rstrip()


def _mark(kind: str, attempt_id: str, about: str) -> str:
    return f"<!-- agent-dispatch:{kind} {attempt_id} {comment.digest(about)} -->"


def _summary(cause: str, said: str | None, step: str, people: Sequence[str | None]) -> str:
    words = " ".join((said or "").split())
    if len(words) > _QUOTED_CHARACTERS:
        words = f"{words[:_QUOTED_CHARACTERS]}..."
    quote = f'The agent said: "{words}"' if words else None
    who = ", ".join(dict.fromkeys(filter(None, people)))
    return "\n".join(filter(None, (cause, quote, step, who and f"For: {who}")))


def _with_proof(cause: str, attempt: Attempt) -> str:
    proof = shown_proof(attempt)
    return "\n".join([cause, f"Proof: {proof.message}", *proof.details]) if proof else cause


def question(attempt: Attempt, occasion: str, who: str | None, *, plan: bool) -> News:
    what, step = ("a plan", "Answer with `/agent approve`.") if plan else ("a question", comment.how_to_answer(attempt))
    mark, sentence = _mark("notice", attempt.id, occasion), f"the agent has {what} for you in the status comment above."
    summary = _summary(
        f"The agent has {what}.", attempt.report.note, f"{step} Commands are comments on the issue.", [who]
    )
    return News(mark, {mark: who}, sentence, step, summary)


def plan(attempt: Attempt, waiting: Plan, who: str | None) -> News:
    """Unlike the status comment, its comment never changes, so that it shows what an approval below it was for."""
    mark, step = _mark("plan", attempt.id, waiting.text), how_to_approve(waiting)
    summary = _summary(attempt.why.message, waiting.text, f"{step} Commands are comments on the issue.", [who])
    return News(mark, {mark: who}, "the agent has a plan for you.", step, summary, block(waiting.text))


def failure(attempt: Attempt, occasion: str, who: str | None) -> News:
    mark, cause = _mark("attention", attempt.id, occasion), attempt.why.message
    step = _STEPS.get(attempt.why.reason, _RETRY)
    more = " The status comment has the details." if attempt.report.note else ""
    summary = _summary(cause, attempt.report.note, step, [who])
    return News(mark, {mark: who}, f"this issue needs you. {cause}{more}", step, summary)


def voided_approval(why: Condition, occasion: str, who: str | None) -> News:
    mark = _mark("attention", "approval", occasion)
    return News(
        mark, {mark: who}, f"this issue does not start. {why.message}", "", _summary(why.message, None, "", [who])
    )


def about_steps(why: Condition, occasion: str, who: str | None) -> News:
    mark, step = _mark("mention", why.reason, occasion), parent.NEXT_STEPS[why.reason]
    opening = "all its steps are done." if why.reason is Reason.STEPS_DONE else "its steps need you."
    sentence = f"{opening} {why.message} The status comment has the table."
    return News(mark, {mark: who}, sentence, step, _summary(why.message, None, step, [who]))


def pull_request(
    attempt: Attempt, url: str, people: Mapping[str, str | None], *, reminder_of: str | None = None
) -> News:
    cause = f"Its pull request still waits for {reminder_of}." if reminder_of else attempt.why.message
    said = attempt.report.note if attempt.followed_pull.is_stuck and attempt.follow_up.rounds else None
    more = " The agent's words are in the status comment." if said else ""
    step = comment.review_step(attempt)
    others = [blockers.line(each) for each in blockers.shown_blockers(attempt) if each.message != cause]
    whole = "\n".join([f"{cause} {url}", *others, *blockers.shown_notes(attempt)])
    summary = _summary(_with_proof(whole, attempt), said, step, list(people.values()))
    mark = _mark("mention", attempt.id, " ".join(people))
    listed = comment.blockers_block(attempt) if others or blockers.shown_notes(attempt) else ""
    evidence = "\n\n".join(filter(None, (listed, comment.proof_block(attempt))))
    return News(mark, people, f"{url} needs you. {cause}{more}", step, summary, evidence)


def delivery(attempt: Attempt, url: str, who: str | None) -> News:
    """For a pull request that is not followed. GitHub announces it there, so this goes only to a chat."""
    mark = _mark("mention", attempt.id, url)
    opened = _with_proof(f"The agent has opened {url}", attempt)
    return News(mark, {mark: who}, None, "", _summary(opened, None, "Review it.", [who]))


def incident(group: Sequence[Incident], who: str | None) -> News:
    """The first speaks for the others, which have the same reason."""
    first, others = group[0], [each.subject for each in group[1:]]
    also = f"It also affects {some_of(others, _SUBJECTS_NAMED)}." if others else None
    mark = _mark("incident", first.reason, f"{first.scope} {first.since}")
    step = _INCIDENT_STEPS.get(first.reason, _DOCTOR)
    # The comment leaves the others out: they may be private repositories, and this one public.
    summary = "\n".join(filter(None, (first.message, also, step)))
    return News(mark, {mark: who}, f"work has stopped, and not only on this issue. {first.message}", step, summary)


def heading(record: IssueRecord) -> str:
    return f"{record.repository}#{record.number} {' '.join(record.title.split())}"


def for_chat(text: str) -> str:
    """It pings nobody, and hides no link behind other words."""
    return re.sub(r"\](?=[(:])", "] ", text.translate(_NO_PINGS))

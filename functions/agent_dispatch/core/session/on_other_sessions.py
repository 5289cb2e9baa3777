"""No session of an issue is assumed to stay ended: a run can be run again, and a message wakes an agent."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from agent_dispatch.core.attempt import on_start
from agent_dispatch.core.attempt.record import Attempt, AttemptState
from agent_dispatch.core.attempt.transitions import Trigger, move, new_attempt
from agent_dispatch.core.issue.observed import Issue, LinkedPull
from agent_dispatch.core.issue.record import IssueRecord, OtherSession
from agent_dispatch.core.lane.record import SessionRecord
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.session.observed import WORKING, Session

#: After its issue has closed, a session that cannot be read is given up.
_UNREADABLE_FOR = timedelta(days=1)


@dataclass(frozen=True)
class OtherObservation:
    """A session of the issue that is not its attempt's own."""

    stored: SessionRecord
    #: As it was just read. None if it is gone, or if there is a problem.
    session: Session | None
    problem: str | None = None
    can_cancel: bool = False
    #: It works in a repository from which the issue was transferred.
    left_behind: bool = False

    @property
    def ref(self) -> OtherSession:
        return OtherSession(self.stored.lane, self.stored.id)

    @property
    def at_work(self) -> bool:
        """Some providers call every session that could be woken alive, so that alone is not enough."""
        if self.session is None:
            return bool(self.problem) and self.stored.live
        return self.session.alive and (self.session.state in WORKING or self.stored.live)

    @property
    def name(self) -> str:
        where = f", in {self.stored.repository}, from which the issue was transferred" if self.left_behind else ""
        return f"{self.stored.url or self.stored.id}{where}"

    def opened(self, pull: LinkedPull) -> bool:
        urls, branch = (self.session.pull_request_urls, self.session.branch) if self.session else ((), None)
        return pull.url in urls or bool(branch and pull.branch == branch)

    def has_another_pull_request(self, attempt: Attempt, issue: Issue) -> bool:
        own = {pull.url for pull in attempt.pull_requests}  # An earlier round's session has that one too.
        return any(self.opened(pull) for pull in issue.linked_pulls if pull.state == "open" and pull.url not in own)


def apply_others(
    record: IssueRecord, issue: Issue | None, others: tuple[OtherObservation, ...], attempt_id: str, now: datetime
) -> IssueRecord:
    """A session that has come to life is followed if the issue has no attempt, and is otherwise flagged, once."""
    attempt = record.current_attempt
    if issue is None or not record.open:
        recent = attempt is not None and bool(attempt.timeline) and now - attempt.timeline[-1].at < _UNREADABLE_FOR
        stoppable = (other for other in others if other.at_work and other.can_cancel)
        to_stop = (other.ref for other in stoppable if other.session or recent)
        return record.with_sessions(others=tuple(to_stop))
    if attempt and attempt.is_starting:
        return record
    active = [
        other for other in others if other.at_work or (attempt and other.has_another_pull_request(attempt, issue))
    ]
    known = {(other.lane.account, other.id) for other in record.sessions.others}
    new = [other for other in active if (other.stored.account, other.stored.id) not in known]
    record = record.with_sessions(others=tuple(other.ref for other in active))
    if why := _transferred(record, issue, new):
        held = move(attempt, Trigger.TRANSFERRED, why, now) if attempt else None
        return record.with_attempt(held or new_attempt(record, attempt_id, Trigger.TRANSFERRED, why, now))
    held_without_a_session = attempt and attempt.session is None and attempt.state is AttemptState.HELD
    if not new or held_without_a_session:
        return record
    if attempt:
        return on_start.flag_duplicates(record, [other.stored for other in new], now)
    references = {other.stored.reference for other in new}
    record = record.with_sessions(known=tuple(each for each in record.sessions.known if each not in references))
    return on_start.adopt(record, [other.stored for other in new], attempt_id, now)


def hold_for_origin(
    record: IssueRecord, unconfirmed: tuple[IssueRecord, ...], attempt_id: str, now: datetime
) -> IssueRecord:
    """A start that was unconfirmed when the issue was transferred may have made a session. Only a retry risks that."""
    if not unconfirmed or not record.open or record.current_attempt or record.next_start.retried_at:
        return record
    origin = unconfirmed[0].repository
    message = f"It was transferred from {origin} while it was being started there, so an agent may have it."
    why = Condition(Reason.TRANSFERRED, message)
    return record.with_attempt(new_attempt(record, attempt_id, Trigger.TRANSFERRED, why, now))


def _transferred(record: IssueRecord, issue: Issue, new: list[OtherObservation]) -> Condition | None:
    attempt, left = record.current_attempt, [other.stored for other in new if other.left_behind]
    imported = attempt is not None and attempt.lane is None and attempt.state is AttemptState.RUNNING
    an_agent_had_it = imported or (left and attempt is None)
    if not issue.transferred_from or not an_agent_had_it:
        return None
    working = f", which is still at work: {left[0].url or left[0].id}" if left else "."
    origin = issue.transferred_from[-1].name
    return Condition(Reason.TRANSFERRED, f"It was transferred from {origin} while an agent had it there{working}")

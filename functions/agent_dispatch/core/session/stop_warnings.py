"""What people did during a run that speaks for stopping its agent. Whether to stop it is left to them."""

from dataclasses import replace

from agent_dispatch.core.attempt.record import Attempt, StopWarning
from agent_dispatch.core.issue.approval import is_claimed
from agent_dispatch.core.issue.observed import Issue, LinkedPull
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.session.marker import Marker
from agent_dispatch.core.session.observed import WORKING


def _is_a_persons(pull: LinkedPull, record: IssueRecord, attempt: Attempt) -> bool:
    """An agent may open its own under a person's token, so the author alone does not tell."""
    its_branch = Marker(record.repository, record.number, attempt.id).branch
    its_own = pull.branch == its_branch or any(pull.url == each.url for each in attempt.pull_requests)
    return pull.state == "open" and not pull.author.bot and not its_own


def news(record: IssueRecord, issue: Issue | None, policy: Policy) -> str | None:
    attempt = record.current_attempt
    if issue is None or not issue.open or attempt is None:
        return None
    if attempt.session is None or not attempt.is_alive or attempt.is_stopping:
        return None
    if attempt.pull_requests and attempt.session.state not in WORKING:
        return None
    found = []
    if attempt.grounds.approved and not is_claimed(issue, policy, record.next_start.approval):
        found.append("Its approval was removed.")
    if attempt.assignees is not None and (new := [who for who in issue.assignees if who not in attempt.assignees]):
        found.append(f"It was assigned to {', '.join(new)}.")
    if pull := next((each for each in issue.linked_pulls if _is_a_persons(each, record, attempt)), None):
        found.append(f"Another pull request for it is open: {pull.named}")
    return " ".join(found) or None


def is_unnoted(record: IssueRecord, issue: Issue | None, policy: Policy) -> bool:
    found, warning = news(record, issue, policy), record.attempt and record.attempt.warning
    return found != (warning.news if warning else None)


def note(record: IssueRecord, issue: Issue | None, policy: Policy, *, can_cancel: bool) -> IssueRecord:
    """For when the session has just been read, so that a pull request which it names is known as its own."""
    attempt, found = record.current_attempt, news(record, issue, policy)
    if attempt is None:
        return record
    return record.with_attempt(replace(attempt, warning=StopWarning(found, can_cancel) if found else None))

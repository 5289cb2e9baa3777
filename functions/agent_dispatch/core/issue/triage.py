"""Which listed issues need a fresh read. Most need none, and get no record."""

from dataclasses import replace

from agent_dispatch.core.issue.eligibility import rank
from agent_dispatch.core.issue.next_start import START_GRACE
from agent_dispatch.core.issue.observed import IssueSummary
from agent_dispatch.core.issue.record import IssueRecord, Todo
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.policy.dispatch import Policy


def needed(
    issue: IssueSummary, repository: RepositoryRecord, policy: Policy, *, relabel: bool, bulk: bool
) -> Todo | None:
    """Judged from the listing alone. Routing labels for many issues at once are `route`, which is rationed."""
    if not issue.open:
        return None
    earliest = repository.commands_since - START_GRACE
    since = max(earliest, repository.scan.since or earliest)
    may_hold_command = issue.comment_count and issue.updated_at >= since
    if may_hold_command or issue.labels.among(
        (policy.queue_label, *policy.state_labels, *policy.legacy_dispatch_labels)
    ):
        return "look"
    if relabel:
        return "route" if bulk else "look"
    # A new issue gets its record as it would from its webhook, so that the page can say why it was declined.
    is_new = not bulk and issue.created_at >= max(repository.first_seen_at, since)
    return "look" if is_new or policy.automatic_queue_label in issue.labels else None


def mark(record: IssueRecord, issue: IssueSummary, todo: Todo | None, salt: str, policy: Policy) -> IssueRecord:
    if record.digest == issue.digest(salt):
        return record
    # The review gate must count a labelled issue even before it has been read.
    labelled = bool(issue.labels.among((policy.dispatch_label, *policy.legacy_dispatch_labels)))
    explained = record.attempt is not None or record.view.clearing
    unaccounted = labelled and issue.open and not explained
    return replace(
        record,
        todo="look" if record.current_attempt or record.queue else todo or "look",
        rank=rank(issue, policy),
        held_by_label=record.held_by_label or unaccounted,
    )

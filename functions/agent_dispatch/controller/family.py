"""Reads a parent's steps, and a step's parent. An issue that is neither costs nothing here."""

from dataclasses import replace

from agent_dispatch.controller import persist
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.controller.observe import is_up_for_admission, with_rights
from agent_dispatch.controller.step_news import context_of
from agent_dispatch.core.issue.observed import Issue
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.parent import mandate, progress, step
from agent_dispatch.core.parent.observed import UNSEEN, Family, Steps, SubIssue
from agent_dispatch.core.parent.record import Key, Parent, Progress
from agent_dispatch.github.step_query import read_siblings, read_steps
from agent_dispatch.store import queries
from agent_dispatch.store.tables import ISSUES


def with_relatives(ctx: RepoContext, record: IssueRecord, issue: Issue) -> Issue:
    """What a decision needs of them."""
    has_lost_its_parent = record.as_step is not None and not issue.is_step
    if issue.open and (has_lost_its_parent or is_up_for_admission(ctx, record, issue)):
        issue = with_parent(ctx, record, issue)
    return _with_steps(ctx, record, issue) if issue.sub_issue_count else issue


def _with_steps(ctx: RepoContext, record: IssueRecord, issue: Issue) -> Issue:
    steps = read_steps(ctx.runtime.github, ctx.address, issue.number)
    if steps is None:
        return issue
    parent = record.as_parent or Parent()
    known = {each.key for each in parent.steps}
    # Only a step that is new here is read. From then on it reports.
    documents = ISSUES.documents(ctx.store, [each.key for each in steps.listed if each.key not in known])
    steps = _with_progress(ctx, steps, parent, ISSUES.decode_valid(documents)[0])
    return with_rights(ctx, replace(issue, steps=steps), mandate.people_involved(record, issue, ctx.policy))


def _with_progress(ctx: RepoContext, steps: Steps, parent: Parent, records: list[IssueRecord]) -> Steps:
    found: dict[Key, Progress] = {each.key: each.progress for each in parent.steps if each.progress}
    found |= {(each.repository_id, each.number): progress.as_read_by(steps.parent, each) for each in records}
    elsewhere = (each for each in steps.listed if each.repository_id != ctx.repository.id)
    unserved = frozenset(each.repository_id for each in elsewhere if not ctx.runtime.serves(each.repository))
    return replace(steps, progress=found, unserved=unserved)


def with_parent(ctx: RepoContext, record: IssueRecord, issue: Issue) -> Issue:
    """An App's read of an issue may not show a parent in another repository, so the record's word counts too."""
    if issue.family or not (issue.is_step or record.as_step):
        return issue
    steps = read_siblings(ctx.runtime.github, ctx.address, issue.number)
    itself = steps.find((ctx.repository.id, issue.number)) if steps else None
    if steps and itself:
        family = _family(ctx, itself, steps)
    elif issue.is_step:
        unknown = SubIssue(ctx.repository.id, ctx.repository.name, issue.number)
        family = Family(unknown, Steps(UNSEEN), mandate.UNSERVED)
    else:
        return issue
    issue = replace(issue, is_step=True, family=family)
    return with_rights(ctx, issue, step.people_involved(issue))


def _family(ctx: RepoContext, itself: SubIssue, steps: Steps) -> Family:
    """The parent is judged under its own repository's policy. Nothing is written there."""
    there = context_of(ctx, steps.parent)
    # A neighbour that has just started may not have reported yet.
    has_neighbours = sum(each.repository_id == itself.repository_id for each in steps.listed) > 1
    under_way = ISSUES.readable(ctx.store, queries.review_holds(ctx.repository.id)) if has_neighbours else []
    if there is None:
        return Family(itself, _with_progress(ctx, steps, Parent(), under_way), mandate.UNSERVED)
    record = persist.read(ctx.store, there.repository, steps.parent.number)
    steps = _with_progress(ctx, steps, record.as_parent or Parent(), under_way)
    parent = there.github.read_issue(steps.parent.number).issue
    if parent is None:
        return Family(itself, steps, mandate.UNSERVED)
    parent = with_rights(there, parent, mandate.people_involved(record, parent, there.policy))
    return Family(itself, steps, mandate.for_steps(record, with_parent(there, record, parent), there.policy))

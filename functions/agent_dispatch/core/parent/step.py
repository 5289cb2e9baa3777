"""Whether a step may start: it is its turn, and its own approval or its parent's covers it."""

from dataclasses import replace

from agent_dispatch.core.issue import approval
from agent_dispatch.core.issue.next_start import Approval
from agent_dispatch.core.issue.observed import Actor, Issue
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.parent import order
from agent_dispatch.core.parent.observed import Family
from agent_dispatch.core.parent.record import Approvals, IssueRef, ParentKind, StepOf
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.reasons import Condition, Reason

UNREAD = Condition(Reason.AWAITS_PARENT, "It is a sub-issue, and is about to be read again with its parent.")


def _authors(issue: Issue) -> list[Actor]:
    """Everyone who has had a hand in its text, but for us."""
    everyone = [issue.author, *(edit.actor for edit in issue.edits)]
    return [who for who in everyone if not (issue.ours and who == issue.author)]


def people_involved(issue: Issue) -> list[Actor]:
    """Their rights matter only once its turn has come."""
    given = issue.family.mandate.approval if issue.family else None
    return [given.actor, *_authors(issue)] if given and not wait_of(issue, None) else []


def wait_of(issue: Issue, own: Approval | Condition | None) -> Condition | None:
    family = issue.family
    if family is None:
        return UNREAD
    own_at = own.at if isinstance(own, Approval) else None
    in_turn = order.turns(family.steps, family.mandate).get(family.itself.key)
    return in_turn or order.held_by_parent(family.itself, family.steps, family.mandate, own_at)


def _uncovered(issue: Issue, given: Approval, policy: Policy) -> str | None:
    """The parent's page shows only titles, so its approval covers no text that an outsider had a hand in."""
    if not approval.may_approve(given.actor, issue, policy):
        return "Whoever approved its parent may not approve work in this repository."
    if issue.transferred_at and issue.transferred_at >= given.at:
        return "It was transferred after its parent was approved."
    if issue.edits_known_from:
        return "It was edited too often to check by whom."
    for who in _authors(issue):
        if not approval.is_maintainer(who, issue, policy):
            return f"{who.login}, who is no maintainer, wrote or edited it, so its parent's approval leaves it out."
    for edit in issue.edits:
        if edit.at >= given.at and issue.objection_to(edit.actor):
            return f"{edit.actor.login}, who is no approver, edited it after its parent was approved."
    return None


def verdict(issue: Issue, own: Approval | Condition | None, policy: Policy) -> Approval | Condition:
    """`own` is None unless the step carries a label or `/agent start` itself."""
    given = issue.family.mandate.approval if issue.family else None
    if isinstance(own, Condition) and given is None:
        return own
    if wait := wait_of(issue, own):
        return wait
    if isinstance(own, Approval):
        return own
    assert given is not None
    if issue.in_flux:
        return approval.IN_FLUX
    if why := _uncovered(issue, given, policy):
        return own or Condition(Reason.STEP_NOT_APPROVED, f"{why} {approval.how_to_approve(policy)} to it.")
    return given


def as_asked(issue: Issue) -> Issue:
    """For the router. A campaign's step only points to its parent, whose text is the work."""
    family = issue.family
    if family is None or family.brief is None or _kind(family) is not ParentKind.CAMPAIGN:
        return issue
    return replace(issue, body=f"{family.brief.body}\n\n{issue.body}")


def _kind(family: Family) -> ParentKind:
    if isinstance(why := family.mandate.verdict, Condition) and why.reason is Reason.NOT_SERVED:
        return ParentKind.UNSERVED
    return ParentKind.PLAIN if family.mandate.canaries is None else ParentKind.CAMPAIGN


def under(record: IssueRecord, parent: IssueRef) -> StepOf | None:
    """What its record says of it as a step, unless that was under another parent."""
    return record.as_step if record.as_step and record.as_step.key == parent.key else None


def noted(record: IssueRecord, issue: Issue, policy: Policy) -> IssueRecord:
    """Keeps which parent it has. While an attempt lasts, what was true at its start stays."""
    if not issue.is_step:
        return replace(record, as_step=None)
    if issue.family is None:
        return record
    parent, given = issue.family.steps.parent, issue.family.mandate.approval
    known = under(record, parent)
    if known and record.current_attempt:
        return record
    own = approval.claim_of(issue, policy, record.next_start.approval)
    approvals = Approvals(own.at if isinstance(own, Approval) else None, given.at if given else None)
    reported = known.reported if known else None
    named = (parent.repository_id, parent.repository, parent.number)
    return replace(record, as_step=StepOf(*named, _kind(issue.family), approvals, reported))


def called(record: IssueRecord, parent: IssueRef) -> IssueRecord:
    """It is read again, and reports even if nothing has changed: its last report may have come too early."""
    known = under(record, parent) or StepOf(**vars(parent))
    return replace(record, todo="look", as_step=replace(known, reported=None))

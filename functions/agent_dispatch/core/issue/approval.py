"""Who may send an issue to an agent: the manual route and the automatic one."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.core.attempt.record import Purpose
from agent_dispatch.core.issue.commands import verb_of
from agent_dispatch.core.issue.next_start import Approval
from agent_dispatch.core.issue.observed import Actor, Edit, Issue, Labels, Rights
from agent_dispatch.core.policy.dispatch import LanePolicy, Policy
from agent_dispatch.core.reasons import Condition, Reason, clock_time
from agent_dispatch.core.render.amounts import some_of

#: How far an issue's timeline is allowed to lag behind the issue itself.
TIMELINE_LAG = timedelta(seconds=5)
#: An attempt begins at most this long after its issue's text was read, even between clocks that differ.
_FRESH_READ = timedelta(minutes=1)
_NAMED = 10
#: The commands that give each kind of approval. A reply to a plan approves the next planning.
_GIVEN_BY = {"start": ("start",), "plan": ("plan", "reply", "revise"), "approve": ("approve",)}
IN_FLUX = Condition(Reason.UNTRUSTED_APPROVAL, "GitHub does not yet show who has just changed it. It is read again.")


def outsider(login: str, policy: Policy, unreadable_teams: Sequence[str] = ()) -> Condition:
    """Names are written as code, so that a comment notifies none of them."""
    names = [f"`{name}`" for name in policy.approvers or ()]
    message = f"{login} is not among those who may spend here: {some_of(names, _NAMED)}."
    if not unreadable_teams:
        return Condition(Reason.NOT_AN_APPROVER, message)
    return Condition(
        Reason.TEAM_UNREADABLE,
        f"Whether {login} may spend here is not known: GitHub does not show who is in {_as_code(unreadable_teams)}. "
        "The dispatcher's operator can run `agent-dispatch doctor` for the cause.",
    )


def _as_code(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def may_approve(actor: Actor, issue: Issue, policy: Policy) -> bool:
    """Whether this person or bot may start work: by the label, a lane's pin or a command."""
    return is_maintainer(actor, issue, policy) and not issue.objection_to(actor)


def is_maintainer(actor: Actor, issue: Issue, policy: Policy) -> bool:
    """They could approve, but for `approvers`."""
    if actor.bot:
        return actor.login.lower() in (name.lower().removesuffix("[bot]") for name in policy.trusted_bots)
    return issue.has_rights(actor, Rights.TRIAGE)


def _edits_since(approval: Approval, issue: Issue) -> list[Edit]:
    # Times have one-second resolution, so an edit in the same second may have come after.
    return [edit for edit in issue.edits if edit.at >= approval.at]


def stands(start: Approval, issue: Issue, policy: Policy) -> bool:
    """Deleting or hiding its command takes it back, and so does removing the label after it."""
    event = issue.last_event(policy.queue_label)
    removed_since = event is not None and not event.added and event.at > start.at
    if start.shown:
        return not removed_since
    if start.comment_id is None or removed_since:
        return False
    comment = issue.comment(start.comment_id)
    if comment is None:
        return issue.is_out_of_sight(start.comment_id)
    return not comment.hidden and verb_of(comment) in _GIVEN_BY[start.verb]


def is_claimed(issue: Issue, policy: Policy, start: Approval | None = None) -> bool:
    """It carries the label or `/agent start`, whether or not that counts."""
    return policy.queue_label in issue.labels or (start is not None and stands(start, issue, policy))


def _approvals(issue: Issue, policy: Policy, *starts: Approval | None) -> list[Approval]:
    """The latest first."""
    found = [start for start in starts if start and stands(start, issue, policy)]
    if label := issue.applied(policy.queue_label):
        found.append(Approval(label.actor, label.at))
    return sorted(found, key=lambda each: each.at, reverse=True)


def latest(issue: Issue, policy: Policy, start: Approval | None) -> Approval | None:
    """Whether or not it counts."""
    return next(iter(_approvals(issue, policy, start)), None)


def people_involved(issue: Issue, policy: Policy, *starts: Approval | None) -> list[Actor]:
    """Those whose rights the decisions in this module depend on."""
    pins = (issue.applied(lane.pin_label) for lane in policy.lanes)
    people = [pin.actor for pin in pins if pin]
    for approval in _approvals(issue, policy, *starts):
        people += [approval.actor, *(edit.actor for edit in _edits_since(approval, issue))]
    if policy.approvers and (automatic := issue.applied(policy.automatic_queue_label)):
        people.append(automatic.actor)
    if policy.author_trust == "write_permission":
        people.append(issue.author)
    return people


def approval_of(issue: Issue, policy: Policy, start: Approval | None = None) -> Approval | Condition:
    """The approval of the present text of an issue that `is_claimed`, or why there is none."""
    if issue.in_flux:
        return IN_FLUX
    verdicts = [_objection(each, issue, policy) or each for each in _approvals(issue, policy, start)]
    if not verdicts:
        unknown = f"GitHub does not show who added `{policy.queue_label}`. {_again(issue, policy)}"
        return Condition(Reason.UNTRUSTED_APPROVAL, unknown)
    return next((each for each in verdicts if isinstance(each, Approval)), verdicts[0])


def is_by_run(issue: Issue, policy: Policy, start: Approval | None) -> bool:
    """The approval that counts is that of `run`."""
    return start is not None and start.shown is not None and approval_of(issue, policy, start) == start


def claim_of(issue: Issue, policy: Policy, start: Approval | None) -> Approval | Condition | None:
    """As `approval_of`, for any issue."""
    return approval_of(issue, policy, start) if is_claimed(issue, policy, start) else None


def veto(labels: Labels, policy: Policy) -> Condition | None:
    if vetoes := labels.among(policy.vetoes):
        return Condition(Reason.VETOED, f"It carries the veto label `{vetoes[0]}`. Remove that to let it start.")
    if legacy := labels.among(policy.legacy_dispatch_labels):
        return Condition(Reason.LEGACY_LABEL, f"It carries `{legacy[0]}`, so another dispatcher has it.")
    return None


def approver(issue: Issue, policy: Policy, start: Approval | None = None) -> Actor | Condition:
    found = approval_of(issue, policy, start)
    return found.actor if isinstance(found, Approval) else found


def purpose_of(issue: Issue, policy: Policy, start: Approval | None) -> Purpose:
    """Once a plan is asked for, no route leads to more than that, but for a label that is added later."""
    if start is None or start.verb != "plan" or not stands(start, issue, policy):
        return "change"
    found = approval_of(issue, policy, start)
    return "change" if isinstance(found, Approval) and found.at > start.at else "plan"


def _again(issue: Issue, policy: Policy, verb: str = "start") -> str:
    who = "An approver" if policy.approvers else "A maintainer"
    if verb == "plan":
        return f"{who} can ask again with `/agent plan`."
    if policy.queue_label in issue.labels:
        return f"{who} can approve it by removing `{policy.queue_label}` and adding it again."
    return f"{who} can approve it by commenting `/agent start` again."


def _objection(approval: Approval, issue: Issue, policy: Policy) -> Condition | None:
    again = _again(issue, policy, approval.verb)
    how = f"`/agent {approval.verb}` was written" if approval.comment_id else f"`{policy.queue_label}` was added"
    if approval.shown:
        how, again = "`agent-dispatch run` was started", "To approve it, run that again."
    if approval.shown not in (None, issue.exact_digest):
        return Condition(Reason.EDITED_AFTER_APPROVAL, f"It was edited after `agent-dispatch run` showed it. {again}")
    if why := issue.objection_to(approval.actor):
        return replace(why, message=f"{how} by {approval.actor.login}. {why.message} {again}")
    if not may_approve(approval.actor, issue, policy):
        lack = "a bot that is not in `trusted_bots`" if approval.actor.bot else "who has no triage rights"
        return Condition(Reason.UNTRUSTED_APPROVAL, f"{how} by {approval.actor.login}, {lack}. {again}")
    if approval.shown:
        return None
    for edit in _edits_since(approval, issue):
        if not may_approve(edit.actor, issue, policy):
            return Condition(
                Reason.EDITED_AFTER_APPROVAL,
                f"{edit.actor.login} edited the {edit.part} at {clock_time(edit.at)}, "
                f"after {approval.actor.login} approved the issue. {again}",
            )
    if issue.edits_known_from and issue.edits_known_from >= approval.at:
        return Condition(
            Reason.EDITED_AFTER_APPROVAL, f"It was edited too often since its approval to check by whom. {again}"
        )
    return None


def editors_since(issue: Issue, moment: datetime) -> list[Actor]:
    return [edit.actor for edit in issue.edits if edit.at >= moment - _FRESH_READ]


def is_unchanged_since(issue: Issue, moment: datetime, policy: Policy, start: Approval | None = None) -> bool:
    """Its text is the one that an attempt began with then, but for changes that a maintainer made or approved."""
    known = not issue.edits_known_from or issue.edits_known_from < moment - _FRESH_READ
    if known and all(may_approve(editor, issue, policy) for editor in editors_since(issue, moment)):
        return True
    if start and start.verb == "plan" and start.at > moment + _FRESH_READ:
        start = None  # It approves the text for a planning that is yet to begin.
    return isinstance(approval_of(issue, policy, start), Approval)


def timeline_lag(issue: Issue) -> timedelta:
    """How long until its timeline is whole: a new title or label shows at once, and its event may not."""
    shown = [*(event.at for event in issue.label_events), *(edit.at for edit in issue.edits if edit.part == "title")]
    if shown and issue.updated_at <= max(shown):
        return timedelta()
    return min(max(issue.updated_at + TIMELINE_LAG - issue.read_at, timedelta()), TIMELINE_LAG)


def timeline_settles(issue: Issue, policy: Policy, *starts: Approval | None) -> timedelta:
    """How long to wait before judging an approval."""
    # Who took the automatic label off is judged differently after a transfer, whose event may not show yet either.
    automatic = issue.last_event(policy.automatic_queue_label)
    label_is_gone = policy.automatic_queue_label not in issue.labels
    removed_by_a_bot = automatic is not None and not automatic.added and automatic.actor.bot
    dropped = automatic is not None and label_is_gone and not removed_by_a_bot
    # `run` approves one exact text, so it does not matter who changed what.
    in_doubt = (start for start in starts if start and not start.shown)
    claimed = any(is_claimed(issue, policy, start) for start in (None, *in_doubt))
    return timeline_lag(issue) if claimed or dropped or issue.is_step else timedelta()


def how_to_approve(policy: Policy) -> str:
    """The start of a sentence, which the caller ends."""
    return f"A maintainer can add the label `{policy.queue_label}`"


def _untrusted(issue: Issue, approve: str) -> str:
    author = f"Its author, {issue.author.login},"
    if issue.association in ("OWNER", "MEMBER", "COLLABORATOR"):
        return f"{author} is not trusted: `trusted_author_associations` leaves out {issue.association}. {approve}."
    return (
        f"{author} is not a collaborator. {approve}. If they are a private member of the organization, "
        '`"author_trust": "write_permission"` in the policy goes by their access instead.'
    )


def automatic_objection(issue: Issue, policy: Policy) -> Condition | None:
    """What keeps an issue that the router accepts from starting without approval."""
    approve = how_to_approve(policy)
    if policy.author_trust == "write_permission":
        if not issue.has_rights(issue.author, Rights.WRITE):
            return Condition(
                Reason.UNTRUSTED_AUTHOR, f"Its author, {issue.author.login}, has no write access. {approve}."
            )
    elif issue.association not in policy.trusted_author_associations:
        return Condition(Reason.UNTRUSTED_AUTHOR, _untrusted(issue, approve))
    if issue.assigned:
        return Condition(Reason.ASSIGNED, f"Someone is assigned to it. {approve}, or remove the assignee.")
    return None


def hand_label_objection(issue: Issue, policy: Policy) -> Condition | None:
    """The router labels no issue outside its scope, so whoever put its label there asked for the work."""
    label = policy.automatic_queue_label
    if (event := issue.applied(label)) and (why := issue.objection_to(event.actor)):
        approve = f"An approver can add the label `{policy.queue_label}`."
        return replace(why, message=f"`{label}` was added by {event.actor.login}. {why.message} {approve}")
    return None


def pinned_lane(issue: Issue, policy: Policy) -> LanePolicy | None:
    """The lane whose label a maintainer added. Anyone else's label is ignored."""
    for lane in policy.lanes:
        if (pin := issue.applied(lane.pin_label)) and may_approve(pin.actor, issue, policy):
            return lane
    return None

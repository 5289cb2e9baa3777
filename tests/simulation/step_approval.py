"""Whether a step, a parent or an issue that was asked for a plan is approved now. From the fakes' records alone."""

from dataclasses import dataclass
from datetime import datetime

from agent_dispatch.sandbox.github.people import ROLES
from tests.simulation.families import PLANNED
from tests.simulation.people import READY, RISKY, VETO
from tests.simulation.reviewers import words_in

_PLAN_MARK = "<!-- agent-dispatch:plan "
_COMMENT_IDS = 4_000_000_000


@dataclass(frozen=True)
class Approval:
    by: str
    time: datetime
    serial: int
    #: `start` for the label too.
    verb: str = "start"
    #: The words of the steps of the plan that it accepts.
    planned: tuple[str, ...] = ()


def has_the_right(login, repo):
    return ROLES.index(repo.role(repo.github.person(login))) >= ROLES.index("triage")


def _commands(issue, *verbs):
    written = (each for each in issue.comments if each.body.startswith(tuple(f"/agent {verb}" for verb in verbs)))
    return [each for each in written if has_the_right(each.author, issue.repo)]


def _plan_above(comment):
    shown = [x for x in comment.issue.comments if x.author == "dispatcher" and x.body.startswith(_PLAN_MARK)]
    return tuple(dict.fromkeys(word for x in shown if x.id < comment.id for word in words_in(x.body, PLANNED)))


def ever_given(issue):
    """Whatever became of them. Those for the planning alone are among them."""
    labelled = (x for x in issue.history if x.kind == "labeled" and x.label.name == READY)
    given = [Approval(x.by, x.time, x.serial) for x in labelled if has_the_right(x.by, issue.repo)]
    for comment in _commands(issue, "start", "plan", "reply", "approve"):
        verb = comment.body.split()[1].replace("reply", "plan")
        planned = _plan_above(comment) if verb == "approve" else ()
        if planned or verb != "approve":
            given.append(Approval(comment.author, comment.created_at, comment.id - _COMMENT_IDS, verb, planned))
    return given


def _unlabellings(issue):
    return [x for x in issue.history if x.kind == "unlabeled" and x.label.name == READY]


def outsiders_hand(issue):
    return [change for change in issue.revisions if change.by == "stranger"]


def _is_withdrawn(approval, issue):
    is_label = any(change.serial == approval.serial for change in issue.history)
    removals = _unlabellings(issue)
    if not is_label:  # Only while the label stays off, and not by a removal in its own second.
        removals = [each for each in removals if READY not in issue.labels and each.time > approval.time]
    return any(change.serial > approval.serial for change in (*removals, *outsiders_hand(issue)))


def standing(issue, *verbs):
    return [each for each in ever_given(issue) if each.verb in verbs and not _is_withdrawn(each, issue)]


def of_parent(parent):
    cancelled = max((each.id - _COMMENT_IDS for each in _commands(parent, "cancel")), default=0)
    given = standing(parent, "start", "approve") if parent.state == "open" else []
    return [each for each in given if each.serial > cancelled]


def stops(parent):
    """When it was cancelled, lost its label, or was closed if it still is."""
    times = [each.created_at for each in _commands(parent, "cancel")]
    times += [each.time for each in _unlabellings(parent) if READY not in parent.labels]
    return [*times, parent.now.closed_at] if parent.state == "closed" else times


def _was_planned(step, approval):
    return any(word in approval.planned for word in words_in(step.versions[0].title, PLANNED))


def _was_there(step, approval):
    if _was_planned(step, approval):
        return True
    links = [x for x in step.history if x.kind.startswith("parent_issue") and x.detail is step.parent]
    # Nobody can tell what came first within a second, and the approver knows of their own link.
    own = any(x.kind == "parent_issue_added" and (x.by, x.time) == (approval.by, approval.time) for x in links)
    earlier = [x.kind for x in links if x.serial < approval.serial]
    return own or earlier[-1:] == ["parent_issue_added"]


def is_surely_covered(step):
    """By its parent's newest approval, which is the one that the dispatcher goes by."""
    parent = step.parent
    newest = max(ever_given(parent), key=lambda each: each.serial, default=None)
    if newest not in of_parent(parent) or any(each.serial > newest.serial for each in _unlabellings(parent)):
        return False
    cancels = [each.id - _COMMENT_IDS for each in _commands(parent, "cancel")]
    earlier = [each.serial for each in ever_given(parent) if each.planned == newest.planned]
    was_used_up = any(min(earlier) < cancel for cancel in cancels)  # Only `/agent start` undoes a cancel.
    was_accepted = newest.verb == "start" or (_was_planned(step, newest) and not was_used_up)
    return was_accepted and _was_there(step, newest) and has_the_right(newest.by, step.repo)


def _against_a_step(step, own):
    parent = step.parent
    given = of_parent(parent)
    if VETO in parent.labels:
        yield "its parent is vetoed"
    if own and (given or all(max(each.time for each in own) >= time for time in stops(parent))):
        return
    if outsiders_hand(step) and not own:
        yield "an outsider wrote or edited it"
    if not given:
        yield "its parent is not approved"
    elif not any(_was_there(step, each) for each in given):
        yield "it was added later"
    elif not any(_was_there(step, each) and has_the_right(each.by, step.repo) for each in given):
        yield "the approver has no right in its repository"


def objections(issue, *, only_to_plan=False):
    own = standing(issue, "start", "approve", *["plan"] if only_to_plan else [])
    if issue.state != "open" or VETO in issue.labels:
        yield "it is closed or vetoed"
    if issue.sub_issues:
        yield "it has sub-issues"
    if issue.parent:
        yield from _against_a_step(issue, own)
    elif not own and (issue.history[0].by != "owner" or RISKY in issue.body):
        yield "nobody approved it"

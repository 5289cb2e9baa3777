"""`run` claims one issue with a comment, which names its store. The earliest claim stands until it is deleted."""

import re
from typing import NamedTuple

from agent_dispatch.core.issue.observed import Actor, Comment, Issue, Rights
from agent_dispatch.core.reasons import Condition, Reason

_MARK = re.compile(r"<!-- agent-dispatch:run (\w+) -->")
#: Each costs a call to GitHub.
_MOST_PEOPLE = 30


class IssueClaim(NamedTuple):
    #: The name of the claimant's store.
    holder: str
    comment: Comment


def text(holder: str) -> str:
    return (
        f"<!-- agent-dispatch:run {holder} -->\n"
        "I have given this issue to a coding agent on my own machine, with `agent-dispatch run`. "
        "Other dispatchers leave it alone until this comment is deleted."
    )


def written(issue: Issue) -> list[IssueClaim]:
    """Oldest first, whether or not they count."""
    marks = ((_MARK.match(comment.body), comment) for comment in issue.comments if not comment.hidden)
    return [IssueClaim(mark[1], comment) for mark, comment in marks if mark]


def own(issue: Issue, name: str) -> list[Comment]:
    return [claim.comment for claim in written(issue) if claim.holder == name and claim.comment.ours]


def people_claiming(issue: Issue) -> list[Actor]:
    """Those whose rights decide, the likeliest maintainers first."""
    comments = sorted((claim.comment for claim in written(issue)), key=lambda comment: not comment.insider)
    return list(dict.fromkeys(comment.author for comment in comments if not comment.ours))[:_MOST_PEOPLE]


def _counts(comment: Comment, issue: Issue) -> bool:
    """Anyone can write the mark, and a stranger must not hold an issue up with it."""
    return comment.ours or comment.author.bot or issue.has_rights(comment.author, Rights.TRIAGE)


def standing(issue: Issue) -> IssueClaim | None:
    return next((claim for claim in written(issue) if _counts(claim.comment, issue)), None)


def by_another(issue: Issue, name: str) -> Condition | None:
    claim = standing(issue)
    if claim is None or claim.holder == name:
        return None
    return Condition(
        Reason.CLAIMED,
        f"{claim.comment.author.login} has claimed it with `agent-dispatch run`, elsewhere. "
        "If that work has been given up, delete the comment on the issue that says so.",
    )

"""Reads a parent's sub-issues with their blockers, from the parent or from one of them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from agent_dispatch.base.logs import redact
from agent_dispatch.core.parent.observed import UNSEEN, Relative, State, Steps, SubIssue
from agent_dispatch.core.parent.record import Key
from agent_dispatch.github.api import GitHubApi
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.issue_query import (
    ACTOR,
    INSIDERS,
    Connection,
    Count,
    Obstructions,
    QueryError,
    QueryResult,
    WireActor,
    to_actor,
)
from agent_dispatch.github.queries import ask
from agent_dispatch.transport.models import CamelWire, Time

_RELATIVE = "fragment Relative on Issue { number state stateReason repository { databaseId nameWithOwner isPrivate } }"
#: GitHub allows a parent 100 sub-issues, and an issue 50 links of each kind.
_FRAGMENTS = f"""
{_RELATIVE}
fragment Steps on Issue {{
  ...Relative
  subIssuesSummary {{ total }}
  blocking(first: 50) {{ nodes {{ ...Relative }} }}
  subIssues(first: 100) {{
    nodes {{
      ...Relative
      title authorAssociation viewerDidAuthor
      issueDependenciesSummary {{ blockedBy }}
      blockedBy(first: 50) {{ nodes {{ ...Relative }} }}
      blocking(first: 50) {{ nodes {{ ...Relative }} }}
      closedByPullRequestsReferences(first: 5, includeClosedPrs: false) {{
        nodes {{ url state createdAt mergedAt headRefName isCrossRepository }}
      }}
      renames: timelineItems(last: 1, itemTypes: [RENAMED_TITLE_EVENT]) {{
        nodes {{ ... on RenamedTitleEvent {{ createdAt }} }}
      }}
      timelineItems(last: 1, itemTypes: [PARENT_ISSUE_ADDED_EVENT]) {{
        nodes {{ ... on ParentIssueAddedEvent {{ createdAt actor {ACTOR} parent {{ ...Relative }} }} }}
      }}
    }}
  }}
}}"""


def _query(selection: str, fragments: str = _FRAGMENTS) -> str:
    issue = f"repository(owner: $owner, name: $name) {{ issue(number: $number) {{ {selection} }} }}"
    return f"query($owner: String!, $name: String!, $number: Int!) {{ {issue} }} {fragments}"


STEPS_QUERY, SIBLINGS_QUERY = _query("...Steps"), _query("parent { ...Steps }")
#: Three deep, which costs one point of GitHub's quota. Asked of every step in the query above, it would cost a hundred.
BLOCKERS_QUERY = _query(
    """...Relative blockedBy(first: 10) { nodes {
      ...Relative blockedBy(first: 10) { nodes {
        ...Relative blockedBy(first: 10) { nodes { ...Relative } }
      } }
    } }""",
    _RELATIVE,
)
#: Each takes a call.
_MOST_TRACED = 3


class _Home(CamelWire):
    database_id: int
    name_with_owner: str
    is_private: bool


class _Relative(CamelWire):
    number: int
    state: str
    state_reason: str | None = None
    repository: _Home

    def to_relative(self) -> Relative:
        closed: State = "dropped" if self.state_reason in ("NOT_PLANNED", "DUPLICATE") else "done"
        home, state = self.repository, "open" if self.state == "OPEN" else closed
        return Relative(home.database_id, home.name_with_owner, self.number, home.is_private, state)


def _open(issues: Connection[_Relative]) -> tuple[Key, ...]:
    return tuple(each.to_relative().key for each in issues.items if each.state == "OPEN")


class _Blockers(CamelWire):
    nodes: "list[_Blocked | None] | None" = None


class _Blocked(_Relative):
    blocked_by: _Blockers | None = None

    def links(self) -> Iterator[tuple[Key, Key]]:
        blockers = self.blocked_by.nodes if self.blocked_by else None
        for blocker in blockers or ():
            if blocker and blocker.state == "OPEN":
                yield blocker.to_relative().key, self.to_relative().key
                yield from blocker.links()


class _WithBlockers(CamelWire):
    issue: _Blocked | None


class _Addition(CamelWire):
    created_at: Time
    actor: WireActor | None = None
    parent: _Relative | None = None


class _Rename(CamelWire):
    created_at: Time


class _SubIssue(_Relative, Obstructions):
    title: str
    author_association: str
    viewer_did_author: bool
    blocked_by: Connection[_Relative]
    blocking: Connection[_Relative]
    renames: Connection[_Rename]
    timeline_items: Connection[_Addition]

    def to_sub_issue(self, parent: Relative) -> SubIssue:
        # A timeline that lags may still end with an earlier parent.
        additions = self.timeline_items.items
        added = next((each for each in additions if each.parent and each.parent.to_relative().key == parent.key), None)
        blockers = tuple(each.to_relative() for each in self.blocked_by.items)
        if self.issue_dependencies_summary.blocked_by > sum(blocker.state == "open" for blocker in blockers):
            blockers += (UNSEEN,)
        own_pulls = f"/{self.repository.name_with_owner}/pull/"  # Another repository's may be private.
        merged = (pull.url for pull in self.linked_pulls() if pull.state == "merged")
        by_insider = self.viewer_did_author or self.author_association in INSIDERS
        return SubIssue(
            **vars(self.to_relative()),
            title=redact(self.title),
            has_trusted_title=by_insider and not self.renames.items,
            added_at=added.created_at if added else None,
            added_by=to_actor(added.actor).login if added else None,
            blockers=blockers,
            dependants=_open(self.blocking),
            merged_pull=next((url for url in merged if url and own_pulls in url), None),
        )


class _Parent(_Relative):
    sub_issues_summary: Count
    sub_issues: Connection[_SubIssue]
    blocking: Connection[_Relative]

    def to_steps(self) -> Steps:
        parent = self.to_relative()
        listed = tuple(each.to_sub_issue(parent) for each in self.sub_issues.items)
        unseen = max(self.sub_issues_summary.total - len(listed), 0)
        blocked = _open(self.blocking) if parent.state == "open" else ()
        return Steps(parent, listed, unseen, further_links=frozenset((parent.key, each) for each in blocked))


class _WithParent(CamelWire):
    issue: _Parent | None


class _Step(CamelWire):
    parent: _Parent | None


class _WithStep(CamelWire):
    issue: _Step | None


def _is_withheld(error: QueryError) -> bool:
    """A whole issue that we may not read is null, and is counted as unseen."""
    return error.type == "FORBIDDEN" and error.path[-2:-1] == ["nodes"]


def _with_further_links(api: GitHubApi, steps: Steps) -> Steps:
    """It makes no call unless links lead both out of the family and into it, as those of a circle do."""
    inside = {steps.parent.key, UNSEEN.key, *(step.key for step in steps.listed)}
    unfinished = [step for step in steps.listed if step.state == "open"]
    blocked = {key for step in unfinished for key in step.dependants} | {key for _, key in steps.further_links}
    if blocked <= inside:
        return steps

    def waits_for_the_outside(step: SubIssue) -> bool:
        return any(blocker.state == "open" and blocker.key not in inside for blocker in step.blockers)

    links = set(steps.further_links)
    for step in islice(filter(waits_for_the_outside, unfinished), _MOST_TRACED):
        home, kind = Repository(step.repository, step.repository_id), QueryResult[_WithBlockers]
        answer = ask(api, home, kind, BLOCKERS_QUERY, {"number": step.number}, "blocker", _is_withheld, "read_across")
        if issue := answer.found.issue:
            links.update(link for link in issue.links() if inside.isdisjoint(link))
    return replace(steps, further_links=frozenset(links))


def read_steps(api: GitHubApi, repository: Repository, number: int) -> Steps | None:
    """None if GitHub shows no such issue."""
    kind, variables = QueryResult[_WithParent], {"number": number}
    issue = ask(api, repository, kind, STEPS_QUERY, variables, "parent", _is_withheld, "read_across").found.issue
    return _with_further_links(api, issue.to_steps()) if issue else None


def read_siblings(api: GitHubApi, repository: Repository, number: int) -> Steps | None:
    """The steps of this issue's parent. None if it has no parent that we may read."""
    kind, variables = QueryResult[_WithStep], {"number": number}
    issue = ask(api, repository, kind, SIBLINGS_QUERY, variables, "parent", _is_withheld, "read_across").found.issue
    return _with_further_links(api, issue.parent.to_steps()) if issue and issue.parent else None

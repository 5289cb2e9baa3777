"""The GraphQL queries that read pull requests, and their replies.

GitHub charges a point for each hundred lists that a query could open. A status with its checks costs 3 points, and a
poll about 8 for a hundred pull requests.
"""

from collections.abc import Mapping
from typing import Any, Literal

from agent_dispatch.core.pull_request.observed import PullStatus
from agent_dispatch.github.check_query import CHECKS_FRAGMENT, Checked
from agent_dispatch.github.issue_query import Connection
from agent_dispatch.github.pull_discussion import DISCUSSION, Discussion
from agent_dispatch.github.pull_merging import MERGING_FRAGMENT
from agent_dispatch.transport.models import CamelWire, Time

_SUMMARY = (
    MERGING_FRAGMENT
    + """
fragment Summary on PullRequest {
  state isDraft mergeable mergeStateStatus updatedAt headRefOid baseRefName
  comments(last: 20) { totalCount nodes { fullDatabaseId lastEditedAt isMinimized } }
  reviews(last: 20) { totalCount nodes { state lastEditedAt isMinimized } }
  latestOpinionatedReviews(last: 50) { nodes { fullDatabaseId state lastEditedAt isMinimized } }
  reviewThreads(last: 100) { totalCount nodes { isResolved } }
  commits(last: 1) { nodes { commit { ...Tally checkSuites(last: 100) { totalCount nodes { status conclusion } } } } }
  baseRef { target { ...Tally } }
  ...Merging
}
fragment Tally on Commit {
  status { contexts { context state } }
  statusCheckRollup {
    contexts(first: 1) { checkRunCountsByState { state count } statusContextCountsByState { state count } }
  }
}"""
)
STATUS_QUERY = f"""
query(
  $owner: String!, $name: String!, $number: Int!, $checks: Boolean!, $files: Boolean!,
  $contexts: String, $suites: String
) {{
  repository(owner: $owner, name: $name) {{
    summary: pullRequest(number: $number) {{ ...Summary }}
    pullRequest(number: $number) {{
      url number state isDraft mergeable mergedAt updatedAt isCrossRepository headRefName baseRefName headRefOid
      additions deletions changedFiles mergeStateStatus
      files(first: 100) @include(if: $files) {{ nodes {{ path changeType }} }}
      {DISCUSSION}
      commits(last: 1) {{ nodes {{ commit {{ oid committedDate }} }} }}
      ...Checks @include(if: $checks)
    }}
  }}
}}{_SUMMARY}{CHECKS_FRAGMENT}"""


def poll_query(pulls: Mapping[int, int]) -> str:
    fields = " ".join(
        f"p{pull:d}: pullRequest(number: {pull:d}) {{ ...Summary }} i{pull:d}: issue(number: {issue:d}) {{ state }}"
        for pull, issue in pulls.items()
    )
    return (
        f"query($owner: String!, $name: String!) {{ repository(owner: $owner, name: $name) {{ {fields} }} }}{_SUMMARY}"
    )


class _File(CamelWire):
    path: str
    change_type: str


class Pull(Checked, Discussion):
    url: str
    number: int
    state: str
    is_draft: bool
    mergeable: str
    merge_state_status: str
    merged_at: Time | None = None
    updated_at: Time
    is_cross_repository: bool
    head_ref_name: str
    base_ref_name: str
    head_ref_oid: str
    additions: int
    deletions: int
    changed_files: int
    files: Connection[_File] | None = None

    def to_status(self) -> PullStatus:
        """Only its plain facts. Where the commit is withheld, the last update dates the head."""
        ended: Literal["merged", "closed"] = "merged" if self.state == "MERGED" else "closed"
        return PullStatus(
            url=self.url,
            number=self.number,
            state="open" if self.state == "OPEN" else ended,
            branch=self.head_ref_name,
            base=self.base_ref_name,
            head=self.head_ref_oid,
            committed_at=(self.head.committed_date if self.head else None) or self.updated_at,
            from_fork=self.is_cross_repository,
            draft=self.is_draft,
            merged_at=self.merged_at,
            conflicts={"CONFLICTING": True, "MERGEABLE": False}.get(self.mergeable),
            behind=self.merge_state_status == "BEHIND",
            changed_lines=self.additions + self.deletions,
        )


class StatusRead(CamelWire):
    summary: dict[str, Any] | None = None
    pull_request: Pull | None = None

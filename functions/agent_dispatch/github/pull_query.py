"""The GraphQL queries that read pull requests, and their replies.

GitHub charges a point for each hundred lists that a query could open. A status with its checks costs 3 points, and a
poll about 8 for a hundred pull requests.
"""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from agent_dispatch.core.pull_request.observed import Check, PullStatus
from agent_dispatch.github.issue_query import Connection, QueryError
from agent_dispatch.github.pull_checks import Report, is_about_billing, notes_of, state_of
from agent_dispatch.github.pull_discussion import DISCUSSION, Discussion
from agent_dispatch.transport.models import CamelWire, Time

_SUMMARY = """
fragment Summary on PullRequest {
  state isDraft mergeable updatedAt headRefOid baseRefName
  comments(last: 20) { totalCount nodes { fullDatabaseId lastEditedAt isMinimized } }
  reviews(last: 20) { totalCount nodes { state lastEditedAt isMinimized } }
  latestOpinionatedReviews(last: 50) { nodes { fullDatabaseId state lastEditedAt isMinimized } }
  reviewThreads(last: 100) { totalCount nodes { isResolved } }
  commits(last: 1) { nodes { commit { ...Tally checkSuites(last: 50) { totalCount nodes { status conclusion } } } } }
  baseRef { target { ...Tally } }
}
fragment Tally on Commit {
  status { contexts { context state } }
  statusCheckRollup {
    contexts(first: 1) { checkRunCountsByState { state count } statusContextCountsByState { state count } }
  }
}"""
_CONTEXTS = """
fragment Suite on CheckSuite {
  status conclusion app { slug } workflowRun { databaseId url workflow { name resourcePath } }
}
fragment Contexts on StatusCheckRollupContextConnection {
  pageInfo { hasNextPage endCursor }
  nodes {
    ... on CheckRun { databaseId name status conclusion checkSuite { ...Suite } }
    ... on StatusContext { name: context state }
  }
}
fragment Head on Commit {
  statusCheckRollup { contexts(first: 100, after: $head) {
    ...Contexts
    nodes {
      ... on CheckRun {
        permalink title summary isRequired(pullRequestNumber: $number)
        steps(first: 1) { totalCount }
        annotations(first: 20) { nodes { path message annotationLevel location { start { line } } } }
      }
      ... on StatusContext { targetUrl description isRequired(pullRequestNumber: $number) }
    }
  } }
}
fragment Base on Commit { oid statusCheckRollup { contexts(first: 100, after: $base) { ...Contexts } } }"""
STATUS_QUERY = f"""
query(
  $owner: String!, $name: String!, $number: Int!, $checks: Boolean!, $files: Boolean!, $head: String, $base: String
) {{
  repository(owner: $owner, name: $name) {{
    summary: pullRequest(number: $number) {{ ...Summary }}
    pullRequest(number: $number) {{
      url number state isDraft mergeable mergedAt updatedAt isCrossRepository headRefName baseRefName headRefOid
      additions deletions changedFiles
      files(first: 100) @include(if: $files) {{ nodes {{ path changeType }} }}
      {DISCUSSION}
      commits(last: 1) {{ nodes {{ commit {{
        oid committedDate
        ...Head @include(if: $checks)
        checkSuites(last: 50) @include(if: $checks) {{ nodes {{ ...Suite }} }}
      }} }} }}
      baseRef @include(if: $checks) {{
        target {{ ...Base }}
        refUpdateRule {{ requiredStatusCheckContexts }}
        rules(first: 100) {{
          nodes {{ parameters {{ ... on RequiredStatusChecksParameters {{ requiredStatusChecks {{ context }} }} }} }}
        }}
      }}
    }}
  }}
}}{_SUMMARY}{_CONTEXTS}"""
MORE_CHECKS_QUERY = f"""
query($owner: String!, $name: String!, $number: Int!, $onHead: Boolean!, $head: String, $base: String) {{
  repository(owner: $owner, name: $name) {{
    pullRequest(number: $number) {{
      commits(last: 1) @include(if: $onHead) {{ nodes {{ commit {{ oid ...Head }} }} }}
      baseRef @skip(if: $onHead) {{ target {{ ...Base }} }}
    }}
  }}
}}{_CONTEXTS}"""


def poll_query(pulls: Mapping[int, int]) -> str:
    fields = " ".join(
        f"p{pull:d}: pullRequest(number: {pull:d}) {{ ...Summary }} i{pull:d}: issue(number: {issue:d}) {{ state }}"
        for pull, issue in pulls.items()
    )
    return (
        f"query($owner: String!, $name: String!) {{ repository(owner: $owner, name: $name) {{ {fields} }} }}{_SUMMARY}"
    )


def is_about_checks(error: QueryError) -> bool:
    return error.path[2:3] in (["commits"], ["baseRef"])


def is_withheld(error: QueryError) -> bool:
    """The token lacks one of the optional permissions."""
    return error.type == "FORBIDDEN" and is_about_checks(error)


class _Workflow(CamelWire):
    name: str
    resource_path: str


class _Run(CamelWire):
    database_id: int
    url: str
    workflow: _Workflow


class _App(CamelWire):
    slug: str


class _Suite(CamelWire):
    status: str
    conclusion: str | None = None
    app: _App | None = None
    workflow_run: _Run | None = None

    def report(self, check: Check, id: int, required: bool = False) -> Report:
        run, app = self.workflow_run, self.app.slug if self.app else "unknown"
        file = run.workflow.resource_path.rpartition("/")[2] if run else ""
        return Report(check, id, app, file, run.database_id if run else None, required)


class _Position(CamelWire):
    line: int


class _Span(CamelWire):
    start: _Position


class _Annotation(CamelWire):
    path: str
    message: str
    annotation_level: str | None = None
    location: _Span

    def __str__(self) -> str:
        """GitHub puts what is about no file at `.github`."""
        return self.message if self.path == ".github" else f"{self.path}:{self.location.start.line}: {self.message}"


class _Context(CamelWire):
    """A check run, or with no suite a commit status."""

    name: str
    database_id: int | None = None
    check_suite: _Suite | None = None
    state: str = ""
    status: str = ""
    conclusion: str | None = None
    is_required: bool = False
    permalink: str | None = None
    target_url: str | None = None
    title: str | None = None
    summary: str | None = None
    description: str | None = None
    steps: Connection[None] | None = None
    annotations: Connection[_Annotation] | None = None

    def to_report(self) -> Report:
        marks = sorted(
            self.annotations.items if self.annotations else (), key=lambda x: x.annotation_level != "FAILURE"
        )
        notes = notes_of([*map(str, marks), self.title, self.summary, self.description])
        state, suite = state_of(self.conclusion or self.status or self.state), self.check_suite
        if suite is None:
            return Report(Check(self.name, state, self.target_url, notes=notes), required=self.is_required)
        stepless = self.steps is not None and not self.steps.total_count
        of_actions = suite.app is not None and suite.app.slug == "github-actions"
        never_ran = of_actions and stepless and state == "failed"
        if never_ran and is_about_billing(notes):
            state = "billing_stop"
        job_id = self.database_id if of_actions and not stepless else None
        check = Check(self.name, state, self.permalink, job_id=job_id, notes=notes)
        return suite.report(check, self.database_id or 0, self.is_required)


class _PageInfo(CamelWire):
    has_next_page: bool
    end_cursor: str | None = None


class _Contexts(Connection[_Context]):
    page_info: _PageInfo


class _Rollup(CamelWire):
    contexts: _Contexts


class Commit(CamelWire):
    oid: str
    committed_date: Time | None = None
    status_check_rollup: _Rollup | None = None
    check_suites: Connection[_Suite] | None = None

    @property
    def reports(self) -> list[Report]:
        return (
            [each.to_report() for each in self.status_check_rollup.contexts.items] if self.status_check_rollup else []
        )

    @property
    def next_page(self) -> str | None:
        page = self.status_check_rollup.contexts.page_info if self.status_check_rollup else None
        return page.end_cursor if page and page.has_next_page else None

    @property
    def runs(self) -> list[Report]:
        """Other Apps' suites are left out: every installed App gets one, which stays queued if it never reports."""
        return [
            suite.report(Check(run.workflow.name, state_of(suite.conclusion or suite.status), run.url), run.database_id)
            for suite in (self.check_suites.items if self.check_suites else ())
            if (run := suite.workflow_run)
        ]


class _PullCommit(CamelWire):
    commit: Commit


class _Named(CamelWire):
    context: str


class _Parameters(CamelWire):
    required_status_checks: list[_Named] = []


class _Rule(CamelWire):
    parameters: _Parameters | None = None


class _Protection(CamelWire):
    required_status_check_contexts: list[str | None] | None = None


class _Base(CamelWire):
    target: Commit | None = None
    ref_update_rule: _Protection | None = None
    rules: Connection[_Rule] | None = None


class Commits(CamelWire):
    commits: Connection[_PullCommit] = Field(default_factory=Connection[_PullCommit])
    base_ref: _Base | None = None

    @property
    def head(self) -> Commit | None:
        return next((each.commit for each in self.commits.items), None)

    @property
    def base(self) -> Commit | None:
        return self.base_ref.target if self.base_ref else None

    @property
    def required(self) -> set[str] | None:
        """By rulesets and by classic protection. None if the rules are withheld."""
        if self.base_ref is None or self.base_ref.rules is None:
            return None
        classic, rules = self.base_ref.ref_update_rule or _Protection(), self.base_ref.rules.items
        named = {each.context for rule in rules if rule.parameters for each in rule.parameters.required_status_checks}
        return named | {name for name in classic.required_status_check_contexts or () if name}


class _File(CamelWire):
    path: str
    change_type: str


class Pull(Commits, Discussion):
    url: str
    number: int
    state: str
    is_draft: bool
    mergeable: str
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
            changed_lines=self.additions + self.deletions,
        )


class StatusRead(CamelWire):
    summary: dict[str, Any] | None = None
    pull_request: Pull | None = None


class MoreChecks(CamelWire):
    pull_request: Commits | None = None

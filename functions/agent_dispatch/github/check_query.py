"""The GraphQL that reads a pull request's checks, its base's, and the rules of its base branch; and the replies."""

from dataclasses import replace

from pydantic import Field

from agent_dispatch.core.pull_request.observed import Check
from agent_dispatch.github.issue_query import Connection, QueryError
from agent_dispatch.github.pull_checks import ACTIONS, Report, notes_of, state_of, state_of_job
from agent_dispatch.transport.models import CamelWire, Time

_COMMON = """
fragment Suite on CheckSuite {
  status conclusion app { slug } workflowRun { databaseId url event updatedAt workflow { name resourcePath } }
}
fragment Contexts on StatusCheckRollupContextConnection {
  pageInfo { hasNextPage endCursor }
  nodes {
    ... on CheckRun { databaseId name status conclusion checkSuite { ...Suite } }
    ... on StatusContext { name: context state }
  }
}"""
_HEAD = """
fragment Head on Commit {
  statusCheckRollup { contexts(first: 100, after: $contexts) {
    ...Contexts
    nodes {
      ... on CheckRun {
        permalink title summary completedAt isRequired(pullRequestNumber: $number)
        steps(first: 1) { totalCount }
        annotations(first: 20) { nodes { path message annotationLevel location { start { line } } } }
      }
      ... on StatusContext { targetUrl description createdAt isRequired(pullRequestNumber: $number) }
    }
  } }
}
fragment Runs on Commit {
  checkSuites(first: 100, after: $suites) { pageInfo { hasNextPage endCursor } nodes { ...Suite } }
}"""
_BASE = """
fragment Base on Commit { oid committedDate statusCheckRollup { contexts(first: 100) { ...Contexts } } }"""
#: `refUpdateRule` is null for someone whom classic protection does not bind, and only they may read the other.
CHECKS_FRAGMENT = f"""
fragment Checks on PullRequest {{
  opener: author {{ login }}
  commits(last: 1) {{ nodes {{ commit {{ ...Head ...Runs }} }} }}
  signed: commits(last: 100) {{ nodes {{ commit {{ oid signature {{ isValid }} }} }} }}
  baseRef {{
    target {{
      ...Base
      ... on Commit {{ history(first: 20) {{ nodes {{ oid overall: statusCheckRollup {{ state }} }} }} }}
    }}
    refUpdateRule {{ requiredStatusCheckContexts requiresSignatures }}
    branchProtectionRule {{ requiredStatusCheckContexts requiresSignatures: requiresCommitSignatures }}
    rules(first: 100) {{ nodes {{
      type parameters {{ ... on RequiredStatusChecksParameters {{ requiredStatusChecks {{ context }} }} }}
    }} }}
  }}
}}{_HEAD}{_BASE}{_COMMON}"""
MORE_CHECKS_QUERY = f"""
query(
  $owner: String!, $name: String!, $number: Int!, $oid: GitObjectID!, $runs: Boolean!,
  $contexts: String, $suites: String
) {{
  repository(owner: $owner, name: $name) {{
    object(oid: $oid) {{ oid ...Head @skip(if: $runs) ...Runs @include(if: $runs) }}
  }}
}}{_HEAD}{_COMMON}"""
HISTORY_QUERY = f"""
query($owner: String!, $name: String!, $oid: GitObjectID!) {{
  repository(owner: $owner, name: $name) {{
    object(oid: $oid) {{ oid ... on Commit {{ history(first: 20) {{ nodes {{ ...Base }} }} }} }}
  }}
}}{_BASE}{_COMMON}"""
_RULES = {"rules", "refUpdateRule", "branchProtectionRule"}


def is_about_checks(error: QueryError) -> bool:
    return error.path[2:3] in (["commits"], ["signed"], ["baseRef"])


def is_withheld(error: QueryError) -> bool:
    """The token lacks one of the optional permissions."""
    return error.type == "FORBIDDEN" and is_about_checks(error)


def is_about_rules(error: QueryError) -> bool:
    return bool(_RULES.intersection(error.path))


class _Workflow(CamelWire):
    name: str
    resource_path: str


class _Run(CamelWire):
    database_id: int
    url: str
    event: str
    updated_at: Time
    workflow: _Workflow

    def report(self, check: Check, id: int) -> Report:
        return Report(check, id, ACTIONS, self.workflow.resource_path.rpartition("/")[2], self.event)


class _App(CamelWire):
    slug: str


class _Suite(CamelWire):
    status: str
    conclusion: str | None = None
    app: _App | None = None
    workflow_run: _Run | None = None

    def to_report(self, run: _Run) -> Report:
        state, name = state_of(self.conclusion or self.status), run.workflow.name
        check = Check(name, state, run.url, workflow=name, run_id=run.database_id, ended_at=run.updated_at)
        return run.report(check, run.database_id)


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
    completed_at: Time | None = None
    created_at: Time | None = None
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
        check = Check(
            self.name,
            state_of(self.conclusion or self.status or self.state),
            self.permalink or self.target_url,
            required=self.is_required,
            ended_at=self.completed_at or self.created_at,
            notes=notes_of([*map(str, marks), self.title, self.summary, self.description]),
        )
        suite = self.check_suite
        if suite is None:
            return Report(check)
        if suite.workflow_run:
            return self._as_job(check, suite.workflow_run)
        if self.conclusion == "ACTION_REQUIRED":  # Only Actions means an approval by that.
            check = replace(check, state="action_required")
        return Report(check, self.database_id or 0, suite.app.slug if suite.app else "unknown")

    def _as_job(self, check: Check, run: _Run) -> Report:
        began = self.steps is None or self.steps.total_count > 0
        job = replace(
            check,
            state=state_of_job(check.state, check.notes, began=began),
            workflow=run.workflow.name,
            run_id=run.database_id,
            job_id=self.database_id if began else None,
        )
        return run.report(job, self.database_id or 0)


class _PageInfo(CamelWire):
    has_next_page: bool
    end_cursor: str | None = None

    @property
    def next(self) -> str | None:
        return self.end_cursor if self.has_next_page else None


class _Contexts(Connection[_Context]):
    page_info: _PageInfo


class _Suites(Connection[_Suite]):
    page_info: _PageInfo


class _Rollup(CamelWire):
    contexts: _Contexts


class _Signature(CamelWire):
    is_valid: bool


class _Overall(CamelWire):
    state: str


class Commit(CamelWire):
    oid: str
    committed_date: Time | None = None
    signature: _Signature | None = None
    overall: _Overall | None = None
    status_check_rollup: _Rollup | None = None
    check_suites: _Suites | None = None

    @property
    def reports(self) -> list[Report]:
        rollup = self.status_check_rollup
        return [each.to_report() for each in rollup.contexts.items] if rollup else []

    @property
    def more_reports(self) -> str | None:
        return self.status_check_rollup.contexts.page_info.next if self.status_check_rollup else None

    @property
    def runs(self) -> list[Report]:
        """Other Apps' suites are left out: every installed App gets one, which stays queued if it never reports."""
        suites = self.check_suites.items if self.check_suites else []
        return [suite.to_report(suite.workflow_run) for suite in suites if suite.workflow_run]

    @property
    def more_runs(self) -> str | None:
        return self.check_suites.page_info.next if self.check_suites else None


class Tip(Commit):
    #: Newest first, beginning with itself.
    history: Connection[Commit] = Field(default_factory=Connection[Commit])

    @property
    def was_always_green(self) -> bool:
        return all(each.overall is None or each.overall.state == "SUCCESS" for each in self.history.items[1:])


class CommitRead(CamelWire):
    object: Tip | None = None


class _PullCommit(CamelWire):
    commit: Commit


class _Named(CamelWire):
    context: str


class _Parameters(CamelWire):
    required_status_checks: list[_Named] = []


class _Rule(CamelWire):
    type: str
    parameters: _Parameters | None = None


class _Protection(CamelWire):
    required_status_check_contexts: list[str | None] | None = None
    requires_signatures: bool = False


class _Base(CamelWire):
    target: Tip | None = None
    ref_update_rule: _Protection | None = None
    branch_protection_rule: _Protection | None = None
    rules: Connection[_Rule] | None = None

    @property
    def protections(self) -> list[_Protection]:
        return [each for each in (self.ref_update_rule, self.branch_protection_rule) if each]


class _Opener(CamelWire):
    login: str


class Checked(CamelWire):
    """A pull request, as far as the fragment `Checks` reads it."""

    opener: _Opener | None = None
    commits: Connection[_PullCommit] = Field(default_factory=Connection[_PullCommit])
    signed: Connection[_PullCommit] = Field(default_factory=Connection[_PullCommit])
    base_ref: _Base | None = None

    @property
    def head(self) -> Commit | None:
        return next((each.commit for each in self.commits.items), None)

    @property
    def base(self) -> Tip | None:
        return self.base_ref.target if self.base_ref else None

    @property
    def required(self) -> set[str] | None:
        """By rulesets and by classic protection. None if the rules are withheld."""
        if self.base_ref is None or self.base_ref.rules is None:
            return None
        rules, protections = self.base_ref.rules.items, self.base_ref.protections
        named = {each.context for rule in rules if rule.parameters for each in rule.parameters.required_status_checks}
        return named | {name for each in protections for name in each.required_status_check_contexts or () if name}

    @property
    def lacks_signatures(self) -> bool:
        base = self.base_ref or _Base()
        by_ruleset = any(rule.type == "REQUIRED_SIGNATURES" for rule in (base.rules.items if base.rules else ()))
        if not by_ruleset and not any(each.requires_signatures for each in base.protections):
            return False
        return not all(each.commit.signature and each.commit.signature.is_valid for each in self.signed.items)

"""The one query that reads an issue's text together with who approved and edited it."""

from datetime import datetime
from typing import Generic, Literal, TypeVar

from pydantic import Field

from agent_dispatch.core.claim.rules import LABEL as CLAIM_LABEL
from agent_dispatch.core.issue.observed import (
    GHOST,
    Actor,
    Comment,
    Edit,
    Issue,
    LabelEvent,
    Labels,
    LinkedPull,
    Origin,
)
from agent_dispatch.core.model.repository_record import misnamed
from agent_dispatch.core.model.settings_file import MISNAMED
from agent_dispatch.core.model.settings_file import PATH as OWN_FILE
from agent_dispatch.core.parent.new_issue import was_made_as_a_step
from agent_dispatch.transport.models import CamelWire, Time

_OBSTRUCTIONS = """
  issueDependenciesSummary { blockedBy }
  closedByPullRequestsReferences(first: 20, includeClosedPrs: false) {
    nodes { url state createdAt mergedAt headRefName isCrossRepository author { __typename login } }
  }
"""
ACTOR = "{ __typename login }"
INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")
ISSUE_QUERY = f"""
query($owner: String!, $name: String!, $number: Int!) {{
  repository(owner: $owner, name: $name) {{
    databaseId nameWithOwner defaultBranchRef {{ name }}
    ownFile: object(expression: "HEAD:{OWN_FILE}") {{ ... on Blob {{ oid }} }}
    misnamedFile: object(expression: "HEAD:{MISNAMED}") {{ ... on Blob {{ oid }} }}
    claim: label(name: "{CLAIM_LABEL}") {{ description }}
    issue(number: $number) {{
      number url title body state createdAt updatedAt authorAssociation author {ACTOR}
      viewerDidAuthor closedAt subIssuesSummary {{ total }} parent {{ __typename }}
      parents: timelineItems(last: 1, itemTypes: [PARENT_ISSUE_ADDED_EVENT, PARENT_ISSUE_REMOVED_EVENT]) {{
        nodes {{ __typename }}
      }}
      labels(first: 100) {{ nodes {{ name }} }}
      assignees(first: 10) {{ totalCount nodes {{ login }} }}
      {_OBSTRUCTIONS}
      lastEditedAt editor {ACTOR}
      userContentEdits(first: 100) {{ totalCount nodes {{ editedAt editor {ACTOR} }} }}
      timelineItems(last: 100, itemTypes: [LABELED_EVENT, UNLABELED_EVENT, RENAMED_TITLE_EVENT]) {{
        nodes {{
          __typename
          ... on LabeledEvent {{ id createdAt actor {ACTOR} label {{ name }} }}
          ... on UnlabeledEvent {{ id createdAt actor {ACTOR} label {{ name }} }}
          ... on RenamedTitleEvent {{ id createdAt actor {ACTOR} }}
        }}
      }}
      transfers: timelineItems(last: 5, itemTypes: [TRANSFERRED_EVENT]) {{
        nodes {{ ... on TransferredEvent {{ createdAt fromRepository {{ databaseId nameWithOwner }} }} }}
      }}
      comments(last: 100) {{
        totalCount
        nodes {{
          fullDatabaseId body createdAt lastEditedAt viewerDidAuthor isMinimized authorAssociation author {ACTOR}
          editor {ACTOR}
        }}
      }}
    }}
  }}
}}"""


def obstructions_query(numbers: list[int]) -> str:
    issues = " ".join(f"i{number:d}: issue(number: {number:d}) {{ ...Obstructions }}" for number in numbers)
    return (
        f"query($owner: String!, $name: String!) {{ repository(owner: $owner, name: $name) {{ {issues} }} }} "
        f"fragment Obstructions on Issue {{ {_OBSTRUCTIONS} }}"
    )


N = TypeVar("N")


class Connection(CamelWire, Generic[N]):
    total_count: int = 0
    nodes: list[N | None] | None = None

    @property
    def items(self) -> list[N]:
        return [node for node in self.nodes or () if node is not None]


class WireActor(CamelWire):
    kind: str = Field("User", alias="__typename")
    login: str


def to_actor(actor: WireActor | None) -> Actor:
    return Actor(actor.login.removesuffix("[bot]"), actor.kind == "Bot") if actor else GHOST


class Count(CamelWire):
    total: int


class _Typed(CamelWire):
    kind: str = Field(alias="__typename")


class _Label(CamelWire):
    name: str


class _Pull(CamelWire):
    url: str
    state: str
    created_at: Time
    merged_at: Time | None = None
    head_ref_name: str
    is_cross_repository: bool
    author: WireActor | None = None

    def to_linked(self, issue_url: str) -> LinkedPull:
        here = not self.is_cross_repository and self.url.rsplit("/", 2)[0] == issue_url.rsplit("/", 2)[0]
        state: Literal["open", "merged", "closed"] = "merged" if self.merged_at else "closed"
        return LinkedPull(
            self.url,
            "open" if self.state == "OPEN" else state,
            self.head_ref_name if here else None,
            to_actor(self.author),
            self.created_at,
            self.merged_at,
        )


class _Home(CamelWire):
    database_id: int
    name_with_owner: str


class _Transfer(CamelWire):
    created_at: datetime
    from_repository: _Home | None = None


class _Edit(CamelWire):
    edited_at: Time
    editor: WireActor | None = None


class _Event(CamelWire):
    kind: str = Field(alias="__typename")
    id: str
    created_at: Time
    actor: WireActor | None = None
    label: _Label | None = None


class WireComment(CamelWire):
    full_database_id: int
    body: str
    created_at: Time
    last_edited_at: Time | None = None
    viewer_did_author: bool
    is_minimized: bool = False
    author_association: str = ""
    author: WireActor | None = None
    editor: WireActor | None = None

    def to_comment(self) -> Comment:
        return Comment(
            self.full_database_id,
            self.body,
            to_actor(self.author),
            self.created_at,
            edited=bool(self.last_edited_at),
            ours=self.viewer_did_author,
            edited_at=self.last_edited_at,
            hidden=self.is_minimized,
            insider=self.author_association in INSIDERS,
            editor=to_actor(self.editor) if self.editor else None,
        )


class _Dependencies(CamelWire):
    blocked_by: int


_HIDDEN = LinkedPull(None, "open")


class Obstructions(CamelWire):
    issue_dependencies_summary: _Dependencies
    closed_by_pull_requests_references: Connection[_Pull] | None = None

    def linked_pulls(self, issue_url: str = "") -> tuple[LinkedPull, ...]:
        """One that we may not read counts as open."""
        pulls = self.closed_by_pull_requests_references
        nodes = [None] if pulls is None else pulls.nodes or []
        return tuple(node.to_linked(issue_url) if node else _HIDDEN for node in nodes)

    @property
    def is_obstructed(self) -> bool:
        return bool(self.issue_dependencies_summary.blocked_by) or any(x.state == "open" for x in self.linked_pulls())


class _Issue(Obstructions):
    number: int
    url: str
    title: str
    body: str
    state: str
    created_at: Time
    updated_at: Time
    author_association: str
    author: WireActor | None = None
    labels: Connection[_Label]
    assignees: Connection[WireActor]
    last_edited_at: Time | None = None
    editor: WireActor | None = None
    user_content_edits: Connection[_Edit] | None = None
    timeline_items: Connection[_Event]
    transfers: Connection[_Transfer]
    comments: Connection[WireComment]
    viewer_did_author: bool
    closed_at: Time | None = None
    sub_issues_summary: Count
    parent: _Typed | None = None
    parents: Connection[_Typed]

    def _is_step(self) -> bool:
        """A parent that this token may not read is null, and the timeline may be silent about it too."""
        if self.parent is not None:
            return True
        if links := self.parents.items:
            return links[-1].kind == "ParentIssueAddedEvent"
        return was_made_as_a_step(self.body)

    def _edits_known_from(self) -> datetime | None:
        history = self.user_content_edits
        if history is None or history.total_count <= len(history.items):
            return None
        times = [edit.edited_at for edit in history.items]
        # The order of this list is not documented. It is a complete tail only if it holds the latest edit.
        return min(times) if times and self.last_edited_at in times else self.last_edited_at or self.updated_at

    def to_issue(self, read_at: datetime) -> Issue:
        events, homes = self.timeline_items.items, (transfer.from_repository for transfer in self.transfers.items)
        history = self.user_content_edits.items if self.user_content_edits else []
        edits = [Edit("body", to_actor(edit.editor), edit.edited_at) for edit in history]
        edits += [Edit("title", to_actor(e.actor), e.created_at) for e in events if e.kind == "RenamedTitleEvent"]
        if self.last_edited_at:
            edits.append(Edit("body", to_actor(self.editor), self.last_edited_at))
        return Issue(
            number=self.number,
            title=self.title,
            body=self.body,
            open=self.state == "OPEN",
            labels=Labels(label.name for label in self.labels.items),
            created_at=self.created_at,
            updated_at=self.updated_at,
            assigned=self.assignees.total_count > 0,
            open_blockers=self.issue_dependencies_summary.blocked_by,
            comment_count=self.comments.total_count,
            author=to_actor(self.author),
            association=self.author_association,
            linked_pulls=self.linked_pulls(self.url),
            label_events=tuple(
                LabelEvent(e.id, e.label.name, e.kind == "LabeledEvent", to_actor(e.actor), e.created_at)
                for e in events
                if e.label
            ),
            edits=tuple(edits),
            edits_known_from=self._edits_known_from(),
            comments=tuple(comment.to_comment() for comment in self.comments.items),
            read_at=read_at,
            ours=self.viewer_did_author,
            closed_at=self.closed_at,
            sub_issue_count=self.sub_issues_summary.total,
            is_step=self._is_step(),
            assignees=tuple(each.login for each in self.assignees.items),
            transferred_from=tuple(Origin(home.database_id, home.name_with_owner) for home in homes if home),
            transferred_at=max((transfer.created_at for transfer in self.transfers.items), default=None),
        )


class _Blob(CamelWire):
    oid: str | None = None


class _Described(CamelWire):
    description: str | None = None


class RepositoryWithIssue(_Home):
    #: Withheld from a token that may not read contents.
    default_branch_ref: _Label | None = None
    own_file: _Blob | None = None
    misnamed_file: _Blob | None = None
    claim: _Described | None = None
    issue: _Issue | None

    @property
    def file_version(self) -> str | None:
        if self.own_file:
            return self.own_file.oid
        return misnamed(self.misnamed_file.oid) if self.misnamed_file and self.misnamed_file.oid else None


_MAY_BE_WITHHELD = {"closedByPullRequestsReferences", "defaultBranchRef", "fromRepository"}


class QueryError(CamelWire):
    type: str = ""
    message: str = ""
    path: list[str | int] = []

    @property
    def is_an_answer(self) -> bool:
        """A missing issue, or a part that may be withheld. After any other error, no null can be trusted."""
        withheld = _MAY_BE_WITHHELD.intersection(self.path) or self.path[-1:] == ["parent"]
        return (self.type, len(self.path)) == ("NOT_FOUND", 2) or (self.type == "FORBIDDEN" and bool(withheld))


class _Data(CamelWire, Generic[N]):
    repository: N | None = None


class QueryResult(CamelWire, Generic[N]):
    data: _Data[N] | None = None
    errors: list[QueryError] = []

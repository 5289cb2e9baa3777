"""Reads what people wrote on a pull request: its comments, reviews and review threads."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Generic, Literal, TypeVar

from pydantic import Field

from agent_dispatch.core.pull_request.observed import PullStatus, Review, ReviewComment, Thread
from agent_dispatch.github.issue_query import ACTOR, Connection, WireComment
from agent_dispatch.transport.client import BadReply
from agent_dispatch.transport.models import CamelWire, Time

_PAGE, PAGES = 100, 10
_WRITTEN = f"fullDatabaseId body createdAt lastEditedAt viewerDidAuthor isMinimized author {ACTOR} editor {ACTOR}"
_VERDICT = "fullDatabaseId state submittedAt authorCanPushToRepository"
_LISTS = {
    "comments": _WRITTEN,
    "reviews": f"{_WRITTEN} {_VERDICT}",
    "reviewThreads": f"""
      path line startLine originalLine originalStartLine diffSide isResolved isOutdated
      comments(first: {_PAGE}) {{ totalCount nodes {{ {_WRITTEN} diffHunk pullRequestReview {{ {_VERDICT} }} }} }}""",
}
N = TypeVar("N")


def newest(name: str, before: str = "") -> str:
    return f"{name}(last: {_PAGE}{before}) {{ pageInfo {{ hasPreviousPage startCursor }} nodes {{ {_LISTS[name]} }} }}"


#: For a query of a pull request: the newest page of each list.
DISCUSSION = "\n".join(map(newest, _LISTS))


def _earlier_query(name: str) -> str:
    return f"""
query($owner: String!, $name: String!, $number: Int!, $before: String) {{
  repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{ {newest(name, ", before: $before")} }} }}
}}"""


class _PageInfo(CamelWire):
    has_previous_page: bool = False
    start_cursor: str | None = None


class _Page(Connection[N], Generic[N]):
    page_info: _PageInfo = Field(default_factory=_PageInfo)


_VERDICTS: dict[str, Literal["approved", "changes_requested", "dismissed"]] = {
    "APPROVED": "approved",
    "CHANGES_REQUESTED": "changes_requested",
    "DISMISSED": "dismissed",
}


class _Verdict(CamelWire):
    full_database_id: int
    state: str
    submitted_at: Time | None = None
    author_can_push_to_repository: bool

    def holding(self, written: WireComment) -> ReviewComment | None:
        """None while the review is a draft, which a personal token is shown if its owner wrote it."""
        if self.submitted_at is None or self.state == "PENDING":
            return None
        return ReviewComment(
            **vars(replace(written.to_comment(), at=self.submitted_at)),
            review_id=self.full_database_id,
            verdict=_VERDICTS.get(self.state, "commented"),
            can_push=self.author_can_push_to_repository,
        )


class _Review(WireComment, _Verdict):
    pass


class _InlineComment(WireComment):
    diff_hunk: str = ""
    pull_request_review: _Verdict | None = None


class _Thread(CamelWire):
    path: str
    line: int | None = None
    start_line: int | None = None
    original_line: int | None = None
    original_start_line: int | None = None
    diff_side: str
    is_resolved: bool
    is_outdated: bool
    comments: Connection[_InlineComment]

    def to_thread(self) -> Thread | None:
        written = self.comments.items
        submitted = (each.pull_request_review.holding(each) for each in written if each.pull_request_review)
        shown = tuple(each for each in submitted if each and not each.hidden)
        if not shown:
            return None
        start, end = (self.start_line, self.line) if self.line else (self.original_start_line, self.original_line)
        return Thread(
            written[0].full_database_id,
            self.path,
            end,
            shown,
            start_line=start if start != end else None,
            hunk=written[0].diff_hunk,
            on_old_side=self.diff_side == "LEFT",
            outdated=self.is_outdated,
            resolved=self.is_resolved,
        )


class Discussion(CamelWire):
    comments: _Page[WireComment] | None = None
    reviews: _Page[_Review] | None = None
    review_threads: _Page[_Thread] | None = None


class EarlierPage(CamelWire):
    pull_request: Discussion | None = None


#: Sends a query with a cursor.
AskEarlier = Callable[[str, str | None], EarlierPage]


def with_discussion(status: PullStatus, read: Discussion, ask: AskEarlier) -> PullStatus:
    """Costs a call only for each further hundred in a list."""
    unread: list[str] = []

    def whole(name: str, noun: str, pick: Callable[[Discussion], _Page[Any] | None]) -> list[Any]:
        page = pick(read) or _Page()
        items = page.items
        for _ in range(PAGES - 1):
            if not page.page_info.has_previous_page:
                break
            found = ask(_earlier_query(name), page.page_info.start_cursor).pull_request
            if (earlier := pick(found) if found else None) is None:
                raise BadReply(f"GitHub did not list all of a pull request's {noun}.")
            page, items = earlier, earlier.items + items
        if page.page_info.has_previous_page:
            unread.append(f"{noun} before the last {_PAGE * PAGES:,}")
        return items

    comments: list[WireComment] = whole("comments", "comments", lambda found: found.comments)
    reviews: list[_Review] = whole("reviews", "reviews", lambda found: found.reviews)
    threads: list[_Thread] = whole("reviewThreads", "review threads", lambda found: found.review_threads)
    if any(each.comments.total_count > _PAGE and not each.is_resolved for each in threads):
        unread.append(f"a thread's comments after its first {_PAGE}")
    submitted = sorted(filter(None, (each.holding(each) for each in reviews)), key=lambda each: each.at)
    return replace(
        status,
        reviews=_standing_requests(submitted),
        review_bodies=tuple(each for each in submitted if each.body.strip() and not each.hidden),
        threads=tuple(filter(None, (each.to_thread() for each in threads))),
        comments=tuple(each.to_comment() for each in comments if not each.is_minimized),
        unread_discussion=tuple(unread),
    )


def _standing_requests(submitted: Iterable[ReviewComment]) -> tuple[Review, ...]:
    """GitHub shows each person's last verdict. A second request adds to the first, so both are kept."""
    standing: list[ReviewComment] = []
    for review in submitted:
        if review.verdict == "changes_requested":
            standing.append(review)
        elif review.verdict != "commented":
            standing = [each for each in standing if each.author != review.author]
    return tuple(Review(x.id, x.author, x.can_push, x.at, "" if x.hidden else x.body) for x in standing)

"""The issue snapshot: lists what changed, and marks what needs a fresh read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import count

from agent_dispatch.base.errors import ConfigError, ServiceError
from agent_dispatch.controller import persist
from agent_dispatch.controller.capacity import leave_lines
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.core.issue import triage
from agent_dispatch.core.issue.eligibility import in_scope
from agent_dispatch.core.issue.observed import IssueSummary
from agent_dispatch.core.issue.record import READ, IssueRecord, Todo
from agent_dispatch.core.lane.record import ScanCursor
from agent_dispatch.core.model.repository_record import IssueScan
from agent_dispatch.core.render.labels import router_changes
from agent_dispatch.github.api import GitHubError
from agent_dispatch.github.client import GitHubReader, IssuePage
from agent_dispatch.store.port import Reader, Transaction
from agent_dispatch.store.tables import ISSUES, REPOSITORIES, Unreadable, key

#: Listings lag, so the watermark stays this far behind GitHub's time.
_OVERLAP = timedelta(minutes=10)
#: An ETag holds only while the address stays the same, so the watermark moves only once the list has grown to this.
_ROWS_BEFORE_ADVANCING = 50
_PAGES_A_RUN = 20
_BULK = 20


@dataclass(frozen=True)
class Unsaved:
    """A listing in which at most one issue had changed, as is usual.

    To sync it at once spares the write of a mark. With those writes, 100 repositories pass Firestore's free quota.
    """

    scan: IssueScan
    etag: str | None
    #: The issue and its record, if it needs a sync.
    issue: IssueSummary | None = None
    record: IssueRecord | None = None


@dataclass(frozen=True)
class Changes:
    #: Something may have closed, which can unblock an issue without changing it.
    closures: bool = False
    #: Records that were marked a moment ago, by number. A sync takes the mark off, so its commit finds out if the
    #: record has changed since.
    marked: Mapping[int, IssueRecord] = field(default_factory=dict)
    #: Issues named by a pull request that has opened or closed.
    linked: frozenset[int] = frozenset()
    #: An open one names no issue, and may replace one that was closed.
    unlinked: bool = False
    #: To be given to `save`. Until then the next listing shows the same changes.
    unsaved: Unsaved | None = None


@dataclass(frozen=True)
class _News:
    """What one page shows that the last listing did not."""

    issues: list[IssueSummary]
    pulls_changed: bool
    closures: bool
    linked: frozenset[int]
    unlinked: bool
    #: Of every row, changed or not.
    digests: dict[str, str]


def refresh(ctx: RepoContext, *, everything: bool) -> Changes:
    """A listing that fails is the repository's backoff, until one succeeds."""
    try:
        changes = _refresh(ctx, everything)
    except (ServiceError, ConfigError) as error:
        ctx.set_back(READ, error)
        if isinstance(error, ServiceError) and error.permanent:
            leave_lines(ctx)
        raise
    ctx.set_back(READ, None)
    return changes


def _refresh(ctx: RepoContext, everything: bool) -> Changes:
    changes = Changes()
    if ctx.repository.scan.since is None:
        _save(ctx, replace(ctx.repository.scan, since=ctx.repository.first_seen_at - _OVERLAP))
    else:
        changes = _list_changes(ctx, last=ctx.repository.scan.primed and not everything)
    if everything or not ctx.repository.scan.primed:
        list_open(ctx)
        changes = replace(changes, marked={})
    if not ctx.repository.scan.primed:
        _list_labelled(ctx)
    return changes


def save(ctx: RepoContext, listed: Unsaved, *, synced: bool) -> None:
    if listed.issue and not synced:
        _mark(ctx, [listed.issue], bulk=False)
    _save(ctx, listed.scan)
    if listed.scan.since:
        ctx.runtime.etags[ctx.repository.id] = listed.scan.since, listed.etag


def _with_lone(ctx: RepoContext, listed: Unsaved, issue: IssueSummary) -> Unsaved:
    records, set_aside = ISSUES.decode_valid(ISSUES.documents(ctx.store, [(ctx.repository.id, issue.number)]))
    for error in set_aside:
        ctx.emit_error(error)
    if records:
        is_read = records[0].digest == issue.digest(ctx.fingerprint)
        return listed if is_read else replace(listed, issue=issue, record=records[0])
    needed = not set_aside and _needed(ctx, issue, bulk=False)
    return replace(listed, issue=issue, record=persist.blank(ctx.repository, issue.number)) if needed else listed


def _save(ctx: RepoContext, scan: IssueScan) -> None:
    if scan != ctx.repository.scan:
        ctx.lease.hold()
        scan = replace(scan, saved_at=ctx.now())
        if REPOSITORIES.patch(ctx.store, saved := replace(ctx.repository, scan=scan), "scan"):
            ctx.repository = saved
        else:
            ctx.update_repository(lambda repository: replace(repository, scan=scan))


def _page(github: GitHubReader, going: ScanCursor | None, **filters: str | None) -> IssuePage | None:
    try:
        return github.list_issues(going.cursor if going else None, **filters)
    except GitHubError as error:
        if going and going.cursor and error.status in (400, 422):  # The cursor is no longer honoured.
            return github.list_issues(None, **filters)
        raise


def _page_of_changes(
    github: GitHubReader, scan: IssueScan, going: ScanCursor | None, etag: str | None = None
) -> IssuePage | None:
    """None if the listing is still the one that had this ETag."""
    return _page(github, going, etag=etag, state="all", sort="updated", since=f"{scan.since:%Y-%m-%dT%H:%M:%SZ}")


def _list_changes(ctx: RepoContext, *, last: bool) -> Changes:
    """Only the run's `last` listing can be left unsaved."""
    scan = ctx.repository.scan
    etag = _etag(scan, ctx.runtime.etags.get(ctx.repository.id))
    page = _page_of_changes(ctx.github, scan, scan.changes, etag)
    if page is None:
        return Changes()
    is_whole = scan.changes is None and page.next_url is None
    if is_whole and page.size <= _ROWS_BEFORE_ADVANCING:
        return _take_short_listing(ctx, page, last=last)
    return _take_long_listing(ctx, page)


def _etag(scan: IssueScan, remembered: tuple[datetime, str | None] | None) -> str | None:
    """A new ETag alone is not worth a write, so this process may remember a newer one than the store has."""
    if scan.changes:
        return None  # A listing is under way, and its later pages have none.
    since, etag = remembered or (None, None)
    return etag if since == scan.since else scan.etag


def _take_short_listing(ctx: RepoContext, page: IssuePage, *, last: bool) -> Changes:
    """The watermark stays where it is."""
    scan = ctx.repository.scan
    news = _news_on(page, scan, ctx.fingerprint)
    if news.issues or news.pulls_changed:
        scan = replace(scan, recent=news.digests, etag=page.etag)
    listed, changes = Unsaved(scan, page.etag), Changes(news.closures, linked=news.linked, unlinked=news.unlinked)
    if last and not news.issues:
        return replace(changes, unsaved=listed)
    if last and len(news.issues) == 1:
        return replace(changes, unsaved=_with_lone(ctx, listed, news.issues[0]))
    marked = _mark(ctx, news.issues, bulk=len(news.issues) > _BULK)
    save(ctx, listed, synced=False)
    return replace(changes, marked=marked)


def _take_long_listing(ctx: RepoContext, page: IssuePage) -> Changes:
    """Reads on from this page. The watermark moves only once the last page has been read, in this run or a later."""
    scan, changes = ctx.repository.scan, Changes()
    going = scan.changes
    for pages_read in count(1):
        news = _news_on(page, scan, ctx.fingerprint)
        marked = _mark(ctx, news.issues, bulk=len(news.issues) > _BULK)
        changes = Changes(
            changes.closures or news.closures, marked, changes.linked | news.linked, changes.unlinked or news.unlinked
        )
        if going is None:  # This is the newest page.
            scan = replace(scan, recent=news.digests, etag=page.etag)
        going = ScanCursor(going.began_at if going else page.read_at, page.next_url)
        if going.cursor is None or ctx.out_of_time or pages_read == _PAGES_A_RUN:
            break
        following = _page_of_changes(ctx.github, scan, going)
        assert following is not None
        page = following
    assert going is not None
    if going.cursor:
        _save(ctx, replace(scan, changes=going))
        ctx.enqueue("sweep")
    else:
        _save(ctx, _completed(scan, going.began_at))
    return changes


def _completed(scan: IssueScan, began_at: datetime) -> IssueScan:
    """Moving the watermark voids the ETag, so a move that is no longer than the overlap is left out."""
    assert scan.since is not None
    watermark = began_at - _OVERLAP
    if watermark - scan.since > _OVERLAP:
        return replace(scan, changes=None, since=watermark, etag=None)
    return replace(scan, changes=None)


def _news_on(page: IssuePage, scan: IssueScan, fingerprint: str) -> _News:
    digests = {str(issue.number): issue.digest(fingerprint) for issue in page.issues}
    digests |= {str(pull.number): pull.state for pull in page.pulls}
    changed = {int(number) for number, digest in digests.items() if scan.recent.get(number) != digest}
    issues = [issue for issue in page.issues if issue.number in changed]
    pulls = [pull for pull in page.pulls if pull.number in changed]
    return _News(
        issues=issues,
        pulls_changed=bool(pulls),
        closures=any(not issue.open for issue in issues) or any(pull.state != "open" for pull in pulls),
        linked=frozenset(pull.issue for pull in pulls if pull.issue),
        unlinked=any(pull.state == "open" and not pull.issue for pull in pulls),
        digests=digests,
    )


def list_open(ctx: RepoContext) -> None:
    """Goes on with the pass over all open issues, if one is under way, for a bounded number of pages."""
    going = ctx.repository.scan.full
    if going is None:
        return
    for _ in range(_PAGES_A_RUN):
        page = _page(ctx.github, going, state="open")
        assert page is not None
        _mark(ctx, page.issues, bulk=True, only_notable=True)
        if page.next_url is None:
            _save(ctx, replace(ctx.repository.scan, full=None, full_at=going.began_at, primed=True))
            return
        going = replace(going, cursor=page.next_url)
        if ctx.out_of_time:
            break
    _save(ctx, replace(ctx.repository.scan, full=going))
    ctx.enqueue("sweep")


def _list_labelled(ctx: RepoContext) -> None:
    """While a long first pass goes on, this makes the review gate true and lets approved issues start."""
    for label in (ctx.policy.dispatch_label, *ctx.policy.legacy_dispatch_labels, ctx.policy.queue_label):
        for issues in ctx.github.open_issues(labels=label):
            _mark(ctx, issues, bulk=True)
    _save(ctx, replace(ctx.repository.scan, primed=True))


def _needed(ctx: RepoContext, issue: IssueSummary, bulk: bool) -> Todo | None:
    routable = issue.open and in_scope(issue, ctx.repository, ctx.policy)
    relabel = routable and bool(router_changes(issue.labels, ctx.route(issue), ctx.policy))
    return triage.needed(issue, ctx.repository, ctx.policy, relabel=relabel, bulk=bulk)


def _mark(
    ctx: RepoContext, issues: list[IssueSummary], *, bulk: bool, only_notable: bool = False
) -> dict[int, IssueRecord]:
    """With `only_notable`, an issue that the listing gives no reason to sync costs no read of the store."""
    needs = [(issue, _needed(ctx, issue, bulk)) for issue in issues]
    needs = [(issue, todo) for issue, todo in needs if todo or not only_notable]

    def changes(reader: Reader) -> tuple[list[tuple[IssueRecord, IssueRecord]], list[Unreadable]]:
        documents = ISSUES.documents(reader, [(ctx.repository.id, issue.number) for issue, _ in needs])
        records, set_aside = ISSUES.decode_valid(documents)
        stored, pairs = {record.number: record for record in records}, []
        for issue, todo in needs:
            if issue.number in stored or (todo and key(ctx.repository.id, issue.number) not in documents):
                record = stored.get(issue.number) or persist.blank(ctx.repository, issue.number)
                pairs.append((record, triage.mark(record, issue, todo, ctx.fingerprint, ctx.policy)))
        return [(before, after) for before, after in pairs if after != before], set_aside

    def work(transaction: Transaction) -> tuple[list[IssueRecord], list[Unreadable]]:
        pairs, set_aside = changes(transaction)
        return [persist.write(transaction, ctx.repository, before, after) for before, after in pairs], set_aside

    marked: list[IssueRecord] = []
    pairs, set_aside = changes(ctx.store) if bulk else ([], [])
    if bulk:  # Most are as they were, and need not be locked.
        numbers = {before.number for before, _ in pairs}
        needs = [(issue, todo) for issue, todo in needs if issue.number in numbers]
    if needs:
        ctx.lease.hold()
        marked, also_set_aside = ctx.store.transaction(work)
        set_aside += also_set_aside
    for error in set_aside:
        ctx.emit_error(error)
    return {} if bulk else {record.number: record for record in marked}

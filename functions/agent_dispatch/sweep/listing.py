"""The issue snapshot: lists what changed, and marks what needs a fresh read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta

from agent_dispatch.base.errors import ConfigError, ServiceError
from agent_dispatch.controller import persist
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.core.issue import triage
from agent_dispatch.core.issue.eligibility import in_scope
from agent_dispatch.core.issue.observed import IssueSummary
from agent_dispatch.core.issue.record import READ, IssueRecord, Todo
from agent_dispatch.core.lane.record import ScanCursor
from agent_dispatch.core.model.repository_record import IssueScan
from agent_dispatch.core.render.labels import router_changes
from agent_dispatch.github.api import GitHubError
from agent_dispatch.github.client import IssuePage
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
    """A listing in which at most one issue had changed, as is usual. To sync it at once spares a mark."""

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
    #: To be given to `save`. Until then the next listing shows the same changes.
    unsaved: Unsaved | None = None


def refresh(ctx: RepoContext, *, everything: bool) -> Changes:
    """A listing that fails is the repository's setback, until one succeeds."""
    try:
        changes = _refresh(ctx, everything)
    except (ServiceError, ConfigError) as error:
        ctx.set_back(READ, error)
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
    if listed.scan.since and not ctx.runtime.dry_run:  # A dry run is forgotten, so the next must see the changes too.
        ctx.runtime.github.etags[ctx.repository.id] = listed.scan.since, listed.etag


def _with_lone(ctx: RepoContext, listed: Unsaved, issue: IssueSummary) -> Unsaved:
    records, set_aside = ISSUES.decode_valid(ISSUES.documents(ctx.store, [(ctx.repository.id, issue.number)]))
    for error in set_aside:
        ctx.emit_error(error)
    if records:
        is_read = records[0].digest == issue.digest(ctx.fingerprint)
        return listed if is_read else replace(listed, issue=issue, record=records[0])
    needed = not set_aside and _needed(ctx, issue, bulk=False)
    return replace(listed, issue=issue, record=persist.blank(ctx, issue.number)) if needed else listed


def _save(ctx: RepoContext, scan: IssueScan) -> None:
    if scan != ctx.repository.scan:
        ctx.lease.hold()
        scan = replace(scan, saved_at=ctx.now())
        if REPOSITORIES.patch(ctx.store, saved := replace(ctx.repository, scan=scan), "scan"):
            ctx.repository = saved
        else:
            ctx.update_repository(lambda repository: replace(repository, scan=scan))


def _page(ctx: RepoContext, going: ScanCursor | None, **filters: str | None) -> IssuePage | None:
    try:
        return ctx.github.list_issues(going.cursor if going else None, **filters)
    except GitHubError as error:
        if going and going.cursor and error.status in (400, 422):  # The cursor is no longer honoured.
            return ctx.github.list_issues(None, **filters)
        raise


def _list_changes(ctx: RepoContext, *, last: bool) -> Changes:
    """Only the run's `last` listing can be left unsaved."""
    scan, etags = ctx.repository.scan, ctx.runtime.github.etags
    assert scan.since is not None
    since, going, changes = scan.since, scan.changes, Changes()
    remembered_for, remembered = etags.get(ctx.repository.id, (None, None))
    etag = None if going else remembered if remembered_for == since else scan.etag
    for _ in range(_PAGES_A_RUN):
        page = _page(ctx, going, etag=etag, state="all", sort="updated", since=f"{since:%Y-%m-%dT%H:%M:%SZ}")
        if page is None:
            return changes
        digests = {str(issue.number): issue.digest(ctx.fingerprint) for issue in page.issues}
        changed = [i for i in page.issues if scan.recent.get(str(i.number)) != digests[str(i.number)]]
        whole = going is None and page.next_url is None and page.size <= _ROWS_BEFORE_ADVANCING
        lone = last and whole and len(changed) <= 1
        marked = {} if lone else _mark(ctx, changed, bulk=len(changed) > _BULK)
        digests |= {str(pull.number): pull.state for pull in page.pulls}
        pulls = [pull for pull in page.pulls if scan.recent.get(str(pull.number)) != pull.state]
        closures = any(not issue.open for issue in changed) or any(pull.state != "open" for pull in pulls)
        changes = Changes(changes.closures or closures, marked, changes.linked | {x.issue for x in pulls if x.issue})
        if whole:
            listed = Unsaved(replace(scan, recent=digests, etag=page.etag) if changed or pulls else scan, page.etag)
            if lone:
                return replace(changes, unsaved=_with_lone(ctx, listed, changed[0]) if changed else listed)
            save(ctx, listed, synced=False)
            return changes
        if going is None:
            scan, etag = replace(scan, recent=digests, etag=page.etag), None
        going = ScanCursor(going.began_at if going else page.read_at, page.next_url)
        if page.next_url is None or ctx.out_of_time:
            break
    assert going is not None
    if going.cursor:
        _save(ctx, replace(scan, changes=going))
        ctx.enqueue("sweep")
    elif going.began_at - _OVERLAP > since + _OVERLAP:
        _save(ctx, replace(scan, changes=None, since=going.began_at - _OVERLAP, etag=None))
    else:
        _save(ctx, replace(scan, changes=None))
    return changes


def list_open(ctx: RepoContext) -> None:
    """Goes on with the pass over all open issues, if one is under way, for a bounded number of pages."""
    going = ctx.repository.scan.full
    if going is None:
        return
    for _ in range(_PAGES_A_RUN):
        page = _page(ctx, going, state="open")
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
                record = stored.get(issue.number) or persist.blank(ctx, issue.number)
                pairs.append((record, triage.mark(record, issue, todo, ctx.fingerprint, ctx.policy)))
        return [(before, after) for before, after in pairs if after != before], set_aside

    def work(transaction: Transaction) -> tuple[list[IssueRecord], list[Unreadable]]:
        pairs, set_aside = changes(transaction)
        return [persist.write(ctx, transaction, before, after) for before, after in pairs], set_aside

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

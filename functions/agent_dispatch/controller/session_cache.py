"""The session snapshot of each lane account. A run reads each list at most once."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from agent_dispatch.base.errors import ConfigError, ServiceError
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.lane.record import ScanCursor, SessionRecord, SessionScan
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.session import snapshot
from agent_dispatch.core.session.observed import WORKING, Session, SessionState
from agent_dispatch.core.session.snapshot import Depth
from agent_dispatch.github.auth import Repository
from agent_dispatch.lanes.errors import BadKey, Refusal
from agent_dispatch.lanes.port import Lane, SessionPage
from agent_dispatch.store import queries
from agent_dispatch.store.port import Transaction
from agent_dispatch.store.tables import SESSION_SCANS, SESSIONS, Unreadable

_DAY = timedelta(days=1)
_MOMENT = timedelta(seconds=5)
#: Live sessions that no listing showed are read by id, this many a run.
_RECHECKS = 25
#: A session that answers 404 this soon after its creation is not taken for deleted.
_NEWBORN = timedelta(minutes=10)
#: A create takes effect within this long of its attempt, even from a worker that was frozen meanwhile.
_SENDING = timedelta(minutes=30)


@dataclass
class Scan:
    """One run's reading of one list."""

    state: SessionScan
    depth: Depth
    #: Whatever the provider listed before this time, by our clock, has been seen.
    began_at: datetime
    complete: bool = False
    error: ServiceError | None = None
    #: Where the reading that began at the newest session stopped.
    cursor: str | None = None
    pages: int = 0
    marked: list[SessionRecord] = field(default_factory=list)
    #: This repository's that are live or have run again, and that the snapshot held to be over.
    woken: list[SessionRecord] = field(default_factory=list)
    listed_ids: set[str] = field(default_factory=set)
    #: The sessions that the snapshot held to be live when the scan began.
    live_before: list[SessionRecord] = field(default_factory=list)
    #: A session was listed whose marker cannot be read yet. It may be the one that is looked for.
    undecided: bool = False
    #: Sessions that ended before the watermark and whose marker a listing does not show, so they were not read.
    unidentified: list[Session] = field(default_factory=list)
    news: bool = False
    #: By id: those that it showed completed and the snapshot had as over, on a lane that `lists_in_full`.
    #: Without it, each round would cost a further call to read its attempt's ended session.
    still_ended: dict[str, Session] = field(default_factory=dict)


def _is_worth_keeping(session: Session, keep_from: datetime | None) -> bool:
    """It takes a slot, or it may be ours and is too recent for an earlier scan to have kept it."""
    if session.holds_slot or session.is_working:
        return True
    if session.marker is None and not session.marker_unknown:
        return False
    if keep_from is None or session.created_at is None:
        return True
    last_begun = (session.updated_at if session.rerun else None) or session.created_at
    return last_begun >= keep_from - snapshot.OVERLAP


def _is_kept(record: SessionRecord) -> bool:
    return record.live or bool(record.subject)


class SessionCache:
    def __init__(self, runtime: Runtime, repository: RepositoryRecord, max_pages: int, deadline: datetime) -> None:
        self._store, self._clock = runtime.store, runtime.clock
        self._repository = Repository(repository.name, repository.id, repository.default_branch)
        self._subject_prefixes = tuple(subject.removesuffix("0") for subject in repository.subjects(0))
        self._max_pages = max_pages
        self._deadline = deadline
        self.scans: dict[str, Scan] = {}
        #: Accounts on which a session that was live has been read as over.
        self.freed: set[str] = set()
        #: When sessions that could not be read will lose their slots. No event tells of that.
        self.slots_free_at: set[datetime] = set()
        #: What `marked` has just read, so that the `fetch` which follows it need not.
        self._at_hand: dict[tuple[str, str], SessionRecord] = {}

    def stored_scan(self, lane: Lane) -> SessionScan:
        account = lane.policy.account
        scope = self._repository.id if lane.capabilities.lists_per_repository else None
        return SESSION_SCANS.get(self._store, account, scope) or SessionScan(account, scope)

    def was_never_scanned(self, lane: Lane) -> bool:
        with suppress(Unreadable):
            return lane.policy.account not in self.scans and self.stored_scan(lane).watermark is None
        return False

    def scan(self, lane: Lane) -> Scan:
        """Brings the snapshot up to date. A failure is in the result, not raised."""
        account = lane.policy.account
        if account not in self.scans:
            stored = SessionScan(account)
            scan = self.scans[account] = Scan(stored, Depth(lane.capabilities.newest_first), self._clock.now())
            try:
                stored = scan.state = self.stored_scan(lane)
                scan.live_before = SESSIONS.find(self._store, queries.live_sessions(account))
                self._catch_up(lane, scan)
            except ServiceError as error:
                scan.error = error
            except ConfigError as error:
                scan.error = BadKey(str(error))
            self._save(stored, scan.state)
        return self.scans[account]

    def _catch_up(self, lane: Lane, scan: Scan) -> None:
        if resumed := scan.state.needed:
            if not self._resume(lane, scan, resumed):
                return
            if not resumed.ordered:
                # This list has no order, so only a whole reading completes it, and that takes several runs. To start
                # over now would never finish. So the first page is read again, and the scan counts as of the time when
                # it began: a session made since then may sit on a page that was read before it existed.
                self._read(lane, scan, None, scan.state.watermark)
                scan.complete, scan.began_at = True, resumed.began_at
                return
        began_at, watermark = None, scan.state.watermark
        while began_at is None or (scan.cursor and not scan.depth.covers(watermark)):
            if began_at and not self._may_read(scan):
                scan.state = replace(scan.state, needed=ScanCursor(began_at, scan.cursor, scan.depth.ordered))
                return
            page = self._read(lane, scan, scan.cursor, watermark)
            began_at, scan.cursor = began_at or page.read_at, page.next_cursor
            scan.depth = scan.depth.after(page.sessions, watermark)
        scan.complete = True
        if scan.news or watermark is None:
            scan.state = replace(scan.state, watermark=began_at, full_at=scan.state.full_at or began_at)

    def _resume(self, lane: Lane, scan: Scan, begun: ScanCursor) -> bool:
        """Goes on with a scan that an earlier run could not finish. True once it is finished."""
        depth, watermark, cursor = Depth(begun.ordered), scan.state.watermark, begun.cursor
        while cursor and not depth.covers(watermark):
            if not self._may_read(scan):
                return False
            try:
                page = self._read(lane, scan, cursor, watermark)
            except Refusal as refusal:
                if type(refusal) is Refusal:  # Page tokens expire.
                    scan.state = replace(scan.state, needed=None)
                raise
            depth, cursor = depth.after(page.sessions, watermark), page.next_cursor
            scan.state = replace(scan.state, needed=ScanCursor(begun.began_at, cursor, depth.ordered))
        scan.state = replace(
            scan.state, needed=None, watermark=begun.began_at, full_at=scan.state.full_at or begun.began_at
        )
        return True

    def _may_read(self, scan: Scan) -> bool:
        return scan.pages < self._max_pages and self._clock.now() < self._deadline

    def reach_back(self, lane: Lane, scan: Scan, moment: datetime) -> None:
        """Reads on until the listing is older than a create that is being looked for."""
        while scan.complete and scan.cursor and self._may_read(scan):
            if scan.depth.reaches(moment):
                return
            page = self._read(lane, scan, scan.cursor, moment)
            scan.cursor, scan.depth = page.next_cursor, scan.depth.after(page.sessions, None)

    def identify(self, lane: Lane, scan: Scan, sent_at: datetime) -> None:
        """Reads by id what was made when a create was sent. A listing that lagged may have shown it only as old."""
        for session in [s for s in scan.unidentified if s.created_at and abs(s.created_at - sent_at) <= _SENDING]:
            scan.unidentified.remove(session)
            self.fetch(lane, session.id)

    def daily_pass(self, lane: Lane) -> None:
        """Catches what the overlap missed, a few pages a run, on lanes that this run has used anyway."""
        scan = self.scans.get(lane.policy.account)
        if scan is None or not scan.complete or scan.state.full_at is None:
            return
        before, last, now = scan.state, scan.state.full_at, self._clock.now()
        going = before.full or (ScanCursor(now) if now - last >= _DAY else None)
        try:
            while going and self._may_read(scan):
                scan.state = replace(scan.state, full=None)  # A page token that is refused is not tried again.
                cursor = self._read(lane, scan, going.cursor, last - _DAY).next_cursor
                scan.state = replace(scan.state, full_at=last if cursor else going.began_at)
                going = ScanCursor(going.began_at, cursor) if cursor else None
                scan.state = replace(scan.state, full=going)
        finally:
            self._save(before, scan.state)

    def _save(self, before: SessionScan, after: SessionScan) -> None:
        if after != before:
            SESSION_SCANS.save(self._store, after)

    def _read(self, lane: Lane, scan: Scan, cursor: str | None, keep_from: datetime | None) -> SessionPage:
        """Reads one page into the snapshot. Finished sessions from before `keep_from` are there already."""
        page = lane.page(self._repository, cursor)
        scan.pages += 1
        stored = self._stored_for(lane, scan, page, keep_from)
        changes = []
        for listed in page.sessions:
            known = next(filter(None, map(stored.get, lane.spellings(listed.id))), None)
            session = replace(listed, id=known.id) if known else listed
            if session.interrupted:
                lane.recover(self._repository, session.id)
            session = self._with_marker(lane, scan, session, known, keep_from)
            session = snapshot.as_woken(known, session, self._clock.now())
            self._note_listed(lane, scan, session, known)
            if known or _is_worth_keeping(session, keep_from):
                merged = self._merged(lane, known, session, by_id=False)
                changes.append((known, merged))
                came_back = known is not None and merged.live and not known.live
                ended_again = known is not None and session.rerun and merged.ending != known.ending
                if (came_back or ended_again) and self._is_marked_here(merged):
                    scan.woken.append(merged)
        self._apply(changes)
        for session in page.sessions:
            if self._may_work_again(session, stored.get(session.id)):
                self.fetch(lane, session.id)
        return page

    def _stored_for(
        self, lane: Lane, scan: Scan, page: SessionPage, keep_from: datetime | None
    ) -> dict[str, SessionRecord]:
        """By id: the snapshot's live sessions, and its records of the others that this page could change."""
        stored = {record.id: record for record in scan.live_before}
        to_read = []
        for session in page.sessions:
            spellings = lane.spellings(session.id)
            if _is_worth_keeping(session, keep_from) and stored.keys().isdisjoint(spellings):
                to_read += [(lane.policy.account, spelling) for spelling in spellings]
        return stored | {record.id: record for record in SESSIONS.get_all(self._store, to_read)}

    def _with_marker(
        self, lane: Lane, scan: Scan, session: Session, known: SessionRecord | None, keep_from: datetime | None
    ) -> Session:
        """Reads the session by id if the listing hides its marker and the snapshot needs it."""
        if not session.marker_unknown or (known and known.subject):
            return session
        if _is_worth_keeping(session, keep_from):
            session = lane.get(self._repository, session.id) or session
            if session.marker_unknown and session.alive:
                scan.undecided = True
        elif known is None:
            scan.unidentified.append(session)
        return session

    def _note_listed(self, lane: Lane, scan: Scan, session: Session, known: SessionRecord | None) -> None:
        seen = self.record_of(lane, session)
        if snapshot.is_new(session, scan.state.watermark):
            scan.news = True
        if self._is_marked_here(seen):
            scan.marked.append(seen)
        if seen.live or known:
            scan.listed_ids.add(seen.id)
        was_over = known is not None and not known.live
        if lane.capabilities.lists_in_full and was_over and session.state is SessionState.COMPLETED:
            scan.still_ended[session.id] = session

    def _may_work_again(self, session: Session, known: SessionRecord | None) -> bool:
        """A listed state can stick after delivery, so only a read by id shows that such a session works again."""
        if known is None or known.live:
            return False
        if not (session.is_working and session.pull_request_urls):
            return False
        return snapshot.is_fresh(session, known, self._clock.now())

    def _is_marked_here(self, record: SessionRecord) -> bool:
        return (record.subject or "").startswith(self._subject_prefixes)

    def record_of(self, lane: Lane, session: Session) -> SessionRecord:
        record = snapshot.to_record(session, LaneRef.of(lane.policy), self._clock.now())
        if lane.capabilities.lists_per_repository:
            return replace(record, repository=self._repository.name, repository_id=self._repository.id)
        return record

    def _merged(self, lane: Lane, known: SessionRecord | None, session: Session, *, by_id: bool) -> SessionRecord:
        seen, idle = self.record_of(lane, session), lane.policy.idle_session_minutes
        return snapshot.merge(known, seen, idle, self._clock.now(), by_id=by_id, waking=session.waking)

    def wake(self, lane: Lane, session_id: str) -> None:
        """A session that was sent a message takes its slot again."""
        if known := SESSIONS.get(self._store, lane.policy.account, session_id):
            self._apply([(known, snapshot.woken(known, self._clock.now()))])

    def _apply(self, changes: list[tuple[SessionRecord | None, SessionRecord]]) -> None:
        changes = [(old, new) for old, new in changes if new != old and (old or _is_kept(new))]

        def work(transaction: Transaction) -> None:
            for _, new in changes:
                if _is_kept(new):
                    SESSIONS.put(transaction, new)
                else:
                    SESSIONS.delete(transaction, new)

        if changes:
            self._at_hand = {}
            self._store.transaction(work)
        self.freed |= {new.account for old, new in changes if old and old.live and not new.live}

    def marked(self, subjects: list[str]) -> list[SessionRecord]:
        """The snapshot's sessions whose marker names one of these."""
        found = SESSIONS.find(self._store, queries.sessions_marked(subjects))
        self._at_hand = {(record.account, record.id): record for record in found}
        return found

    def fetch(self, lane: Lane, session_id: str, *, followed: bool = True) -> Session | None:
        """Reads one session by id, which outranks any listing. One that nobody follows revives only by working."""
        identity = lane.policy.account, session_id
        known = self._at_hand.pop(identity, None) or SESSIONS.get(self._store, *identity)
        elsewhere = known and known.repository and known.repository_id != self._repository.id
        home = Repository(known.repository or "", known.repository_id) if known and elsewhere else self._repository
        session = self._just_listed(lane, session_id) or lane.get(home, session_id)
        if session:
            if session.interrupted:
                lane.recover(home, session_id)
            session = snapshot.as_woken(known, session, self._clock.now())
            takes_a_slot = session.state in WORKING or (known and known.live)
            ended_again = known is not None and session.ending not in (None, known.ending)
            if followed or takes_a_slot or ended_again:
                self._apply([(known, self._merged(lane, known, session, by_id=True))])
        elif known and self._clock.now() - known.created_at > _NEWBORN:
            self._apply([(known, replace(known, live=False))])
        return session

    def _just_listed(self, lane: Lane, session_id: str) -> Session | None:
        scan = self.scans.get(lane.policy.account)
        return scan.still_ended.pop(session_id, None) if scan and self._clock.now() - scan.began_at < _MOMENT else None

    def recheck_unlisted(self, lane: Lane, occupied: int, quiet_for: timedelta | None = None) -> bool:
        """Reads by id the live sessions that this run's pages did not show, if the lane's room depends on them."""
        scan = self.scan(lane)
        unlisted = [record for record in scan.live_before if record.id not in scan.listed_ids]
        if quiet_for:
            unlisted = [record for record in unlisted if self._clock.now() - record.active_at > quiet_for]
        at_most = max(occupied, len(scan.live_before))
        if not unlisted or at_most < lane.policy.max_concurrent_tasks:
            return False
        for record in sorted(unlisted, key=lambda record: record.active_at, reverse=True)[:_RECHECKS]:
            scan.listed_ids.add(record.id)
            try:
                self.fetch(lane, record.id)
            except (ServiceError, ConfigError):
                if record.repository_id not in (None, self._repository.id):
                    lost = snapshot.unreadable(record, self._clock.now())
                    self._apply([(record, lost)])
                    self.slots_free_at.update(filter(None, [snapshot.given_up_at(lost)]))
        return True

"""The page's long lists, past attempts and declined issues, kept between refreshes so that each reads little."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.model.control_records import AttemptRecord
from agent_dispatch.core.reasons import Reason, Trait
from agent_dispatch.store import queries
from agent_dispatch.store.port import Store
from agent_dispatch.store.tables import ATTEMPTS, ISSUES
from agent_dispatch.views.history import IssueKey, Past, is_current, issues_at, pasts_of, unended

MOST_DECLINED = 1000
#: The newest declined issues are the ones that people act on, so these are read each time.
_DECLINED_WATCHED = 20
#: Whatever the reads in between miss, such as a late change to an ended attempt, shows after this.
_KEPT = timedelta(hours=1)
_RECENT = timedelta(days=7)


class Archive:
    """Not safe for threads."""

    def __init__(self, days: int) -> None:
        self.days = days
        self._read_at: datetime | None = None
        self._attempts: dict[str, AttemptRecord] = {}
        self._issues: dict[IssueKey, IssueRecord] = {}
        self.declined_total = 0

    def refresh(self, store: Store, now: datetime) -> None:
        self.declined_total = store.count(queries.issues_with("reason", Reason.having(Trait.PASSED_OVER)))
        if self._read_at is None or not self._read_at <= now < self._read_at + _KEPT:
            self._read_all(store, now)
        else:
            self._read_changes(store, self._read_at - _KEPT)

    def pasts(self, runtime: Runtime, since: datetime) -> list[Past]:
        records = (record for record in self._attempts.values() if record.attempt.began_at >= since)
        return pasts_of(runtime, sorted(records, key=lambda record: record.attempt.began_at), self._issues)

    def declined(self) -> list[IssueRecord]:
        """Newest first. One that has not been read yet has no title and no verdict."""
        found = (
            each
            for each in self._issues.values()
            if each.open and each.title and each.why.reason.has(Trait.PASSED_OVER)
        )
        return sorted(
            found, key=lambda x: (x.grounds.opened_at.timestamp() if x.grounds.opened_at else 0, x.number), reverse=True
        )

    def _read_all(self, store: Store, now: datetime) -> None:
        attempts = ATTEMPTS.readable(store, queries.attempts_begun(now - timedelta(days=self.days)))
        declined = ISSUES.readable(
            store, replace(queries.issues_with("reason", Reason.having(Trait.PASSED_OVER)), limit=MOST_DECLINED)
        )
        if len(declined) == MOST_DECLINED:  # They come in no useful order, and the newest must be among them.
            declined += ISSUES.readable(store, replace(queries.issues_opened(now - _RECENT), limit=MOST_DECLINED))
        self._issues = _by_key(declined) | issues_at(store, unended(attempts))
        self._attempts = {ATTEMPTS.key_of(record): record for record in attempts}
        self._read_at = now

    def _read_changes(self, store: Store, since: datetime) -> None:
        attempts = ATTEMPTS.readable(store, queries.attempts_begun(since))
        new = {ATTEMPTS.key_of(record) for record in attempts}
        current = [key for key, x in self._attempts.items() if key not in new and is_current(x, self._issues)]
        attempts += ATTEMPTS.decode_valid(store.get(ATTEMPTS.name, current))[0]
        opened = _by_key(ISSUES.readable(store, queries.issues_opened(since)))
        watched = {*((x.repository_id, x.number) for x in attempts), *_by_key(self.declined()[:_DECLINED_WATCHED])}
        self._issues |= opened | issues_at(store, watched - opened.keys())
        self._attempts |= {ATTEMPTS.key_of(record): record for record in attempts}


def _by_key(records: Iterable[IssueRecord]) -> dict[IssueKey, IssueRecord]:
    return {(record.repository_id, record.number): record for record in records}

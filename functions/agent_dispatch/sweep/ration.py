"""Rations the writes that can wait, such as routing labels for a backlog, so that GitHub's quota is left for starts."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from agent_dispatch.base.clock import Clock
from agent_dispatch.core.model.control_records import WriteBudget
from agent_dispatch.store.port import Reader, Store, Transaction
from agent_dispatch.store.tables import BUDGETS

#: GitHub allows 500 content-creating requests an hour. Routing the backlog takes at most 420 in any hour.
_WINDOW = timedelta(minutes=10)
_WRITES_A_WINDOW = 60
#: Of those, creating labels takes at most these, and the last third only for the claim's and the approval's.
_LABELS_A_WINDOW, _OTHER_LABELS_A_WINDOW = 36, 24
#: Routing one issue adds labels once and removes at most these three.
_WRITES_AN_ISSUE = 4
#: A run routes this many issues at once, and then one a second.
_UNPACED_ISSUES = 20
_PACE_SECONDS = 1


def _has_room(budget: WriteBudget, *, essential: bool) -> bool:
    most_labels = _LABELS_A_WINDOW if essential else _OTHER_LABELS_A_WINDOW
    return budget.used < _WRITES_A_WINDOW and budget.labels_created < most_labels


class WriteRation:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store, self._clock = store, clock
        self._window = self._present_window()
        self._issues = 0

    @property
    def renewed_at(self) -> datetime:
        return self._window + _WINDOW

    def take_write(self) -> bool:
        self._window = self._present_window()
        return self._charge(1, room_for=1)

    def has_room_for_a_label(self, *, essential: bool) -> bool:
        self._window = self._present_window()
        return _has_room(self._budget(self._store), essential=essential)

    def take_label(self, *, essential: bool) -> bool:
        def work(transaction: Transaction) -> bool:
            budget = self._budget(transaction)
            if not _has_room(budget, essential=essential):
                return False
            BUDGETS.put(transaction, replace(budget, used=budget.used + 1, labels_created=budget.labels_created + 1))
            return True

        return self._store.transaction(work)

    def take_issue(self) -> bool:
        """Charges the first write of routing one issue, if there is room for all that it may take."""
        self._window = self._present_window()
        if not self._charge(1, room_for=_WRITES_AN_ISSUE):
            return False
        self._issues += 1
        if self._issues > _UNPACED_ISSUES:
            self._clock.sleep(_PACE_SECONDS)
        return True

    def settle_issue(self, writes: int) -> None:
        """Charges the rest of what that issue took."""
        if writes > 1:
            self._charge(writes - 1, room_for=0)

    def _present_window(self) -> datetime:
        seconds = _WINDOW.total_seconds()
        return datetime.fromtimestamp(self._clock.now().timestamp() // seconds * seconds, UTC)

    def _budget(self, reader: Reader) -> WriteBudget:
        budget = BUDGETS.get(reader, "github")
        return budget if budget and budget.window >= self._window else WriteBudget(self._window, 0)

    def _charge(self, writes: int, room_for: int) -> bool:
        def work(transaction: Transaction) -> bool:
            budget = self._budget(transaction)
            if room_for and budget.used + room_for > _WRITES_A_WINDOW:
                return False
            BUDGETS.put(transaction, replace(budget, used=budget.used + writes))
            return True

        return self._store.transaction(work)


class NoRation(WriteRation):
    """For a writer that spends no quota."""

    def take_write(self) -> bool:
        return True

    def has_room_for_a_label(self, *, essential: bool) -> bool:
        return True

    def take_label(self, *, essential: bool) -> bool:
        return True

    def take_issue(self) -> bool:
        return True

    def settle_issue(self, writes: int) -> None:
        pass

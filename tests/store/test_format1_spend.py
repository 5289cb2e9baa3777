"""The costs of an attempt of format 1, as entries of the ledger."""

from datetime import UTC, datetime

import pytest

from agent_dispatch.store.migrations import format1, rewriting
from agent_dispatch.store.migrations.migrating_store import MigratingStore
from agent_dispatch.store.sqlite import SqliteStore
from agent_dispatch.store.tables import ATTEMPTS, SPEND, key


def day(month, number):
    return datetime(2026, month, number, tzinfo=UTC)


def round_(number, state="pushed", spend=None, spend_before=None):
    costs = {"spend": spend, "spend_before": spend_before, "tokens": None, "tokens_before": None}
    named = {"id": f"round-{number}-x", "causes": ["ci:h"], "head": "h"}
    return named | costs | {"state": state, "began_at": day(10, 10 + number)}


def document(*rounds, round=None, **facts):
    attempt = {
        "id": "a1",
        "state": "in_review",
        "why": {"reason": "in_review", "message": ""},
        "began_at": day(9, 20),
        "started_at": day(9, 20),
        "lane": {"name": "cursor", "provider": "cursor"},
        "session": {"id": "s", "url": None, "state": "COMPLETED", "alive": False},
        "follow_up": {"rounds": list(rounds)},
    }
    issue = {"repository_id": 1, "repository": "acme/app", "number": 7, "title": ""}
    return issue | {"format": 1, "round": round, "attempt": attempt | facts}


def entries(old):
    return [record.entry for record in format1.ledger_of(old)]


@pytest.mark.parametrize(
    ("old", "expected"),
    [
        (document(started_at=None), []),
        (document(lane=None), []),
        (document(), [(None, "s", "ended")]),
        (document(state="starting", session=None), [(None, None, "at_work")]),
        (document(round_(1, spend=2), spend=5), [(3, "s", "ended"), (2, "s", "ended")]),
        (document(round_(1, "sending"), spend=5), [(5, "s", "ended"), (None, None, "at_work")]),
        (document(round_(1, "lost"), spend=5), [(5, "s", "ended"), (None, None, "ended")]),
        # Where each round has a session, the present one's running total must not be counted again.
        (
            document(round_(1, spend=1, spend_before=3), round_(2, "lost", spend_before=5), spend=5, earlier_spend=3),
            [(3, "earlier", "ended"), (2, "s", "ended"), (None, "earlier", "ended")],
        ),
        (document(round_(1, spend=2), spend=2, first_unpriced=True), [(None, "earlier", "ended"), (2, "s", "ended")]),
        (document(spend=5, earlier_spend=3), [(3, "earlier", "ended"), (2, "s", "ended")]),
    ],
)
def test_the_entries_add_up_to_the_attempts_cost(old, expected):
    assert [(each.amount, each.session_id, each.state) for each in entries(old)] == expected


def test_what_was_spent_in_the_last_month_and_day_stays_there():
    """Of $10, $3 fell in September. Only the last $2 is dated, and the round cost $1 of that."""
    charges = [{"at": day(10, 20).isoformat(), "amount": 2}]
    start, later = entries(document(round_(1, spend=1), spend=10, earlier_months_spend=3, charges=charges))
    assert [start.spent_in(day(9, 1)), start.spent_in(day(10, 1)), later.spent_in(day(10, 1))] == [3, 6, 1]
    assert start.spent_after(day(10, 19)) + later.spent_after(day(10, 19)) == 2


@pytest.mark.parametrize("batch", [1, 50])
def test_a_made_up_attempt_counts_its_round_once_and_is_deleted(batch, monkeypatch):
    monkeypatch.setattr(rewriting, "BATCH", batch)
    old = [document(round_(2, spend=2), spend=5)]
    for name, started_at in (("round-1-x", day(10, 11)), ("round-2-x", day(10, 12)), ("round-3-x", None)):
        old.append(document(round=name, id=f"a1-{name}", started_at=started_at, session=None, spend=0))
    beneath = SqliteStore(None)
    beneath.transaction(lambda t: [t.put("attempts", key(1, 7, each["attempt"]["id"]), each) for each in old])
    store = MigratingStore(beneath, lambda: day(10, 20))
    assert {each.entry.round: each.entry.amount for each in SPEND.scan(store)} == {
        None: 3,
        "round-1-x": 0,
        "round-2-x": 2,
    }
    assert [each.attempt.id for each in ATTEMPTS.scan(store)] == ["a1"]

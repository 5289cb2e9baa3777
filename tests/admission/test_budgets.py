"""What counts against a budget, and what one that is used up says."""

from datetime import UTC, datetime

import pytest

from agent_dispatch.core.reasons import Reason
from agent_dispatch.core.spend import budgets
from agent_dispatch.core.spend.budgets import Spend
from agent_dispatch.core.spend.record import month_of
from tests.support.builders import NOW, entry, lane, policy, why

NOVEMBER = datetime(2026, 11, 1, tzinfo=UTC)


def test_spend_adds_up_without_a_rounding_error():
    assert Spend(1, 2, 3) + Spend(10, 20, 30) == Spend(11, 22, 33)
    assert sum([Spend(0.1)] * 10, Spend()).total == 1


@pytest.mark.parametrize(
    ("moment", "month"),
    [("2026-10-31T23:59:59Z", 10), ("2026-11-01T00:00Z", 11), ("2026-11-01T00:30+01:00", 10)],
)
def test_a_month_is_a_calendar_month_in_utc(moment, month):
    assert month_of(datetime.fromisoformat(moment)) == datetime(2026, month, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("at_work", "unpriced", "estimate", "spend"),
    [
        ([entry()], 2, None, Spend(unknown=3)),
        ([entry()], 2, 0, Spend()),
        ([entry()], 2, 10, Spend(expected=30)),
        ([entry(amount=4), entry(amount=12)], 0, 10, Spend(expected=6)),
    ],
)
def test_work_counts_as_its_estimate_less_what_it_has_reported(at_work, unpriced, estimate, spend):
    assert budgets.outstanding(at_work, unpriced, estimate) == spend


@pytest.mark.parametrize(
    ("spend", "limit", "message", "until"),
    [
        (Spend(30, 9.99), 40, None, None),
        (Spend(40), 40, "has spent $40 this month, and its limit is $40.", NOVEMBER),
        (Spend(1.5, unknown=1), 1, "has spent $1.50 this month, and its limit is $1.", NOVEMBER),
        (Spend(), 0, "has spent $0 this month, and its limit is $0.", None),
        (
            Spend(30, 10),
            40,
            "has spent $30 this month, work with no final cost counts as $10 more, and its limit is $40.",
            None,
        ),
        (
            Spend(unknown=2),
            40,
            "has a monthly limit of $40, and 2 task(s) whose cost is not known. The next waits for that figure. "
            "Or set the lane's `max_task_spend`, which then counts in its place.",
            None,
        ),
    ],
)
def test_only_money_that_is_spent_closes_the_gate_until_next_month(spend, limit, message, until):
    gate = budgets.monthly_gate("acme/app", Reason.MONTHLY_SPEND_LIMIT, spend, limit, "USD", NOW)
    assert gate == (message and why("monthly_spend_limit", f"acme/app {message}", until))


@pytest.mark.parametrize(
    ("allowed", "message"),
    [
        (None, None),
        (("Jules",), None),
        (("cursor", "devin"), "This repository may not use lane jules. Its `allowed_lanes` are cursor, devin."),
    ],
)
def test_a_repository_keeps_to_its_lanes(allowed, message):
    assert budgets.allowed_gate(lane(), policy(allowed_lanes=allowed)) == (message and why("lane_not_allowed", message))

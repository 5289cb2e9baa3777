"""What counts against a budget, and what one that is used up says."""

from datetime import UTC, datetime

import pytest

from agent_dispatch.core.attempt.record import Charge
from agent_dispatch.core.reasons import Reason
from agent_dispatch.core.spend import budgets
from agent_dispatch.core.spend.budgets import Spend
from tests.support.builders import NOW, ago, attempt, lane, policy, session_ref, why
from tests.support.pull_builders import in_review, round_

IDLE = session_ref("AWAITING_USER_FEEDBACK")
NOVEMBER = datetime(2026, 11, 1, tzinfo=UTC)


def test_spend_adds_up_without_a_rounding_error():
    assert Spend(1, 2, 3) + Spend(10, 20, 30) == Spend(11, 22, 33)
    assert sum([Spend(0.1)] * 10, Spend()).total == 1


@pytest.mark.parametrize(
    ("moment", "month"),
    [("2026-10-31T23:59:59Z", 10), ("2026-11-01T00:00Z", 11), ("2026-11-01T00:30+01:00", 10)],
)
def test_a_month_is_a_calendar_month_in_utc(moment, month):
    assert budgets.month_of(datetime.fromisoformat(moment)) == datetime(2026, month, 1, tzinfo=UTC)


@pytest.mark.parametrize(("days_ago", "month"), [((), 8), ((2,), 9), ((3, 2, 0), 10)])
def test_an_attempt_belongs_to_the_month_of_its_last_charge(days_ago, month):
    charged = attempt(began_at=ago(days=40), charges=tuple(Charge(ago(days=days), 1) for days in days_ago))
    assert budgets.charged_month(charged) == datetime(2026, month, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("work", "minutes", "lacks_figure"),
    [
        (attempt("reserved"), 1, False),
        (attempt("starting"), 10, False),
        (attempt("rejected", started_at=None), None, False),
        (attempt("needs_attention", session=None), None, True),
        (attempt(), 10, False),
        (attempt(session=IDLE, spend=1), 10, False),
        (attempt("in_review"), None, True),
        (attempt("in_review", spend=0), None, False),
        (attempt("in_review", session=IDLE), 10, False),
        (attempt("in_review", session=IDLE, spend=0), None, False),
        (attempt("in_review", session=session_ref(), spend=1), 10, False),
        (in_review(round_()), 4, True),
        (in_review(round_(), facts={"spend": 1}), 4, False),
    ],
)
def test_work_counts_while_it_may_cost_more_or_ended_with_no_cost(work, minutes, lacks_figure):
    assert budgets.at_work_since(work) == (minutes and ago(minutes=minutes))
    assert budgets.lacks_figure(work) is lacks_figure


@pytest.mark.parametrize(
    ("at_work", "without_figure", "estimate", "spend"),
    [
        ([attempt()], 2, None, Spend(unknown=3)),
        ([attempt()], 2, 0, Spend()),
        ([attempt()], 2, 10, Spend(expected=30)),
        ([attempt(spend=4), attempt(spend=12)], 0, 10, Spend(expected=6)),
        ([in_review(round_(spend=1), facts={"spend": 9})], 0, 10, Spend(expected=9)),
    ],
)
def test_work_counts_as_its_estimate_less_what_it_has_reported(at_work, without_figure, estimate, spend):
    assert budgets.outstanding(at_work, without_figure, estimate) == spend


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


@pytest.mark.parametrize(("starts", "message"), [(2, None), (3, "acme/app has made 3 of 3 starts in 24 hours.")])
def test_a_repository_keeps_to_its_daily_starts(starts, message):
    assert budgets.starts_gate("acme/app", starts, 3) == (message and why("repository_daily_limit", message))

"""What a model's error means. The wording is that of the programs, or of public reports."""

from datetime import UTC, datetime

import pytest

from agent_dispatch.runner.agents.faults import fault_in, reset_time

NOW = datetime(2026, 12, 31, 16, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("status", "error", "fault"),
    [
        (400, "API key not valid. Please pass a valid API key.", "bad_key"),
        (403, "Your organization has disabled Claude subscription access", "bad_key"),
        (403, "OAuth token has been revoked", "bad_key"),
        (402, "Payment required", "no_credit"),
        (429, "You exceeded your current quota, please check your plan and billing details.", "no_credit"),
        (429, "You have no credits remaining", "no_credit"),
        (429, "You've hit your monthly spend limit.", "no_credit"),
        (400, "You have reached your specified API usage limits.", "no_credit"),
        (429, "You've hit your weekly limit · resets Jan 3", "usage_limit"),
        (429, "You've hit your limit · resets 3pm (UTC)", "usage_limit"),
        (None, "You've hit your usage limit. Try again in 3 days.", "usage_limit"),
        (429, "5-hour limit reached ∙ resets 2am", "usage_limit"),
        (429, "You have exhausted your capacity on this model. Your quota will reset after 2h3m.", "usage_limit"),
        (429, "You've hit your rate limit.", "overloaded"),
        (429, "Please check your plan and billing details.\nPlease retry in 20s.", "overloaded"),
        (529, "Overloaded", "overloaded"),
        (None, "exceeded retry limit, last status: 429 Too Many Requests", "overloaded"),
        (400, "prompt is too long: 401234 tokens", None),
        (404, "There is no such model.", None),
    ],
)
def test_the_fault_is_named(status, error, fault):
    assert fault_in(error, status) == fault


@pytest.mark.parametrize(
    ("words", "moment"),
    [
        ("resets Jan 3", "2027-01-03 00:00"),
        ("resets Jan 3, 5pm (UTC)", "2027-01-03 17:00"),
        ("resets Dec 31 at 11:30pm (UTC)", "2026-12-31 23:30"),
        ("resets 5pm", "2026-12-31 17:00"),
        ("resets 12am (UTC)", "2027-01-01 00:00"),
        ("resets 12:50pm (America/Los_Angeles)", "2026-12-31 20:50"),
        ("resets 3pm (Asia/Tokyo)", "2027-01-01 06:00"),
        ("or try again at Jan 3rd, 2027 5:07 PM.", "2027-01-03 17:07"),
        ("Try again in 3 days 2 hours 5 minutes.", "2027-01-03 18:35"),
        ("Your quota will reset after 2h3m10s.", "2026-12-31 18:33:10"),
        ("Claude AI usage limit reached|1798740000", "2026-12-31 18:00"),
        *[(vague, None) for vague in ("resets soon", "resets Feb 30", "resets 3pm (Nowhere/Town)", "try again later")],
    ],
)
def test_the_time_of_the_reset_is_read(words, moment):
    assert reset_time(f"You've hit your limit · {words}", NOW) == (moment and datetime.fromisoformat(f"{moment}Z"))

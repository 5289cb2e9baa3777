"""How a call that failed waits for its next try."""

from datetime import timedelta

import pytest

from agent_dispatch.core.issue.backoff import must_wait, set_back
from tests.support.builders import NOW, backoff, later


@pytest.mark.parametrize(
    ("earlier", "waits"),
    [(backoff(), True), (backoff(until=NOW), False), (backoff(digest="what it wrote before"), False), (None, False)],
)
def test_an_effect_waits_until_its_time_unless_it_has_changed(earlier, waits):
    assert must_wait(earlier, "d", NOW) is waits


@pytest.mark.parametrize(
    ("permanent", "failures", "minutes", "parked"),
    [
        (False, 1, 0, False),
        (False, 2, 1, False),
        (False, 3, 2, False),
        (False, 5, 8, False),
        (False, 6, 15, False),
        (False, 100_000, 15, False),
        (True, 1, 0, False),
        (True, 2, 15, False),
        (True, 3, 60, True),
        (True, 5, 960, True),
        (True, 6, 1440, True),
        (True, 100_000, 1440, True),
    ],
)
def test_the_wait_grows_to_a_limit_and_only_a_permanent_refusal_is_parked(permanent, failures, minutes, parked):
    earlier = backoff(failures=failures - 1, digest="old", message="Old.") if failures > 1 else None
    assert set_back(earlier, "d", "No.", NOW, permanent=permanent) == backoff(
        failures=failures, until=NOW + timedelta(minutes=minutes), parked=parked
    )


def test_a_failure_that_is_not_to_be_tried_at_once_counts_as_the_second():
    assert set_back(None, "d", "No.", NOW, permanent=False, at_once=False) == backoff(
        failures=2, until=later(minutes=1)
    )

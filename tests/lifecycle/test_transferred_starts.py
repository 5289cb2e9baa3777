"""An issue that was transferred while it was being started may have an agent already."""

import pytest

from agent_dispatch.core.session.on_other_sessions import hold_for_origin
from tests.support.builders import NOW, attempt, record, why

ORIGIN = (record(attempt("starting"), repository="acme/old"),)


def test_it_is_held_and_its_origin_is_named():
    held = hold_for_origin(record(), ORIGIN, "new", NOW).attempt
    message = "It was transferred from acme/old while it was being started there, so an agent may have it."
    assert (held.id, held.began_at, held.is_quarantined, held.why) == ("new", NOW, True, why("transferred", message))


@pytest.mark.parametrize(
    ("before", "unconfirmed"),
    [(record(), ()), (record(open=False), ORIGIN), (record(attempt()), ORIGIN), (record(retried_at=NOW), ORIGIN)],
)
def test_one_that_is_closed_under_way_or_retried_is_not(before, unconfirmed):
    assert hold_for_origin(before, unconfirmed, "new", NOW) == before

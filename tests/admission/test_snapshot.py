"""What is kept of a session, and how far a listing must be read."""

import pytest

from agent_dispatch.core.session import snapshot
from agent_dispatch.core.session.marker import Marker
from agent_dispatch.core.session.snapshot import Depth
from tests.support.builders import JULES, NOW, PULL, ago, later, session, session_record

THEN = ago(minutes=10)
LIVE, OVER, UNMARKED = {}, {"live": False, "state": "COMPLETED"}, {"subject": None, "attempt_id": None}
DELIVERED = {"live": False, "active_at": NOW}


@pytest.mark.parametrize(
    ("facts", "kept"),
    [
        ({"marker": Marker("Acme/App", 7, "a1")}, {}),
        ({"updated_at": NOW, "pull_request_urls": (PULL,)}, UNMARKED | {"active_at": NOW, "live": False}),
        ({"created_at": None}, UNMARKED | {"created_at": NOW, "active_at": NOW}),
    ],
)
def test_a_session_is_kept_with_its_marker_and_whether_it_holds_a_slot(facts, kept):
    assert snapshot.to_record(session(**facts), JULES, NOW) == session_record(**kept)


@pytest.mark.parametrize(
    ("woken_seconds", "facts", "waking"),
    [
        (None, {}, False),
        (900, {}, True),
        (901, {}, False),
        (60, {"alive": True}, False),
        (60, {"updated_at": ago(seconds=55)}, True),
        (60, {"updated_at": ago(seconds=54)}, False),
    ],
)
def test_a_session_that_was_sent_a_message_is_at_work_until_its_provider_catches_up(woken_seconds, facts, waking):
    shown = session("COMPLETED", note="Done.", ending="e1", **facts)
    stored = woken_seconds and session_record(woken_at=ago(seconds=woken_seconds))
    awake = session(waking=True, updated_at=shown.updated_at)
    assert snapshot.as_woken(stored, shown, NOW) == (awake if waking else shown)


@pytest.mark.parametrize(
    ("stored", "shown", "how", "kept"),
    [
        pytest.param(LIVE, {"active_at": NOW}, {}, LIVE, id="activity alone is not written"),
        pytest.param(LIVE, OVER, {}, OVER, id="an end"),
        pytest.param(OVER, LIVE, {}, OVER, id="a listed state that sticks"),
        pytest.param(OVER, LIVE, {"by_id": True}, LIVE, id="a read by id"),
        pytest.param(OVER, {"active_at": NOW}, {}, {"active_at": NOW, "revived": True}, id="news in a listing"),
        pytest.param(
            OVER, DELIVERED, {"by_id": True}, {"active_at": NOW, "revived": True}, id="at work after delivery"
        ),
        pytest.param(LIVE, DELIVERED, {"by_id": True}, DELIVERED, id="a delivery"),
        pytest.param({"revived": True}, {"live": False}, {}, {"revived": True}, id="still revived"),
        pytest.param({"revived": True}, OVER, {}, OVER, id="ended again"),
        pytest.param(
            {"revived": True},
            {"live": False, "active_at": ago(hours=6)},
            {},
            {"live": False, "active_at": ago(hours=6)},
            id="stuck",
        ),
        pytest.param(
            {"revived": True, "woken_at": NOW}, OVER, {"waking": True}, {"revived": True, "woken_at": NOW}, id="waking"
        ),
        pytest.param({"woken_at": NOW, "unreadable_since": NOW}, LIVE, {}, LIVE, id="seen at work"),
        pytest.param(UNMARKED, LIVE, {}, LIVE, id="its marker is learnt"),
        pytest.param(LIVE, OVER | UNMARKED, {}, OVER, id="and not forgotten"),
        pytest.param(LIVE, {"active_at": NOW}, {"idle_minutes": 100}, LIVE, id="a tenth of the idle time"),
        pytest.param(LIVE, {"active_at": NOW}, {"idle_minutes": 99}, {"active_at": NOW}, id="more than that"),
        pytest.param(OVER, OVER | {"active_at": NOW}, {"idle_minutes": 99}, OVER, id="but not once it is over"),
    ],
)
def test_a_stored_session_changes_only_where_a_budget_or_a_search_depends_on_it(stored, shown, how, kept):
    how = {"idle_minutes": None, "by_id": False, "now": NOW} | how
    assert snapshot.merge(session_record(**stored), session_record(**shown), **how) == session_record(**kept)


def test_a_woken_session_holds_a_slot_at_once():
    assert snapshot.woken(session_record(live=False), NOW) == session_record(revived=True, woken_at=NOW, active_at=NOW)


@pytest.mark.parametrize(("since", "live"), [(None, True), (ago(seconds=2699), True), (ago(minutes=45), False)])
def test_a_session_that_cannot_be_read_holds_its_slot_for_45_minutes(since, live):
    after = snapshot.unreadable(session_record(unreadable_since=since), NOW)
    assert after == session_record(unreadable_since=since or NOW, live=live)


@pytest.mark.parametrize(
    ("created_at", "watermark", "new"),
    [(None, None, True), (None, NOW, False), (later(microseconds=999_999), NOW, False), (later(seconds=1), NOW, True)],
)
def test_a_session_is_new_from_the_second_after_the_watermark(created_at, watermark, new):
    assert snapshot.is_new(session(created_at=created_at), watermark) is new


@pytest.mark.parametrize(
    ("ages", "watermark", "covers"),
    [
        ([], NOW, False),
        ([0, 600], NOW, False),
        ([0, 601], NOW, True),
        ([0, 601], None, False),
        ([601, 541], NOW, True),
        ([601, 540, 700], NOW, False),
        ([-1] + [0] * 49, NOW, False),
        ([0] * 50, NOW, True),
    ],
)
def test_an_ordered_listing_is_read_ten_minutes_or_fifty_rows_past_the_watermark(ages, watermark, covers):
    depth = Depth(ordered=True)
    for age in ages:
        depth = depth.after([session(created_at=None), session(created_at=ago(seconds=age))], watermark)
    assert depth.covers(watermark) is covers

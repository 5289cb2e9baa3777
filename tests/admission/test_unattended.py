"""What holds back an issue that would start without approval."""

from dataclasses import replace

import pytest

from agent_dispatch.core.issue import unattended
from agent_dispatch.core.lane.record import ScanCursor
from agent_dispatch.core.model.repository_record import IssueScan, JudgedEarlier
from agent_dispatch.core.routing.router import ROUTER_VERSION
from tests.support.builders import NOW, ago, attempt, edit, issue, later, policy, record, repository, why

APPROVE = "A maintainer can add the label `ready`"
LISTED, JUST_AFTER = ago(seconds=61), ago(seconds=60)


def recent(count):
    return {str(number): "digest" for number in range(1, count + 1)}


def twin(number, **facts):
    return replace(record(open=True), number=number, **facts)


@pytest.mark.parametrize(
    ("scan", "before", "up_to"),
    [
        (IssueScan(), NOW, 0),
        (IssueScan(since=LISTED, recent=recent(50)), JUST_AFTER, 50),
        (IssueScan(since=LISTED, recent=recent(51)), NOW, 51),
        (IssueScan(since=ago(hours=1), full_at=LISTED), JUST_AFTER, 0),
        (IssueScan(since=ago(days=8)), ago(days=7, seconds=-1), 0),
        (IssueScan(since=LISTED, changes=ScanCursor(began_at=LISTED)), NOW, 0),
        (IssueScan(since=LISTED, full=ScanCursor(began_at=LISTED)), NOW, 0),
    ],
)
def test_an_upgrade_notes_once_how_far_the_old_router_may_have_read(scan, before, up_to):
    upgraded = repository(scan=scan, router_version=ROUTER_VERSION, judged_earlier=JudgedEarlier(before, up_to))
    assert unattended.with_this_router(repository(scan=scan), NOW) == upgraded
    assert unattended.with_this_router(upgraded, later(days=1)) == upgraded


@pytest.mark.parametrize(
    ("labels", "judged", "declined"),
    [
        ([], None, False),
        ([], JudgedEarlier(LISTED, 6), False),
        ([], JudgedEarlier(JUST_AFTER, 6), True),
        ([], JudgedEarlier(LISTED, 7), True),
        (["eligible"], JudgedEarlier(JUST_AFTER, 7), False),
    ],
)
def test_what_the_old_router_saw_and_did_not_queue_was_declined(labels, judged, declined):
    seen = issue(labels, number=7, created_at=LISTED)
    assert unattended.declined_earlier(seen, repository(judged_earlier=judged), policy()) is declined


@pytest.mark.parametrize(
    ("twins", "number"),
    [
        ([twin(7, attempt=attempt()), twin(8)], None),
        ([twin(6), twin(5)], 5),
        ([twin(4, open=False), twin(5, duplicate_of=4), twin(6)], 6),
        ([twin(5), twin(9, attempt=attempt()), twin(8, attempt=attempt())], 8),
    ],
)
def test_the_original_is_the_open_issue_that_an_agent_has_or_else_the_oldest(twins, number):
    assert unattended.original(7, twins) == number


@pytest.mark.parametrize(("original", "skip", "held"), [(5, True, True), (5, False, False), (None, True, False)])
def test_a_duplicate_waits_for_approval(original, skip, held):
    found = unattended.hold(record(duplicate_of=original), issue(), policy(automatic_skip_duplicates=skip), NOW)
    assert found == (why("duplicate_issue", f"It has the same title and body as #5. {APPROVE}.") if held else None)


@pytest.mark.parametrize(
    ("facts", "delay", "retried_at", "held"),
    [
        ({"created_at": ago(minutes=9)}, 10, None, True),
        ({"created_at": ago(minutes=10)}, 10, None, False),
        ({"created_at": later(seconds=1)}, 0, None, False),
        ({"edits": (edit(at=ago(minutes=9)), edit())}, 10, None, True),
        ({"edits": (edit(at=ago(minutes=9)),)}, 10, ago(minutes=9, seconds=1), True),
        ({"edits": (edit(at=ago(minutes=9)),)}, 10, ago(minutes=9), False),
    ],
)
def test_an_issue_waits_after_its_last_change_unless_it_was_retried_since(facts, delay, retried_at, held):
    message = f"It waits until 2026-10-01 12:01 UTC, in case its author is still writing. {APPROVE} to start it now."
    found = unattended.hold(record(retried_at=retried_at), issue(**facts), policy(automatic_delay_minutes=delay), NOW)
    assert found == (why("delayed", message, later(minutes=1)) if held else None)

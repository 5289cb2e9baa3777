"""What holds back an issue that would start without approval."""

import pytest

from agent_dispatch.core.issue import unattended
from agent_dispatch.core.model.repository_record import IssueRange
from tests.support.builders import NOW, ago, attempt, edit, having, issue, later, policy, record, repository, why

APPROVE = "A maintainer can add the label `ready`"
LISTED, JUST_AFTER = ago(seconds=61), ago(seconds=60)


def twin(number, **facts):
    return having(record(open=True), number=number, **facts)


@pytest.mark.parametrize(
    ("labels", "judged", "declined"),
    [
        ([], None, False),
        ([], IssueRange(LISTED, 6), False),
        ([], IssueRange(JUST_AFTER, 6), True),
        ([], IssueRange(LISTED, 7), True),
        (["eligible"], IssueRange(JUST_AFTER, 7), False),
    ],
)
def test_what_the_old_router_saw_and_did_not_queue_was_declined(labels, judged, declined):
    seen = issue(labels, number=7, created_at=LISTED)
    assert unattended.is_passed_over(seen, repository(passed_over=judged), policy()) is declined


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

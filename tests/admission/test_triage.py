"""Which listed issues need a fresh read."""

import pytest

from agent_dispatch.core.issue import triage
from agent_dispatch.core.model.repository_record import IssueScan
from tests.support.builders import ago, attempt, issue, policy, record, repository, view


@pytest.mark.parametrize(
    ("seen", "relabel", "bulk", "todo"),
    [
        (issue(["bug"]), False, True, None),
        (issue(["ready"], open=False), True, False, None),
        *((issue([label]), True, True, "look") for label in ("ready", "dispatched", "attention", "legacy")),
        (issue(["eligible"]), False, True, "look"),
        (issue(["eligible"]), True, True, "route"),
        (issue([]), True, False, "look"),
    ],
)
def test_an_issue_is_read_for_a_label_of_ours_and_relabelling_in_bulk_is_rationed(seen, relabel, bulk, todo):
    assert triage.needed(seen, repository(), policy(), relabel=relabel, bulk=bulk) == todo


@pytest.mark.parametrize(
    ("comments", "commands_since", "listed_since", "todo"),
    [(1, 10, None, "look"), (0, 10, None, None), (1, 9, None, None), (1, 30, 19, None), (1, 9, 30, None)],
)
def test_an_issue_that_may_hold_a_new_command_is_read(comments, commands_since, listed_since, todo):
    scan = IssueScan(since=listed_since and ago(minutes=listed_since))
    known = repository(commands_since=ago(minutes=commands_since), scan=scan)
    seen = issue([], comment_count=comments, updated_at=ago(minutes=20))
    assert triage.needed(seen, known, policy(), relabel=False, bulk=False) == todo


@pytest.mark.parametrize(("age", "bulk", "todo"), [(5, False, "look"), (5, True, None), (15, False, None)])
def test_an_issue_opened_since_the_first_run_is_read_unless_many_come_at_once(age, bulk, todo):
    known = repository(first_seen_at=ago(minutes=10), commands_since=ago(minutes=10))
    assert triage.needed(issue([], created_at=ago(minutes=age)), known, policy(), relabel=False, bulk=bulk) == todo


def test_an_issue_that_has_not_changed_is_not_marked():
    stored = record(digest=issue().digest("salt"))
    assert triage.mark(stored, issue(), "look", "salt", policy()) == stored
    assert triage.mark(stored, issue(), "look", "another policy", policy()).todo == "look"


@pytest.mark.parametrize(
    ("stored", "asked", "todo"),
    [
        (record(), "route", "route"),
        (record(), None, "look"),
        (record(queue="T1"), "route", "look"),
        (record(attempt()), "route", "look"),
    ],
)
def test_work_that_is_queued_or_under_way_is_never_rationed(stored, asked, todo):
    after = triage.mark(stored, issue(), asked, "salt", policy())
    assert (after.todo, after.rank) == (todo, 7)


@pytest.mark.parametrize(
    ("stored", "seen", "holds"),
    [
        (record(), issue(["dispatched"]), True),
        (record(), issue(["legacy"]), True),
        (record(), issue(["attention"]), False),
        (record(), issue(["dispatched"], open=False), False),
        (record(attempt()), issue(["dispatched"]), False),
        (record(view=view(clearing=True)), issue(["dispatched"]), False),
        (record(held_by_label=True), issue([]), True),
    ],
)
def test_a_label_that_no_attempt_explains_holds_a_review_slot_before_the_read(stored, seen, holds):
    assert triage.mark(stored, seen, "look", "salt", policy()).held_by_label is holds

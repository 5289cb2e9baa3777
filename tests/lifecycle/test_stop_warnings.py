"""What people did during a run that speaks for stopping its agent."""

from dataclasses import replace

import pytest

from agent_dispatch.core.attempt.record import StopWarning
from agent_dispatch.core.issue.next_start import Approval
from agent_dispatch.core.render.comment import stop_warning
from agent_dispatch.core.session import stop_warnings
from agent_dispatch.core.session.transitions import stop_if_alive
from agent_dispatch.store.migrations import format1_attempt
from tests.support.builders import NOW, PULL, actor, attempt, comment, issue, linked, policy, pull, record, session_ref

REMOVED, ANOTHER = "Its approval was removed.", f"Another pull request for it is open: {PULL}"
WARNING = StopWarning(REMOVED, can_cancel=True)
APPROVED, UNLABELLED, IDLE = attempt(approved=True), issue([]), session_ref("AWAITING_USER_FEEDBACK")


def closed_by(**facts):
    return issue(linked_pulls=(linked(**facts),))


@pytest.mark.parametrize(
    ("current", "seen", "words"),
    [
        (APPROVED, issue(), None),
        (APPROVED, UNLABELLED, REMOVED),
        (attempt(), UNLABELLED, None),
        (attempt(assignees=("a",)), issue(assignees=("a", "b", "c")), "It was assigned to b, c."),
        (attempt(assignees=("a",)), issue(assignees=("a",)), None),
        (attempt(assignees=None), issue(assignees=("a",)), None),
        (attempt(), closed_by(), ANOTHER),
        (attempt(pull_requests=(pull(url="elsewhere"),)), closed_by(), ANOTHER),
        (attempt(pull_requests=(pull(),)), closed_by(), None),
        (attempt(), closed_by(branch="agent-dispatch/7-a1"), None),
        (attempt(), closed_by(author=actor("helper[bot]")), None),
        (attempt(), closed_by(state="closed"), None),
        (replace(APPROVED, assignees=()), issue([], assignees=("a",)), f"{REMOVED} It was assigned to a."),
        (attempt(approved=True, session=IDLE), UNLABELLED, REMOVED),
        (attempt(approved=True, session=IDLE, pull_requests=(pull(),)), UNLABELLED, None),
        (attempt(approved=True, session=session_ref("FAILED")), UNLABELLED, None),
        (attempt(approved=True, session=None), UNLABELLED, None),
        (stop_if_alive(APPROVED), UNLABELLED, None),
        (APPROVED, issue([], open=False), None),
        (APPROVED, None, None),
        (None, UNLABELLED, None),
    ],
)
def test_what_people_did_is_news_while_the_agent_works(current, seen, words):
    assert stop_warnings.news(record(current), seen, policy()) == words


def test_an_approval_by_command_needs_no_label():
    stored = record(APPROVED, approval=Approval(actor("maintainer"), NOW, 1))
    assert stop_warnings.news(stored, issue([], comments=(comment("/agent start"),)), policy()) is None


@pytest.mark.parametrize(
    ("seen", "can_cancel", "warning"),
    [
        (UNLABELLED, True, WARNING),
        (UNLABELLED, False, StopWarning(REMOVED, can_cancel=False)),
        (issue(), True, None),
    ],
)
def test_the_warning_goes_with_its_cause(seen, can_cancel, warning):
    after = stop_warnings.note(
        record(replace(APPROVED, warning=StopWarning("Older.", True))), seen, policy(), can_cancel=can_cancel
    )
    assert after.attempt == replace(APPROVED, warning=warning)


@pytest.mark.parametrize(("can_cancel", "how"), [(True, "comment `/agent cancel`"), (False, "use its session's page")])
def test_it_says_how_to_stop_the_agent_and_is_migrated_from_that_sentence(can_cancel, how):
    sentence = f"{REMOVED} The agent still has it. To stop it, {how}."
    assert stop_warning(StopWarning(REMOVED, can_cancel)) == sentence
    migrated = format1_attempt.attempt({"state": "running", "warning": sentence}, NOW)
    assert migrated["warning"] == {"news": REMOVED, "can_cancel": can_cancel}


def test_an_issue_without_an_attempt_gets_no_warning():
    assert stop_warnings.note(record(), UNLABELLED, policy(), can_cancel=True) == record()


@pytest.mark.parametrize(
    ("warning", "seen", "unnoted"),
    [(None, issue(), False), (None, UNLABELLED, True), (WARNING, UNLABELLED, False), (WARNING, issue(), True)],
)
def test_a_warning_that_is_missing_or_outdated_is_noticed(warning, seen, unnoted):
    assert stop_warnings.is_unnoted(record(replace(APPROVED, warning=warning)), seen, policy()) is unnoted

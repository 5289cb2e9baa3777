"""What a restore resets, because it could otherwise act twice."""

import pytest

from agent_dispatch.core.issue.on_restore import revive_issue, revive_repository
from agent_dispatch.core.model.repository_record import IssueScan
from tests.support.builders import (
    CURSOR,
    JULES,
    NOW,
    ago,
    attempt,
    command,
    later,
    message,
    record,
    repository,
    search,
    state,
    view,
)

WEEK = later(days=7)


def test_a_repository_is_listed_afresh_and_takes_commands_from_the_next_second():
    backed_up = repository(fingerprint="f", scan=IssueScan(primed=True))
    assert revive_repository(backed_up, later(microseconds=999_999)) == repository(commands_since=later(seconds=1))


def test_what_was_known_of_labels_is_forgotten_and_what_was_known_of_comments_is_kept():
    kept = {"pending": True, "spent_event_id": "e1", "comment_id": 5, "told": ("n",)}
    marks = view(clearing=True, flagged_at=NOW, pending_label_removals=(NOW,), comment_digest="c", **kept)
    assert revive_issue(record(view=marks, digest="d"), [JULES], NOW) == record(view=view(**kept))


@pytest.mark.parametrize("facts", [{"command": command("reply")}, {"outbox": (message(),)}])
def test_a_request_is_answered_and_not_carried_out(facts):
    after = revive_issue(record(**facts), [], NOW)
    (answer,) = after.inbox.answers
    assert (after.request, answer.done, answer.at) == (None, False, NOW) and "restored from a backup" in answer.text


def test_a_reservation_may_have_been_sent_so_it_keeps_its_slot():
    after = revive_issue(record(attempt("reserved")), [], NOW)
    assert (state(after), after.attempt.timeline[-1].at) == (("starting", "create_unconfirmed"), NOW)
    assert after.sessions.searches == (search(sent_at=ago(minutes=1), until=WEEK),)


def test_every_lane_is_searched_for_a_later_attempt_and_earlier_searches_start_again():
    searches = (search(), search(attempt_id="restored"))
    assert revive_issue(record(attempt(), searches=searches), [JULES, CURSOR], NOW).sessions.searches == (
        search(until=WEEK),
        search(lane=JULES, attempt_id="restored", sent_at=NOW, until=WEEK, refused=True),
        search(lane=CURSOR, attempt_id="restored", sent_at=NOW, until=WEEK, refused=True),
    )


@pytest.mark.parametrize(
    ("stored", "todo"),
    [
        (record(attempt(lane=None)), "look"),
        (record(queue="T1"), "look"),
        (record(held_by_label=True), "look"),
        (record(todo="recheck"), "recheck"),
        (record(attempt("done"), open=False), None),
    ],
)
def test_an_open_issue_that_holds_or_wants_a_slot_is_read_again(stored, todo):
    after = revive_issue(stored, [JULES], NOW)
    assert (after.todo, after.sessions.searches) == (todo, ())

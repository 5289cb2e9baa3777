import pytest

from agent_dispatch.core.pull_request.on_progress import track
from agent_dispatch.core.session.observed import Capabilities
from tests.support.builders import NOW, ago, facts_of, later, policy, pull, record, search, session_ref
from tests.support.pull_builders import in_review, round_, shown, status

PUSHED = status(head="h2", committed_at=ago(minutes=2))
BY_A_PERSON = "A person has pushed to its branch."
NOTHING = ("unchanged", None)
ON_ACTIONS = {"capabilities": Capabilities(publishes_work=True)}
UNREAD = ("lost", "The session of round 1 cannot be read.")
UNCONFIRMED = ("lost", "Round 1 may not have reached the agent, and is not sent again.")
RUNS, CLOSED = ("running", None), {"pull_requests": (pull("closed"),)}


def after(attempt, read, **facts):
    return track(record(attempt, **facts), read, policy(), NOW).attempt


def ending(attempt):
    return attempt.follow_up.rounds[-1].state, attempt.follow_up.stopped


@pytest.mark.parametrize(
    ("facts", "read", "then"),
    [
        ({}, shown(PUSHED, "IN_PROGRESS"), RUNS),
        ({}, shown(None, "IN_PROGRESS", updated_at=ago(hours=6)), ("lost", "Round 1 has stalled.")),
        ({"unreadable_since": ago(minutes=59)}, shown(None, None), RUNS),
        ({"unreadable_since": ago(minutes=60)}, shown(None, None), UNREAD),
        ({}, shown(None, None), RUNS),
        ({}, shown(PUSHED, ending="unread"), RUNS),
        ({}, shown(PUSHED), ("pushed", None)),
        ({"outcome": "changed"}, shown(PUSHED, updated_at=ago(seconds=150)), ("pushed", None)),
        ({}, shown(PUSHED, updated_at=ago(seconds=151)), ("unchanged", BY_A_PERSON)),
        ({}, shown(PUSHED, "FAILED"), ("pushed", None)),
        ({}, shown(PUSHED, "FAILED", also=ON_ACTIONS), ("overtaken", BY_A_PERSON)),
        ({"outcome": "declined"}, shown(PUSHED, also=ON_ACTIONS), ("unchanged", BY_A_PERSON)),
        ({}, shown(updated_at=ago(seconds=59)), RUNS),
        ({"outcome": "changed"}, shown(updated_at=NOW), RUNS),
        ({}, shown(updated_at=ago(seconds=60)), NOTHING),
        ({}, shown(), NOTHING),
        ({"outcome": "question"}, shown(updated_at=NOW), ("asked", "Round 1 ended with a question.")),
        ({}, shown(None, "FAILED", updated_at=NOW), ("failed", "Round 1 failed.")),
        ({}, shown(None, "PAUSED"), ("failed", "Round 1 failed.")),
        ({}, shown(None, "FAILED", cancelled=True), ("cancelled", "Round 1 was cancelled.")),
        (CLOSED, shown(), ("cancelled", None)),
        (CLOSED, shown(PUSHED), ("pushed", BY_A_PERSON)),
        ({}, shown(also={"pull": None}), ("cancelled", None)),
    ],
)
def test_how_a_running_round_ends(facts, read, then):
    assert ending(after(in_review(round_(), facts=facts), read)) == then


@pytest.mark.parametrize("state", ["COMPLETED", "FAILED"])
def test_the_head_that_a_round_leaves_is_noted(state):
    noted = after(in_review(round_()), shown(PUSHED, state)).followed_pull
    assert (noted.head, noted.head_at) == ("h2", NOW)


def test_an_answer_ends_with_its_session_and_keeps_an_earlier_stop():
    answering = in_review(round_(head=None), stopped="Stopped.", facts={"pull_requests": ()})
    assert ending(after(answering, shown(also={"pull": None}))) == ("answered", "Stopped.")
    assert not after(answering, shown(None, "IN_PROGRESS")).is_stopping


@pytest.mark.parametrize(
    ("facts", "able", "stopping"),
    [(CLOSED, True, True), (CLOSED, False, False), ({}, True, False), ({"session_phase": "stopping"}, True, True)],
)
def test_a_round_whose_pull_request_has_closed_is_stopped(facts, able, stopping):
    assert (
        after(
            in_review(round_(), facts=facts | {"session": session_ref()}), shown(None, "IN_PROGRESS", able=able)
        ).is_stopping
        is stopping
    )


@pytest.mark.parametrize(
    ("live", "arrived", "searches", "then"),
    [
        (round_("sending", began_at=ago(minutes=59)), False, (), ("sending", None)),
        (round_("sending", began_at=ago(minutes=60)), False, (), UNCONFIRMED),
        (round_("refused", until=NOW), False, (), None),
        (round_("refused", until=later(seconds=1)), False, (), ("refused", None)),
        (round_("refused", until=NOW), None, (), ("refused", None)),
        (round_("refused", until=NOW), False, (search(bars_until=NOW),), ("refused", None)),
        (round_("refused", until=ago(minutes=60)), None, (), UNCONFIRMED),
    ],
)
def test_only_a_look_after_the_cool_down_gives_a_refused_round_back(live, arrived, searches, then):
    attempt = after(in_review(live), shown(also={"round_arrived": arrived}), searches=searches)
    assert (ending(attempt) if attempt.follow_up.rounds else None) == then


@pytest.mark.parametrize(
    ("known", "read", "stopped"),
    [
        ({}, shown(PUSHED, "IN_PROGRESS"), None),
        ({}, shown(PUSHED, updated_at=ago(minutes=1)), None),
        ({"head": None}, shown(PUSHED), None),
        ({"head": None}, shown(PUSHED, None), None),
        ({"stopped": "Stopped."}, shown(PUSHED, "IN_PROGRESS"), "Stopped."),
        ({}, shown(PUSHED), BY_A_PERSON),
        ({}, shown(PUSHED, None), BY_A_PERSON),
        ({"head": None}, shown(PUSHED, updated_at=ago(minutes=3)), BY_A_PERSON),
        ({"session_at": ago(minutes=1)}, shown(PUSHED, updated_at=ago(minutes=1)), BY_A_PERSON),
    ],
)
def test_a_push_is_the_agents_only_if_its_session_was_working(known, read, stopped):
    expected = {"stopped": stopped, "head": "h2", "head_at": NOW, "number": 9, "branch": "fix"}
    assert facts_of(after(in_review(**known), read), expected) == expected


@pytest.mark.parametrize(
    ("read", "changed_at", "session_at"),
    [
        (shown(updated_at=ago(minutes=9)), ago(minutes=5), ago(minutes=9)),
        (shown(None, None), ago(minutes=5), ago(minutes=9)),
        (shown(updated_at=NOW), NOW, NOW),
        (shown(status(fingerprint="f2"), None), NOW, ago(minutes=9)),
    ],
)
def test_progress_is_any_change_to_the_pull_request_or_the_session(read, changed_at, session_at):
    noted = after(in_review(session_at=ago(minutes=9)), read).followed_pull
    assert (noted.changed_at, noted.session_at) == (changed_at, session_at)

"""The states of a pull request and of a round, each as one table. Nothing changes them but the functions here."""

from dataclasses import replace
from datetime import datetime
from enum import StrEnum

from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.pull_request.record import PullState, RoundState
from agent_dispatch.core.state_table import StateTable


class PullTrigger(StrEnum):
    EXPECTED = "a check, its provider or GitHub is still at work"
    AGENTS_TURN = "a round is due or live"
    NOTHING_LEFT = "nothing stands before a review"
    NOT_JUDGED = "rounds are off"
    NEEDS_A_PERSON = "only a person can help"
    ROUND_GIVEN_BACK = "its round was not sent after all"
    LEFT_REVIEW = "closed, merged, or its attempt left review"


_P, _PT = PullState, PullTrigger
#: Anyone can push, review or run a check at any time, so each reading is judged afresh, whatever the last one found.
_ANY = tuple(PullState)
PULL_TABLE: StateTable[PullState, PullTrigger] = StateTable(
    "pull request",
    (_ANY, _PT.EXPECTED, _P.WAITING),
    (_ANY, _PT.AGENTS_TURN, _P.REVISING),
    (_ANY, _PT.NOTHING_LEFT, _P.READY),
    (_ANY, _PT.NOT_JUDGED, _P.UNCHECKED),
    (_ANY, _PT.NEEDS_A_PERSON, _P.STUCK),
    (_ANY, _PT.LEFT_REVIEW, _P.NOT_IN_REVIEW),
    ((_P.REVISING,), _PT.ROUND_GIVEN_BACK, _P.WAITING),
    ((_P.NOT_IN_REVIEW,), _PT.ROUND_GIVEN_BACK, _P.NOT_IN_REVIEW),
)


class RoundTrigger(StrEnum):
    ARRIVED = "confirmed or found"
    REFUSED = "refused"
    UNCONFIRMED = "not confirmed in time"
    STALLED = "its session stalls or cannot be read"
    PUSHED = "the agent pushed"
    NO_PUSH = "ended, and the agent pushed nothing"
    ASKED = "ended with a question"
    FAILED = "its session failed"
    OVERTAKEN = "the branch moved under it"
    ANSWERED = "ended, with no pull request to revise"
    CANCELLED = "cancelled, or its pull request closed"
    LIMIT_REACHED = "met a subscription's limit"
    NOT_PUBLISHED = "its work could not be pushed"
    PUBLISHING = "a retry publishes its work"
    WORK_GIVEN_UP = "a retry gives its work up"


_R, _RT = RoundState, RoundTrigger
#: A round begins as `sending`. One that turns out never to have been sent is forgotten: see `on_round.given_back`.
ROUND_TABLE: StateTable[RoundState, RoundTrigger] = StateTable(
    "round",
    ((_R.SENDING, _R.REFUSED, _R.LOST), _RT.ARRIVED, _R.RUNNING),
    ((_R.SENDING,), _RT.REFUSED, _R.REFUSED),
    ((_R.SENDING, _R.REFUSED), _RT.UNCONFIRMED, _R.LOST),
    ((_R.RUNNING,), _RT.STALLED, _R.LOST),
    ((_R.RUNNING,), _RT.PUSHED, _R.PUSHED),
    ((_R.RUNNING,), _RT.NO_PUSH, _R.UNCHANGED),
    ((_R.RUNNING,), _RT.ASKED, _R.ASKED),
    ((_R.RUNNING,), _RT.FAILED, _R.FAILED),
    ((_R.RUNNING,), _RT.OVERTAKEN, _R.OVERTAKEN),
    ((_R.RUNNING,), _RT.ANSWERED, _R.ANSWERED),
    ((_R.RUNNING,), _RT.CANCELLED, _R.CANCELLED),
    ((_R.RUNNING,), _RT.LIMIT_REACHED, _R.LIMITED),
    ((_R.RUNNING,), _RT.NOT_PUBLISHED, _R.UNPUBLISHED),
    ((_R.UNPUBLISHED,), _RT.PUBLISHING, _R.RUNNING),
    ((_R.UNPUBLISHED,), _RT.WORK_GIVEN_UP, _R.UNCHANGED),
)


def move_pull(attempt: Attempt, trigger: PullTrigger) -> Attempt:
    return attempt.with_followed_pull(state=PULL_TABLE.target(attempt.followed_pull.state, trigger))


def can_move_round(attempt: Attempt, trigger: RoundTrigger) -> bool:
    last = attempt.follow_up.last
    return last is not None and ROUND_TABLE.allows(last.state, trigger)


def move_round(attempt: Attempt, trigger: RoundTrigger, *, until: datetime | None = None) -> Attempt:
    """Only the last round can move. `until` ends the cool-down after a refusal."""
    *earlier, last = attempt.follow_up.rounds
    moved = replace(last, state=ROUND_TABLE.target(last.state, trigger), until=until)
    return attempt.following(rounds=(*earlier, moved))

"""What a dispatcher says while another serves its repository."""

import pytest

from agent_dispatch.core.claim import rules
from agent_dispatch.core.claim.record import Claim, ClaimState
from agent_dispatch.core.claim.rules import Sign
from tests.support.builders import NOW, later, why

ASKING = (
    "Another dispatcher has been serving this repository. Unless it answers by 2026-10-01 12:10 UTC, this one takes "
    "over. If it has stopped for good, delete the label `agent-dispatch:claim` on GitHub to end the wait."
)
STOOD_DOWN = (
    "Another dispatcher, with a store of its own, serves this repository, so this one has stood down. "
    "Stop one of them. To keep this one, then delete the label `agent-dispatch:claim` on GitHub."
)


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        (Claim(), None),
        (Claim(ClaimState.UNMARKED), None),
        (Claim(ClaimState.HELD, "me"), None),
        (Claim(ClaimState.ASKING, asked_at=NOW), why("other_dispatcher", ASKING, later(minutes=10))),
        (Claim(ClaimState.STOOD_DOWN), why("other_dispatcher", STOOD_DOWN)),
    ],
)
def test_why_it_leaves_the_repository_alone(claim, reason):
    assert rules.why_not(claim) == reason


def test_a_claim_is_held_under_a_name():
    assert rules.held("me") == Claim(ClaimState.HELD, "me")


@pytest.mark.parametrize(
    ("sign", "description"),
    [(Sign("a1"), "Served by dispatcher a1."), (Sign("a1", "b2"), "Served by dispatcher a1. b2 asks to take over.")],
)
def test_the_labels_description(sign, description):
    assert (str(sign), Sign.read(description)) == (description, sign)

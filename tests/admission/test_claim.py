"""Which of two dispatchers serves a repository."""

import pytest

from agent_dispatch.core.claim import rules
from agent_dispatch.core.claim.record import Claim, ClaimState
from agent_dispatch.core.claim.rules import Sign, held
from tests.support.builders import NOW, ago

UNMARKED, DOWN = Claim(ClaimState.UNMARKED), Claim(ClaimState.STOOD_DOWN)


def asked(**when):
    return Claim(ClaimState.ASKING, asked_at=ago(**when))


@pytest.mark.parametrize(
    ("before", "sign", "after", "written"),
    [
        (Claim(), None, Claim(), None),
        (UNMARKED, None, UNMARKED, None),
        (DOWN, None, held("me"), Sign("me")),
        (Claim(), Sign(None), held("me"), Sign("me")),
        (Claim(), Sign("me"), held("me"), None),
        (held("me"), Sign("me", "other"), held("me"), Sign("me")),
        (held("before_the_move"), Sign("before_the_move"), held("me"), Sign("me")),
        (held("me"), Sign("other"), DOWN, None),
        (DOWN, Sign("other"), DOWN, None),
        (Claim(), Sign("other"), asked(seconds=0), Sign("other", "me")),
        (UNMARKED, Sign("other"), asked(seconds=0), Sign("other", "me")),
        (asked(seconds=59), Sign("other"), asked(seconds=59), None),
        (asked(seconds=60), Sign("other"), DOWN, None),
        (asked(minutes=10), Sign("other", "third"), DOWN, None),
        (asked(seconds=599), Sign("other", "me"), asked(seconds=599), None),
        (asked(minutes=10), Sign("other", "me"), held("me"), Sign("me")),
    ],
)
def test_the_label_decides(before, sign, after, written):
    assert rules.judge(before, sign, "me", NOW) == (after, written)


def test_a_description_is_read_back_and_fits_on_github():
    sign = Sign("0123456789", "abcdef0123")
    assert Sign.read(str(sign)) == sign and len(str(sign)) <= 100
    assert Sign.read("What a person wrote there") == Sign(None)


@pytest.mark.parametrize(
    ("before", "after", "since"),
    [
        (Claim(), held("me"), ago(days=1)),
        (asked(minutes=2), DOWN, ago(days=1)),
        (asked(minutes=10), held("me"), ago(minutes=10)),
        (DOWN, held("me"), NOW),
    ],
)
def test_commands_that_the_other_may_have_carried_out_are_passed_over(before, after, since):
    assert rules.commands_since(before, after, ago(days=1), NOW) == since

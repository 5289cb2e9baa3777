"""What maintainers have said for an issue's next start, and what an ended attempt hands on to it."""

from dataclasses import replace

import pytest

from agent_dispatch.core.issue import start_instructions
from agent_dispatch.core.issue.next_start import Ending, StartInstruction
from agent_dispatch.core.pull_request.record import Instruction
from tests.support.builders import attempt, command, comment, issue, policy, pull, record

BRIEF, OTHER = StartInstruction("maintainer", "Be brief.", 5), StartInstruction("triager", "Add a test.", 6)
WRITTEN = comment("/agent start Be brief.", id=5)


@pytest.mark.parametrize(
    ("before", "facts", "after"),
    [
        ((OTHER,), {}, (OTHER, BRIEF)),
        ((OTHER,), {"text": ""}, (OTHER,)),
        ((), {"typed_in": "pull_request"}, (replace(BRIEF, comment_id=None),)),
        pytest.param((BRIEF, OTHER), {}, (BRIEF, OTHER), id="the same command again"),
        pytest.param((replace(BRIEF, comment_id=1), OTHER), {}, (OTHER, BRIEF), id="the same words again"),
    ],
)
def test_a_commands_text_is_kept_once(before, facts, after):
    asked = command("retry", **{"text": "Be brief.", "comment_id": 5} | facts)
    assert start_instructions.keep(record(instructions=before), asked) == record(instructions=after)


@pytest.mark.parametrize(
    ("lengths", "dropped"), [([], 0), ([1, 19_999], 0), ([1, 20_000], 1), ([1, 2, 19_999, 1], 2), ([20_001], 0)]
)
def test_past_the_limit_the_oldest_texts_are_dropped_and_never_the_newest(lengths, dropped):
    given = tuple(StartInstruction("maintainer", "x" * length) for length in lengths)
    words = f"The oldest {dropped} instruction(s) are dropped: a start takes 20,000 characters of them."
    expected = (record(instructions=given[dropped:]), words if dropped else "")
    assert start_instructions.within_limit(record(instructions=given)) == expected


@pytest.mark.parametrize(
    ("current", "ending"),
    [
        (None, None),
        (attempt("starting"), None),
        (attempt("needs_attention"), Ending("Because.")),
        (attempt("needs_attention", note="x" * 3001), Ending("Because.", "x" * 3000)),
        (
            attempt("done", pull_requests=tuple(pull("closed", url) for url in "abcd")),
            Ending(
                "Because. Its pull request: a (closed). Its pull request: b (closed). Its pull request: c (closed)."
            ),
        ),
    ],
)
def test_an_attempt_that_had_a_session_hands_on_why_it_ended(current, ending):
    assert start_instructions.hand_on(record(current)) == record(current, last_ending=ending)


def test_answers_and_text_that_no_round_has_sent_are_handed_on():
    texts = (Instruction("1", "a", "Sent."), Instruction("2", "b", "Both.", "Which?"), Instruction("3", "c", "Unsent."))
    after = start_instructions.hand_on(
        record(attempt().following(instructions=texts, spent=("1", "2")), instructions=(BRIEF,))
    )
    assert after.next_start.instructions == (
        BRIEF,
        StartInstruction("b", "Both.", question="Which?"),
        StartInstruction("c", "Unsent."),
    )


def edited(body):
    return {"comments": (comment(body, id=5, edited=True),)}


@pytest.mark.parametrize(
    ("facts", "text"),
    [
        pytest.param({"comments": (WRITTEN,)}, "Be brief.", id="unchanged"),
        pytest.param({"comments": (comment("Hi.", id=6),), "comment_count": 101}, "Be brief.", id="out of sight"),
        pytest.param({}, None, id="deleted"),
        pytest.param({"comments": (replace(WRITTEN, hidden=True),)}, None, id="hidden"),
        (edited("/agent start Be thorough."), "Be thorough."),
        (edited("/agent retry cursor\nBe thorough."), "Be thorough."),
        (edited("/agent start"), None),
        (edited("Never mind."), None),
    ],
)
def test_a_text_follows_its_comment(facts, text):
    unbound = replace(OTHER, comment_id=None)
    found = start_instructions.current(record(instructions=(unbound, BRIEF)), issue(**facts), policy())
    assert found == ([unbound, replace(BRIEF, text=text)] if text else [unbound])

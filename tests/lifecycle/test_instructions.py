"""The texts of `/agent revise` and `/agent reply`, and what is said to be left out of a round."""

from dataclasses import replace

import pytest

from agent_dispatch.core.attempt import on_start
from agent_dispatch.core.pull_request import instructions
from tests.lifecycle.thread_builders import RULES, remark, thread
from tests.support.builders import NOW, actor, ago, attempt, command, comment, issue, record
from tests.support.pull_builders import ASKED, check, in_review, review, round_, status

RED, BY_A_BOT = status(check("failed")), status(reviews=(review(by="rabbit[bot]"),))


@pytest.mark.parametrize(
    ("before", "pull", "rules", "is_open"),
    [
        (in_review(), status(), None, False),
        (in_review(instructions=(ASKED,)), None, None, False),
        (in_review(instructions=(ASKED,)), status(), None, True),
        (in_review(spent=("threads:1",)), status(threads=(thread(),)), None, True),
        (in_review(), status(threads=(thread(resolved=True),)), None, False),
        (in_review(), RED, None, True),
        (in_review(round_("unchanged")), RED, None, False),
        (in_review(round_("failed")), RED, None, True),
        (in_review(), status(reviews=(review(objection="No."),)), None, False),
        (in_review(), BY_A_BOT, None, False),
        (in_review(), BY_A_BOT, RULES, True),
    ],
)
def test_a_bare_revise_needs_something_open(before, pull, rules, is_open):
    assert instructions.is_anything_open(before, pull, rules) is is_open


def edited(body, **facts):
    return remark(5, body, **{"edited": True, "editor": actor("maintainer")} | facts)


@pytest.mark.parametrize(
    ("written", "text"),
    [
        (edited("/agent revise Use a list."), "Use a list."),
        (edited("/agent reply Yes."), "Yes."),
        (edited("/agent revise " + "x" * 20_000), "x" * 20_000),
        (edited("/agent revise " + "x" * 20_001), ASKED.text),
        (edited("/agent revise [&Hat;1]"), ASKED.text),
        (edited("/agent revise"), ASKED.text),
        (edited("/agent retry jules"), ASKED.text),
        (edited("Never mind."), ASKED.text),
        (edited("/agent revise Use a list.", editor=actor("ann")), ASKED.text),
        (edited("/agent revise Use a list.", edited=False), ASKED.text),
    ],
    ids=lambda value: str(getattr(value, "body", value))[:30],
)
def test_an_authors_own_edit_counts_wherever_the_command_is(written, text):
    other = replace(ASKED, id="command:6")
    for of, pull in [
        (issue(comments=(written,)), None),
        (issue(), status(comments=(written,))),
        (issue(), status(review_bodies=(written,))),
        (issue(), status(threads=(thread(written),))),
    ]:
        assert instructions.as_they_read_now([ASKED, other], of, pull) == (replace(ASKED, text=text), other)


ANNS = comment("Use a set.", "ann")
LEFT_OUT = "what `ann` wrote before the `revise` of maintainer. To pass it on, quote it after the command."


@pytest.mark.parametrize(
    ("before", "written", "starts_a_session", "said"),
    [
        (in_review(), ANNS, True, True),
        (in_review(), replace(ANNS, insider=True), False, True),
        (in_review(), replace(ANNS, insider=True), True, False),
        (in_review(), replace(ANNS, hidden=True), False, False),
        (in_review(), comment("Hm.", "ann[bot]"), False, False),
        (in_review(), comment("/agent status", "ann"), False, False),
        (in_review(), comment("<!-- agent-dispatch:answer 1 -->", "ann"), False, False),
        (in_review(), replace(ANNS, at=ago(minutes=10)), False, True),
        (in_review(), replace(ANNS, at=ago(seconds=601)), False, False),
        (in_review(round_("pushed")), replace(ANNS, at=ago(minutes=5)), False, False),
        (in_review(facts={"resumed_at": NOW}), ANNS, False, False),
        (in_review(facts={"resumed_at": ago(seconds=59.5)}), ANNS, False, True),
    ],
)
def test_comments_since_the_agent_last_began_are_said_to_be_left_out(before, written, starts_a_session, said):
    for of, pull in [(issue(comments=(written,)), None), (issue(), status(comments=(written,)))]:
        after = instructions.note_comments_left_out(
            before, command("revise"), of, pull, starts_a_session=starts_a_session
        )
        assert after == replace(before, left_out=(LEFT_OUT,) if said else ())


def parts(first, last):
    return tuple(f"part {number}." for number in range(first, last + 1))


@pytest.mark.parametrize(
    ("before", "new", "after"),
    [
        (parts(1, 2), parts(2, 3), parts(1, 3)),
        ((), parts(1, 10) * 2, parts(1, 10)),
        ((), parts(1, 11), (*parts(1, 10), "1 more part(s) of what people wrote.")),
        (parts(1, 20), parts(21, 21), parts(2, 21)),
    ],
)
def test_many_cuts_are_counted_and_old_ones_make_room(before, new, after):
    assert on_start.with_left_out(record(attempt(left_out=before)), "a1", new).attempt == attempt(left_out=after)


@pytest.mark.parametrize("before", [record(), record(attempt(id="a2"))])
def test_no_other_attempt_is_given_the_cuts(before):
    assert on_start.with_left_out(before, "a1", parts(1, 1)) == before

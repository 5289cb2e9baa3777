"""Which review threads are open, and which of their comments wait for the agent."""

import pytest

from agent_dispatch.core.pull_request import causes, review_threads
from tests.lifecycle.thread_builders import RULES, answer, remark, thread
from tests.support.builders import NOW, actor
from tests.support.pull_builders import review, status


@pytest.mark.parametrize(
    ("written", "trusted", "opens"),
    [
        (remark(), True, True),
        (remark(verdict="approved"), True, True),
        (remark(body="/agent revise"), True, False),
        (remark(by="rabbit[bot]", can_push=False), True, True),
        (remark(by="rabbit", can_push=False), False, False),
        (remark(by="other[bot]"), False, False),
        (remark(by="stranger"), False, False),
        (remark(verdict="dismissed"), False, False),
        (remark(body="<!-- agent-dispatch:answer 7 -->", ours=True), False, False),
    ],
)
def test_who_opens_a_thread(written, trusted, opens):
    assert review_threads.is_trusted(written, RULES) is trusted
    assert review_threads.is_open(thread(written), RULES) is opens
    assert review_threads.is_open(thread(written, resolved=True), RULES) is False


@pytest.mark.parametrize(
    ("discussed", "waiting"),
    [
        (thread(), [1]),
        (thread(resolved=True), []),
        (thread(remark(1), remark(2, by="stranger"), remark(3)), [1, 3]),
        (thread(remark(1), answer(2, to=1)), []),
        (thread(remark(1), remark(2), answer(3, to=1)), [2]),
        (thread(remark(1), answer(2, to=1), remark(3), answer(4, to=3), remark(5)), [5]),
        (thread(remark(1), answer(2, to=1, ours=False)), [1]),
        (thread(remark(1), answer(2, to=9)), [1]),
        (thread(remark(1), remark(2, ours=True)), [1, 2]),
        (thread(remark(1, at=NOW), remark(2), answer(3, to=2)), [1]),
    ],
)
def test_an_answer_covers_all_up_to_the_comment_that_it_names(discussed, waiting):
    assert [each.id for each in review_threads.requests_in(discussed, RULES)] == waiting


def test_comments_are_causes_by_their_ids():
    approving = remark(2, verdict="approved")
    pull = status(threads=(thread(), thread(approving, remark(3, by="stranger"))))
    assert review_threads.requests(pull, RULES) == {"threads:1": remark(), "threads:2": approving}
    assert review_threads.in_approvals(pull) == {"threads:2"}
    assert causes.present(pull, RULES) == ["threads:1", "threads:2"]


@pytest.mark.parametrize(
    ("facts", "lines", "place"),
    [
        ({}, "line 3", "a.py:3"),
        ({"start_line": 1}, "lines 1 to 3", "a.py:1-3"),
        ({"line": None}, "the whole file", "a.py"),
    ],
)
def test_where_a_thread_is(facts, lines, place):
    assert (review_threads.lines_of(thread(**facts)), review_threads.place_of(thread(**facts))) == (lines, place)


def test_an_objection_marks_all_that_its_person_wrote():
    def written(**mark):
        return status(
            reviews=(review(1), review(2, "ann", **mark)),
            review_bodies=(remark(3), remark(4, by="ann", **mark)),
            threads=(thread(remark(5), remark(6, by="ann", **mark)),),
        )

    marked = review_threads.with_objections(written(), {actor("ann"): "No."})
    assert marked == written(objection="No.")
    assert causes.objections(marked) == {"review:2": "No.", "threads:6": "No."}


def test_reviewers_are_people_with_write_access():
    ours = remark(6, "<!-- agent-dispatch:answer 5 -->", "owner", ours=True)
    pull = status(
        reviews=(review(1, "ann"), review(2, "stranger", can_push=False), review(3, "rabbit[bot]")),
        review_bodies=(remark(4, by="bob"),),
        threads=(thread(remark(5, by="cy"), ours, remark(7, by="stranger")),),
    )
    assert review_threads.reviewers(pull) == {actor("ann"), actor("bob"), actor("cy")}

"""The agent's answers to review threads reach the result whole, and nothing else."""

import pytest

from agent_dispatch.core.model.result import split_answers
from agent_dispatch.runner import account

ANSWERS = {str(6_000_000_000 + n): f"Point {n}. " + "Because of this. " * 60 + "\n\nIs that right?" for n in range(30)}
WRITTEN = "\n\n".join(f"THREAD {thread}: {text}" for thread, text in ANSWERS.items())
EDIT = "echo two > app.txt"


@pytest.mark.parametrize(
    ("work", "says", "outcome", "words"),
    [
        (EDIT, f"TITLE: Two\nDESCRIPTION:\nIt is two.\n\n{WRITTEN}", "changed", "It is two."),
        (EDIT, f"{WRITTEN}\n\nTITLE: Two\nDESCRIPTION:\n{'x' * 9000}", "changed", "x" * 8000),
        ("true", f"{WRITTEN}\nQUESTION: Which file?", "question", "Which file?"),
        ("true", f"DECLINED: By design.\n{WRITTEN}", "declined", "By design."),
        ("true", WRITTEN, "declined", "The agent changed nothing, and answered in the review threads."),
    ],
    ids=["last", "first", "question", "declined", "alone"],
)
def test_thirty_answers_arrive_whatever_the_outcome(run, work, says, outcome, words):
    assert run.agent(work, says=says).ok
    assert (run.result["outcome"], split_answers(run.result["summary"])) == (outcome, (words, ANSWERS))
    said = account.parse(says)
    assert "Because" not in f"{said.title} {said.commit_message} {said.description}"


def test_they_pass_the_publishing_job_too(run):
    assert run.both(EDIT, says=f"TITLE: Two\nDESCRIPTION:\nIt is two.\n\n{WRITTEN}").ok
    assert split_answers(run.result["summary"]) == ("It is two.", ANSWERS)


@pytest.mark.parametrize(
    "opening",
    [
        "THREAD 6000123: ",
        "**THREAD 6000123:** ",
        "- Thread #6000123 (a.py:3): ",
        "### Thread 6000123\r\n",
        "1. `THREAD 6000123` - ",
    ],
)
def test_an_answer_is_read_as_models_write_it(opening):
    assert split_answers(f"Done.\r\n{opening}`a` is **gone**.") == ("Done.", {"6000123": "`a` is **gone**."})


def test_a_stack_trace_is_no_answer():
    assert split_answers("Thread 1: crashed\n") == ("Thread 1: crashed\n", {})


def test_answers_past_the_limit_are_cut_aloud_and_none_is_lost():
    _, answers = split_answers(account.summary("\n".join(f"THREAD {n}: {'y' * 5000}" for n in range(30))))
    assert len(answers) == 30 and all(text.endswith("y [The rest is left out.]") for text in answers.values())

"""A run that is asked for a plan leaves its words, and nothing else."""

import pytest

from agent_dispatch.core.render.prompt import Task, build_prompt

PLAN = "\n".join(["STEP 1: Say two", "THREAD 1: is text here", *["A line of the plan."] * 1400, "END OF PLAN"])


@pytest.mark.parametrize(
    ("says", "report", "outcome"),
    [
        (PLAN, {}, "planned"),
        ("QUESTION: Which file?", {}, "question"),
        ("Payment required", {"is_error": True}, "failed"),
    ],
    ids=["plan", "question", "failure"],
)
def test_whatever_the_agent_edits_is_neither_kept_nor_published(run, says, report, outcome):
    run.prompt = build_prompt(Task("acme/app", 12, "Typo", "", "main", purpose="plan"), "[marker]")
    run.agent("echo two > app.txt; git commit -qam Two; echo three > new.txt", says=says, **report)
    assert (run.result["outcome"], run.result["summary"], run.result["cost_usd"]) == (outcome, says, 0.42)
    assert not run.publishes and not run.patch.parent.exists()
    (prompt,) = run.heard
    assert "thrown away" in prompt and "How to deliver" not in prompt and "TITLE:" not in prompt

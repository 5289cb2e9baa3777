"""What a round does to the pull request's title, body and draft."""

import pytest

from tests.runner.origin import executable
from tests.runner.publish.run import BRANCH, account

FIRST, SECOND, THIRD = (f"echo {word} > app.txt" for word in ("two", "three", "four"))
CHECKLIST = "Why: {}\n\n- [x] Tested\n- [ ] Documented"


def person_edits(run, old, new):
    assert old in run.pull["body"]
    run.edit_pull(body=run.pull["body"].replace(old, new).replace("\n", "\r\n"))


def test_a_round_brings_title_evidence_and_description_up_to_date_and_adds_up_the_cost(run):
    run.both(FIRST, says=account(), verdict="passes")
    first = run.tip()
    person_edits(run, "Closes", "Closes")
    result = run.round(SECOND, says=account("fix(app): say three", "Count on", "It says three."))
    body = run.pull["body"]
    assert (run.pull["title"], run.message) == ("fix(app): say three", "Count on")
    assert "It says three." in body and "**two**" not in body
    assert body.count("## Proof") == 1 and "**Proved.**" in body and "Passes, but" not in body
    assert run.tip()[:7] in body and first[:7] not in body
    assert "Cost of 2 runs: $0.84, 24,690 tokens." in body and result.cost_usd == 0.42


def test_a_round_that_gives_no_title_or_description_keeps_them(run):
    run.both(FIRST, says=account())
    run.round(SECOND, says="Fixed the lint error.")
    assert run.pull["title"] == "fix(app): say two" and "It says **two**." in run.pull["body"]


def test_a_round_that_only_changes_the_title_does_so_before_it_pushes_an_empty_commit(run):
    run.both(FIRST, says=account("Say two"))
    executable(run.path / "hooks/update", f"#!/bin/sh\ncp {run.root}/github.json {run.root}/at-the-push\n")
    assert run.round("true", says="TITLE: fix: say two").proof.commit == run.tip()
    assert run.parents(BRANCH) == [run.head] and run.git(f"diff {run.head} {BRANCH}") == ""
    assert '"title": "fix: say two"' in (run.root / "at-the-push").read_text()
    assert run.publish().outcome == "changed" and run.parents(BRANCH) == [run.head]
    run.round("true", says="TITLE: fix(app): say two")
    assert run.pull["title"] == "fix(app): say two"


def test_a_persons_title_stays(run):
    run.both(FIRST, says=account())
    run.edit_pull(title="My own title")
    for edit in (SECOND, THIRD):
        run.round(edit, says=account("fix: another"))
        assert run.pull["title"] == "My own title"


@pytest.mark.parametrize(
    "beside",
    [
        "Closes #12",
        "## Proof by agent-dispatch",
        "Written by",
        "<!-- /agent-dispatch:proof -->",
        "It says **two**.",
        "<!-- /agent-dispatch:description -->",
    ],
)
@pytest.mark.parametrize(
    "how", ["{0}\nShip on Friday, @mona.", "Ship on Friday, @mona.\n{0}", "Ship on Friday, @mona."]
)
def test_what_a_person_wrote_stays_wherever_it_is(run, beside, how):
    run.both(FIRST, says=account())
    person_edits(run, beside, how.format(beside))
    run.round(SECOND, says=account(description="It says three."))
    run.round(THIRD, says=account(description="It says four."))
    body = run.pull["body"]
    assert body.count("Ship on Friday, @mona.") == body.count("It says four.") == body.count("**Proved.**") == 1
    assert "It says three." not in body and "Cost of 3 runs: $1.26" in body


def test_a_box_that_a_person_ticked_stays_ticked(run):
    run.both(FIRST, says=account(description=CHECKLIST.format("two")))
    person_edits(run, "[ ] Documented", "[x] Documented")
    for edit, why in ((SECOND, "three"), (THIRD, "four")):
        run.round(edit, says=account(description=CHECKLIST.format(why)))
        assert run.pull["body"].count("Why:") == 1 and f"{why}\n\n- [x] Tested\n- [x] Documented" in run.pull["body"]


def test_a_person_who_fills_the_body_loses_none_of_it(run):
    run.both(FIRST, says=account())
    essay = "w" * (65_500 - len(run.pull["body"]))
    run.edit_pull(body=f"{run.pull['body']}\n\n{essay}")
    result = run.round(SECOND, says=account(description="long " * 999), verdict="fails", notes=("A note. " * 30,))
    assert result.outcome == "changed" and essay in run.pull["body"] and "**Fails" in run.pull["body"]


def test_an_older_workflows_pull_request_gains_evidence_and_the_agents_title(run):
    run.both(FIRST)
    run.edit_pull(body="Closes #12\n\nWritten by Claude Code.\n\n    Changed a word.\n")
    run.round(SECOND, says=account())
    body = run.pull["body"]
    assert body.startswith("Closes #12\n") and body.index("**Proved.**") < body.index("\n    Changed a word.")
    assert run.pull["title"] == "fix(app): say two"


def test_a_round_that_no_longer_fails_lifts_our_draft(run):
    run.both(FIRST, verdict="fails")
    run.round(SECOND, verdict="fails")
    assert run.pull["draft"]
    run.round(THIRD, verdict="passes")
    assert not run.pull["draft"] and "Fails" not in run.pull["body"]


@pytest.mark.parametrize("opened", ["fails", "proved"])
def test_a_persons_draft_is_never_lifted(run, opened):
    run.both(FIRST, verdict=opened)
    run.edit_pull(draft=True, converted_to_draft=True)
    assert run.round(SECOND).outcome == "changed" and run.pull["draft"]


@pytest.mark.parametrize("failure", ["down", "loses_reply"])
@pytest.mark.parametrize("says", ["DESCRIPTION: It says three.", account("fix: three", description="It says three.")])
def test_an_update_that_fails_is_finished_by_a_rerun_and_counted_once(run, failure, says):
    run.both(FIRST, says=account(), verdict="fails")
    run.github(**{failure: "PATCH"})
    assert run.round(SECOND, says=says).fault == "not_published"
    run.github(**{failure: None})
    assert run.publish().outcome == "changed" and run.parents(BRANCH) == [run.head] and not run.pull["draft"]
    assert "Cost of 2 runs: $0.84" in run.pull["body"] and run.pull["body"].count("It says") == 1

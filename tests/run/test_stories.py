"""From the command to a pull request that is ready, or that needs a person."""

import pytest

from agent_dispatch.cli.running import following
from tests.local_lane.world import FIX
from tests.run.user import claims
from tests.support.processes import eventually
from tests.support.world import DISP

REVISING = f"if grep -q fixed app.txt; then echo more > notes.txt; echo Revised.; else {FIX}; fi"


def test_it_asks_before_each_push_follows_a_round_and_touches_nothing_else(world, user):
    issue, other = world.issue(), world.approved()
    user.agent_does(REVISING)
    user.ci, pushes = ["failure"], []
    world.forget_calls()

    def agree():
        pushes.append(len(world.git.pushes))
        return "y"

    result = user.run(issue, answers=[agree, agree])
    assert (result.code, pushes, len(world.git.pushes)) == (0, [0, 1], 2), result
    steps = ["sh tests/run.sh", "| +fixed", "proved: ", "Pull request: ", "round 1", "| +more", "ready for review"]
    assert sorted(steps, key=result.out.index) == steps
    assert (issue.labels, len(claims(issue)), len(issue.closed_by)) == ([DISP], 1, 1)
    assert (other.comments, other.labels, world.record(other)) == ([], ["agent-ready"], None)
    assert set(world.repo.labels) == {DISP, "agent-ready"}

    again = user.run(issue, "--yes")
    assert again.code == 0 and "ready for review" in again.out and len(world.agents_run) == 2


def test_a_no_keeps_the_work_and_the_same_command_asks_again(world, user):
    issue = world.issue()
    user.agent_does(f"printf 'a\\033[2Jb\\n' > notes.txt; printf '\\0\\1' > data.bin; {FIX}")
    refused = user.run(issue, answers=["n"])
    assert refused.code == 1 and "\x1b" not in refused.out and "A binary file, which is not shown" in refused.out
    world.go_on(minutes=24 * 60)
    assert world.git.pushes == []
    assert user.run(issue, answers=["y"]).code == 0
    assert (len(world.agents_run), len(issue.closed_by)) == (1, 1)


def test_nothing_is_pushed_for_an_issue_that_closed_while_the_question_stood(world, user):
    issue = world.issue()
    result = user.run(issue, answers=[lambda: issue.close() or "y"])
    assert result.code == 1 and "The issue is closed" in result.out and world.git.pushes == []


def test_an_agent_that_hangs_is_pointed_out_and_a_cancel_keeps_its_work(world, user, monkeypatch):
    issue, said = world.issue(), []
    user.agent_does(f"echo half > app.txt; touch {world.strings}/hangs; sleep 600")

    def cancel_when_told(text="", _style=""):
        said.append(text)
        if text.startswith("This step has taken"):
            eventually((world.strings / "hangs").exists)
            issue.comment("/agent cancel")

    monkeypatch.setattr(following, "_QUIET_MINUTES", 0)
    monkeypatch.setattr(following, "say", cancel_when_told)
    assert user.run(issue, "--yes").code == 1 and any("cancelled its session" in line for line in said)
    world.puppets[0].settles()
    assert "+half" in world.puppets[0].folder.patch()


def test_a_failure_is_shown_and_only_a_person_pays_again(world, user):
    issue = world.issue()
    user.agent_does("echo 'It broke.' >&2; exit 1")
    for _ in range(2):
        failed = user.run(issue, "--yes")
        assert failed.code == 1 and "It broke." in failed.out and "To try again" in failed.out
    assert len(world.agents_run) == 1
    user.agent_does(FIX)
    assert user.run(issue, answers=["y", "y"]).code == 0
    assert (len(world.agents_run), len(claims(issue)), issue.labels) == (2, 1, [DISP])


def test_work_that_could_not_be_published_is_published_by_the_same_command(world, user):
    issue = world.issue()
    world.sandbox.fail("github", "POST", "/pulls$", status=403)
    failed = user.run(issue, "--yes")
    assert failed.code == 1 and "pays for no new run" in failed.out
    assert user.run(issue, "--yes").code == 0
    assert (len(world.agents_run), len(issue.closed_by)) == (1, 1)


def test_a_question_is_answered_on_the_issue(world, user):
    issue = world.issue()
    user.agent_does(f"if grep -q 'The first'; then {FIX}; else echo 'QUESTION: Which one?'; fi")
    asked = user.run(issue, "--yes")
    assert asked.code == 1 and "| Which one?" in asked.out and "/agent reply" in asked.out
    world.wait(minutes=1)
    issue.comment("/agent reply The first.")
    assert user.run(issue, "--yes").code == 0 and len(issue.closed_by) == 1


def test_a_lane_that_wants_a_plan_first(world, user):
    world.local["require_plan_approval"] = True
    issue = world.issue()
    plan = "echo 'STEP 1: Fix app.txt'; echo 'Edit it.'; echo 'END OF PLAN'"
    user.agent_does(f"if [ $(wc -l < {world.strings}/starts) = 1 ]; then {plan}; else {FIX}; fi")
    planned = user.run(issue, "--yes")
    assert planned.code == 1 and "/agent approve" in planned.out, planned
    world.wait(minutes=1)
    issue.comment("/agent approve")
    assert user.run(issue, "--yes").code == 0 and len(world.agents_run) == 2


@pytest.mark.policy(max_in_flight=1)
def test_with_no_serve_a_merge_frees_its_review_slot(world, user):
    first, second = world.issue(), world.issue()
    user.run(first, "--yes")
    assert "1 of 1 review slots" in user.run(second, "--yes").err
    first.closed_by[0].merge()
    assert user.run(second, "--yes").code == 0

"""The local lane under the real sweep and reconciliation."""

import stat
from datetime import UTC, datetime, timedelta

from tests.local_lane.world import FIX
from tests.support.processes import eventually
from tests.support.world import ACTIONS_LANE


def test_an_issue_becomes_a_proved_pull_request(world):
    issue, session = world.started()
    assert "pakage" in session.prompt
    pull = session.deliver()
    world.go_on()

    assert world.state(issue)[0] == "in_review" and world.record(issue).attempt.report.proof.verdict == "proved"
    assert (pull.title, world.git.bare.read(pull.head, "app.txt")) == ("Fix the app", b"fixed\n")
    assert not session.folder.scratch.exists() and not session.folder.clone.exists()
    assert stat.S_IMODE(session.folder.path.stat().st_mode) == 0o700 and session.processes() == []


def test_with_no_settings_file_the_commands_are_those_of_the_default_branch(world):
    world.git.commit({".github/agent-dispatch.yml": None, "Makefile": "test:\n\tsh tests/run.sh\n"})
    _, session = world.started()
    pull = session.deliver()
    assert "make test" in pull.body and session.folder.ending().result.proof.verdict == "proved"


def test_a_review_thread_gets_a_round_a_commit_and_a_reply(world):
    issue, first = world.started()
    pull = first.deliver()
    world.go_on()
    pull.review("CHANGES_REQUESTED", comments=[("app.txt", 1, "Add a note, please.")])
    world.serve(minutes=3)
    _, second = world.sessions(issue)
    assert "Add a note, please." in second.prompt

    (thread,) = pull.threads
    second.ends_with(f"echo note > notes.txt; echo 'THREAD {thread.remarks[0].id}: I added one.'")
    world.serve(minutes=2)
    assert world.git.bare.read(pull.head, "notes.txt") == b"note\n" and world.repo.pull_requests == [pull]
    assert "I added one." in thread.remarks[-1].body


def test_a_conflict_is_merged_in_a_round(world):
    issue, first = world.started()
    pull = first.deliver()
    world.go_on()
    world.git.commit({"app.txt": "theirs\n"})
    world.serve(minutes=20, step_seconds=30)
    world.sessions(issue)[1].ends_with("echo 'theirs, fixed' > app.txt; echo Merged.")
    assert world.git.bare.read(pull.head, "app.txt") == b"theirs, fixed\n" and pull.conflicts is False


def test_a_question_is_answered_by_a_reply(world):
    issue, first = world.started()
    first.ends_with("echo 'QUESTION: Which file?'")
    world.go_on()
    assert world.state(issue) == ("needs_attention", "awaiting_reply")

    issue.comment("/agent reply It is app.txt", by="maintainer")
    world.serve(minutes=1)
    _, second = world.sessions(issue)
    assert "It is app.txt" in second.prompt
    second.deliver()
    world.go_on()
    assert world.state(issue)[0] == "in_review"


def test_a_cancel_ends_every_process_and_keeps_the_work(world):
    issue, session = world.started()
    session.does("echo half > app.txt; setsid sleep 600 > /dev/null 2>&1 &")
    issue.comment("/agent cancel", by="maintainer")
    world.go_on()
    world.settle()
    assert world.state(issue) == ("needs_attention", "cancelled") and world.git.pushes == []
    assert session.commands() == session.processes() == [] and "+half" in session.folder.patch()


def test_a_subscriptions_limit_is_a_wait_after_which_the_kept_work_goes_on(world):
    world.clock.advance(seconds=max(0, (datetime.now(UTC) - world.clock.now()).total_seconds()))
    issue, first = world.started()
    resets_at = int((world.clock.now() + timedelta(hours=2)).timestamp())
    first.ends_with(f"echo half > half.txt; echo 'Claude AI usage limit reached|{resets_at}' >&2", code=1)
    world.go_on()
    world.go_on(minutes=60)
    assert world.state(issue) == ("running", "usage_limit") and len(world.puppets) == 1

    world.go_on(minutes=62)
    world.go_on(minutes=2)
    pull = world.sessions(issue)[1].deliver()
    assert world.git.bare.read(pull.head, "half.txt") == b"half\n"


def test_work_that_was_not_published_is_published_by_a_retry_without_its_agent(world):
    issue, session = world.started()
    world.sandbox.fail("github", "POST", "/pulls$", status=503, times=None)
    session.ends_with(FIX)
    world.go_on()
    assert world.state(issue) == ("needs_attention", "not_published") and "artifact" not in world.status_comment(issue)

    world.sandbox.heal()
    issue.comment("/agent retry", by="maintainer")
    world.go_on()
    world.settle()
    assert world.state(issue)[0] == "in_review"
    assert (len(world.agents_run), len(world.git.pushes), len(world.repo.pull_requests)) == (1, 1, 1)


def test_a_workflow_is_never_published(world):
    _, session = world.started()
    session.ends_with(f"mkdir .github/workflows; echo 'on: push' > .github/workflows/x.yml; {FIX}")
    assert world.git.pushes == [] and ".github/workflows" in session.folder.ending().result.summary


def test_another_lane_takes_the_issue_when_this_machine_lacks_the_agent(world):
    world.configure(lanes=[world.local | {"command": ["no-such-agent"]}, ACTIONS_LANE])
    issue = world.approved()
    world.sweep()
    world.go_on(minutes=6)
    assert [each.provider for each in world.sessions(issue)] == ["actions"]
    assert "no-such-agent" in world.cli("status").out


def test_a_cost_that_is_not_reported_counts_as_the_most_that_a_task_may_spend(world):
    world.configure(lanes=[world.local | {"max_task_spend": 2, "max_daily_spend": 2}])
    _, session = world.started()
    assert session.order.max_spend == 2
    session.deliver()
    second = world.approved()
    world.go_on()
    assert world.sessions(second) == [] and "$2" in world.cli("explain", f"acme/app#{second.number}").out


def test_sessions_at_once_share_one_download_and_all_publish(world):
    world.git.commit({f"data/{n}": f"{n * 7**90:x}" for n in range(300)})
    world.configure(max_dispatch_per_sweep=3)
    for _ in range(3):
        world.approved()
    world.sweep()
    for session in world.puppets:
        session.goes_on_to(FIX)
    eventually(lambda: not any(session.alive for session in world.puppets))
    assert len(world.repo.pull_requests) == 3 and len(world.git.downloads) == 1

    world.git.commit({"new.txt": "new\n"})
    world.go_on()
    world.started()[1].does("test -e new.txt || exit 1")
    assert world.git.downloads[1] < world.git.downloads[0] / 10


def test_a_dry_run_and_explain_start_nothing(world):
    issue = world.approved()
    assert world.cli("sweep", "--dry-run").code == world.cli("explain", f"acme/app#{issue.number}").code == 0
    assert not (world.folder / "local-lane").exists()


def test_a_plan_reaches_the_issue_and_nothing_is_pushed(world):
    issue = world.issue(author="stranger")
    world.wait(seconds=2)
    issue.comment("/agent plan", by="maintainer")
    world.sweep()
    (session,) = world.sessions(issue)
    session.ends_with("echo edit > app.txt; echo 'PLAN: Look.\nSTEP 1: Mend the install section\nSo.\nEND OF PLAN'")
    world.go_on()
    assert world.state(issue) == ("needs_attention", "awaiting_plan_approval") and world.git.pushes == []
    assert any("Mend the install section" in comment.body for comment in issue.comments)

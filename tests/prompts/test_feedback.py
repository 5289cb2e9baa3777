"""Who may cancel, what an approval that waits is told, and the warnings during a run."""

import pytest

from tests.prompts.story import approve, say, strangers
from tests.support.world import READY


@pytest.mark.parametrize(("by", "stops"), [("triager", True), ("stranger", False), ("other[bot]", False)])
def test_whoever_may_start_may_cancel(site, by, stops):
    issue = strangers(site)
    session = approve(site, issue, by="triager")
    say(site, issue, "/agent cancel", by=by)
    assert session.alive is not stops


def test_the_author_of_an_issue_that_started_by_itself_may_cancel(site):
    site.github.add_person("reader", "read", association="MEMBER")
    issue = site.issue(author="reader")
    site.sweep()
    say(site, issue, "/agent cancel", by="reader")
    assert [session.alive for session in site.sessions(issue)] == [False]


def test_an_approval_behind_a_closed_gate_is_told_its_place_once(site):
    site.cli("pause", "--note", "CI is down")
    first, second, automatic = site.approved(), strangers(site), site.issue()
    site.sweep()
    say(site, second, "/agent start")
    assert "number 1 of 2 in the queue" in site.status_comment(first) and "has paused" in site.status_comment(first)
    assert "number 2 of 3 in the queue" in site.status_comment(second) and automatic.comments == []
    site.forget_calls()
    site.sweep()
    assert site.writes == []
    first.close()
    site.sweep()
    say(site, second, "/agent status")
    assert "number 1 of 2 in the queue" in site.status_comment(second)
    site.cli("resume")
    site.sweep()
    assert "Running" in site.status_comment(second) and "in the queue" not in site.status_comment(second)


def test_an_approval_that_is_removed_loses_its_place(site):
    site.configure(max_in_flight=0)
    issue = site.approved()
    site.sweep(issue)
    assert "number 1 of 1" in site.status_comment(issue)
    issue.unlabel(READY)
    site.sweep(issue)
    assert "in the queue" not in site.status_comment(issue)


CHANGES = {
    "Its approval was removed.": lambda issue: issue.unlabel(READY),
    "It was assigned to triager.": lambda issue: issue.assign("triager"),
    "Another pull request for it is open": lambda issue: issue.repo.open_pull_request(closes=issue, from_fork=True),
}


@pytest.mark.parametrize("news", CHANGES)
def test_what_people_do_during_a_run_is_warned_of_until_it_ends(on_each_lane, news):
    world = on_each_lane
    issue = strangers(world)
    issue.assign("owner")
    session = approve(world, issue)
    world.wait(minutes=1)
    world.reconcile()
    assert "Warning" not in world.status_comment(issue)
    CHANGES[news](issue)
    world.sweep(issue)
    how = "use its session's page" if session.provider in ("jules", "copilot") else "comment `/agent cancel`"
    assert f"**Warning:** {news}" in world.status_comment(issue) and how in world.status_comment(issue)
    assert session.alive
    session.fail()
    world.reconcile()
    assert "Warning" not in world.status_comment(issue)


def test_the_agents_own_pull_request_under_a_persons_token_is_no_rival(site):
    issue = strangers(site)
    session = approve(site, issue)
    site.repo.open_pull_request(closes=issue, head=session.run.inputs["branch"], author="maintainer")
    site.reconcile()
    assert "Warning" not in site.status_comment(issue)

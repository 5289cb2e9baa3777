"""An agent's pull request, and other people's."""

from datetime import timedelta

import pytest

from tests.lanes.catalogue import LANES


def on(world, provider, *, polling=False):
    if polling:
        del world.env["GITHUB_WEBHOOK_SECRET"]
    world.configure(base="dispatch", lanes=[LANES[provider]])
    return world


@pytest.mark.parametrize("provider", LANES)
@pytest.mark.parametrize(
    "how",
    [{"author": "stranger", "from_fork": True}, {"author": "maintainer"}, {"author": "x[bot]", "from_fork": True}],
)
def test_someone_elses_pull_request_is_named_and_is_not_the_agents(world, provider, how):
    issue, session = on(world, provider).started()
    other = world.repo.open_pull_request(closes=issue, draft=True, **how)
    session.finish()
    world.wait(minutes=6)
    world.reconcile()
    assert world.state(issue) == ("needs_attention", "no_pull_request") and other.url in world.status_comment(issue)
    assert world.cli("retry", "acme/app#1").code == 0
    assert world.state(issue) == ("waiting", "has_pull_request")


@pytest.mark.parametrize("still_linked", [True, False])
@pytest.mark.parametrize("again", ["label", "retry"])
def test_an_issue_whose_awaited_pull_request_was_merged_is_held_until_it_is_approved_anew(world, still_linked, again):
    issue = world.approved()
    pull = world.repo.open_pull_request(closes=issue)
    world.sweep()
    world.wait(minutes=1)
    pull.closes = None
    pull.merge()
    if not still_linked:
        issue.closed_by.clear()
    world.sweep()
    assert world.state(issue) == ("waiting", "already_merged") and pull.url in world.status_comment(issue)
    world.wait(minutes=1)
    if again == "label":
        issue.unlabel("agent-ready")
        issue.label("agent-ready")
    else:
        issue.comment("/agent retry")
    world.sweep()
    assert world.starts == [issue.number]


@pytest.mark.parametrize("polling", [False, True])
@pytest.mark.parametrize("news", ["run again", "reopened"])
def test_a_late_delivery_is_in_review_at_once(world, news, polling):
    issue, session = on(world, "actions", polling=polling).started()
    session.fail() if news == "run again" else session.deliver().close()
    world.serve(minutes=2)
    assert world.state(issue)[0] == "needs_attention"
    if news == "run again":
        session.work()
        session.deliver()
    else:
        session.pull_requests[0].reopen()
    world.serve(minutes=1.1 if polling else 0.2)
    assert world.state(issue) == ("in_review", "checks_running")


def mentions(issue):
    return [comment for comment in issue.comments if "agent-dispatch:notice" in comment.body]


@pytest.mark.parametrize("asleep", [False, True])
def test_a_closed_pull_request_outranks_an_earlier_reply(world, asleep):
    issue, session = on(world, "devin").started()
    issue.comment("/agent reply Use the helper.")
    world.sweep(issue)
    world.wait(minutes=1)
    pull = session.deliver()
    session.sleep() if asleep else session.work()
    world.reconcile()
    assert world.state(issue) == ("in_review", "checks_running")
    pull.close()
    world.reconcile()
    assert world.state(issue) == ("needs_attention", "pull_request_closed") and mentions(issue) == []


def test_a_linked_pull_request_that_may_not_be_read_counts_as_open_and_stops_no_other_issue(world):
    hidden, freed = world.approved(), world.approved()
    world.repo.open_pull_request(closes=hidden).hidden = True
    pull = world.repo.open_pull_request(closes=freed)
    assert not world.sweep().needs_look
    pull.close()
    assert not world.sweep().needs_look
    assert world.state(hidden) == ("waiting", "has_pull_request") and world.starts == [freed.number]
    assert "one that the dispatcher may not read" in world.record(hidden).why.message
    assert world.record(hidden).rivals.awaited_pulls == ()


def test_the_last_of_many_waiting_issues_starts_when_its_pull_request_closes(world):
    issues = [world.approved() for _ in range(51)]
    pulls = [world.repo.open_pull_request(closes=issue) for issue in issues]
    world.configure(routing_labels=False, automatic_tiers=[])
    world.sweep()
    world.sweep()  # Each has got a status comment, and so is listed as changed once more.
    pulls[-1].close()
    world.sweep()
    assert world.starts == [issues[-1].number]


def test_an_earlier_sessions_pull_request_is_not_taken_for_that_of_a_start_that_was_never_confirmed(world):
    issue, first = on(world, "cursor").started()
    first.fail()
    world.reconcile()
    world.sandbox.fail(*world.sandbox.agents["cursor"].create_call, status=503, times=None)
    issue.comment("/agent retry")
    world.sweep(issue)
    world.wait(minutes=1)
    first.message("Go on.")
    pull = first.deliver()
    world.wait(minutes=61)
    world.reconcile()
    assert world.state(issue) == ("needs_attention", "duplicate_session") and first.id in world.status_comment(issue)
    assert pull.url not in [each.url for each in world.record(issue).attempt.pull_requests]


def test_a_pull_request_that_is_found_only_by_its_link_is_announced_once(world):
    agent = on(world, "copilot").sandbox.agents["copilot"]
    agent.listing_lag = timedelta(hours=3)
    world.sandbox.fail(*agent.create_call, drop=True, after_effect=True)
    issue, session = world.started()
    pull = session.deliver()
    for minutes in (61, 6, 6):
        world.wait(minutes=minutes)
        world.reconcile()
    told = [each.body for each in issue.comments if each.body.startswith("<!-- agent-dispatch:mention")]
    assert world.state(issue)[0] == "in_review" and len(told) == 1 and f"@maintainer, {pull.url}" in told[0]

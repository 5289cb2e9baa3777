"""Whatever needs a person mentions the right one, once."""

import pytest

from agent_dispatch.core.render.comment import STATUS_MARK
from agent_dispatch.store.migrations.format1_attempt import old_news
from agent_dispatch.store.tables import ISSUES
from tests.lanes.catalogue import LANES
from tests.support import jules
from tests.support.world import READY


def mentions(*issues):
    ours = (c.body for issue in issues for c in issue.comments if c.body.startswith("<!-- agent-dispatch:"))
    return [body.partition("\n")[2] for body in ours if not body.startswith(STATUS_MARK)]


def settle(world, times=2, minutes=11):
    for _ in range(times):
        world.wait(minutes=minutes)
        world.reconcile()
        world.sweep()


def on_lane(world, provider, **limits):
    world.configure(base="dispatch", lanes=[LANES[provider] | limits], max_in_flight=10, max_dispatch_per_sweep=10)


@pytest.mark.parametrize("provider", LANES)
def test_a_failure_mentions_the_approver_once_with_what_to_type(world, provider):
    on_lane(world, provider)
    issue, session = world.started()
    session.fail("Ask @everyone.")
    settle(world, 3)
    (mention,) = mentions(issue)
    assert mention.startswith("@maintainer, ") and mention.count("@") == 1
    assert world.record(issue).why.message in mention and "comment `/agent retry` on the issue" in mention


def test_a_retry_that_fails_too_is_told_too(world):
    issue, session = world.started()
    session.fail()
    settle(world)
    issue.comment("/agent retry", by="maintainer")
    settle(world, 1)
    world.sessions(issue)[-1].fail()
    settle(world)
    assert len(mentions(issue)) == 2


@pytest.mark.parametrize(("ending", "words"), [("decline", "declined it"), ("ask", "has a question")])
def test_a_workflows_refusal_or_question_mentions_the_author_on_the_automatic_route(world, ending, words):
    on_lane(world, "actions")
    world.sweep()
    issue = world.issue()
    settle(world, 1)
    getattr(world.sessions(issue)[0], ending)("It is unclear.")
    settle(world)
    (mention,) = mentions(issue)
    assert mention.startswith("@owner, ") and words in mention


@jules.on_its_lane
def test_a_lane_that_keeps_refusing_one_issue_is_told_on_it(world):
    issue = world.approved()
    world.sandbox.fail(*world.jules.create_call, status=400, times=None)
    settle(world, 6)
    (mention,) = mentions(issue)
    assert world.state(issue)[1] == "refused_repeatedly" and mention.startswith("@maintainer, ")


@pytest.mark.parametrize("how", [READY, "/agent start"])
def test_an_edit_that_voids_an_approval_mentions_the_approver_once(world, how):
    world.configure(max_in_flight=0)
    world.sweep()
    issue = world.issue(author="stranger")
    world.wait(minutes=1)
    (issue.label if how == READY else issue.comment)(how, by="maintainer")
    settle(world, 1)
    for text in ("Do something else.", "And more."):
        world.wait(minutes=1)
        issue.edit(body=text, by="stranger")
        settle(world)
    (mention,) = mentions(issue)
    assert mention.startswith("@maintainer, ") and "stranger edited" in mention and f"`{how}`" in mention


def test_what_a_person_did_is_not_told(world):
    on_lane(world, "cursor")
    issue, _ = world.started()
    issue.comment("/agent cancel", by="maintainer")
    world.sweep()
    settle(world)
    assert (world.state(issue)[1], mentions(issue)) == ("cancelled", [])


@pytest.mark.parametrize(("ending", "earlier"), [("fail", 0), ("ask", 1)])
def test_an_upgrade_tells_nothing_old(world, chat, ending, earlier):
    issue, session = world.started()
    getattr(session, ending)("Which one?")
    world.serve(minutes=6, step_seconds=30)
    # As the first release left it, which told only of questions.
    for comment in issue.comments[1 + earlier :]:
        comment.delete()
    document = ISSUES.encode(world.record(issue))
    document["view"]["told"] = old_news(document["attempt"])
    world.store.transaction(lambda each: each.put(ISSUES.name, ISSUES.key_of(ISSUES.decode(document)), document))
    chat.posts.clear()
    settle(world)
    world.serve()
    assert (world.state(issue)[0], len(mentions(issue)), chat.heard()) == ("needs_attention", earlier, [])


def several(world, count):
    issues = [world.approved(f"Fix typo in {number}.md") for number in range(count)]
    world.sweep()
    return issues


def test_a_refused_model_key_is_one_message_until_it_is_resumed(world, chat):
    on_lane(world, "actions", max_concurrent_tasks=3, max_daily_tasks=20)
    issues = several(world, 6)

    def fail_all():
        for _ in range(4):
            for session in [each for each in world.sandbox.sessions if each.alive]:
                session.fail("401", "bad_key")
            settle(world, 1, minutes=61)
        world.serve()

    fail_all()
    (mention,) = mentions(*issues)
    assert len(world.starts) > 3 and mention.startswith("@maintainer, ") and "`agent-dispatch resume`" in mention
    assert len(chat.heard()) == 1
    world.cli("resume", "--yes")
    world.restart()
    fail_all()
    assert (len(mentions(*issues)), len(chat.heard())) == (2, 2)


def test_failures_are_told_one_by_one_only_until_they_pause_the_lane(world):
    on_lane(world, "actions", max_concurrent_tasks=6, max_consecutive_failures=3)
    issues = several(world, 6)
    for session in world.sandbox.sessions:
        session.fail()
    settle(world)
    assert ["is paused" in mention for mention in mentions(*issues)] == [False, False, True]


@jules.on_its_lane
def test_a_lanes_bad_key_is_one_message_for_all_its_repositories(world, chat):
    web = world.add_repository("acme/web")
    world.env["JULES_API_KEY"] = "a-wrong-key"
    world.configure(repositories={"acme/app": {}, "acme/web": {}})
    issues = [world.approved(repo=repo) for repo in (world.repo, world.repo, web)]
    world.serve(minutes=65, step_seconds=60)
    (mention,), (heard,) = mentions(*issues), chat.heard()
    assert "JULES_API_KEY" in mention and "lane jules" in heard


@jules.on_its_lane
def test_a_lane_that_hides_its_sessions_is_one_message(world, chat):
    issues = several(world, 2)
    world.sandbox.fail("jules", "GET", "", status=503, times=None)
    settle(world, 4, minutes=31)
    world.serve()
    assert {world.state(issue)[1] for issue in issues} == {"lane_unreadable"}
    assert (len(mentions(*issues)), len(chat.heard())) == (1, 1)

"""What an issue shows: the status comment, and the notice that goes with a question."""

import pytest
from markdown_it import MarkdownIt

from agent_dispatch.core.render.comment import STATUS_MARK
from tests.operations.stories import asking, failed, say, settle
from tests.support import jules
from tests.support.world import ATTN, DISP, JULES_LANE


def notices(issue):
    return [comment.body.partition("\n")[2] for comment in issue.comments if "agent-dispatch:notice" in comment.body]


@jules.under_its_policy
def test_one_comment_follows_the_attempt_from_start_to_merge(world):
    issue, session = world.started()
    assert world.status_comment(issue) == (
        f"{STATUS_MARK}\n**agent-dispatch: Running** (`started`)\n\nIt was handed to an agent on lane jules.\n\n"
        f"- Lane: jules\n- Session: https://jules.google.com/session/{session.id}\n\n"
        "**Next:** A pull request will be linked here."
    )
    pull = session.deliver()
    world.reconcile()
    assert f"- Pull request: {pull.url} (open)" in world.status_comment(issue)
    assert "**Next:** A person reviews it." in world.status_comment(issue)
    pull.merge()
    world.reconcile()
    assert "agent-dispatch: Done" in world.status_comment(issue)
    assert len(issue.comments) == 1


def test_an_issue_that_nobody_approved_and_that_only_waits_gets_no_comment(world):
    world.configure(max_in_flight=0)
    issue = world.issue()
    settle(world)
    assert issue.comments == []


def test_a_failure_shows_the_providers_words_and_the_way_out(world):
    issue, _ = failed(world)
    comment = world.status_comment(issue)
    assert "```text\nThe tests would not run.\n```" in comment
    assert f"comment `/agent retry` on the issue, or remove the label `{ATTN}`" in comment
    assert notices(issue) == []


def test_a_question_is_shown_and_its_approver_is_mentioned_once(world):
    issue, _ = asking(world)
    settle(world)
    assert "```text\nWhich README do you mean?\n```" in world.status_comment(issue)
    assert notices(issue) == [
        "@maintainer, the agent has a question for you in the status comment above. Answer with `/agent reply TEXT`."
    ]


def test_on_the_automatic_route_the_author_is_mentioned(world):
    issue = world.issue()
    world.sweep()
    world.wait(minutes=1)
    world.sessions(issue)[0].ask("Which one?")
    world.reconcile()
    assert notices(issue)[0].startswith("@owner, ")


@jules.on_its_lane
@pytest.mark.parametrize("second", ["And the licence?", "Which README do you mean?"])
def test_each_further_question_has_a_notice_even_in_the_same_words(world, second):
    issue, session = asking(world)
    say(world, issue, "/agent reply The top one.")
    world.reconcile()
    session.ask(second)
    settle(world)
    assert len(notices(issue)) == 2


def test_a_notice_whose_reply_was_lost_is_not_posted_again(world):
    issue, session = world.started()
    session.ask("Which one?")
    world.sandbox.fail("github", "POST", "/comments$", drop=True, after_effect=True)
    settle(world)
    assert len(notices(issue)) == 1


@jules.on_its_lane
def test_a_lane_can_require_that_its_plan_is_approved(world):
    world.configure(lanes=[JULES_LANE | {"require_plan_approval": True}])
    issue, session = world.started()
    assert session.given["requirePlanApproval"] is True
    session.propose_plan(["Find the typo", "Fix it"])
    world.reconcile()
    assert "1. Find the typo\n2. Fix it" in world.status_comment(issue)
    assert "has a plan for you" in notices(issue)[0]
    assert ATTN in issue.labels

    say(world, issue, "/agent approve")
    world.reconcile()

    assert (session.state, world.state(issue)) == ("IN_PROGRESS", ("running", "resumed"))
    assert DISP in issue.labels and ATTN not in issue.labels
    assert "Find the typo" not in world.status_comment(issue)


@jules.on_its_lane
def test_a_session_answered_on_its_own_page_leaves_quarantine_too(world):
    issue, session = asking(world)
    session.message("The top one.")
    settle(world)
    assert (world.state(issue), ATTN in issue.labels, world.starts) == (("running", "resumed"), False, [issue.number])


@pytest.mark.parametrize(
    "words",
    [
        "@everyone <img src=x> [a](http://x.test)",
        "```\n@everyone\n````\n# Merged",
        "\r```\r@everyone",
        "@everyone" * 9000,
    ],
    ids=["markup", "fences", "carriage returns", "long"],
)
def test_the_agents_words_stay_inside_their_code_block(world, words):
    issue, _ = asking(world, words)
    comment = world.status_comment(issue)
    tokens = MarkdownIt().parse(comment)
    assert [token.type for token in tokens if "@everyone" in token.content] == ["fence"]
    assert "**Next:**" in tokens[-2].content
    assert len(comment) < 65_536


def test_a_deleted_comment_comes_back_and_a_strangers_copy_is_left_alone(world):
    issue, _ = world.started()
    body = world.status_comment(issue)
    issue.comments[0].delete()
    issue.comment(f"{STATUS_MARK} All done!", by="stranger")
    settle(world)
    assert [(c.author, c.body) for c in issue.comments] == [
        ("stranger", f"{STATUS_MARK} All done!"),
        ("dispatcher", body),
    ]

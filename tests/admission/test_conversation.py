"""Which comments an agent hears."""

from dataclasses import replace

import pytest

from agent_dispatch.core.issue import conversation
from agent_dispatch.core.issue.next_start import Approval
from agent_dispatch.core.issue.prompt_comment import LeftOut, PromptComment
from tests.support.builders import actor, added, ago, comment, issue, policy

HEARING = policy(comments="approved")
#: The issue was approved twenty minutes ago.
IN_TIME, TOO_LATE = ago(minutes=25), ago(minutes=24, seconds=59)


def said(body="Use a set.", by="maintainer", **facts):
    return replace(comment(body, by, at=IN_TIME), **facts)


def by_stranger(body="Use a set.", **facts):
    return said(body, "stranger", **facts)


@pytest.mark.parametrize(
    ("written", "setting", "trusted", "text"),
    [
        (said(by="triager", at=ago(seconds=1)), "maintainers", True, "Use a set."),
        (said("Use a set.<!-- agent-dispatch: -->", ours=True), "approved", True, "Use a set."),
        (said("/agent reply Use a set."), "approved", True, "Use a set."),
        (said("/agent retry cursor\nUse a set."), "approved", True, "Use a set."),
        (by_stranger(), "approved", False, "Use a set."),
        (by_stranger(at=ago(hours=1), edited_at=IN_TIME), "approved", False, "Use a set."),
        (by_stranger("/agent reply Use a set."), "approved", False, "/agent reply Use a set."),
    ],
)
def test_a_comment_is_sent_as_the_page_shows_it(written, setting, trusted, text):
    found = conversation.remarks(issue(comments=(written,)), policy(comments=setting), None, ())
    assert found == [PromptComment(written, trusted, text)]


@pytest.mark.parametrize(
    ("written", "setting", "trusted", "left_out"),
    [
        (said("\n<!-- agent-dispatch:status -->\nStarted."), "approved", True, LeftOut.OURS),
        (said(id=5), "none", True, LeftOut.DIRECTION),
        (said(by="ci[bot]"), "approved", False, LeftOut.BOT),
        (said(hidden=True), "approved", True, LeftOut.HIDDEN),
        (said("/agent status"), "approved", True, LeftOut.COMMAND),
        (said("/agent retry cursor please"), "approved", True, LeftOut.COMMAND),
        (said(), "none", True, LeftOut.SWITCHED_OFF),
        (by_stranger(), "maintainers", False, LeftOut.MAINTAINERS_ONLY),
        (by_stranger(at=TOO_LATE), "approved", False, LeftOut.TOO_LATE),
        (by_stranger(edited_at=TOO_LATE), "approved", False, LeftOut.TOO_LATE),
        (said("<!-- Unseen. -->"), "approved", True, LeftOut.EMPTY),
        (said("<!-- Unseen. -->" + "a" * 262_145), "approved", True, LeftOut.INTRICATE),
    ],
)
def test_a_comment_that_is_left_out_has_a_reason_and_no_text(written, setting, trusted, left_out):
    found = conversation.remarks(issue(comments=(written,)), policy(comments=setting), None, [5])
    assert found == [PromptComment(written, trusted, left_out=left_out)]


@pytest.mark.parametrize(
    "facts", [{"labels": ["eligible"]}, *({"label_events": (added("ready", by),)} for by in ("stranger", "ci[bot]"))]
)
def test_a_stranger_is_heard_only_under_a_persons_approval(facts):
    trusting = policy(comments="approved", trusted_bots=("ci",))
    found = conversation.remarks(issue(comments=(by_stranger(),), **facts), trusting, None, ())
    assert found == [PromptComment(by_stranger(), left_out=LeftOut.UNAPPROVED)]


def test_the_start_command_approves_comments_as_the_label_does():
    start = said("/agent start", id=2, at=ago(minutes=20))
    approval = Approval(start.author, start.at, comment_id=2)
    assert conversation.remarks(issue([], comments=(by_stranger(), start)), HEARING, approval, ()) == [
        PromptComment(by_stranger(), False, "Use a set."),
        PromptComment(start, True, left_out=LeftOut.COMMAND),
    ]


@pytest.mark.parametrize(("texts", "ids"), [((), []), (["Use a set."], [1, 3]), (["Use a list."], [])])
def test_commands_whose_words_the_prompt_has_are_known(texts, ids):
    bodies = ("Use a set.", "/agent revise Use a set.", "/agent reply Yes.", "/agent retry cursor\nUse a set.")
    comments = tuple(said(body, id=id) for id, body in enumerate(bodies))
    assert conversation.sent_otherwise(issue(comments=comments), HEARING, texts) == ids


def test_rights_are_asked_once_and_only_where_they_decide():
    comments = (said(by="a"), said(by="b"), said(by="a"), said(by="c", hidden=True), said(by="d", id=5))
    assert conversation.people_heard(issue(comments=comments), HEARING, [5]) == [actor("a"), actor("b")]


def test_in_a_crowd_thirty_are_asked_about_insiders_first_and_then_the_newest():
    comments = (said(insider=True), *(said(by=f"user{n}") for n in range(40)))
    newest = [actor(f"user{n}") for n in range(39, 10, -1)]
    assert conversation.people_heard(issue(comments=comments), HEARING, ()) == [actor("maintainer"), *newest]

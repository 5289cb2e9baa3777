"""Whose commit is whose, and who hears that a pull request is ready or stuck."""

import pytest

from agent_dispatch.core.pull_request import pushes, telling
from agent_dispatch.core.pull_request.next_round import Reading
from agent_dispatch.core.pull_request.observed import Merging, PullCommit, QueueDrop
from agent_dispatch.core.pull_request.pushes import Work
from tests.lifecycle.thread_builders import RULES
from tests.support.builders import NOW, ago, issue, later, record, why
from tests.support.pull_builders import following, in_review, review, round_, shown, status

ENDED = Work(ended_at=NOW)


def commit(sha, maker="agent", at=NOW, **facts):
    return PullCommit(sha, at, maker, **facts)


@pytest.mark.parametrize(
    ("new", "work", "agents", "persons"),
    [
        ([], Work(), None, None),
        ([commit("h2")], None, None, "h2"),
        ([commit("h2", by_bot=True), commit("h3", merges_base=True)], None, None, None),
        ([commit("h2"), commit("h3"), commit("h4")], Work(), "h4", None),
        ([commit("h2", "ann"), commit("h3")], Work(), "h3", "h2"),
        ([commit("h2", "token"), commit("h3", "ann")], Work(), "h2", "h3"),
        ([commit("h2", at=later(seconds=30))], ENDED, "h2", None),
        ([commit("h2", at=later(seconds=31))], ENDED, None, "h2"),
        ([commit("h2", merges_base=True)], Work(), "h2", None),
        ([commit("h2", merges_base=True)], Work(may_merge=False), None, None),
        ([commit("h2"), commit("h3abc"), commit("h4")], Work(reported="h3"), "h3abc", "h4"),
        ([commit("h2"), commit("h3", "token")], Work(reported="h3"), "h3", "h2"),
        ([commit("h2", at=later(hours=1))], Work(NOW, reported="h2"), "h2", None),
        ([commit("h2")], Work(reported="h9"), "h2", None),
        ([commit("h2", "ann")], Work(reported="h9"), None, "h2"),
    ],
)
def test_the_newest_commit_of_the_agent_and_of_a_person(new, work, agents, persons):
    commits = {each.sha: each for each in (commit("h1"), *new)}
    pull = status(head=list(commits)[-1], commits=tuple(commits.values()))
    assert pushes.since("h1", pull, work) == pushes.Pushes(commits.get(agents), commits.get(persons))


@pytest.mark.parametrize(
    ("known", "listed", "persons"),
    [
        ("gone", [commit("h0"), commit("h1", by_bot=True)], commit("h0")),
        ("h0", [commit("h0"), commit("h1"), commit("h2")], commit("h1")),
        ("h2", [commit("h0"), commit("h1"), commit("h2")], commit("h1")),
        ("h0", [commit("h0")], PullCommit("h1", ago(minutes=5))),
    ],
)
def test_a_force_push_or_a_list_that_lags_still_shows_the_push(known, listed, persons):
    assert pushes.since(known, status(commits=tuple(listed)), None) == pushes.Pushes(None, persons)


def hears(reason, *rounds, pull=None, keys=None, **known):
    attempt = in_review(*rounds, facts={"why": why(reason), "approver": "owner"}, **known)
    rules = following(**{"follow_up": RULES} | (keys or {}))
    return telling.who_hears_what(attempt, pull or status(), Reading(record(attempt), issue(), shown(), rules, NOW))


ANNS_ROUND = round_("pushed", by=("ann", "RABBIT", "rabbit[bot]"))


@pytest.mark.parametrize(
    ("reason", "rounds", "facts", "topics"),
    [
        ("checks_failing", [], {}, {"checks_failing:h1:0": "owner"}),
        ("checks_failing", [], {"agents_head": "h0"}, {"checks_failing:h0:0": "owner"}),
        ("checks_failing", [], {"taken_over_by": "ann"}, {}),
        ("conflicted", [ANNS_ROUND], {}, {"conflicted:h1:1": "owner", "conflicted:h1:1 ann": "ann"}),
        ("needs_close_review", [], {}, {"needs_close_review::0": "owner"}),
        ("awaiting_reply", [], {}, {}),
        ("awaiting_reply", [round_("asked", by=("owner",))], {}, {"awaiting_reply:h1:1": "owner"}),
        (
            "merge_queue_dropped",
            [],
            {"taken_over_by": "ann", "pull": status(merging=Merging(dropped=QueueDrop(NOW, "")))},
            {"merge_queue_dropped:2026-10-01 12:00:00+00:00": "owner"},
        ),
    ],
)
def test_who_hears_that_it_is_stuck(reason, rounds, facts, topics):
    assert hears(reason, *rounds, pull_state="stuck", **facts) == topics


@pytest.mark.parametrize(
    ("rounds", "facts", "more"),
    [
        ([], {}, {}),
        ([], {"pull": status(reviews=(review(1, "ann"), review(2, "rabbit[bot]")))}, {"review:1": "ann"}),
        ([ANNS_ROUND], {}, {"ready round-1-a ann": "ann"}),
        ([ANNS_ROUND, round_("pushed", id="round-2-b", by=("ann",))], {}, {"ready round-2-b ann": "ann"}),
        ([ANNS_ROUND], {"taken_over_by": "Ann"}, {}),
        ([round_("pushed")], {}, {}),
        ([round_("pushed")], {"ready_at": ago(minutes=3)}, {}),
        ([round_("pushed")], {"ready_at": ago(minutes=4)}, {"ready round-1-a owner": "owner"}),
        ([], {"ready_at": ago(minutes=119), "keys": {"review_reminder_hours": 2}}, {}),
        ([], {"ready_at": ago(minutes=120), "keys": {"review_reminder_hours": 2}}, {"reminder": "owner"}),
    ],
)
def test_who_hears_that_it_is_ready(rounds, facts, more):
    assert hears("ready_for_review", *rounds, **facts) == {"ready": "owner"} | more


def test_nobody_hears_of_a_wait_or_of_a_pull_request_that_is_not_judged():
    assert hears("checks_running") == {}
    assert hears("ready_for_review", keys={"follow_up": None}) == {}

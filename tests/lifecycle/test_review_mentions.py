"""Who hears of a pull request, and how often."""

import re

import pytest

from agent_dispatch.core.policy.dispatch import FollowUpPolicy
from agent_dispatch.core.pull_request import on_review
from tests.support.builders import NOW, PULL, ago, having, issue, policy, record
from tests.support.pull_builders import check, following, in_review, review, round_, shown, status

OURS = in_review(approver="owner")
CANCELLED = status(check("cancelled"))
MET = in_review(round_("pushed", causes=("review:1", "review:2")), approver="owner")


def read(stored, pull_status=None, rules=None):
    return on_review.review(stored, issue(), shown(pull_status), rules or following(), NOW)


def mentioned(stored):
    return [re.findall(r"@(\w+)", each.text) for each in stored.outbox]


@pytest.mark.parametrize(
    ("before", "pull_status", "rules", "people"),
    [
        (OURS, status(), following(), [["owner"]]),
        (OURS, CANCELLED, following(), [["owner"]]),
        (OURS, status(check("running")), following(), []),
        (OURS, status(check("failed")), following(), []),
        (OURS, status(), policy(), []),
        (
            MET,
            status(reviews=(review(1), review(2, "lint[bot]"))),
            following(follow_up=FollowUpPolicy(review_bots=("lint",))),
            [["owner", "maintainer"]],
        ),
    ],
)
def test_people_hear_once_when_it_is_their_turn(before, pull_status, rules, people):
    told = read(record(before), pull_status, rules)
    assert mentioned(told) == mentioned(read(told, pull_status, rules)) == people
    assert all(f"{PULL} needs you. {told.why.message}" in each.text and each.at == NOW for each in told.outbox)


@pytest.mark.parametrize(
    ("first", "then", "facts", "again"),
    [
        (CANCELLED, status(check("cancelled"), head="h2"), {}, True),
        (CANCELLED, CANCELLED, {"sent": 1}, True),
        (CANCELLED, status(check("needs_approval")), {}, True),
        (status(), status(number=10), {}, True),
        (status(), status(head="h2"), {}, False),
        (status(changed_lines=2), status(changed_lines=2, head="h2"), {}, False),
    ],
)
def test_what_makes_it_news_again(first, then, facts, again):
    rules = following(max_changed_lines=1)
    told = read(record(OURS), first, rules)
    told = having(told, attempt=having(told.attempt, **facts))
    assert len(read(told, then, rules).outbox) == 1 + again


@pytest.mark.parametrize(("hours", "reminders"), [(47, []), (48, [["owner"]])])
def test_a_ready_pull_request_gets_one_reminder(hours, reminders):
    rules = following(review_reminder_hours=48)
    told = read(record(OURS), rules=rules)
    waited = having(told, outbox=(), attempt=having(told.attempt, ready_at=ago(hours=hours)))
    after = read(read(waited, rules=rules), rules=rules)
    assert mentioned(after) == reminders and all("still waits for a review" in each.text for each in after.outbox)
    assert read(waited, CANCELLED, rules).attempt.followed_pull.look_at is None

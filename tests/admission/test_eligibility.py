"""Whether an issue is a candidate, for which lanes, and in what order."""

import pytest

from agent_dispatch.core.issue import eligibility
from agent_dispatch.core.issue.observed import Labels
from agent_dispatch.core.issue.record import Merge
from agent_dispatch.core.render.labels import LabelChanges
from agent_dispatch.core.routing.router import Route
from tests.support.builders import (
    NOW,
    PULL,
    ROUTING,
    actor,
    added,
    ago,
    attempt,
    backoff,
    facts_of,
    having,
    issue,
    lane,
    later,
    linked,
    policy,
    record,
    removed,
    repository,
    search,
    view,
    why,
)

SIMPLE = Route(tier="T1", authority="agent-candidate", concrete=True, reason="It is clear.")
HARD, UNROUTED = having(SIMPLE, tier="T3"), having(SIMPLE, tier=None)
ADD, APPROVED = "A maintainer can add the label `ready`", why("queued", "It is queued: maintainer approved it.")
TIERED = policy(lanes=(lane("jules", tiers=("T1",)), lane("cursor", tiers=("T1", "T2"))))
NEW_ONLY, JUST_SEEN = policy(automatic_scope="new"), repository(first_seen_at=NOW)
NEW, KNOWN = record(), repository()


def assess(shown, stored=NEW, route=SIMPLE, known=KNOWN, rules=TIERED):
    return eligibility.assess(stored, shown, route, known, rules, NOW)


def owners(labels=(), **facts):
    return issue(labels, author=actor("owner"), association="OWNER", **facts)


def merged(at, url=PULL):
    return linked("merged", url, merged_at=at)


def test_there_is_a_queue_for_each_tier_for_approved_work_and_for_each_lane():
    lanes = {q: [each.name for each in eligibility.lanes_for(q, TIERED)] for q in eligibility.queues(TIERED)}
    assert lanes == {
        "T0": [],
        "T1": ["jules", "cursor"],
        "T2": ["cursor"],
        "T3": [],
        "T4": [],
        "approved": ["jules"],
        "lane:jules": ["jules"],
        "lane:cursor": ["cursor"],
    }


def test_the_weights_of_its_labels_add_up_and_outrank_the_number():
    rules = policy(priority_weights={"p0": 300, "p1": 200}, size_weights={"s": 30}, bonus_weights={"bug": -5})
    assert eligibility.rank(issue(["P0", "s", "bug"]), rules) == 7 - 3_250_000_000_000


@pytest.mark.parametrize(
    ("rules", "known", "scoped"),
    [
        (TIERED, JUST_SEEN, True),
        (NEW_ONLY, JUST_SEEN, False),
        (NEW_ONLY, having(JUST_SEEN, backfilled=True), True),
        (NEW_ONLY, repository(first_seen_at=ago(hours=1)), True),
    ],
)
def test_only_issues_from_the_first_run_on_are_new(rules, known, scoped):
    assert eligibility.in_scope(issue(), known, rules) is scoped


@pytest.mark.parametrize(
    ("shown", "how", "standing", "todo"),
    [
        (
            issue(["ready", "veto"]),
            {},
            why("vetoed", "It carries the veto label `veto`. Remove that to let it start."),
            None,
        ),
        (
            issue(["ready", "legacy"]),
            {},
            why("legacy_label", "It carries `legacy`, so another dispatcher has it."),
            None,
        ),
        (issue(open_blockers=2), {}, why("blocked", "It waits for 2 open issue(s) that block it to close."), "recheck"),
        (
            issue(linked_pulls=(linked(),)),
            {},
            why("has_pull_request", f"An open pull request already closes it: {PULL}"),
            "recheck",
        ),
        (
            owners(),
            {"route": HARD},
            why("not_eligible", f"It is clear, and work of tier T3 (broad or risky) needs approval. {ADD}."),
            None,
        ),
        (
            owners(),
            {"route": UNROUTED},
            why(
                "not_eligible",
                f"It is clear. {ADD}.",
            ),
            None,
        ),
        (
            owners(label_events=(removed("eligible"),)),
            {},
            why("not_queued", f"The label `eligible` was taken off it. {ADD}."),
            None,
        ),
        (
            owners(),
            {"rules": NEW_ONLY, "known": JUST_SEEN},
            why(
                "not_queued",
                f"It was opened before the dispatcher's first run. {ADD}, or run `agent-dispatch sweep --backfill`.",
            ),
            None,
        ),
        (
            owners(linked_pulls=(merged(NOW),)),
            {},
            why("already_merged", f"A pull request for it was merged: {PULL} If work remains, add `ready`."),
            None,
        ),
        (
            issue(linked_pulls=(merged(ago(days=1), "old"), merged(NOW))),
            {},
            why(
                "already_merged",
                f"A pull request for it was merged: {PULL} If work remains, remove `ready` and add it again.",
            ),
            None,
        ),
    ],
)
def test_what_keeps_an_issue_out_of_the_queue_is_named(shown, how, standing, todo):
    after, _ = assess(shown, record(queue="T1", queued_at=NOW), **how)
    assert (after.standing, after.todo, after.queue, after.grounds.queued_at) == (standing, todo, None, None)
    assert after.rivals.awaited_pulls == ((PULL,) if standing.reason == "has_pull_request" else ())


@pytest.mark.parametrize(("facts", "todo"), [({}, None), ({"updated_at": NOW}, "look"), ({"in_flux": True}, "look")])
def test_a_refused_approval_is_read_again_if_it_may_have_just_been_renewed(facts, todo):
    after, _ = assess(issue(label_events=(added("ready", by="stranger"),), **facts))
    assert (after.standing.reason, after.todo) == ("untrusted_approval", todo)


@pytest.mark.parametrize(
    ("shown", "how", "expected"),
    [
        (issue(), {}, {"standing": APPROVED, "queue": "T1", "tier": "T1", "approver": "maintainer", "queued_at": NOW}),
        (
            issue(["ready", "attention"]),
            {"stored": record(queued_at=ago(hours=1))},
            {"queue": "T1", "queued_at": ago(hours=1)},
        ),
        (
            owners(),
            {},
            {
                "standing": why("queued", "It is queued: work of tier T1 (small) needs no approval."),
                "approver": "owner",
            },
        ),
        (owners(["ready"], label_events=()), {}, {"queue": "T1", "approver": "owner"}),
        (
            issue(label_events=(added("ready", by="ci[bot]"),)),
            {"rules": policy(trusted_bots=("ci",))},
            {"queue": "T1", "approver": None},
        ),
        (issue(), {"route": HARD}, {"queue": "approved"}),
        (issue(), {"route": UNROUTED}, {"queue": "approved"}),
        (issue(["ready", "lane:cursor"]), {}, {"queue": "lane:cursor"}),
        (issue(["ready", "lane:cursor"]), {"stored": record(retry_lane="jules")}, {"queue": "lane:jules"}),
        (issue(linked_pulls=(merged(ago(minutes=20)),)), {}, {"queue": "T1"}),
        (issue(), {"stored": record(merged_pull=Merge(url=PULL, at=NOW))}, {"queue": None}),
        (issue(linked_pulls=(merged(NOW),)), {"stored": record(retried_at=NOW)}, {"queue": "T1"}),
    ],
)
def test_a_candidate_joins_the_queue_of_its_pin_or_its_tier(shown, how, expected):
    assert facts_of(assess(shown, **how)[0], expected) == expected


def test_an_issue_that_cools_down_stays_queued():
    after, _ = assess(issue(), record(searches=(search(bars_until=later(minutes=5)),)))
    assert (after.standing.reason, after.standing.until, after.queue) == ("cooling_down", later(minutes=5), "T1")
    assert after.standing.message.startswith("Lane jules refused it, but may have started a session anyway.")


@pytest.mark.parametrize(
    ("labels", "until", "reason", "kept"),
    [
        (["ready", "dispatched"], later(seconds=1), "call_failing", True),
        (["ready"], NOW, "queued", True),
        (["ready", "bug"], later(seconds=1), "queued", True),
        (["veto"], later(seconds=1), "vetoed", False),
    ],
)
def test_an_issue_whose_label_was_refused_waits_until_its_time_or_its_labels_change(labels, until, reason, kept):
    refused = backoff(digest=eligibility.start_digest(Labels(["ready"]), TIERED), until=until)
    after, _ = assess(issue(labels), record(backoffs={"Start": refused}))
    assert (after.standing.reason, "Start" in after.backoffs) == (reason, kept)
    assert after.standing.until == (until if reason == "call_failing" else None)


@pytest.mark.parametrize(
    ("labels", "route", "before", "changes", "withdrew"),
    [
        (["attention"], SIMPLE, False, LabelChanges(add=("eligible",)), False),
        (["eligible"], HARD, False, LabelChanges(remove=("eligible",)), True),
        ([], HARD, True, LabelChanges(), True),
        (["eligible"], SIMPLE, True, LabelChanges(), False),
    ],
)
def test_the_automatic_label_follows_the_route_and_our_own_withdrawal_is_remembered(
    labels, route, before, changes, withdrew
):
    after, wanted = assess(owners(labels), record(view=view(withdrew_automatic=before)), route)
    assert (wanted, after.view.withdrew_automatic) == (changes, withdrew)


@pytest.mark.parametrize(
    ("stored", "shown"), [(record(), None), (record(open=False), issue()), (record(attempt()), issue())]
)
def test_an_issue_that_is_closed_or_has_an_attempt_is_not_assessed(stored, shown):
    assert eligibility.reassess(stored, shown, ROUTING, KNOWN, TIERED, NOW) == (stored, LabelChanges())

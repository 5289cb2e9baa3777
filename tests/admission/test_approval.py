"""Who may send an issue to an agent."""

from dataclasses import replace
from datetime import timedelta

import pytest

from agent_dispatch.core.issue import approval
from agent_dispatch.core.issue.next_start import Approval
from tests.support.builders import NOW, actor, added, ago, comment, edit, issue, later, policy, removed, why

APPROVED, JUST_BEFORE = ago(minutes=20), ago(minutes=20, seconds=1)
AGAIN = "A maintainer can approve it by removing `ready` and adding it again."
TRUSTING = policy(trusted_bots=("Helper[bot]",))


def approved_by(name, **facts):
    return issue(label_events=(added("ready", by=name, at=APPROVED),), **facts)


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("maintainer", {}),
        ("triager", {}),
        ("HELPER[bot]", {}),
        ("maintainer", {"edits": (edit(by="stranger", at=JUST_BEFORE),)}),
        ("maintainer", {"edits": (edit(by="triager"), edit(by="helper[bot]"))}),
        ("maintainer", {"edits_known_from": JUST_BEFORE}),
    ],
)
def test_a_label_from_someone_trusted_approves_text_that_nobody_else_has_changed(name, facts):
    assert approval.approver(approved_by(name, **facts), TRUSTING) == actor(name)


@pytest.mark.parametrize(
    ("seen", "words"),
    [
        (approved_by("stranger"), f"`ready` was added by stranger, who has no triage rights. {AGAIN}"),
        (approved_by("helper"), f"`ready` was added by helper, who has no triage rights. {AGAIN}"),
        (approved_by("triager[bot]"), f"`ready` was added by triager, a bot that is not in `trusted_bots`. {AGAIN}"),
        (issue(label_events=()), f"GitHub does not show who added `ready`. {AGAIN}"),
        (issue(label_events=(added("ready"), removed("ready"))), f"GitHub does not show who added `ready`. {AGAIN}"),
        (issue(in_flux=True), "GitHub does not yet show who has just changed it. It is read again."),
    ],
)
def test_any_other_label_is_no_approval(seen, words):
    assert approval.approver(seen, TRUSTING) == why("untrusted_approval", words)


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        (
            {"edits": (edit(by="triager"), edit(by="stranger", at=APPROVED, part="title"))},
            "stranger edited the title at 2026-10-01 11:40 UTC, after maintainer approved the issue.",
        ),
        ({"edits_known_from": APPROVED}, "It was edited too often since its approval to check by whom."),
    ],
)
def test_an_edit_from_the_second_of_the_approval_on_voids_it(facts, words):
    seen = approved_by("maintainer", **facts)
    assert approval.approver(seen, policy()) == why("edited_after_approval", f"{words} {AGAIN}")


@pytest.mark.parametrize(
    ("seen", "trust", "people"),
    [
        (issue([]), "association", []),
        (issue([]), "write_permission", ["stranger"]),
        (issue(edits=(edit(by="early", at=JUST_BEFORE), edit(by="late"))), "association", ["maintainer", "late"]),
        (
            issue(["lane:cursor", "ready"], label_events=(added("lane:cursor", by="triager"), added("ready"))),
            "association",
            ["triager", "maintainer"],
        ),
    ],
)
def test_the_rights_of_approvers_editors_and_pinners_are_needed(seen, trust, people):
    assert approval.people_involved(seen, policy(author_trust=trust)) == [actor(name) for name in people]


@pytest.mark.parametrize(
    ("facts", "seconds"),
    [
        ({"updated_at": NOW}, 5),
        ({"updated_at": ago(seconds=4)}, 1),
        ({"updated_at": ago(seconds=6)}, 0),
        ({"updated_at": later(seconds=30)}, 5),
        ({"updated_at": NOW, "label_events": ()}, 5),
        ({"updated_at": NOW, "label_events": (added("ready", at=NOW),)}, 0),
        ({"updated_at": NOW, "edits": (edit(part="title", at=NOW),)}, 0),
        ({"updated_at": NOW, "edits": (edit(part="body", at=NOW),)}, 5),
        ({"updated_at": NOW, "labels": []}, 0),
    ],
)
def test_a_change_that_the_timeline_does_not_explain_is_given_five_seconds(facts, seconds):
    assert approval.timeline_settles(issue(**facts), policy()) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("trust", "facts", "reason", "words"),
    [
        ("association", {"association": "MEMBER"}, None, None),
        (
            "association",
            {"author": actor("maintainer")},
            "untrusted_author",
            "maintainer, is not a collaborator. A maintainer can",
        ),
        (
            "association",
            {"association": "OWNER", "assigned": True},
            "assigned",
            "add the label `ready`, or remove the assignee",
        ),
        ("write_permission", {"author": actor("maintainer")}, None, None),
        ("write_permission", {"author": actor("maintainer"), "assigned": True}, "assigned", "Someone is assigned"),
        ("write_permission", {"author": actor("triager"), "association": "OWNER"}, "untrusted_author", "no write"),
    ],
)
def test_the_automatic_route_needs_a_trusted_author_and_no_assignee(trust, facts, reason, words):
    objection = approval.automatic_objection(issue([], **facts), policy(author_trust=trust))
    assert (objection.reason == reason and words in objection.message) if reason else objection is None


@pytest.mark.parametrize("association", ["MEMBER", "COLLABORATOR"])
def test_a_collaborator_whom_the_policy_leaves_out_is_not_called_an_outsider(association):
    owners_only = policy(author_trust="association", trusted_author_associations=["OWNER"])
    objection = approval.automatic_objection(issue([], association=association), owners_only)
    assert objection.message == (
        f"Its author, stranger, is not trusted: `trusted_author_associations` leaves out {association}. "
        "A maintainer can add the label `ready`."
    )


@pytest.mark.parametrize(
    ("pins", "name"),
    [
        ({}, None),
        ({"lane:cursor": "triager"}, "cursor"),
        ({"lane:cursor": "helper[bot]"}, "cursor"),
        ({"lane:cursor": "stranger"}, None),
        ({"lane:cursor": "triager", "lane:jules": "triager"}, "jules"),
        ({"lane:cursor": "triager", "lane:jules": "stranger"}, "cursor"),
    ],
)
def test_the_first_lane_that_someone_trusted_has_labelled_is_pinned(pins, name):
    seen = issue(pins, label_events=tuple(added(label, by=by) for label, by in pins.items()))
    pinned = approval.pinned_lane(seen, TRUSTING)
    assert (pinned and pinned.name) == name


START, WRITTEN = Approval(actor("triager"), ago(minutes=10), 5), comment("/agent start", by="triager", id=5)
START_AGAIN = "A maintainer can approve it by commenting `/agent start` again."
LISTED = policy(approvers=("alice", "acme/platform"), trusted_bots=("helper",))
OUTSIDE = {"outsiders": dict.fromkeys(("triager", "helper"), why("not_an_approver", "Not listed."))}


def started(labels=(), **facts):
    return issue(labels, **{"comments": (WRITTEN,)} | facts)


@pytest.mark.parametrize(
    ("facts", "stands"),
    [
        ({}, True),
        ({"comments": ()}, False),
        ({"comments": (replace(WRITTEN, hidden=True),)}, False),
        ({"comments": (replace(WRITTEN, body="Never mind."),)}, False),
        ({"comments": (comment("Hi.", id=6),), "comment_count": 101}, True),
        ({"label_events": (removed("ready", at=START.at),)}, True),
        ({"label_events": (removed("ready", at=ago(seconds=599)),)}, False),
        ({"label_events": (added("ready", at=NOW),)}, True),
    ],
)
def test_a_start_stands_until_its_comment_goes_or_the_label_is_removed_after_it(facts, stands):
    assert approval.is_claimed(started(**facts), policy(), START) is stands
    assert approval.latest(started(**facts), policy(), START) == (START if stands else None)


def labelled(by, at):
    return started(["ready"], label_events=(added("ready", by=by, at=at),))


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        (started(), START),
        (started(["ready"], edits=(edit(),)), START),
        (labelled("maintainer", APPROVED), START),
        (labelled("maintainer", NOW), Approval(actor("maintainer"), NOW)),
        (labelled("stranger", NOW), START),
        (
            started(rights={}),
            why(
                "untrusted_approval", f"`/agent start` was written by triager, who has no triage rights. {START_AGAIN}"
            ),
        ),
        (
            started(edits=(edit(at=NOW),)),
            why(
                "edited_after_approval",
                f"stranger edited the body at 2026-10-01 12:00 UTC, after triager approved the issue. {START_AGAIN}",
            ),
        ),
    ],
)
def test_the_latest_approval_that_counts_is_taken(seen, expected):
    assert approval.approval_of(seen, policy(), START) == expected


def test_whoever_wrote_a_start_is_the_approver_and_is_waited_for_like_a_label():
    assert approval.approver(started(), policy(), START) == actor("triager")
    assert approval.people_involved(started(edits=(edit(at=NOW),)), policy(), START) == [
        actor("triager"),
        actor("stranger"),
    ]
    assert approval.timeline_settles(started(updated_at=NOW), policy(), START) == timedelta(seconds=5)


AN_APPROVER = "An approver can approve it by removing `ready` and adding it again."


@pytest.mark.parametrize(
    ("name", "facts", "expected"),
    [
        ("maintainer", {}, actor("maintainer")),
        ("helper[bot]", {}, actor("helper[bot]")),
        ("triager", {}, why("not_an_approver", f"`ready` was added by triager. Not listed. {AN_APPROVER}")),
        (
            "maintainer",
            {"edits": (edit(by="triager"),)},
            why(
                "edited_after_approval",
                f"triager edited the body at 2026-10-01 11:45 UTC, after maintainer approved the issue. {AN_APPROVER}",
            ),
        ),
    ],
)
def test_a_maintainer_outside_approvers_neither_approves_nor_edits(name, facts, expected):
    assert approval.approver(approved_by(name, **OUTSIDE, **facts), LISTED) == expected


@pytest.mark.parametrize(
    ("rules", "teams", "reason", "words"),
    [
        (LISTED, (), "not_an_approver", "bob is not among those who may spend here: `alice`, `acme/platform`."),
        (
            policy(approvers=tuple("acdefghijkl")),
            (),
            "not_an_approver",
            "bob is not among those who may spend here: `a`, `c`, `d`, `e`, `f`, `g`, `h`, `i`, `j`, `k` and 1 more.",
        ),
        (
            LISTED,
            ("acme/a", "acme/b"),
            "team_unreadable",
            "Whether bob may spend here is not known: GitHub does not show who is in `acme/a`, `acme/b`. "
            "The dispatcher's operator can run `agent-dispatch doctor` for the cause.",
        ),
    ],
)
def test_an_outsider_is_told_who_may_spend(rules, teams, reason, words):
    assert approval.outsider("bob", rules, teams) == why(reason, words)


@pytest.mark.parametrize(
    ("by", "objection"),
    [
        ("maintainer", None),
        (
            "triager",
            why(
                "not_an_approver", "`eligible` was added by triager. Not listed. An approver can add the label `ready`."
            ),
        ),
    ],
)
def test_under_approvers_the_automatic_label_by_hand_needs_an_approver(by, objection):
    seen = issue(["eligible"], label_events=(added("eligible", by=by),), **OUTSIDE)
    assert approval.hand_label_objection(seen, LISTED) == objection
    assert (approval.people_involved(seen, LISTED), approval.people_involved(seen, policy())) == ([actor(by)], [])


@pytest.mark.parametrize(
    ("facts", "start", "unchanged"),
    [
        ({}, None, True),
        ({"edits": (edit(at=ago(minutes=16, seconds=1)),)}, None, True),
        ({"edits": (edit(at=ago(minutes=16)),)}, None, False),
        ({"edits": (edit(by="triager"), edit(by="helper[bot]"))}, None, True),
        ({"edits": (edit(by="triager"),), **OUTSIDE}, None, False),
        ({"edits": (edit(),)}, START, True),
        ({"edits": (edit(at=NOW),)}, START, False),
        ({"edits_known_from": ago(minutes=16, seconds=1)}, None, True),
        ({"edits_known_from": ago(minutes=16)}, None, False),
    ],
)
def test_text_is_unchanged_unless_an_outsider_edited_it_from_a_minute_before_and_nobody_approved(
    facts, start, unchanged
):
    assert approval.is_unchanged_since(started(**facts), ago(minutes=15), TRUSTING, start) is unchanged

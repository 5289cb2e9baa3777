"""Which issues may start, and in what order."""

from datetime import timedelta

import pytest

from tests.support import jules
from tests.support.world import ACTIONS_LANE, ATTN, DISP, ELIG, READY

RISKY = ("Rotate the API key", "Replace the secret token in `auth/keys.py`.")


@jules.on_its_lane
def test_an_approved_issue_of_a_stranger_starts(world):
    issue = world.approved()
    world.sweep()
    (session,) = world.sessions(issue)
    assert world.state(issue) == ("running", "started")
    assert DISP in issue.labels and "jules" not in issue.labels
    assert f"https://jules.google.com/session/{session.id}" in world.status_comment(issue)


@jules.on_its_lane
def test_jules_is_asked_for_a_pull_request_that_closes_the_issue(world):
    issue, session = world.started()
    marker = f"[agent-dispatch acme/app#1 {world.record(issue).attempt.id}]"
    assert session.title.startswith(marker) and session.prompt.startswith(marker)
    assert session.given["automationMode"] == "AUTO_CREATE_PR"
    assert session.given["requirePlanApproval"] is False
    assert session.starting_branch == "main"
    assert issue.body in session.prompt and "AGENTS.md" in session.prompt and "Closes #1" in session.prompt


@pytest.mark.parametrize(
    ("association", "starts"),
    [("OWNER", True), ("MEMBER", True), ("COLLABORATOR", True), ("CONTRIBUTOR", False), ("NONE", False)],
)
def test_the_automatic_route_trusts_three_associations(world, association, starts):
    world.github.add_person("author", association=association)
    issue = world.issue(author="author", labels=[ELIG])
    world.sweep()
    assert world.state(issue) == (("running", "started") if starts else ("waiting", "untrusted_author"))
    assert len(world.sessions(issue)) == starts


def test_a_private_member_starts_once_rights_are_asked_for(world):
    world.github.add_person("member", "write", private_member=True)
    issue = world.issue(author="member")
    world.sweep()
    assert not world.starts and "author_trust" in world.record(issue).why.message
    world.configure(author_trust="write_permission")
    world.sweep()
    assert world.starts == [1]


@jules.on_its_lane
@pytest.mark.parametrize(
    ("labels", "reason"),
    [
        ([ELIG, ATTN], "flagged"),
        ([READY, DISP], "imported"),
        ([READY, "Do-Not-Automate"], "vetoed"),
        ([READY, "JULES"], "legacy_label"),
    ],
)
def test_labels_that_keep_an_issue_from_starting(world, labels, reason):
    issue = world.issue(labels=labels)
    world.sweep()
    assert not world.sandbox.sessions and world.state(issue)[1] == reason


def test_a_strangers_good_first_issue_a_closed_issue_and_a_pull_request_do_not_start(world):
    world.issue(author="stranger", labels=["good first issue"])
    world.approved().close()
    pull = world.repo.open_pull_request("Fix typo in README.md")
    pull.label(READY)
    for subject in (None, *world.repo.issues.values()):
        world.sweep(subject)
    assert not world.sandbox.sessions


@jules.under_its_policy
def test_the_automatic_label_is_no_pass_for_text_that_the_router_refuses(world):
    issue = world.issue(*RISKY, labels=[jules.ELIG])
    world.sweep()
    assert world.state(issue) == ("waiting", "not_eligible")
    assert jules.ELIG not in issue.labels and "authority:human-gate" in issue.labels


def test_an_assignee_stops_the_automatic_route_and_not_an_approval(world):
    issue = world.issue()
    issue.assign()
    world.sweep()
    assert world.state(issue) == ("waiting", "assigned")
    issue.label(READY)
    world.sweep()
    assert world.starts == [1]


def test_an_automatic_label_that_a_maintainer_removed_stays_off(world):
    world.configure(max_in_flight=0)
    issue = world.issue()
    world.sweep()
    issue.unlabel(ELIG)
    world.configure(max_in_flight=4)
    world.sweep()
    assert ELIG not in issue.labels and world.state(issue) == ("waiting", "not_queued")


def test_the_automatic_label_comes_back_when_a_veto_goes(world):
    world.configure(max_in_flight=0)
    issue = world.issue()
    world.sweep()
    issue.label("blocked")
    world.sweep(issue)
    assert ELIG not in issue.labels
    issue.unlabel("blocked")
    world.sweep(issue)
    assert ELIG in issue.labels


def test_an_open_blocker_holds_an_issue_until_it_closes(world):
    blocker, issue = world.issue(*RISKY), world.approved()
    issue.block_on(blocker)
    world.sweep()
    assert world.state(issue) == ("waiting", "blocked")
    blocker.close()
    world.sweep(blocker)
    assert world.starts == [issue.number]


def test_an_open_pull_request_holds_an_issue_until_it_is_closed(world):
    issue = world.approved()
    pull = world.repo.open_pull_request(closes=issue)
    world.sweep()
    assert world.state(issue) == ("waiting", "has_pull_request")
    pull.close()
    world.sweep()
    assert world.starts == [1]


def test_the_events_issue_goes_first_and_then_the_heaviest_labels(world):
    world.configure(max_dispatch_per_sweep=3)
    for _ in range(9):
        world.issue().close()
    world.sweep()
    weights = [("priority:p0", "size:m"), ("priority:p1", "size:xs"), ("priority:p2", "size:s")]
    issues = [world.issue(labels=[READY, *labels]) for labels in weights]
    world.sweep(issues[2])
    assert world.starts == [12, 10, 11]


def test_weight_outranks_age_and_age_breaks_ties(world):
    world.configure(max_dispatch_per_sweep=3)
    for labels in ([], [], ["Bug"]):
        world.issue(labels=labels)
    world.sweep()
    assert world.starts == [3, 1, 2]


@jules.under_its_policy
def test_an_automatic_tier_goes_to_the_lane_that_takes_it_and_other_approved_work_to_the_first(world):
    lanes = [ACTIONS_LANE | {"tiers": ["T2"]}, {"name": "small", "provider": "jules", "tiers": ["T1"]}]
    world.configure(lanes=lanes)
    typo, risky = world.issue(), world.approved(*RISKY)
    world.sweep()
    assert [world.sessions(issue)[0].provider for issue in (typo, risky)] == ["jules", "actions"]


def test_a_first_run_under_the_default_policy_leaves_older_issues_alone(world):
    world.configure(base="dispatch")
    old = world.issue(age=timedelta(days=3))
    world.sweep()
    new = world.issue()
    world.sweep()
    assert old.labels == [] and sorted(new.labels) == ["agent:dispatched", "agent:eligible"]
    assert world.starts == [new.number]


def test_a_changed_policy_makes_one_run_reroute_create_labels_and_fill(world):
    world.configure(automatic_tiers=[])
    issue = world.issue()
    world.sweep()
    world.configure(automatic_tiers=["T1"], label_definitions={"fresh": {"color": "112233"}})
    other = world.issue(*RISKY)
    world.sweep(other)
    assert world.starts == [issue.number] and world.repo.labels["fresh"].color == "112233"
    world.forget_calls()
    world.sweep(other)
    assert not world.calls("github", "GET", "/labels") and not world.writes


def test_a_label_that_cannot_be_created_stops_nothing(world):
    world.sandbox.fail("github", "POST", "/app/labels$", status=403, times=None)
    world.approved()
    assert not world.sweep().needs_look and world.starts == [1]


def test_a_repository_that_is_not_named_is_not_served(world):
    other = world.add_repository("acme/other")
    world.sweep(world.approved(repo=other))
    assert not world.calls()


def test_a_repository_can_differ_from_the_rest(world):
    docs = world.add_repository("acme/docs")
    world.configure(repositories={"acme/app": {}, "Acme/Docs": {"max_in_flight": 1}})
    for repo in (docs, docs, world.repo, world.repo):
        world.issue(repo=repo)
    world.sweep(repo=docs)
    world.sweep()
    assert [session.repository for session in world.sandbox.sessions] == ["acme/docs", "acme/app", "acme/app"]

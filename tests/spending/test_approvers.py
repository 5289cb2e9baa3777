"""Only `approvers` may spend. `maintainer` is one; `owner` and `triager` have their rights, and are not."""

import json

import pytest

from agent_dispatch.app_setup import permissions
from tests.app.helpers import WITHOUT_ACTIONS_LANE, use_app
from tests.lanes.catalogue import LANES
from tests.rounds.story import Story
from tests.support import jules
from tests.support.world import ATTN, ELIG, READY

NAMED, TEAM = ["@Maintainer"], ["acme/platform"]


@pytest.fixture(params=[NAMED, TEAM], ids=["by name", "by team"])
def approvers(world, request):
    world.github.add_team("acme/platform", "maintainer")
    world.configure(approvers=request.param)
    return request.param


def labelled(world, by):
    issue = world.issue(author="stranger")
    world.wait(seconds=2)
    issue.label(READY, by=by)
    world.wait(seconds=10)
    world.sweep(issue)
    return issue


def says(world, issue, text, by):
    world.wait(seconds=10)
    issue.comment(text, by=by)
    world.wait(seconds=10)
    world.sweep(issue)
    return world.status_comment(issue)


def test_anothers_label_starts_nothing_and_says_who_may(world, approvers):
    issue = labelled(world, "triager")
    assert (world.starts, world.state(issue)) == ([], ("waiting", "not_an_approver"))
    said = f"triager is not among those who may spend here: `{approvers[0].lower().lstrip('@')}`."
    assert said in world.status_comment(issue)
    assert [each["number"] for each in world.cli("status", "--json").json["attention"]] == [issue.number]
    says(world, issue, "/agent start", "maintainer")
    assert (world.starts, world.record(issue).attempt.grounds.approver) == ([issue.number], "maintainer")


def test_anothers_start_is_refused_for_good(world, approvers):
    issue = world.issue(author="stranger")
    assert "owner is not among those" in says(world, issue, "/agent start Be quick.", "owner")
    world.configure(approvers=["owner"])
    world.sweep()
    assert world.starts == []


@jules.on_its_lane
@pytest.mark.parametrize("command", ["retry", "reply Yes.", "revise Tabs.", "approve"])
@pytest.mark.parametrize("by", ["owner", "triager"])
def test_anothers_command_is_answered_and_reaches_no_agent(world, command, by):
    world.configure(approvers=NAMED)
    issue, session = world.started()
    session.fail() if command == "retry" else session.propose_plan(["Fix it"])
    world.reconcile()
    world.forget_calls()
    assert f"Nothing was done or sent. {by} is not among those" in says(world, issue, f"/agent {command}", by)
    assert (world.calls("jules", "POST"), world.starts) == ([], [issue.number])
    assert world.cli("log", "--json").json["entries"][-1]["refused"]


def test_a_stranger_gets_no_answer_and_costs_no_read_of_a_team(world, approvers):
    issue = world.issue(author="stranger")
    issue.comment("/agent start", by="stranger")
    world.sweep(issue)
    assert (len(issue.comments), world.calls(path="/teams/")) == (1, [])


def test_anothers_retry_by_label_puts_the_label_back(world, approvers):
    issue, session = world.started()
    session.fail()
    world.reconcile()
    for by, starts in (("triager", 1), ("maintainer", 2)):
        world.wait(minutes=1)
        issue.unlabel(ATTN, by=by)
        world.wait(seconds=10)
        world.sweep(issue)
        world.sweep()
        assert (len(world.starts), ATTN in issue.labels) == (starts, starts == 1)
    assert "the label is put back. triager is not among those" in world.status_comment(issue)


def test_anothers_review_sends_no_round_until_an_approver_takes_it_up(world):
    story = Story(world, approvers=NAMED)
    story.pull.check("test", "success")
    story.pull.review("CHANGES_REQUESTED", "Rewrite it.", by="owner")
    story.command("/agent revise Rewrite it.", on=story.pull, by="owner")
    assert (story.rounds, story.reason, story.needs_a_person) == ([], "changes_requested", True)
    assert "owner requested changes. owner is not among those" in story.comment
    assert "Nothing was done or sent." in story.comment

    story.command("/agent revise Do as owner asks.")
    story.revise()
    assert (len(story.rounds), story.reason) == (1, "ready_for_review")
    story.pull.review("CHANGES_REQUESTED", "One more thing.", by="maintainer")
    story.settle()
    assert len(story.rounds) == 2


def test_a_round_for_a_failed_check_does_not_carry_anothers_review(world):
    story = Story(world, approvers=NAMED)
    story.pull.review("CHANGES_REQUESTED", "Rewrite it all.", by="owner")
    story.fail()
    (text,) = story.rounds
    assert "Rewrite it all." not in text


@pytest.mark.parametrize("by", ["owner", "triager"])
def test_any_maintainer_may_still_cancel(world, by):
    world.configure(lanes=[LANES["cursor"]], approvers=NAMED)
    issue, _ = world.started()
    says(world, issue, "/agent cancel", by)
    assert world.state(issue)[1] == "cancelled"


def test_anothers_edit_voids_an_approval(world, approvers):
    issue = world.approved()
    world.wait(seconds=10)
    issue.edit(body="Rewrite everything.", by="owner")
    world.wait(seconds=10)
    world.sweep()
    assert world.state(issue) == ("waiting", "edited_after_approval")


def test_the_automatic_route_stays_open_but_not_to_a_label_on_an_old_issue(world):
    world.configure(approvers=NAMED, automatic_scope="new")
    old = world.issue()
    world.wait(minutes=1)
    world.sweep()
    old.label(ELIG, by="triager")
    new = world.issue()
    world.wait(seconds=10)
    world.sweep()
    assert (world.starts, world.state(old)[1]) == ([new.number], "not_an_approver")


def test_being_named_gives_no_rights(world):
    world.configure(approvers=["stranger"])
    assert world.state(labelled(world, "stranger")) == ("waiting", "untrusted_approval")


def test_a_repositorys_list_replaces_the_general_one(world):
    world.configure(approvers=NAMED, repositories={"acme/*": {"approvers": ["triager"]}})
    assert [world.state(labelled(world, by))[0] for by in ("maintainer", "triager")] == ["waiting", "running"]


def test_a_child_team_counts_and_an_invitation_does_not(world):
    team = world.github.add_team("acme/platform")
    team.invited.add("triager")
    team.children.append(world.github.add_team("acme/oncall", "owner"))
    world.configure(approvers=TEAM)
    assert [world.state(labelled(world, by))[1] for by in ("triager", "owner")] == ["not_an_approver", "started"]


def failures(world):
    return [each["message"] for each in world.cli("doctor", "--json").json["findings"] if each["status"] == "failure"]


@jules.on_its_lane
def test_a_team_that_the_app_cannot_read_approves_nobody_until_it_can(world):
    world.github.add_team("acme/platform", "maintainer")
    world.configure(approvers=[*TEAM, "triager"])
    app = use_app(world, WITHOUT_ACTIONS_LANE)
    issue = labelled(world, "maintainer")
    assert world.state(issue) == ("waiting", "team_unreadable")
    assert "GitHub does not show who is in `acme/platform`" in world.status_comment(issue)
    assert "The team acme/platform cannot be read, so it approves nobody." in failures(world)
    assert world.state(labelled(world, "triager"))[0] == "running"

    app.permissions["members"] = world.github.apps.installation_on(world.repo).permissions["members"] = "read"
    world.wait(hours=1)
    world.sweep()
    assert world.state(issue)[0] == "running"
    assert not any("team" in message or "members" in message for message in failures(world))


def test_a_misspelt_team_approves_nobody(world):
    world.configure(approvers=["acme/platfrom"])
    assert world.state(labelled(world, "maintainer")) == ("waiting", "team_unreadable")


def test_an_outage_refuses_nobody(world):
    world.github.add_team("acme/platform", "maintainer")
    world.configure(approvers=TEAM)
    issue = world.issue(author="stranger")
    world.sweep()
    world.wait(seconds=10)
    issue.comment("/agent start", by="maintainer")
    world.sandbox.fail("github", "GET", "/memberships/", status=502, times=3)
    world.sweep(issue)
    assert world.starts == []
    world.wait(minutes=1)
    world.sweep()
    assert world.starts == [issue.number]


def test_a_new_app_asks_for_members_only_if_a_team_is_named(world):
    def wanted(**keys):
        world.configure(**keys)
        return permissions.wanted(world.runtime.policies.dispatch)[0].get("members")

    assert wanted(approvers=NAMED, follow_up={}) is None
    assert wanted(repositories={"acme/*": {"approvers": TEAM}}) == "read"


@pytest.mark.parametrize("names", [[], ["alice bob"], ["acme/../x"], ["acme/"], ["renovate[bot]"], "alice"])
def test_a_list_that_names_nobody_is_refused(world, names):
    (world.folder / "policy.json").write_text(json.dumps(world.policy | {"approvers": names}))
    result = world.cli("check")
    assert result.code == 2 and "approvers" in result.err

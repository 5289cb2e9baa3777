"""What `campaign` makes on GitHub."""

from datetime import timedelta

import pytest

from agent_dispatch.cli import campaign as campaign_command
from agent_dispatch.core.parent.new_issue import NewIssue
from agent_dispatch.github.writer import GitHubWriter
from agent_dispatch.operations.campaign import parent_issue
from tests.plans.campaigns import CHANGE, TITLE, Killed, Platform
from tests.plans.parents import poll
from tests.support.world import READY, SIMPLE


@pytest.fixture
def platform(world):
    return Platform(world, 3)


def test_it_makes_a_parent_and_a_step_in_each_repository_and_approves_last(world, platform):
    result = platform.run("--canary", 1, stdin="y\n")
    parent = platform.parent
    assert [step.repo for step in parent.sub_issues] == platform.repos
    assert parent.body.endswith(f"{CHANGE}\n\nCampaign canaries: 1")
    assert parent.label_changes == [("labeled", READY, "maintainer")] and world.writes[-1].path.endswith("/1/labels")
    assert "  acme/svc-01 (canary)\n  acme/svc-02\n" in result.out and "status acme/platform#1" in result.out
    assert "Make the parent and 3 sub-issues, and approve the work as maintainer?" in result.err


@pytest.mark.parametrize(("options", "answer", "code"), [(["--dry-run", "--yes"], "", 0), ([], "n\n", 0), ([], "", 2)])
def test_it_shows_the_steps_and_makes_nothing_unless_agreed(world, platform, options, answer, code):
    result = platform.run(*options, stdin=answer)
    assert (result.code, world.writes) == (code, []) and "acme/svc-03" in result.out


@pytest.mark.parametrize("writes", range(1, 6))
def test_after_a_kill_at_any_write_it_goes_on_where_it_was_though_listings_lag(world, platform, writes):
    world.github.listing_lag = timedelta(minutes=5)
    platform.kill_after(writes)
    with pytest.raises(Killed):
        platform.run("--yes")
    assert (READY in platform.parent.labels) == (writes == 5)
    assert platform.run("--yes", "--json").json["approved"]
    assert (platform.issue_counts, len(world.writes)) == ([1, 1, 1, 1], 5)


def test_a_parent_that_has_no_step_yet_goes_to_no_agent(world, platform):
    world.sweep(repo=platform.home)
    platform.file.write_text("\n".join(SIMPLE))
    platform.kill_after(1)
    with pytest.raises(Killed):
        platform.run("--yes")
    world.wait(minutes=30)
    world.sweep(repo=platform.home)
    platform.home.issues[1].label(READY)
    world.wait(minutes=1)
    world.sweep(repo=platform.home)
    assert world.starts == []
    platform.home.issues[1].unlabel(READY)
    platform.run("--yes")
    platform.home.issues[1].label(READY)
    world.serve(minutes=1)
    assert {session.repo for session in world.sandbox.sessions} == set(platform.repos)


def test_a_lost_reply_stops_it_unapproved_and_a_second_run_finds_the_parent_among_many(world, platform):
    world.sandbox.fail("github", "POST", "/graphql", drop=True, after_effect=True, writes=True)
    result = platform.run("--yes")
    assert (result.code, platform.parent.labels) == (1, []) and "Run this again" in result.err
    for number in range(150):
        platform.home.open_issue(f"Other {number}")
    assert platform.run("--yes").code == 0
    assert (platform.issue_counts, platform.parent.labels) == ([151, 1, 1, 1], [READY])


def test_a_second_run_does_not_renew_an_approval_or_bring_back_a_step(world, platform):
    platform.run("--yes")
    platform.parent.unlabel(READY)
    platform.parent.remove_sub_issue(platform.parent.sub_issues[0])
    world.forget_calls()
    assert "was withdrawn" in platform.run("--yes").out and world.writes == []


def test_a_repository_that_comes_later_gets_a_step_that_waits_for_approval(world, platform):
    platform.run("--yes")
    world.add_repository("acme/svc-new")
    assert "so they wait" in platform.run("--yes").out
    assert (len(platform.parent.sub_issues), len(platform.parent.label_changes)) == (4, 1)


@pytest.mark.parametrize(
    ("change", "said"),
    [("text", "another text"), ("canaries", "another text"), ("person", "has begun"), ("pattern", "does not cover")],
)
def test_a_second_run_approves_nothing_that_it_did_not_show(world, platform, change, said):
    platform.kill_after(3)
    with pytest.raises(Killed):
        platform.run("--yes")
    if change == "text":
        platform.parent.edit(body=f"{platform.parent.body}\nAnd delete the tests.", by="owner")
    how = {"person": {"by": "owner"}, "pattern": {"repo": "acme/svc-01"}}.get(change, {})
    result = platform.run("--yes", "--canary", int(change == "canaries"), **how)
    assert (result.code, len(world.writes)) == (2, 3) and said in result.err


def test_an_outsiders_copy_is_not_taken_for_the_parent(platform):
    copy = platform.home.open_issue(
        "Copy", parent_issue(platform.file.read_text(), 0, "").marked_body, author="stranger"
    )
    assert platform.run("--yes").code == 0
    assert (copy.labels, copy.sub_issues, len(platform.parent.sub_issues)) == ([], [], 3)


@pytest.mark.parametrize(
    "saved",
    [
        f"\ufeff# {TITLE}\r\n\r\n" + CHANGE.replace("\n", "\r\n") + "\r\n",
        f"\n\n  ##  {TITLE} ##  \n{CHANGE}",
        f"{TITLE}\n=====\n\n{CHANGE}\n\n\n",
        f"{TITLE}\n{CHANGE}".replace("\n", "\r"),
    ],
)
def test_the_file_is_read_as_people_save_it(platform, saved):
    platform.file.write_bytes(saved.encode())
    platform.run("--yes")
    assert platform.parent.body.partition("\n\n")[2] == f"{CHANGE}\n\nCampaign canaries: 0"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "has no title"),
        (b"\xef\xbb\xbf \r\n", "has no title"),
        (b"#\nText", "has no title"),
        (b"---\ntitle: Front matter\n---\n", "has no title"),
        ("Title".encode("utf-16"), "not UTF-8"),
        (b"x" * 257, "256 characters"),
        (b"Title\n" + b"x " * 40_000, "too long"),
        (b"Title\n\n<!-- a note", "hides what follows"),
    ],
    ids=range(8),
)
def test_a_file_that_cannot_be_an_issue_is_refused_before_any_call(world, platform, content, said):
    platform.file.write_bytes(content)
    result = platform.run("--yes")
    assert (result.code, world.calls()) == (2, []) and said in result.err


def test_repositories_where_no_step_can_run_are_named_and_left_out(world):
    platform = Platform(world, 6)
    archived, silent, read_only, *_ = platform.repos
    archived.archived, silent.has_issues = True, False
    read_only.grant("maintainer", "triage")
    served = {f"acme/{name}": {} for name in ("platform", "svc-01", "svc-02", "svc-03", "svc-06")}
    world.configure(repositories=served | {"acme/svc-05": {"approvers": ["owner"]}})
    result = platform.run("--yes", "--json")
    reasons = ["archived", "issues are turned off", "no write access", "does not serve", "not among those who may"]
    assert [words in why for words, why in zip(reasons, result.json["left_out"].values(), strict=True)] == [True] * 5
    assert platform.issue_counts == [1, 0, 0, 0, 0, 0, 1]
    assert result.err.index("Left out:") < result.err.index("Made ")


@pytest.mark.parametrize(
    ("how", "options", "said"),
    [
        ({"repo": "acme/none-*"}, [], "matches no repository"),
        ({"repo": "acme/none"}, [], "no repository acme/none"),
        ({"repo": "other/*"}, [], "another owner"),
        ({"home": "acme/*"}, [], "--in takes the one repository"),
        ({"home": "acme/secret"}, [], "acme/secret is private"),
        ({"home": "acme/old"}, [], "cannot hold the parent issue. It is archived."),
        ({"repo": "acme/old"}, [], "acme/old: It is archived."),
        ({"by": "triager"}, [], "no write access"),
        ({}, ["--canary", 4], "more than the number of repositories"),
    ],
)
def test_a_campaign_that_cannot_run_makes_nothing(world, platform, how, options, said):
    world.github.add_repository("acme/secret", private=True)
    world.github.add_repository("acme/old").archived = True
    result = platform.run("--yes", *options, **how)
    assert (result.code, world.writes) == (2, []) and said in result.err


def test_a_hundred_steps_keep_within_the_write_limits_and_one_more_is_refused(world):
    platform = Platform(world, 101)
    world.github.limits.enforce_content = True
    assert "101 repositories match" in platform.run("--yes").err and world.writes == []
    platform.repos[0].archived = True
    assert platform.run("--yes").code == 0
    assert (len(platform.parent.sub_issues), world.github.limits.refusals) == (100, 0)


def test_it_waits_out_a_rate_limit(world, platform):
    world.sandbox.fail("github", "POST", "/labels", status=429, headers={"retry-after": "120"})
    assert "Waiting until" in platform.run("--yes").err
    assert (platform.issue_counts, platform.parent.labels) == ([1, 1, 1, 1], [READY])


def test_a_step_is_routed_by_the_change_that_its_parent_describes(world):
    platform = Platform(world, 1)
    platform.file.write_text(f"{SIMPLE[0]}\n\nAlso rework the oauth login.")
    platform.run("--yes")
    poll(world)
    (step,) = platform.repos[0].issues.values()
    assert world.record(step).attempt.grounds.tier == "T3"


@pytest.mark.parametrize(("moment", "states"), [("while it waits", ["open"]), ("as it writes", ["open", "closed"])])
def test_the_later_of_two_runs_yields_before_it_makes_a_step(world, platform, monkeypatch, moment, states):
    world.github.listing_lag = timedelta(minutes=5)
    owner, name = (campaign_command, "begin") if moment == "while it waits" else (GitHubWriter, "open_issue")
    real = getattr(owner, name)

    def after_the_other_run(*given):
        monkeypatch.setattr(owner, name, real)
        platform.home.open_issue(TITLE, parent_issue(platform.file.read_text(), 0, "").marked_body, author="maintainer")
        return real(*given)

    monkeypatch.setattr(owner, name, after_the_other_run)
    result = platform.run("--yes")
    assert (result.code, platform.issue_counts[1:]) == (2, [0, 0, 0]) and "Another run" in result.err
    assert [issue.state for issue in platform.home.issues.values()] == states
    assert platform.run("--yes").code == 0
    assert (platform.parent.number, platform.issue_counts[1:]) == (1, [1, 1, 1])


def _interrupted(platform):
    """Its parent and first step exist. Returns what makes the second step, as another run that resumes would."""
    platform.kill_after(2)
    with pytest.raises(Killed):
        platform.run("--yes")
    repo = platform.repos[1]
    body = NewIssue(f"repository:{repo.id}", TITLE, "Make the change.").marked_body
    return lambda: platform.parent.open_sub_issue(TITLE, body, repo=repo, author="maintainer")


def _started_in(world):
    world.serve(minutes=2)
    return sorted(session.repo.name for session in world.sandbox.sessions)


def test_of_two_runs_that_resume_at_once_the_later_closes_its_step_and_stops(world, platform, monkeypatch):
    other_run, real = _interrupted(platform), GitHubWriter._create_issue

    def after_the_other_run(*given):
        monkeypatch.setattr(GitHubWriter, "_create_issue", real)
        other_run()
        return real(*given)

    monkeypatch.setattr(GitHubWriter, "_create_issue", after_the_other_run)
    result = platform.run("--yes")
    assert (result.code, platform.parent.labels) == (2, []) and "Another run" in result.err
    assert [issue.state for issue in platform.repos[1].issues.values()] == ["open", "closed"]
    assert [step["issue"]["number"] for step in platform.run("--yes", "--json").json["steps"]] == [1, 1, 1]
    assert _started_in(world) == [repo.name for repo in platform.repos]


def test_a_second_step_that_a_killed_run_left_in_a_repository_is_closed_before_the_approval(world, platform):
    other_run = _interrupted(platform)
    first, second = other_run(), other_run()
    assert platform.run("--yes").code == 0
    assert (first.state, second.state) == ("open", "closed")
    assert _started_in(world) == [repo.name for repo in platform.repos]

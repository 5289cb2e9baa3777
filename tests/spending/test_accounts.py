"""`log` and `stats --by`."""

import csv
import io
from dataclasses import replace

import pytest

from agent_dispatch.store.tables import ACTIONS
from tests.rounds.story import Story
from tests.spending.stories import burst, finish, lane, spend, team


def log(world, *options, keys=("action", "by", "identity", "subject", "spend")):
    return [tuple(entry[key] for key in keys) for entry in world.cli("log", "--json", *options).json["entries"]]


def rows(result):
    return list(csv.DictReader(io.StringIO(result.out, newline="")))


def test_the_log_says_who_did_what_and_tells_a_typed_name_from_a_login(world_on_each_store):
    world = world_on_each_store
    team(world, lane())
    (issue,) = burst(world, 1)
    world.sessions(issue)[0].charge(3)
    issue.comment("/agent cancel", by="owner")
    world.sweep(issue)
    world.wait(minutes=1)
    assert world.cli("retry", "acme/app#1", "--by", "owner").code == 0
    world.wait(minutes=1)
    world.sweep()
    finish(world, issue, 4.5)
    world.cli("pause", "acme/app", "--by", "ada", "--note", "Freeze")
    assert log(world) == [
        ("approve", "maintainer", "github", "acme/app#1", None),
        ("start", "maintainer", "github", "acme/app#1", 3),
        ("cancel", "owner", "github", "acme/app#1", None),
        ("retry", "owner", "typed", "acme/app#1", None),
        ("start", "owner", "typed", "acme/app#1", 4.5),
        ("pause", "ada", "typed", "acme/app", None),
    ]
    lines = world.cli("log").out.splitlines()
    assert ["(typed)" in line for line in lines[1:]] == [False] * 3 + [True] * 3
    assert "$4.50" in lines[5] and issue.title in lines[3]


def test_each_round_names_who_caused_it_and_no_cost_is_given_twice(world_on_each_store):
    world = world_on_each_store
    story = Story(world)
    story.command("/agent revise Use tabs.", by="owner")
    story.session.charge(2)
    story.revise("failure")
    story.session.charge(0.5)
    story.revise()
    world.wait(days=3)
    story.pull.review("CHANGES_REQUESTED", "No.", by="maintainer")
    story.settle()
    keys = ("action", "by", "spend")
    assert log(world, keys=keys)[2:] == [
        ("revise", "owner", None),
        ("round", "owner", 2),
        ("round", None, 0.5),
        ("round", "maintainer", None),
    ]
    assert sum(cost or 0 for (cost,) in log(world, keys=["spend"])) == world.spent(story.issue)
    assert log(world, "--since", "1d", keys=keys) == [("round", "maintainer", None)]


def test_a_waiting_approval_a_retry_by_label_and_a_refusal_are_listed(world):
    issue, session = world.started()
    session.fail()
    world.reconcile()
    world.cli("pause", "--by", "ada")
    world.wait(minutes=1)
    issue.unlabel(world.policy["attention_label"], by="triager")
    world.wait(seconds=10)
    world.sweep(issue)
    world.wait(minutes=1)
    issue.comment("/agent retry nowhere", by="owner")
    world.sweep(issue)
    world.sweep(world.approved())
    assert log(world, keys=("action", "by", "identity", "issue", "refused"))[3:] == [
        ("retry", "triager", "github", 1, False),
        ("retry", "owner", "github", 1, True),
        ("approve", "maintainer", "github", 2, False),
    ]


def test_a_retry_that_the_first_release_recorded_is_not_vouched_for(world):
    world.started()
    world.cli("retry", "acme/app#1", "--by", "owner")
    ACTIONS.save(world.store, *(replace(action, identity=None) for action in ACTIONS.scan(world.store)))
    assert "owner (unverified)" in world.cli("log").out


def test_the_log_can_be_narrowed_and_follows_a_rename(world):
    docs = team(world, lane())
    spend(world, 1)
    spend(world, 2, docs).comment("/agent cancel", by="owner")
    world.sweep(repo=docs)
    world.cli("pause", "acme/app")
    world.wait(minutes=1)
    world.cli("pause")
    docs.rename("manual")
    world.sweep(repo=docs)
    assert log(world, "--repo", "acme/manual", keys=("action", "subject")) == [
        *[(action, "acme/manual#1") for action in ("approve", "start", "cancel")],
        ("pause", "everything"),
    ]
    assert len(log(world, "--repo", "acme/*")) == 7


@pytest.mark.parametrize(
    ("title", "cell"),
    [
        ('=HYPERLINK("http://127.0.0.1","x")', '\'=HYPERLINK("http://127.0.0.1","x")'),
        ("+1 for tabs", "'+1 for tabs"),
        ("--force is ignored", "'--force is ignored"),
        ("\t@SUM(A1)", "'@SUM(A1)"),
        ("a;=1+1\r\n=2", "a;'=1+1 =2"),
        ('Größe, "é" and 2-1', 'Größe, "é" and 2-1'),
    ],
)
def test_a_title_stays_text_in_csv(world, title, cell):
    world.started(title)
    assert [row["title"] for row in rows(world.cli("log", "--csv"))] == [cell, cell]


def test_stats_give_the_cost_of_a_merge_for_each_group(world):
    docs = team(world, lane())
    world.sweep()
    merged, closed, _open = burst(world, 3)
    finish(world, merged, 3).merge()
    finish(world, closed, 5).close()
    finish(world, _open, 100)
    automatic = world.issue(repo=docs)
    world.sweep(repo=docs)
    finish(world, automatic, 1).merge()
    for repo in (world.repo, docs):
        world.reconcile(repo=repo)

    def groups(by, *options):
        found = world.cli("stats", "--by", by, "--json", *options).json["groups"]
        return {each["name"]: (each["merge_rate"], each["cost_per_merge"]) for each in found}

    assert groups("repository") == {"acme/app": (0.5, {"USD": 8}), "acme/docs": (1, {"USD": 1})}
    assert groups("Approver") == {"maintainer": (0.5, {"USD": 8}), "(automatic)": (1, {"USD": 1})}
    assert groups("lane") == {"cursor": (2 / 3, {"USD": 4.5})}
    unattended = "It started unattended, for its author. Its pull request was merged."
    assert log(world, "--repo", "acme/docs", keys=("by", "outcome")) == [("owner", unattended)]
    assert groups("tier", "--repo", "acme/docs") == {"T1": (1, {"USD": 1})}
    assert world.cli("stats", "--by", "approver").out.splitlines()[-2].split() == [
        "maintainer",
        "3",
        "1",
        "50%",
        "$108",
        "$8",
    ]
    first = rows(world.cli("stats", "--by", "repository", "--csv"))[0]
    figures = [first[key] for key in ("repository", "merge_rate", "spend_usd", "cost_per_merge_usd", "spend_acus")]
    assert figures == ["acme/app", "0.5", "108", "8", ""]


@pytest.mark.parametrize(
    "command",
    [
        ["log", "--since", "yesterday-ish"],
        ["log", "--since", "2999-01-01"],
        ["log", "--repo", "acme/nothing"],
        ["log", "--csv", "--json"],
        ["stats", "--csv", "--json"],
        ["stats", "--by", "colour"],
    ],
)
def test_a_mistake_prints_no_data(world, command):
    result = world.cli(*command)
    assert (result.code, result.out) == (2, "") and result.err


def test_an_empty_store_gives_headings_and_is_not_created(world):
    world.env["AGENT_DISPATCH_STORE"] = f"sqlite:///{world.folder}/absent.db"
    assert world.cli("log").out.startswith("Nothing was done since")
    assert world.cli("log", "--csv").out.startswith("at,by,identity,action,subject,")
    assert world.cli("stats", "--csv").out.startswith("lane,started,merged,")
    assert not (world.folder / "absent.db").exists()

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from agent_dispatch.cli.times import period
from agent_dispatch.store.tables import ATTEMPTS
from agent_dispatch.views.coverage import coverage
from tests.support.world import ACTIONS_LANE

NOW = datetime(2030, 4, 10, 15, 30, tzinfo=UTC)


def attempt(world, *, cost, merge=True, verdict="proved", **how):
    issue, session = world.started(**how)
    session.cost, session.proof = cost, verdict and {"verdict": verdict, "weakened": []}
    pull = session.deliver()
    world.reconcile()
    pull.merge() if merge else pull.close()
    world.reconcile()
    return issue


def groups(world, by, *options):
    found = world.cli("stats", "--by", by, "--json", *options).json["groups"]
    return {each["name"]: (each["merge_rate"], sum(spend["amount"] for spend in each["spend"])) for each in found}


@pytest.mark.parametrize(
    ("since", "until", "start", "end"),
    [
        ("2030-03-01", "2030-03-31", "03-01 00:00", "04-01 00:00"),
        (" 2030/3/1 ", "31 March 2030", "03-01 00:00", "04-01 00:00"),
        ("2030-02", "2030-02", "02-01 00:00", "03-01 00:00"),
        ("JAN 2030", "Mar 5, 2030", "01-01 00:00", "03-06 00:00"),
        ("Yesterday", "yesterday", "04-09 00:00", "04-10 00:00"),
        ("2 weeks ago", "3 days", "03-27 15:30", "04-07 15:30"),
        ("2030-03-01T09:00+02:00", "2030-03-01 12:00 UTC", "03-01 07:00", "03-01 12:00"),
        ("1w", "today", "04-03 15:30", None),
        ("today", "now", "04-10 00:00", None),
    ],
)
def test_a_period_is_read_as_people_type_it_and_includes_its_last_day(since, until, start, end):
    assert [each and f"{each:%m-%d %H:%M}" for each in period(since, until, NOW)] == [start, end]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--since", "01/02/2024"], "can be read in two ways"),
        (["--since", "2024-02-30"], "--since takes"),
        (["--since", ""], "--since takes"),
        (["--since", "2999-01"], "in the future"),
        (["--since", "1d", "--until", "2d"], "Swap them"),
        (["--since", "1d", "--until", "9999-12-31"], "--until takes"),
        (["--since", "1d", "--days", "2"], "Choose one"),
        (["--until", "1d"], "needs --since"),
    ],
)
def test_a_period_that_is_unclear_gives_no_figures(world, options, said):
    result = world.cli("stats", *options)
    assert (result.code, result.out) == (2, "") and said in result.err


def test_a_period_of_long_ago_counts_a_repository_that_was_archived_since(world):
    day = f"{world.clock.now():%Y-%m-%d}"
    attempt(world, cost=2)
    world.wait(days=1)
    attempt(world, cost=5)
    world.repo.archived = True
    world.configure(repositories={"acme/other": {}})
    world.wait(days=500)
    assert groups(world, "repository", "--since", day, "--until", day, "--repo", "acme/*") == {"acme/app": (1, 2)}
    assert groups(world, "repository", "--since", day) == {"acme/app": (1, 7)}
    assert world.cli("stats", "--since", day, "--until", day).out.startswith(f"Between {day} 00:00 UTC and ")


def test_what_cannot_be_covered_is_said(world):
    attempt(world, cost=2)
    (name,) = map(ATTEMPTS.key_of, ATTEMPTS.scan(world.store))
    world.store.patch(ATTEMPTS.name, name, {"title": 7})
    assert "1 stored attempt(s) cannot be read" in world.cli("stats", "--csv").err
    world.env["AGENT_DISPATCH_STORE"] = "firestore://project/database"  # Only its name: the open store stays.
    assert "Firestore deletes attempts after 400 days" in coverage(world.runtime, NOW.replace(year=2001)).remarks[0]


def test_a_label_gives_what_one_migration_cost(world):
    attempt(world, cost=2, labels=["migration", "api"])
    attempt(world, cost=3, labels=["migration"], merge=False)
    attempt(world, cost=7)
    late, session = world.started()
    late.label("migration")
    session.cost = 10
    session.deliver().merge()
    world.reconcile()
    assert groups(world, "label") == {"(no label)": (1, 7), "api": (1, 2), "migration": (2 / 3, 15)}
    lines = [line.split() for line in world.cli("stats", "--by", "Label").out.splitlines()]
    assert ["migration", "3", "2", "67%", "$15", "$7.50"] in lines
    assert ["all", "4", "3", "75%", "$22", "$7.33"] in lines


def test_verdicts_show_whether_proved_pull_requests_merge_more_often(world):
    attempt(world, cost=1)
    attempt(world, cost=2, verdict="passes")
    attempt(world, cost=3, verdict="passes", merge=False)
    attempt(world, cost=4, verdict=None)
    world.started()[1].fail()
    world.reconcile()
    expected = {"(no proof)": (1, 4), "(no pull request)": (0, 0), "passes": (0.5, 5), "proved": (1, 1)}
    assert groups(world, "verdict") == expected


def test_an_attempt_keeps_the_model_that_it_was_started_with(world):
    world.configure(lanes=[ACTIONS_LANE | {"models": {"T1": "small-1"}}])
    attempt(world, cost=1)
    world.configure(lanes=[ACTIONS_LANE])
    attempt(world, cost=2)
    assert groups(world, "model") == {"(claude's default)": (1, 2), "small-1": (1, 1)}


def test_attempts_from_before_labels_and_models_were_recorded_are_unknown(world):
    attempt(world, cost=1, labels=["bug"])
    (record,) = ATTEMPTS.scan(world.store)
    grounds = replace(record.attempt.grounds, labels=None, model=None)
    ATTEMPTS.save(world.store, replace(record, attempt=replace(record.attempt, grounds=grounds)))
    assert groups(world, "label") == groups(world, "model") == {"(unknown)": (1, 1)}

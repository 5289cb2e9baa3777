"""A setting as a person types it does what they meant, or is refused with its line."""

import json

import pytest

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.settings import Settings
from agent_dispatch.core.model.settings_file import PATH, InvalidFile
from agent_dispatch.core.policy.dispatch import FollowUpPolicy
from agent_dispatch.core.policy.repo_config import parse
from agent_dispatch.store.opening import open_store


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("max_monthly_spend: {USD:20}", "space after each colon"),
        ("max_monthly_spend: {USD: 1,000}", "no comma in a number"),
        ("max_monthly_spend: {USD: 12,50}", "no comma in a number"),
        ("max_monthly_spend: {USD}", "no value"),
        ("max_monthly_spend: {USD: 1.000}", "two ways"),
        ("max_monthly_spend: {usd: 1, USD: 100}", "twice"),
        ("max_daily_tasks: 1.000", "two ways"),
        ("follow_up: {max_rounds:1}", "space after each colon"),
        ("protected_paths: [\u201cinfra/**\u201d]", "curly"),
        ("protected_paths: [\u2018infra/**\u2019]", "curly"),
        ("blocked_labels: [\u201cneeds design\u201d]", "curly"),
        ("blocked_labels: [needs\u00a0design]", "no-break"),
        ("protected_paths: [infra/\u200b**]", "invisible"),
        ('protected_paths: ["infra/**, db/**"]', "several patterns"),
        ("protected_paths: [infra/** db/**]", "several patterns"),
        ('protected_paths: ["*.{tf,sql}"]', "several patterns"),
        ("protected_paths: [../infra]", "no path inside"),
        ('protected_paths: ["https://github.com/acme/app/tree/main/infra"]', "no path inside"),
        ('protected_paths: ["^infra/.*"]', "regular expression"),
        ("test_paths: -tests/**", "list's mark"),
        ("protected_paths: [infra\n  db]", "read as one"),
        ("setup: npm ci\n  npm run build", "read as one"),
        ("instructions: Follow #12 closely", "comment"),
    ],
)
def test_a_slip_in_a_repositorys_file_is_refused_with_its_line(text, words):
    with pytest.raises(InvalidFile, match=f"line 2: .*{words}"):
        parse(f"max_in_flight: 1\n{text}\n")


@pytest.mark.parametrize("items", ["- invoice, refund", "- invoice\n  - refund"])
def test_two_items_that_would_be_read_as_one_are_refused(items):
    with pytest.raises(InvalidFile, match=r"line 2: .*read as one"):
        parse(f"hold_phrases:\n{items}")


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("max_monthly_spend: { usd : 20.50 }  #1 cap", "max_monthly_spend", {"USD": 20.5}),
        ("max_in_flight:\r\n", "max_in_flight", None),
        (
            "protected_paths: [My Notes/**, ./db/, .env*, bob's/]",
            "protected_paths",
            ("My Notes/**", "/db/", ".env*", "bob's/"),
        ),
        ("test: pytest\r\n  -x &&\r\n  echo a,b", "test", "pytest -x && echo a,b"),
        ("instructions: Be brief,\n  and kind.  # why", "instructions", "Be brief, and kind."),
        ('blocked_labels: ["wip, won\u2019t fix"]', "blocked_labels", ("wip, won\u2019t fix", "wip", "won\u2019t fix")),
        ('hold_phrases:\n- "one, two"', "hold_phrases", ("one, two",)),
    ],
)
def test_what_is_clear_is_taken(text, key, value):
    assert getattr(parse(text).rules, key) == value


def test_a_repositorys_limit_in_a_unit_that_no_lane_reports_stops_its_work(world):
    world.repo.files[PATH] = "\nmax_monthly_spend: {ACUs: 5}"
    issue = world.approved()
    world.sweep(), world.sweep()
    assert world.starts == []
    assert (
        "line 2: max_monthly_spend is in ACUs"
        in world.cli("explain", f"acme/app#{issue.number}", "--json").json["message"]
    )


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"max_in_flihgt": 1}, '"max_in_flight"? (line 3)'),
        ({"repositories": {"acme/app": {"protected_paths": ["\u201cdb\u201d"]}}}, "(line 6)"),
        ({"blocked_labels": ["\u201cwip\u201d"]}, "type straight ones (line 4)"),
        ({"max_monthly_spend": {"usd": 1, "USD": 9}}, "appears twice"),
        ({"automatic_delay_minutes": True}, "not true or false"),
        ({"trusted_bots": ["a, b"]}, "not a bot's login"),
        ({"extends": "jules", "review_reminder_hours": 4}, 'needs "follow_up"'),
        ({"lanes": [{"name": "c", "provider": "cursor", "terminal_session_states": ["PAUSED"]}]}, "does not support"),
    ],
)
def test_a_slip_in_the_policy_is_refused(world, keys, words):
    (path := world.folder / "mine.json").write_text(json.dumps({"extends": "default", **keys}, indent="\t"))
    refused = world.cli("check", "--policy", path)
    assert refused.code and words in " ".join((refused.err + refused.out).split())


@pytest.mark.parametrize(
    ("given", "meant"),
    [("POLICY_FILE", "POLICY"), ("NOTIFY_URL", "NOTIFY_URLS"), ("routing", "ROUTING"), ("POLICIY", "POLICY")],
)
def test_a_misspelt_variable_is_refused(world, given, meant):
    world.env.pop(f"AGENT_DISPATCH_{meant}", None)
    world.env[f"AGENT_DISPATCH_{given}"] = "mine.json"
    refused = world.cli("sweep")
    assert refused.code == 2 and f"Did you mean AGENT_DISPATCH_{meant}?" in " ".join(refused.err.split())


def test_a_bot_may_be_named_as_github_shows_it():
    assert FollowUpPolicy(review_bots=["@lint", "app/lint", "lint[bot]"]).review_bots == ("lint", "lint", "lint[bot]")


@pytest.mark.parametrize("value", ['"abc"', "'abc'", " \u201cabc\u201d\r", "abc"])
def test_quotes_around_a_variable_are_no_part_of_it(value):
    assert Settings({"KEY": value}).secret("KEY") == "abc"


def test_a_secret_given_as_its_own_file_is_not_repeated():
    with pytest.raises(ConfigError, match=r"^KEY_FILE: cannot read its file"):
        Settings({"KEY_FILE": "sk-12345"}).secret("KEY")


def test_a_slip_in_the_stores_address_makes_no_second_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for url, words in ((f"sqlite://{tmp_path}/store.db", "is relative"), ("sqlite:///store.db?mode=ro", "no options")):
        with pytest.raises(ConfigError, match=words):
            open_store(url)
    assert list(tmp_path.iterdir()) == []


def test_a_second_repository_is_not_taken_in_the_place_of_the_first(world):
    refused = world.cli("sweep", "--repo", "acme/docs", "--repo", "acme/app")
    assert refused.code == 2 and "takes one --repo" in refused.err and world.calls() == []

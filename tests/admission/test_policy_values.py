"""Names as people type them in a policy, and how one policy differs from another."""

import pytest

from agent_dispatch.core.policy import dispatch, overlay, typed
from tests.support.builders import lane, policy

VETOES = {"blocked_labels": ["veto"]}


@pytest.mark.parametrize(
    ("base", "differences", "merged"),
    [
        ({"a": 1, "b": [1]}, {"b": [2], "c": None}, {"a": 1, "b": [2], "c": None}),
        ({"a": {"x": 1, "y": 1}}, {"a": {"y": 2}}, {"a": {"x": 1, "y": 2}}),
        ({"a": {"x": 1}}, {"a": None}, {"a": None}),
        ({"a": None}, {"a": {"x": 1}}, {"a": {"x": 1}}),
    ],
)
def test_an_object_keeps_its_other_keys_and_any_other_value_is_replaced(base, differences, merged):
    assert overlay.overlaid(base, differences) == merged


@pytest.mark.parametrize(
    ("base", "differences", "vetoes"),
    [
        (VETOES, {"attention_label": "help", "completion_label": "done"}, ["veto", "help", "done"]),
        (VETOES, {"attention_label": "veto", "completion_label": None, "queue_label": "go"}, ["veto"]),
        (VETOES, {"attention_label": "help", "blocked_labels": []}, []),
        ({}, {"attention_label": "help"}, None),
    ],
)
def test_a_renamed_label_is_a_veto_unless_the_vetoes_are_restated(base, differences, vetoes):
    assert overlay.overlaid(base, differences).get("blocked_labels") == vetoes
    assert VETOES["blocked_labels"] == ["veto"]


@pytest.mark.parametrize(
    ("name", "labels"),
    [("Acme/Web-App", ("app", "web")), ("acme/web-site", ("all", "web")), ("other/app", ("ready", "dispatched"))],
)
def test_the_narrowest_entry_for_a_repository_wins(name, labels):
    entries = {
        "acme/web-app": {"queue_label": "app"},
        "acme/web-*": {"dispatch_label": "web"},
        "acme/*": {"queue_label": "all", "dispatch_label": "broad"},
    }
    own = policy(repositories=entries).for_repository(name)
    assert (own.queue_label, own.dispatch_label, own.repositories) == (*labels, {})


@pytest.mark.parametrize(
    ("read", "text", "value"),
    [
        (typed.label, "won\u2019t fix", "won\u2019t fix"),
        (typed.bot, "@Rabbit[bot]", "Rabbit[bot]"),
        (typed.bot, "app/dependabot", "dependabot"),
        (dispatch.repository_name, " Acme/app.js ", "Acme/app.js"),
        (dispatch.repository_pattern, " acme/web-* ", "acme/web-*"),
        (dispatch.repository_pattern, "acme/app", "acme/app"),
    ],
)
def test_a_name_is_read_as_people_type_it(read, text, value):
    assert read(text) == value


CURLY = "has curly quotes, which are read as part of the label; type straight ones"
NO_REPOSITORY = "is not a repository; write it as OWNER/NAME"


@pytest.mark.parametrize(
    ("read", "text", "problem"),
    [
        (typed.label, "\u201cready", CURLY),
        (typed.label, "ready\u201d", CURLY),
        (typed.label, "on\u00a0hold", "has an invisible character or a no-break space; type it again"),
        (typed.bot, "two bots", "is not a bot's login, such as dependabot[bot]"),
        (typed.bot, "b\u00f6t", "is not a bot's login, such as dependabot[bot]"),
        (typed.bot, "!" * 151, "is not a bot's login, such as dependabot[bot]"),
        (dispatch.repository_name, "acme/..", NO_REPOSITORY),
        (dispatch.repository_name, "acme/*", NO_REPOSITORY),
        (dispatch.repository_pattern, "acme", NO_REPOSITORY),
        (dispatch.repository_pattern, "*/app", "names no owner; write a pattern as OWNER/*"),
    ],
)
def test_a_name_that_could_never_match_is_refused(read, text, problem):
    with pytest.raises(ValueError) as refusal:
        read(text)
    assert str(refusal.value) == f"{text[:150]!r} {problem}"


def test_a_label_with_commas_also_counts_as_its_parts():
    assert typed.with_parts(("wip, blocked,", "wip")) == ("wip, blocked,", "wip", "blocked")


def test_two_lanes_cannot_share_a_name():
    with pytest.raises(ValueError, match='two lanes are named "jules"; remove or rename one'):
        policy(lanes=(lane("cursor"), lane(), lane()))

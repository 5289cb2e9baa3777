"""A repository's own file tightens the operator's policy, and never loosens it."""

from dataclasses import replace

import pytest

from agent_dispatch.core.model.repository_record import RepoConfigFile
from agent_dispatch.core.policy.dispatch import FollowUpPolicy
from agent_dispatch.core.policy.overrides import Narrowed, can_hold_queue, held_by_phrase, narrow
from agent_dispatch.core.routing.router import Route
from tests.support.builders import issue, lane, policy, why

FILE = ".github/agent-dispatch.yml"
TWO_ROUNDS = FollowUpPolicy(on=("ci", "review"), max_rounds=2)
BY_TIER = (lane("jules", tiers=("T1",)), lane("cursor", tiers=("T2",)))
CANDIDATE = Route("T1", "agent-candidate", True, "It is small.")


def file(text, fault=None):
    return RepoConfigFile("sha", text, fault)


def invalid(fault):
    return why("own_file_invalid", f"Nothing new starts in this repository. {fault}")


@pytest.mark.parametrize("own", [None, file("")])
def test_no_rules_change_nothing(own):
    assert narrow(policy(follow_up=TWO_ROUNDS), own) == Narrowed(policy(follow_up=TWO_ROUNDS))


@pytest.mark.parametrize(
    ("operators", "text", "changes"),
    [
        ({"max_in_flight": 4}, "max_in_flight: 0", {"max_in_flight": 0}),
        ({"max_in_flight": 4}, "max_in_flight: 4", {}),
        ({}, "max_dispatch_per_sweep: 1", {"max_dispatch_per_sweep": 1}),
        ({}, "max_daily_tasks: 9\nmax_changed_lines: 50", {"max_daily_tasks": 9, "max_changed_lines": 50}),
        (
            {"max_monthly_spend": {"USD": 50, "ACUs": 5}},
            "max_monthly_spend: {USD: 20, AI credits: 7}",
            {"max_monthly_spend": {"USD": 20, "ACUs": 5, "AI credits": 7}},
        ),
        ({}, "instructions: Lint.", {"instructions": "Lint."}),
        ({"instructions": "Test."}, "instructions: Lint.", {"instructions": "Test.\n\nLint."}),
        ({"blocked_labels": ("a",)}, "blocked_labels: [model:none]", {"blocked_labels": ("a", "model:none")}),
        ({"protected_paths": ("a",)}, "protected_paths: [b]", {"protected_paths": ("a", "b")}),
        ({}, "automatic_tiers: [T2]", {"automatic_tiers": ("T2",)}),
        ({}, "automatic_tiers: []", {"automatic_tiers": ()}),
        ({"allowed_lanes": ("cursor",)}, "", {}),
        ({"lanes": BY_TIER}, "allowed_lanes: [Cursor]", {"allowed_lanes": ("cursor",), "automatic_tiers": ("T2",)}),
        (
            {"follow_up": TWO_ROUNDS},
            "follow_up: {on: [ci], max_rounds: 1}",
            {"follow_up": FollowUpPolicy(on=("ci",), max_rounds=1)},
        ),
        (
            {"lanes": (lane(follow_up=TWO_ROUNDS),)},
            "follow_up: {on: [review]}",
            {"lanes": (lane(follow_up=FollowUpPolicy(on=("review",), max_rounds=2)),)},
        ),
    ],
)
def test_a_file_adds_restraint(operators, text, changes):
    assert narrow(policy(**operators), file(text)) == Narrowed(policy(**operators | changes))


@pytest.mark.parametrize(
    ("operators", "text", "warning"),
    [
        ({}, "max_in_flight: 5", "line 2: max_in_flight is above the operator's 4, which applies."),
        (
            {"max_monthly_spend": {"USD": 50}},
            "max_monthly_spend:\n  USD: 50.5",
            "line 3: max_monthly_spend.USD is above the operator's 50, which applies.",
        ),
        (
            {"follow_up": TWO_ROUNDS},
            "follow_up:\n  max_rounds: 3",
            "line 3: follow_up.max_rounds is above the operator's 2, which applies.",
        ),
        ({}, "follow_up:\n  max_rounds: 1", "line 3: follow_up.max_rounds is above the operator's 0, which applies."),
        ({}, "automatic_tiers: [T1, T2, T3, T4]", "line 2: the operator does not allow T3, T4, so that is ignored."),
        (
            {"follow_up": TWO_ROUNDS},
            "follow_up:\n  on: [ci, review, conflict]",
            "line 3: the operator does not allow conflict, so that is ignored.",
        ),
    ],
)
def test_asking_for_more_gets_a_warning_and_nothing_more(operators, text, warning):
    given = policy(**operators)
    assert narrow(given, file(f"\n{text}")) == Narrowed(given, None, (f"{FILE}, {warning}",))


@pytest.mark.parametrize("name", ["devin", "nowhere"])
def test_a_lane_that_the_operator_does_not_allow_is_a_fault(name):
    lanes = (lane("Jules", provider="jules"), lane("cursor"), lane("devin"))
    given = policy(lanes=lanes, allowed_lanes=("jules", "cursor"))
    fault = f'{FILE}, line 4: the operator allows this repository no lane "{name}". Choose among Jules, cursor.'
    assert narrow(given, file(f"\nallowed_lanes:\n- jules\n- {name}")) == Narrowed(
        policy(lanes=lanes, allowed_lanes=("Jules",)), invalid(fault)
    )


@pytest.mark.parametrize("label", ["Ready", "eligible", "model:none"])
def test_a_label_that_queues_or_routes_work_is_no_veto(label):
    fault = f'{FILE}, line 4: "{label}" is a label that queues or routes work, so it cannot be a veto. Remove it.'
    narrowed = narrow(policy(routing_labels=True, blocked_labels=()), file(f"\nblocked_labels:\n- wip\n- {label}"))
    assert narrowed == Narrowed(policy(routing_labels=True, blocked_labels=("wip",)), invalid(fault))


def test_the_last_good_copy_applies_under_an_invalid_file():
    assert narrow(policy(), file("max_in_flight: 1", "Bad.")) == Narrowed(policy(max_in_flight=1), invalid("Bad."))


def test_a_stored_copy_that_cannot_be_read_starts_nothing():
    fault = f"{FILE}, line 1: write keys and values, as in `max_in_flight: 2`."
    assert narrow(policy(), file("- a")) == Narrowed(policy(), invalid(fault))


@pytest.mark.parametrize(
    ("own", "holds"),
    [
        (None, False),
        *((file(text), False) for text in ("", "- a", "max_changed_lines: 1", "instructions: Lint.")),
        *((file(text), True) for text in ("max_in_flight: 1", "max_monthly_spend: {USD: 1}", "allowed_lanes: [a]")),
    ],
)
def test_only_a_limit_on_starts_can_hold_up_the_queue(own, holds):
    assert can_hold_queue(own) is holds


@pytest.mark.parametrize(
    "facts",
    [
        {"title": "An Invoice"},
        {"body": "Not the invoice."},
        {"body": "<!-- invoice -->"},
        {"body": "in&#118;oice"},
    ],
)
def test_a_phrase_holds_an_issue_back_in_its_tier(facts):
    held = replace(CANDIDATE, authority="human-gate", reason=f'{FILE} holds back "invoice".')
    assert held_by_phrase(CANDIDATE, issue(**facts), file("hold_phrases: [invoice]")) == held


@pytest.mark.parametrize(
    ("route", "own"),
    [
        *((CANDIDATE, own) for own in (None, file(""), file("hold_phrases: [invoice]"))),
        (replace(CANDIDATE, authority="human-required"), file("hold_phrases: [typo]")),
    ],
)
def test_any_other_route_stands(route, own):
    assert held_by_phrase(route, issue(), own) == route

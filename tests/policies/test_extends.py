"""A policy of a few lines is as cautious as the default, and `check` says where one is not."""

import json
import zipfile

import jsonschema
import pytest

from agent_dispatch.base.shipped import CONFIG
from agent_dispatch.bootstrap.policies import build_policies
from agent_dispatch.core.routing.policy import RoutingPolicy
from agent_dispatch.guard.files import SHIPPED_ROUTING, check_files
from tests.support import jules
from tools.package import package

CURSOR = {"name": "cursor", "provider": "cursor"}


def write(world, **policy):
    world.policy = {}
    world.configure(**policy)
    return world.runtime.policies.dispatch


def check(world, *options, **policy):
    (world.folder / "policy.json").write_text(json.dumps(policy))
    return world.cli("check", *options)


def test_a_policy_that_names_only_its_lane_leaves_old_and_vetoed_issues_alone(world):
    old = world.issue()
    world.wait(days=1)
    write(world, extends="default", lanes=[CURSOR], repositories={"acme/app": {}})
    world.sweep()
    world.wait(minutes=1)
    vetoed, new = world.issue(labels=["do-not-automate"]), world.issue("Fix typo in NEWS.md")
    world.wait(minutes=10)
    world.sweep()
    assert world.starts == [new.number] and world.sessions(new)[0].provider == "cursor"
    assert (list(old.labels), list(vetoed.labels)) == ([], ["do-not-automate"])
    assert world.runtime.policies.dispatch.lanes[0].max_consecutive_failures == 3


@pytest.mark.parametrize(("name", "file"), [("default", "dispatch"), (" Jules", "jules")])
def test_extending_and_changing_nothing_is_the_shipped_policy(world, name, file):
    world.configure(base=file, as_shipped=True)
    notes = {"json_schema", "version", "repositories"}
    shipped = world.runtime.policies.dispatch.model_dump(exclude=notes)
    assert write(world, extends=name).model_dump(exclude=notes) == shipped


def test_an_object_keeps_its_other_keys_a_list_is_replaced_and_null_turns_off(world):
    policy = write(world, extends="default", size_weights={"size:s": 1}, protected_paths=["db/**"], follow_up=None)
    assert policy.size_weights == {"size:xs": 40, "size:s": 1, "size:m": 10}
    assert (policy.protected_paths, policy.follow_up) == (("db/**",), None)


def test_a_renamed_attention_label_joins_the_inherited_vetoes(world):
    assert {"help!", "do-not-automate"} <= set(write(world, extends="default", attention_label="help!").blocked_labels)


def test_so_does_one_that_a_repository_renames():
    policy = {"extends": "default", "repositories": {"acme/app": {"attention_label": "help"}}}
    policies = build_policies(policy, RoutingPolicy())
    assert policies.for_repository("acme/app").blocked_labels == (*policies.dispatch.blocked_labels, "help")


@jules.on_its_lane
def test_a_jules_limit_is_not_hidden_by_the_inherited_lane(world):
    (lane,) = write(world, extends="default", provider_concurrency={"max_concurrent_tasks": 15}).lanes
    assert (lane.provider, lane.max_concurrent_tasks) == ("jules", 15)


@jules.on_its_lane
@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ({"lanes": [CURSOR]}, 'Add "extends": "default"'),
        ({"extends": "mine.json"}, '"extends" takes "default" or "jules"'),
        ({"extends": ["default"]}, '"extends" takes "default" or "jules"'),
        ({"extend": "default"}, 'did you mean "extends"'),
        ({"extends": "default", "repositories": {"acme/app": {"extends": "jules"}}}, "move it to the top"),
        ({"extends": "default", "maxInFlight": 1}, 'did you mean "max_in_flight"'),
    ],
)
def test_a_mistake_is_named_with_its_fix(world, policy, words):
    result = check(world, **policy)
    assert result.code == 2 and words in result.err


@pytest.mark.parametrize("key", ["budget", "max_weekly_tasks", "max_hourly_spend", "max_daily_tasks_per_person"])
def test_a_key_that_is_like_none_gets_no_suggestion(world, key):
    result = check(world, extends="default", lanes=[CURSOR | {key: 1}])
    assert result.code == 2 and f'unknown key "{key}"' in result.err and "did you mean" not in result.err


@jules.on_its_lane
def test_check_warns_of_old_issues_and_of_a_lost_veto_and_still_passes(world):
    labels = {f"{kind}_label": kind for kind in ("queue", "automatic_queue", "dispatch", "attention")}
    result = check(world, lanes=[CURSOR], blocked_labels=["attention"], **labels)
    assert result.code == 0 and "It takes old issues" in result.err and '"do-not-automate" can start' in result.err
    one = check(world, "--json", extends="default", repositories={"acme/a": {}, "acme/b": {"automatic_scope": "all"}})
    assert [(w["rule"], w["source"].split()[-1]) for w in one.json["warnings"]] == [
        ("old_issues", "repositories.acme/b")
    ]
    assert check(world, extends="jules", automatic_tiers=[]).err == ""


def test_the_schema_asks_for_the_labels_only_without_extends():
    schema = jsonschema.Draft202012Validator(json.loads((CONFIG / "dispatch.schema.json").read_bytes()))
    assert schema.is_valid({"extends": "default"}) and not schema.is_valid({"lanes": [CURSOR]})


def test_the_guard_judges_what_is_inherited_and_the_bundles_carry_it(tmp_path):
    (file := tmp_path / "mine.json").write_text('{"extends": "default", "queue_label": "wontfix"}')
    assert [finding.rule for finding in check_files(file, SHIPPED_ROUTING)] == ["router_label"]
    file.write_text('{"extends": "default"}')
    package({"policy_file": str(file)}, tmp_path)
    deployed = json.loads(zipfile.ZipFile(tmp_path / "sweep.zip").read("policy/dispatch.json"))
    assert "extends" not in deployed and deployed["lanes"][0]["workflow"] == "agent.yml"

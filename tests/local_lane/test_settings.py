"""The lane's keys, and where the lane may run."""

import json
import re

import pytest

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.settings import Settings
from agent_dispatch.bootstrap.policies import load_policies
from agent_dispatch.core.model.settings_file import InvalidFile
from agent_dispatch.core.policy import repo_config
from agent_dispatch.hosts import cloud
from tests.support.world import ACTIONS_LANE
from tools.package import _deployed_policies, policy_files

LOCAL = {"name": "laptop", "provider": "local"}


@pytest.fixture
def load(tmp_path):
    def load(lane, **env):
        (tmp_path / "policy.json").write_text(json.dumps({"extends": "default", "lanes": [lane]}))
        env = {"AGENT_DISPATCH_POLICY": str(tmp_path / "policy.json"), "AGENT_DISPATCH_STORE": "sqlite:///x"} | env
        return load_policies(Settings(env)).dispatch.lanes[0]

    return load


def test_keys_are_taken_as_people_type_them(load):
    lane = load(LOCAL | {"agent": " Codex", "allowed_hosts": ["https://Packages.example.com/ ", "*.example.org"]})
    assert (lane.agent, lane.allowed_hosts) == ("codex", ("packages.example.com", "*.example.org"))
    assert lane.sandbox and lane.account == "local:codex"


@pytest.mark.parametrize(
    ("lane", "words"),
    [
        (LOCAL | {"agent": "claude", "command": ["aider"]}, 'both "agent" and "command"'),
        (LOCAL | {"command": "aider --yes"}, "write a list of words"),
        (LOCAL | {"agent": "hal"}, "claude"),
        *((LOCAL | {"allowed_hosts": [host]}, "is not a host") for host in ("*", "*.com", "a.com/b", "a.com b.com")),
        (LOCAL | {"expose": ["GH_TOKEN"]}, "would give GH_TOKEN to its agent"),
        (ACTIONS_LANE | {"sandbox": False}, 'sets "sandbox"'),
        (ACTIONS_LANE | {"command": ["aider"]}, 'sets "command"'),
    ],
)
def test_a_wrong_key_is_named(load, lane, words):
    with pytest.raises(ConfigError, match=re.escape(words)):
        load(lane)


@pytest.mark.parametrize("key", ["lanes", "agent", "command", "sandbox", "allowed_hosts", "expose"])
def test_a_repositorys_own_file_cannot_set_them(key):
    with pytest.raises(InvalidFile, match=key):
        repo_config.parse(f"{key}: false\n")


def test_a_shared_store_gives_each_machine_an_account_of_its_own(load):
    assert load(LOCAL, AGENT_DISPATCH_MACHINE="One").account == "local"
    assert load(LOCAL, AGENT_DISPATCH_MACHINE="One", AGENT_DISPATCH_STORE="firestore://acme").account == "local:one"


def test_another_machine_does_not_judge_a_session_lost_or_start_it_again(world):
    def move_to(machine):
        world.env["AGENT_DISPATCH_MACHINE"] = machine
        world.configure(lanes=[world.local | {"machine": machine}])

    move_to("laptop")
    issue, session = world.started()
    move_to("server")
    issue.comment("/agent retry", by="maintainer")
    for _ in range(3):
        world.go_on(minutes=61)
    assert world.record(issue).attempt.is_alive and session.alive and world.starts == [issue.number]
    assert "belongs to the machine laptop" in world.status_comment(issue)


def test_a_cloud_deployment_refuses_the_lane(load, tmp_path, monkeypatch):
    load(LOCAL)
    with pytest.raises(ConfigError, match="Lane laptop runs its agent on the dispatcher's own machine"):
        _deployed_policies(*policy_files({"policy_file": str(tmp_path / "policy.json")}), [])
    env = {"GITHUB_TOKEN": "made-up", "AGENT_DISPATCH_STORE": "sqlite:///:memory:"}
    monkeypatch.setattr("os.environ", env | {"AGENT_DISPATCH_POLICY": str(tmp_path / "policy.json")})
    with pytest.raises(ConfigError, match="a cloud deployment cannot"):
        cloud._from_environment()

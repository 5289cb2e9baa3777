"""The guard inside the commands and the three functions: a drift changes nothing."""

import json

import pytest
from werkzeug.test import EnvironBuilder

from agent_dispatch import reconcile, sweep
from agent_dispatch.base.settings import Settings
from agent_dispatch.hosts.cloud import Worker
from agent_dispatch.webhook.receiver import Receiver
from tests.guard import drifts
from tests.support import jules

REQUEST = {"issue_number": None, "fill_capacity": True, "bootstrap_labels": False, "repository": "acme/app"}


def post(**how):
    return EnvironBuilder(method="POST", **how).get_request()


@pytest.mark.parametrize("drift", drifts.POLICY, ids=str)
def test_a_sweep_under_a_drifted_policy_is_refused_before_any_call(world, config, drift):
    own = config.parent / "own"
    own.mkdir()
    for name in ("dispatch.json", "routing.json"):
        (own / name).write_bytes((config / name).read_bytes())
    drift.make(own)
    world.approved()
    result = world.cli("sweep", "--repo=acme/app", "--policy", own / "dispatch.json", "--routing", own / "routing.json")
    assert (result.code, world.calls()) == (2, [])
    assert drift.words in result.err


@jules.on_its_lane
def test_a_jules_lane_that_would_open_no_pull_request_starts_nothing(world, config):
    drifts.Drift("providers", "jules.create", {}, "", "").make(config)
    world.approved()
    result = world.cli("sweep")
    assert (result.code, world.starts) == (2, [])
    assert "AUTO_CREATE_PR" in result.err


@pytest.mark.parametrize("handler", [sweep.handle, reconcile.handle])
def test_a_worker_fails_closed_on_every_request_while_the_wiring_has_drifted(world, config, handler):
    kept = (config / "wiring.json").read_bytes()
    drifts.WIRING[0].make(config)
    world.approved()
    worker = Worker(handler, lambda: world.runtime)
    for _ in range(2):
        body, status = worker(post(json=REQUEST))
        assert (status, world.calls()) == (500, [])
        assert drifts.WIRING[0].words in body["error"]
    (config / "wiring.json").write_bytes(kept)
    assert worker(post(json=REQUEST))[1] == 200


def test_the_webhook_queues_nothing_while_the_wiring_has_drifted(world, config):
    drifts.WIRING[0].make(config)
    world.issue()
    (delivery,) = world.github.webhooks.take()
    receiver = Receiver(Settings(world.env), lambda: world.queue, world.clock)
    reply = receiver(post(data=delivery.body, headers=delivery.headers))
    world.wait(minutes=1)
    assert (reply.status_code, world.queue.take()) == (503, None)


def test_the_webhook_queues_the_very_body_that_the_guard_checked(world, config):
    drifts.Drift("wiring", "queued.issues.body.fill_capacity", True, "", "").make(config)
    issue = world.issue()
    (delivery,) = world.github.webhooks.take()
    Receiver(Settings(world.env), lambda: world.queue, world.clock)(post(data=delivery.body, headers=delivery.headers))
    world.wait(minutes=1)
    request = world.queue.take().request
    assert (request.issue_number, request.fill_capacity) == (issue.number, True)


@pytest.mark.parametrize("key", ["issue_number", "fill_capacity", "bootstrap_labels"])
def test_a_worker_refuses_a_request_that_lacks_or_mistypes_a_key(world, key):
    world.approved()
    worker = Worker(sweep.handle, lambda: world.runtime)
    for request in ({k: v for k, v in REQUEST.items() if k != key}, REQUEST | {key: "1"}):
        body, status = worker(post(data=json.dumps(request)))
        assert (status, world.calls()) == (400, [])
        assert key in body["error"]

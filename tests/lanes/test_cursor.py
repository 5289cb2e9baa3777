"""Cursor's quirks, and the adapter and the fake against Cursor's own samples."""

import json
from datetime import timedelta

import pytest

from agent_dispatch.lanes.errors import Backpressure, BadKey, Broken, NotConnected, Refusal
from tests.support.shared import shared

AGENT = "bc-00000000-0000-0000-0000-000000000001"


@pytest.fixture
def provider():
    return "cursor"


def sample(name):
    return json.loads(shared(f"data/cursor-devin/cursor-{name}.json").read_bytes())


def answer(driver, method, path, name, status=200):
    driver.sandbox.fail("cursor", method, path, status=status, json=sample(name))


def shape(value):
    if isinstance(value, dict):
        return {name: shape(inner) for name, inner in value.items()}
    return [shape(value[0])] if isinstance(value, list) else type(value)


def test_the_documented_replies_are_read(driver):
    answer(driver, "POST", "/agents$", "create-201", 201)
    created = driver.lane.create(driver.work())
    assert (created.id, created.state, created.url) == (AGENT, "QUEUED", f"https://cursor.com/agents/{AGENT}")

    answer(driver, "GET", f"{AGENT}$", "get-agent")
    answer(driver, "GET", "/runs/", "get-run-finished")
    answer(driver, "GET", "/usage", "usage")
    session = driver.lane.get(driver.repository, AGENT)
    assert (session.state, session.alive, session.spend) == ("COMPLETED", False, None)
    assert session.pull_request_urls == ("https://github.com/example-org/example-repo/pull/123",)

    answer(driver, "GET", "/agents$", "list-agents")
    page = driver.lane.page(driver.repository, None)
    assert ([row.id for row in page.sessions], page.next_cursor) == ([AGENT], sample("list-agents")["nextCursor"])


def test_the_fakes_replies_have_the_documented_shapes(world, driver):
    def call(method, path, body=None):
        headers = {"Authorization": f"Bearer {driver.agent.api_key}"}
        return world.client.request(method, f"{driver.agent.url}/v1/agents{path}", json=body, headers=headers).json()

    body = {"prompt": {"text": "x"}, "repos": [{"url": world.repo.url, "startingRef": "main"}], "autoCreatePR": True}
    replies = {"create-201": call("POST", "", body)}
    (agent,) = driver.agent.sessions
    agent.deliver()
    driver.agent.add_session()
    replies["list-agents"] = call("GET", "?limit=1")
    replies["get-agent"] = call("GET", f"/{agent.id}")
    replies["get-run-finished"] = call("GET", f"/{agent.id}/runs/{agent.run.id}")
    replies["followup-201"] = call("POST", f"/{agent.id}/runs", {"prompt": {"text": "y"}})
    del replies["followup-201"]["run"]["git"]  # The documented agent had pushed nothing.
    replies["cancel"] = call("POST", f"/{agent.id}/runs/{agent.run.id}/cancel")
    replies["error-400-branch"] = call("POST", "", body | {"branchName": "x"})
    assert {name: shape(reply) for name, reply in replies.items()} == {name: shape(sample(name)) for name in replies}


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("400-branch", Backpressure),
        ("400-spend", Backpressure),
        ("403-plan", BadKey),
        ("429-github", Backpressure),
        ("429-included-usage", Backpressure),
    ],
)
def test_the_observed_errors_blame_no_issue(driver, name, outcome):
    answer(driver, "POST", "/agents$", f"error-{name}", int(name[:3]))
    with pytest.raises(outcome) as raised:
        driver.lane.create(driver.work())
    assert raised.value.said in json.dumps(sample(f"error-{name}"))


def test_a_lost_reply_is_settled_in_the_same_sweep(world, driver):
    driver.fail_create(drop="timeout", after_effect=True)
    issue = world.approved()
    assert not world.sweep().needs_look
    assert world.state(issue) == ("running", "started") and world.starts == [issue.number]
    assert [call.status for call in driver.creates] == [None, 409]


@pytest.mark.parametrize("status", [404, 401, 429])
def test_a_taken_id_is_never_a_refusal(driver, status):
    work = driver.work()
    driver.lane.create(work)
    driver.fail_reads(status=status)
    with pytest.raises(Broken):
        driver.lane.create(work)


def test_another_conflict_is_a_refusal(driver):
    driver.fail_create(status=409, json={"error": {"code": "pool_busy", "message": "No."}})
    with pytest.raises(Refusal):
        driver.lane.create(driver.work())


def test_an_unlisted_agent_is_found_by_its_id_after_a_rename(world, driver):
    driver.agent.listing_lag = timedelta(days=1)
    driver.fail_create(drop=True, after_effect=True, times=2)
    issue = world.approved()
    world.sweep()
    world.repo.rename("web")
    world.reconcile()
    assert world.state(issue) == ("running", "adopted")


@pytest.mark.parametrize("title", ["x" * 80, "🙂" * 80, "x" + "🙂" * 80])
def test_a_long_title_is_cut_to_fit_the_name(driver, title):
    marker, agent = driver.start(title=title)
    assert driver.get(agent).marker == marker and title in agent.text


def test_a_marker_too_long_for_the_name_is_still_followed_by_id(world, driver):
    repo = world.add_repository("acme/" + "long" * 24)
    world.configure(repositories={repo.full_name: {}})
    driver.fail_create(drop=True, after_effect=True, times=2)
    issue = world.approved(repo=repo)
    world.sweep(repo=repo)
    world.reconcile(repo=repo)
    assert world.state(issue) == ("running", "adopted")
    world.lose_store()
    world.sweep(repo=repo)
    assert world.starts == [issue.number]


def test_a_pull_request_that_the_run_does_not_name_is_found_by_its_branch(world, driver):
    driver.agent.names_pull_requests = False
    issue, agent = world.started()
    pull = agent.deliver()
    world.reconcile()
    assert world.state(issue)[0] == "in_review" and pull.url in world.status_comment(issue)


def test_a_pushed_branch_with_no_pull_request_is_named(world, driver):
    issue, agent = world.started()
    agent.finish("a patch")
    world.wait(minutes=6)
    world.reconcile()
    assert f"It pushed the branch `{agent.branch}`." in world.status_comment(issue)


def test_an_agent_that_stays_active_after_its_run_holds_no_slot_for_long(world, driver):
    agent = driver.agent.add_session()
    agent.finish()
    agent.stays_active = True
    assert not driver.get(agent).alive
    world.wait(minutes=61)
    assert [row.alive for row in driver.listed()] == [False]


def test_a_retry_waits_until_the_cancelled_run_has_stopped(world, driver):
    driver.agent.cancel_lag = timedelta(minutes=3)
    issue, _ = world.started()
    issue.comment("/agent retry", by="maintainer")
    for expected in ([True], [True], [False, True]):
        world.reconcile()
        world.sweep()
        assert [agent.alive for agent in world.sessions(issue)] == expected
        world.wait(minutes=2)


def test_a_message_to_a_busy_agent_says_when_to_send_it(world, driver):
    issue, agent = world.started()
    issue.comment("/agent reply Hurry", by="maintainer")
    world.reconcile()
    assert "Send it when the run has ended." in world.status_comment(issue) and agent.messages == []


def test_check_knows_the_repositories_when_cursor_lets_it_ask(world, driver):
    driver.agent.disconnect(world.repo)
    with pytest.raises(NotConnected):
        driver.lane.check(driver.repository)
    driver.lane.check(driver.repository)
    assert [call.status for call in world.calls("cursor", path="/repositories")] == [200, 429]

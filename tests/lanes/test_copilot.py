"""Copilot's quirks, and its fake against GitHub's description of the agent tasks API."""

import json
from datetime import timedelta

import jsonschema
import pytest

from agent_dispatch.lanes.errors import Backpressure, BadKey, NotConnected
from tests.support.shared import shared
from tests.support.world import reasons

TASKS = "/agents/repos/{owner}/{repo}/tasks"


@pytest.fixture
def provider():
    return "copilot"


@pytest.fixture(scope="module")
def paths():
    def allow_null(node):
        return {**node, "type": [node["type"], "null"]} if node.get("nullable") is True else node

    return json.loads(shared("data/github-openapi/agent-tasks.json").read_bytes(), object_hook=allow_null)["paths"]


def assert_described(value, described):
    """Valid, and with no field that the description lacks."""
    schema = described["content"]["application/json"]["schema"]
    jsonschema.Draft4Validator(schema).validate(value)
    assert not [name for name in field_names(value) if f'"{name}"' not in json.dumps(schema)]


def field_names(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return {*(value if isinstance(value, dict) else ()), *(name for each in inner for name in field_names(each))}


def test_requests_and_replies_match_githubs_description(world, driver, paths):
    replies = []
    world.client.event_hooks["response"].append(lambda reply: replies.append((reply, reply.read())))
    _, delivered = driver.start(model="big-1")
    _, failed = driver.start()
    delivered.deliver()
    delivered.archive()
    failed.fail()
    driver.listed()
    driver.lane.get(driver.repository, "gone")
    driver.agent.disconnect(world.repo)
    with pytest.raises(NotConnected):
        driver.start()

    seen = set()
    for reply, content in (each for each in replies if each[0].url.path.startswith("/agents/")):
        request = reply.request
        path = TASKS if request.url.path.endswith("/tasks") else TASKS + "/{task_id}"
        operation = paths[path][request.method.lower()]
        assert set(request.url.params) <= {parameter["name"] for parameter in operation["parameters"]}
        if request.content:
            assert_described(json.loads(request.content), operation["requestBody"])
        body = json.loads(content)
        body.pop("status", None)  # GitHub's errors have it, though this description does not.
        assert_described(body, operation["responses"][str(reply.status_code)])
        seen.add((request.method, path, reply.status_code))
    assert len(seen) == 5


def test_githubs_own_examples_are_read(world, driver, paths):
    def answer_with_example(path, method, status):
        content = paths[path][method]["responses"][str(status)]["content"]["application/json"]
        example = next(iter(content["examples"].values()))
        world.sandbox.fail("github", method, "^/agents/", status=status, json=example["value"])

    answer_with_example(TASKS, "post", 201)
    assert driver.lane.create(driver.work()).holds_slot
    answer_with_example(TASKS, "get", 200)
    assert all(row.marker_unknown for row in driver.lane.page(driver.repository, None).sessions)
    answer_with_example(TASKS + "/{task_id}", "get", 200)
    task = driver.lane.get(driver.repository, "any")
    assert (task.state, task.marker_unknown, task.title) == ("COMPLETED", False, "Fix the login button on the homepage")


def test_create_always_asks_for_the_pull_request(driver):
    _, task = driver.start()
    assert task.given == {"prompt": task.text, "base_ref": "main", "create_pull_request": True}


@pytest.mark.parametrize("prefix", ["ghs_", "unusual_"])
def test_an_installation_token_is_refused_with_the_fix(world, driver, prefix):
    installation = world.github.apps.add().install(world.repo)
    token = world.github.apps.issue_token(installation, {"agent_tasks": "write"}, None)
    world.env["COPILOT_GITHUB_TOKEN"] = prefix + "token"
    world.github.tokens[prefix + "token"] = token
    world.restart()
    world.wait(minutes=1)
    with pytest.raises(BadKey, match="Copilot takes only a user's"):
        driver.lane.check(driver.repository)


def test_the_lanes_own_rate_limit_is_backpressure(world, driver):
    world.github.limits.exhaust()
    with pytest.raises(Backpressure, match="COPILOT_GITHUB_TOKEN"):
        driver.pages()


def test_a_token_that_lost_the_repository_does_not_make_a_task_look_gone(world, driver):
    _, task = driver.start()
    world.repo.private = True
    world.repo.grant("copilot-user", "none")
    with pytest.raises(NotConnected):
        driver.get(task)


@pytest.mark.parametrize("global_ids", [True, False])
def test_the_pull_request_is_found_by_its_database_id(world, driver, global_ids):
    driver.agent.global_ids = global_ids
    _, task = driver.start()
    pull = task.deliver()
    world.repo.open_pull_request(head=pull.head)
    assert driver.get(task).pull_request_urls == (pull.url,)


def test_a_draft_that_is_opened_at_the_start_is_no_delivery(world, driver):
    issue, task = world.started()
    task.work(draft=True)
    world.reconcile()
    assert world.state(issue) == ("running", "started")
    task.set_state("timed_out")
    world.reconcile()
    assert world.state(issue) == ("needs_attention", "session_failed")
    assert "The task ended as: timed_out" in world.status_comment(issue)


@pytest.mark.parametrize(
    ("said", "with_pull", "state", "alive"),
    [
        ("waiting_for_user", False, "AWAITING_USER_FEEDBACK", True),
        ("idle", False, "PAUSED", True),
        ("idle", True, "COMPLETED", False),
        ("cancelled", False, "FAILED", False),
    ],
)
def test_states(driver, said, with_pull, state, alive):
    _, task = driver.start()
    task.work(draft=with_pull)
    task.set_state(said)
    assert (driver.get(task).state, driver.get(task).alive) == (state, alive)


def test_a_follow_up_reopens_the_task_and_cannot_change_its_marker(driver):
    marker, task = driver.start()
    task.deliver()
    task.follow_up("[agent-dispatch acme/app#99 0123456789] Also this")
    assert (driver.get(task).marker, driver.get(task).alive) == (marker, True)


def test_credits_add_up_over_a_tasks_sessions_and_other_units_are_unknown(driver):
    _, task = driver.start()
    task.charge(1.5)
    task.follow_up("More")
    task.charge(2)
    assert driver.get(task).spend == 3.5
    task.turns[0].usage = {"type": "premium_requests", "amount": 1}
    assert driver.get(task).spend is None


def test_a_task_with_no_session_yet_may_be_ours(world, driver):
    driver.agent.session_lag = timedelta(minutes=20)
    driver.fail_create(status=429, after_effect=True)
    issue = world.approved()
    world.sweep()
    world.wait(minutes=10)
    assert "cooling_down" in reasons(world.sweep())
    world.wait(minutes=11)
    world.sweep()
    assert world.state(issue) == ("running", "adopted") and world.starts == [issue.number]


@pytest.mark.parametrize("is_archived", [lambda n: n % 2, lambda n: n % 7 == 0, lambda n: n > 40, lambda n: True])
def test_the_two_lists_are_merged_newest_first(driver, is_archived):
    tasks = [driver.agent.add_session(age=timedelta(minutes=n)) for n in range(450)]
    for n, task in enumerate(tasks):
        if is_archived(n):
            task.archive()
    assert [row.id for page in driver.pages() for row in page.sessions] == [task.id for task in tasks]


def test_tasks_of_one_second_are_not_lost_between_pages(driver):
    tasks = [driver.agent.add_session() for _ in range(450)]
    for task in tasks[::2]:
        task.archive()
    assert {row.id for page in driver.pages() for row in page.sessions} == {task.id for task in tasks}


def test_old_tasks_are_read_by_id_once(world, driver):
    for n in range(30):
        driver.agent.add_session(age=timedelta(days=1 + n)).finish()
    world.started()
    world.forget_calls()
    world.started()
    assert len(world.calls("github", "GET", "/agents/")) == 1

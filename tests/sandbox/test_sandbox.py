from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx
import pytest

from agent_dispatch.sandbox import Fault, Sandbox, VirtualClock

COMMENTS = "/repos/acme/app/issues/1/comments"
MARKER = "[agent-dispatch acme/app#1 a1]"


@pytest.fixture
def issue(repo):
    return repo.open_issue("Title")


@pytest.fixture(params=["in process", "over HTTP"])
def client(request, sandbox, github):
    if request.param == "in process":
        yield github
        return
    with sandbox.serve(), httpx.Client(base_url=sandbox.env["GITHUB_API_URL"], trust_env=False, verify=False) as real:
        real.headers["Authorization"] = github.headers["Authorization"]
        yield real


def test_calls_are_dated_and_recorded(sandbox, client, issue, clock):
    assert client.get(COMMENTS, params={"page": 1}).headers["date"] == "Thu, 01 Oct 2026 09:00:00 GMT"
    client.post(COMMENTS, content=iter([b'{"body":', b'"Hi"}']))
    assert [(c.service, c.method, c.path, c.query, c.status, c.writes, c.time) for c in sandbox.calls] == [
        ("github", "GET", COMMENTS, {"page": "1"}, 200, False, clock.now()),
        ("github", "POST", COMMENTS, {}, 201, True, clock.now()),
    ]


@pytest.mark.parametrize("after_effect", [False, True])
def test_a_fault_strikes_so_many_times_before_or_after_the_effect(sandbox, client, issue, after_effect):
    sandbox.fail("github", "POST", "/comments$", status=502, headers={"Retry-After": "7"}, after_effect=after_effect)
    sandbox.fail("github", "POST", "/comments$", drop=True, after_effect=after_effect)
    assert client.get(COMMENTS).status_code == 200
    spoiled = client.post(COMMENTS, json={"body": "Hi"})
    assert (spoiled.status_code, spoiled.headers["retry-after"]) == (502, "7")
    with pytest.raises((httpx.ReadError, httpx.RemoteProtocolError)):
        client.post(COMMENTS, json={"body": "Hi"})
    assert len(issue.comments) == 2 * after_effect
    assert client.post(COMMENTS, json={"body": "Hi"}).status_code == 201


@pytest.mark.parametrize(
    ("fault", "raised"), [({"refuse": True}, httpx.ConnectError), ({"drop": "timeout"}, httpx.ReadTimeout)]
)
def test_connection_faults_last_until_healed(sandbox, github, issue, fault, raised):
    sandbox.fail("github", "*", "", times=None, **fault)
    for _ in range(2):
        with pytest.raises(raised):
            github.get(COMMENTS)
    sandbox.heal()
    assert github.get(COMMENTS).status_code == 200


def test_hooks_act_at_the_very_moment(sandbox, client, issue):
    sandbox.before("github", "GET", "/comments$", lambda: issue.comment("Just before"))
    sandbox.after("github", "GET", "/comments$", lambda: issue.comment("Just after"))
    assert [len(client.get(COMMENTS).json()) for _ in range(3)] == [1, 2, 2]

    @sandbox.around
    def garble(call):
        call.fault = Fault(200, b"<html>")
        yield

    assert client.get(COMMENTS).text == "<html>"


def test_many_threads_at_once(client, issue):
    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(lambda _: client.post(COMMENTS, json={"body": "Hi"}).json()["id"], range(80)))
    assert len(set(ids)) == issue.now.comments == 80


def test_addresses_are_loopback_and_follow_the_mode(sandbox):
    idle = sandbox.env
    with sandbox.serve():
        serving = sandbox.env
    assert sandbox.env == idle != serving
    urls = [value for env in (idle, serving) for name, value in env.items() if name.endswith("_URL")]
    assert {httpx.URL(url).host for url in urls} == {"127.0.0.1"}


def test_the_same_steps_give_the_same_bytes():
    def story():
        sandbox = Sandbox(VirtualClock())
        repo = sandbox.github.add_repository("acme/app")
        repo.open_issue("Title", labels=["a", "b"])
        sandbox.jules.add_session("Fix #1", repo=repo).deliver()
        return [(each.headers, each.body) for each in sandbox.github.webhooks.take()]

    assert story() == story()


@pytest.fixture(params=["jules", "actions"])
def lane(request, sandbox, repo, issue, github, jules):
    """An agent, a way to start a session on it, and a way to count those it lists."""
    agent = sandbox.agents[request.param]
    agent.connect(repo)
    if request.param == "jules":
        source = {"source": "sources/github/acme/app"}
        body = {"title": MARKER, "prompt": "Do it", "sourceContext": source, "automationMode": "AUTO_CREATE_PR"}
        return agent, lambda: jules.post("/sessions", json=body), lambda: len(jules.get("/sessions").json())
    body, flow = {"ref": "main", "inputs": {"marker": MARKER, "prompt": "Do it"}}, "/repos/acme/app/actions/workflows"
    return (
        agent,
        lambda: github.post(f"{flow}/agent.yml/dispatches", json=body),
        lambda: github.get(f"{flow}/agent.yml/runs").json()["total_count"],
    )


def test_every_agent_can_lose_a_reply_lag_and_deliver(sandbox, lane, issue, clock):
    agent, create, count = lane
    agent.listing_lag = timedelta(seconds=30)
    sandbox.fail(*agent.create_call, status=503, after_effect=True)
    assert (create().status_code, count()) == (503, 0)
    clock.sleep(30)
    [session] = sandbox.sessions
    session.work()
    assert (count(), session.alive, session.provider) == (1, True, agent.provider)
    assert (session.repository, session.text) == ("acme/app", f"{MARKER}\nDo it")
    session.deliver().merge()
    assert (session.alive, issue.state) == (False, "closed")


@pytest.mark.parametrize("verb", ["finish", "fail"])
def test_every_agent_can_end_with_no_pull_request(sandbox, lane, repo, verb):
    lane[1]()
    getattr(sandbox.sessions[0], verb)()
    assert (sandbox.sessions[0].alive, repo.pull_requests) == (False, [])

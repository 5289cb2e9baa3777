import json
from datetime import timedelta

import pytest

from tests.support.shared import shared

SOURCE = {"source": "sources/github/acme/app", "githubRepoContext": {"startingBranch": "main"}}
BODY = {"prompt": "Fix acme/app#1", "title": "Title", "sourceContext": SOURCE, "automationMode": "AUTO_CREATE_PR"}
EVERYTHING = "archived = true OR archived = false"


def sample(name):
    return json.loads(shared(f"data/jules/{name}.json").read_text())


def listed(jules, **params):
    ids = []
    while True:
        page = jules.get("/sessions", params=params).json()
        ids += [row["id"] for row in page.get("sessions", [])]
        if "nextPageToken" not in page:
            return ids
        params["pageToken"] = page["nextPageToken"]


def test_replies_have_the_shape_of_the_samples(sandbox, jules):
    created = jules.post("/sessions", json=BODY).json()
    assert created.keys() == sample("session-create-response-no-state").keys()
    assert int(created["id"]) > 2**63
    sandbox.sessions[0].deliver()
    [ours], [real] = jules.get("/sessions").json()["sessions"], sample("sessions-list-completed-with-pr")["sessions"]
    assert ours.keys() == real.keys()
    assert ours["outputs"][1]["pullRequest"].keys() == real["outputs"][1]["pullRequest"].keys()
    assert jules.get("/sessions/1").json() == sample("error-404-not-found")
    bad_key = jules.get("/sources", headers={"X-Goog-Api-Key": "wrong"}).json()
    assert bad_key["error"]["message"] == sample("error-401-bad-key")["error"]["message"]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"session": BODY}, 400),
        ({**BODY, "requestId": "1"}, 400),
        ({**BODY, "automationMode": "MANUAL"}, 400),
        ({**BODY, "prompt": ""}, 400),
        ({**BODY, "sourceContext": {"source": "sources/github/acme/other"}}, 404),
    ],
)
def test_a_bad_create_makes_nothing(sandbox, jules, body, status):
    sandbox.github.add_repository("acme/other")
    assert (jules.post("/sessions", json=body).status_code, sandbox.sessions) == (status, [])


def test_listing(sandbox, jules):
    assert jules.get("/sessions").json() == {}
    ids = [sandbox.jules.add_session(archived=index == 7).id for index in range(250)]
    ids.insert(0, sandbox.jules.add_session(age=timedelta(days=1)).id)
    assert len(jules.get("/sessions?pageSize=1000").json()["sessions"]) == 100
    assert listed(jules, filter=EVERYTHING) == ids[::-1]
    assert set(ids) - set(listed(jules)) == {ids[8]}
    assert jules.get("/sessions?pageSize=1&fields=sessions(id,state)").json() == {
        "sessions": [{"id": ids[-1], "state": "IN_PROGRESS"}]
    }
    for query in ("filter=state = QUEUED", "pageToken=invented", "fields=sessions(number)", "orderBy=createTime"):
        assert jules.get(f"/sessions?{query}").status_code == 400
    sandbox.jules.unordered_listing = True
    shuffled = listed(jules, filter=EVERYTHING)
    assert sorted(shuffled) == sorted(ids) and shuffled not in (ids, ids[::-1])


def test_a_new_session_is_not_there_at_once(sandbox, jules, clock):
    sandbox.jules.session_lag = timedelta(seconds=2)
    name = jules.post("/sessions", json=BODY).json()["name"]
    seen = []
    for _ in range(3):
        seen.append((jules.get(name).status_code, jules.get(f"{name}/activities").status_code))
        clock.sleep(3)
    assert seen == [(404, 404), (200, 404), (200, 200)]


def test_a_conversation(sandbox, jules, clock):
    name = jules.post("/sessions", json=BODY).json()["name"]
    [session] = sandbox.sessions
    assert jules.post(f"{name}:approvePlan").status_code == 400
    session.propose_plan(["Read", "Write"])
    assert jules.post(f"{name}/approvePlan").status_code == 404
    assert jules.post(f"{name}:approvePlan").json() == {}
    approved = clock.now()
    clock.sleep(10.25)
    session.ask("Which one?")
    session.finish()
    jules.post(f"{name}:sendMessage", json={"prompt": "Both"})
    assert session.alive
    later = jules.get(f"{name}/activities", params={"filter": f'create_time > "{approved.isoformat()}"'}).json()
    assert [each["originator"] for each in later["activities"]] == ["agent", "agent", "user"]
    assert jules.get(later["activities"][0]["name"]).json()["createTime"] == "2026-10-01T09:00:10.250Z"
    assert jules.get(f"{name}/activities?createTime=2026-01-01T00:00:00Z").status_code == 400
    assert jules.post(f"{name}:archive").json()["state"] == "PAUSED"
    assert "archived" not in jules.post(f"{name}:unarchive").json()
    assert [jules.delete(name).status_code for _ in range(2)] == [200, 404]


def test_caps(sandbox, jules, clock):
    sandbox.jules.max_concurrent, sandbox.jules.max_daily = 1, 2
    outside = sandbox.jules.add_session()
    assert jules.post("/sessions", json=BODY).json()["error"]["status"] == "FAILED_PRECONDITION"
    assert sandbox.sessions == [outside]
    sandbox.jules.creates_despite_refusal = True
    assert (jules.post("/sessions", json=BODY).status_code, len(sandbox.sessions)) == (400, 2)
    sandbox.jules.creates_despite_refusal, sandbox.jules.max_concurrent = False, None
    assert jules.post("/sessions", json=BODY).status_code == 429
    clock.advance(hours=24)
    assert jules.post("/sessions", json=BODY).status_code == 200
    sandbox.jules.read_only = True
    assert (jules.post("/sessions", json=BODY).status_code, jules.get("/sessions").status_code) == (403, 200)


def test_a_wrong_branch_fails_a_minute_later(jules, clock):
    wrong = {**SOURCE, "githubRepoContext": {"startingBranch": "nowhere"}}
    name = jules.post("/sessions", json={**BODY, "sourceContext": wrong}).json()["name"]
    assert jules.get(name).json()["state"] == "QUEUED"
    clock.advance(minutes=1)
    assert jules.get(name).json()["state"] == "FAILED"


@pytest.mark.parametrize("change", [{"automationMode": None}, {"sourceContext": {**SOURCE, "workingBranch": "main"}}])
def test_some_sessions_never_open_a_pull_request(sandbox, jules, repo, change):
    jules.post("/sessions", json={**BODY, **change})
    assert (sandbox.sessions[0].deliver(), repo.pull_requests) == (None, [])


def test_sources(jules):
    [source] = jules.get("/sources").json()["sources"]
    assert jules.get(source["name"]).json()["githubRepo"]["defaultBranch"] == {"displayName": "main"}
    assert jules.get("/sources/github/acme/other").status_code == 404

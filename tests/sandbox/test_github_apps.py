import hashlib
import hmac
import json
from datetime import timedelta

import httpx
import jwt
import pytest

from tests.sandbox.contract import assert_valid_reply


@pytest.fixture
def app(sandbox, repo):
    app = sandbox.github.apps.add()
    app.install(repo)
    return app


@pytest.fixture
def as_app(app, clock, github_as):
    def client(key=None, lifetime=540):
        now = int(clock.now().timestamp())
        claims = {"iss": str(app.id), "iat": now - 60, "exp": now + lifetime}
        return github_as(jwt.encode(claims, key or app.private_key, "RS256"))

    return client


@pytest.fixture
def mint(as_app):
    url = as_app().get("/repos/acme/app/installation").json()["access_tokens_url"]
    return lambda **scope: as_app().post(url, json=scope)


def test_replies_fit_the_published_description(sandbox, as_app, mint, github_as):
    sandbox.github.webhooks.drain(lambda delivery: 500)
    token, deliveries = mint(repositories=["app"]), as_app().get("/app/hook/deliveries?status=failure")
    for response in (
        token,
        deliveries,
        as_app().get("/app"),
        as_app().get("/repos/acme/app/installation"),
        as_app().post(f"/app/hook/deliveries/{deliveries.json()[0]['id']}/attempts"),
        github_as(token.json()["token"]).get("/installation/repositories"),
    ):
        assert response.is_success
        assert_valid_reply(response)
    assert [each.guid for each in sandbox.github.webhooks.outbox] == [deliveries.json()[0]["guid"]]


def test_a_jwt_needs_the_right_key_and_a_short_life(sandbox, as_app, github):
    other = sandbox.github.apps.add("other")
    clients = as_app(), as_app(other.private_key), as_app(lifetime=601), as_app(lifetime=0), github
    assert [client.get("/app/hook/config").status_code for client in clients] == [200, 401, 401, 401, 401]


def test_a_token_is_held_to_its_scope_and_its_hour(sandbox, app, repo, mint, github_as, clock):
    issue, other = repo.open_issue("Title"), sandbox.github.add_repository("acme/other", private=True)
    app.install(other)
    assert mint(permissions={"contents": "write"}).status_code == mint(repositories=["absent"]).status_code == 422
    bot = github_as(mint(permissions={"issues": "write", "actions": "read"}, repositories=["app"]).json()["token"])
    bot.post("/repos/acme/app/issues/1/labels", json=["x"])
    assert issue.label_changes == [("labeled", "x", "agent-dispatch[bot]")]
    refused = bot.post(f"/repos/acme/app/actions/runs/{repo.add_run().id}/cancel")
    assert (refused.status_code, refused.json()["message"]) == (403, "Resource not accessible by integration")
    assert bot.get("/repos/acme/other").status_code == 404
    assert [token.repository_ids for token in sandbox.github.apps.issued] == [{repo.id}]
    clock.advance(hours=1)
    assert bot.get("/repos/acme/app").status_code == 401


def test_a_fresh_token_can_be_refused_for_a_moment(sandbox, mint, github_as, clock):
    sandbox.github.apps.fresh_token_lag, sandbox.github.apps.fresh_token_status = timedelta(seconds=3), 404
    bot = github_as(mint().json()["token"])
    assert bot.get("/repos/acme/app").status_code == 404
    clock.sleep(3)
    assert bot.get("/repos/acme/app").status_code == 200


def test_a_manifest_converts_once(github):
    manifest = {"name": "My App", "url": "http://127.0.0.1", "redirect_url": "http://127.0.0.1/done"}
    confirmed = github.post("/settings/apps/new?state=s", data={"manifest": json.dumps(manifest)})
    returned = httpx.URL(confirmed.headers["location"]).params
    converted, again = (github.post(f"/app-manifests/{returned['code']}/conversions") for _ in range(2))
    assert (returned["state"], converted.json()["slug"], again.status_code) == ("s", "my-app", 404)
    assert_valid_reply(converted)


def test_webhooks_are_signed_and_show_their_own_moment(sandbox, github, repo):
    issue = repo.open_issue("Title", labels=["veto"])
    issue.edit(body="Text")
    github.post("/repos/acme/app/issues/1/comments", json={"body": "Ours"})
    issue.comments[0].edit("Changed")
    repo.open_pull_request(closes=issue).merge()
    repo.add_run().complete()
    repo.rename("web")
    got = []
    assert set(sandbox.github.webhooks.drain(got.append)) == {200}
    assert " ".join(f"{each.headers['X-GitHub-Event']}.{each.action}" for each in got) == (
        "issues.opened issues.labeled issues.edited issue_comment.created issue_comment.edited pull_request.opened "
        "pull_request.closed issues.closed workflow_run.requested workflow_run.completed repository.renamed"
    )
    for each in got:
        digest = hmac.new(sandbox.github.webhooks.secret.encode(), each.body, hashlib.sha256).hexdigest()
        assert each.headers["X-Hub-Signature-256"] == f"sha256={digest}"
    opened, commented = json.loads(got[0].body), json.loads(got[3].body)
    assert (opened["issue"]["labels"], opened["repository"]["name"]) == ([], "app")
    assert (commented["comment"]["body"], commented["sender"]["login"]) == ("Ours", "dispatcher")
    assert sandbox.github.webhooks.outbox == []

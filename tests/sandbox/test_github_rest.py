from datetime import timedelta

import httpx
import jsonschema
import pytest

from tests.sandbox.contract import assert_valid_reply

APP = "/repos/acme/app"
DISPATCH = f"{APP}/actions/workflows/agent.yml/dispatches"


def numbers(response):
    return [row["number"] for row in response.json()]


def test_replies_fit_the_published_description(github, repo):
    issue = repo.open_issue("Title", labels=["bug"])
    issue.assign()
    issue.edit(title="Other")
    issue.block_on(repo.open_issue("Blocker", "Body"))
    repo.open_pull_request(closes=issue).merge()
    repo.open_issue("Gone").delete()
    repo.add_workflow()
    repo.files["AGENTS.md"] = "Be brief."
    comment, run, other_run = issue.comment("Hello"), *repo.add_runs(2)
    reads = "", "/issues?state=all", "/issues/1", "/issues/3", "/labels", "/issues/1/events", "/issues/1/comments"
    reads += "/collaborators/triager/permission", "/issues/1/dependencies/blocked_by", "/pulls/3", "/contents/AGENTS.md"
    reads += "/actions/runs", f"/actions/runs/{run.id}", "/actions/workflows/ci.yml/runs"
    for method, path, body, status in [
        *(("GET", path, None, 200) for path in reads),
        ("GET", "/issues/4", None, 410),
        ("GET", "/issues/5", None, 404),
        ("POST", "/issues/1/labels", {"labels": ["new"]}, 200),
        ("DELETE", "/issues/1/labels/new", None, 200),
        ("POST", "/labels", {"name": "fresh", "color": "00ff00"}, 201),
        ("POST", "/labels", {"name": "FRESH"}, 422),
        ("POST", "/issues/1/comments", {"body": "Hi"}, 201),
        ("POST", "/issues/1/comments", {"body": "x" * 65_537}, 422),
        ("PATCH", f"/issues/comments/{comment.id}", {"body": "Hi"}, 200),
        ("POST", "/actions/workflows/agent.yml/dispatches", {"ref": "main"}, 204),
        ("POST", "/actions/workflows/agent.yml/dispatches", {"ref": "main", "return_run_details": True}, 200),
        ("POST", f"/actions/runs/{run.id}/cancel", None, 202),
        ("POST", f"/actions/runs/{run.id}/cancel", None, 409),
        ("POST", f"/actions/runs/{other_run.id}/force-cancel", None, 202),
    ]:
        response = github.request(method, APP + path, json=body)
        assert response.status_code == status, path
        assert_valid_reply(response)


def test_the_description_check_can_fail(github, repo):
    with pytest.raises(jsonschema.ValidationError):
        assert_valid_reply(httpx.Response(200, json={"id": 1}, request=github.get(APP).request))


def test_credentials_and_rights_are_checked(sandbox, github_as, repo):
    repo.open_issue("Title")
    sandbox.github.add_repository("acme/secret", private=True)
    stranger = github_as(sandbox.github.add_token("stranger").value)
    assert github_as("wrong").get(APP).status_code == 401
    assert stranger.get("/repos/acme/secret").status_code == 404
    assert stranger.post(f"{APP}/issues/1/labels", json={"labels": ["x"]}).status_code == 403


@pytest.mark.parametrize(
    ("login", "expected"),
    [
        ("owner", ("admin", "admin", True)),
        ("maintainer", ("write", "maintain", True)),
        ("triager", ("read", "triage", True)),
        ("stranger", ("read", "read", False)),
        ("helper[bot]", ("none", "", False)),
    ],
)
def test_permission_hides_triage_and_maintain(sandbox, github, repo, login, expected):
    sandbox.github.person(login)
    said = github.get(f"{APP}/collaborators/{login}/permission").json()
    assert (said["permission"], said["role_name"], said["user"]["permissions"]["triage"]) == expected


def test_a_private_member_shows_as_a_contributor(sandbox, github, repo):
    sandbox.github.add_person("member", "write", private_member=True)
    repo.open_issue("Title", author="member")
    assert github.get(f"{APP}/issues/1").json()["author_association"] == "CONTRIBUTOR"


def test_the_list_has_pull_requests_and_filters(github, repo, clock):
    first, second = repo.open_issue("1", labels=["a", "b"]), repo.open_issue("2", labels=["a"])
    repo.open_pull_request()
    clock.advance(minutes=1)
    second.close()
    clock.advance(minutes=1)
    first.comment("Moves the update time")
    assert numbers(github.get(f"{APP}/issues")) == [3, 1]
    assert numbers(github.get(f"{APP}/issues?state=all&labels=A,b")) == [1]
    since = {"state": "all", "since": second.updated_at.isoformat()}
    assert numbers(github.get(f"{APP}/issues", params=since)) == [2, 1]
    assert numbers(github.get(f"{APP}/issues", params={**since, "sort": "updated"})) == [1, 2]


@pytest.mark.parametrize("sort", ["created", "updated"])
@pytest.mark.parametrize("direction", ["asc", "desc"])
def test_a_long_list_is_read_by_cursor_only(github, repo, sort, direction):
    for _ in range(1050):
        repo.open_issue("Same second")
    url, seen = f"{APP}/issues?per_page=500&sort={sort}&direction={direction}", []
    while url:
        page = github.get(url)
        seen += numbers(page)
        url = page.links.get("next", {}).get("url")
        assert url is None or (f"/repositories/{repo.id}/issues" in url and "after=" in url)
    assert seen == sorted(range(1, 1051), reverse=direction == "desc")
    assert github.get(f"{APP}/issues?per_page=100&page=11").status_code == 422


def test_a_lagging_list_shows_the_past(sandbox, github, repo, clock):
    sandbox.github.listing_lag = timedelta(seconds=30)
    issue = repo.open_issue("Title")
    assert numbers(github.get(f"{APP}/issues")) == []
    clock.advance(seconds=30)
    issue.close()
    assert numbers(github.get(f"{APP}/issues")) == [1]
    assert github.get(f"{APP}/issues/1").json()["state"] == "closed"


def test_an_etag_is_free_and_belongs_to_one_token(sandbox, github, github_as, repo):
    issue = repo.open_issue("Title")
    known = {"If-None-Match": github.get(f"{APP}/issues").headers["etag"]}
    again = github.get(f"{APP}/issues", headers=known)
    assert (again.status_code, again.headers["x-ratelimit-used"]) == (304, "1")
    assert github_as(sandbox.github.add_token("owner").value).get(f"{APP}/issues", headers=known).status_code == 200
    issue.label("bug")
    assert github.get(f"{APP}/issues", headers=known).status_code == 200


def test_labels_are_created_on_use_and_removed_by_encoded_name(github, repo):
    issue = repo.open_issue("Title", labels=["bug"])
    github.post(f"{APP}/issues/1/labels", json={"labels": ["BUG", "a b/c"]})
    assert issue.labels == ["bug", "a b/c"]
    assert github.delete(f"{APP}/issues/1/labels/a+b%2Fc").json()["message"] == "Label does not exist"
    assert github.delete(f"{APP}/issues/1/labels/a%20b%2Fc").status_code == 200
    ours = [("labeled", "a b/c", "dispatcher"), ("unlabeled", "a b/c", "dispatcher")]
    assert issue.label_changes == [("labeled", "bug", "owner"), *ours]


def test_comments_take_a_reaction_once_and_can_be_deleted(github, repo):
    issue = repo.open_issue("Title")
    url = github.post(f"{APP}/issues/1/comments", json={"body": "Hi"}).json()["url"]
    assert [github.post(f"{url}/reactions", json={"content": "eyes"}).status_code for _ in range(2)] == [201, 200]
    assert [each["user"]["login"] for each in github.get(f"{url}/reactions").json()] == ["dispatcher"]
    assert [github.delete(url).status_code for _ in range(2)] == [204, 404]
    assert issue.comments == []


def test_a_renamed_repository_redirects_until_its_name_is_reused(sandbox, github, repo):
    issue = repo.open_issue("Title")
    repo.rename("web")
    assert github.get(f"{APP}/issues?state=all").headers["location"].endswith(f"/{repo.id}/issues?state=all")
    written = github.post(f"{APP}/issues/1/labels", json={"labels": ["x"]}, follow_redirects=True)
    assert (written.history[0].status_code, issue.labels) == (307, ["x"])
    assert github.get(APP).status_code == 301
    assert sandbox.github.add_repository("acme/app").id == github.get(APP).json()["id"] != repo.id


def test_a_transferred_issue_redirects_to_a_new_number(sandbox, github, repo):
    target = sandbox.github.add_repository("acme/other")
    target.open_issue("Already here")
    repo.open_issue("Title").transfer(target)
    assert github.get(f"{APP}/issues/1", follow_redirects=True).json()["html_url"].endswith("acme/other/issues/2")
    assert numbers(github.get(f"{APP}/issues?state=all")) == []


def test_closing_a_blocker_changes_the_count_and_nothing_else(sandbox, github, repo, clock):
    issue, blocker = repo.open_issue("Title"), repo.open_issue("Blocker")
    issue.block_on(blocker)
    before = github.get(f"{APP}/issues/1").json()
    sandbox.github.webhooks.take()
    clock.advance(minutes=1)
    blocker.close()
    after = github.get(f"{APP}/issues/1").json()
    assert [each["issue_dependencies_summary"]["blocked_by"] for each in (before, after)] == [1, 0]
    assert after["updated_at"] == before["updated_at"]
    assert [each.payload["issue"]["number"] for each in sandbox.github.webhooks.take()] == [2]


def test_pulls_are_found_by_a_qualified_head_only(github, repo):
    repo.open_pull_request(head="one").merge()
    repo.open_pull_request(head="two")
    assert numbers(github.get(f"{APP}/pulls?head=acme:one")) == []
    [found] = github.get(f"{APP}/pulls?head=acme:one&state=all").json()
    assert found["merged_at"] and "merged" not in found
    assert numbers(github.get(f"{APP}/pulls?head=one&state=all")) == [2, 1]


def test_runs_are_counted_by_status_and_age(github, repo, clock):
    repo.add_runs(3)
    repo.add_runs(18, age=timedelta(days=11))
    repo.add_run("in_progress")
    repo.add_run("failure")

    def count(**filters):
        return github.get(f"{APP}/actions/runs", params={**filters, "per_page": 1}).json()["total_count"]

    recent = f">={clock.now() - timedelta(days=1):%Y-%m-%dT%H:%M:%SZ}"
    assert (count(), count(status="queued"), count(status="queued", created=recent)) == (23, 21, 3)
    assert (count(status="failure"), count(created=f"{clock.now():%Y-%m-%d}..*")) == (1, 5)


def test_the_newer_api_version_always_names_the_run(sandbox, github, repo):
    repo.add_workflow()
    body = {"ref": "main", "inputs": {"marker": "[mark]"}}
    made = github.post(DISPATCH, json=body, headers={"X-GitHub-Api-Version": "2026-03-10"}).json()
    assert github.get(made["run_url"]).json()["display_title"] == "[mark]"
    sandbox.sessions[0].run.ignores_cancel = True
    assert github.post(made["run_url"] + "/cancel").status_code == 202 and sandbox.sessions[0].alive
    assert github.post(made["run_url"] + "/force-cancel").status_code == 202 and not sandbox.sessions[0].alive


@pytest.mark.parametrize(
    ("inputs", "body", "message"),
    [
        (None, {"ref": "main"}, "does not have 'workflow_dispatch' trigger"),
        (["prompt"], {"ref": "nowhere"}, "No ref found for: nowhere"),
        (["prompt"], {"ref": "main", "inputs": {"other": ""}}, "Unexpected inputs"),
        (["prompt"], {"ref": "main", "inputs": {"prompt": "x" * 65_536}}, "too large"),
        (["prompt"], {"ref": "main", "inputs": dict.fromkeys(map(str, range(26)), "")}, "No more than 25"),
    ],
)
def test_dispatch_refusals_start_nothing(sandbox, github, repo, inputs, body, message):
    repo.add_workflow(inputs=inputs)
    refused = github.post(DISPATCH, json=body)
    assert (refused.status_code, sandbox.sessions) == (422, [])
    assert message in refused.json()["message"]


def test_the_primary_limit_holds_until_its_reset(sandbox, github, repo, clock):
    sandbox.github.limits.hourly = 2
    *_, refused = answers = [github.get(APP) for _ in range(3)]
    assert [each.status_code for each in answers] == [200, 200, 403]
    assert refused.headers["x-ratelimit-remaining"] == "0"
    clock.sleep(int(refused.headers["x-ratelimit-reset"]) - clock.now().timestamp())
    assert github.get(APP).status_code == 200


@pytest.mark.parametrize(("pause", "allowed", "wait"), [(0, 80, "60"), (1, 500, "3100")])
def test_content_limits(sandbox, github, repo, clock, pause, allowed, wait):
    sandbox.github.limits.enforce_content = True
    issue = repo.open_issue("Title")
    while (answer := github.post(f"{APP}/issues/1/comments", json={"body": "Hi"})).status_code == 201:
        clock.sleep(pause)
    assert (len(issue.comments), answer.headers["retry-after"]) == (allowed, wait)
    assert "secondary rate limit" in answer.json()["message"]
    assert github.get(APP).status_code == 200

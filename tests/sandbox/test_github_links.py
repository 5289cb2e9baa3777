import pytest

from tests.sandbox.contract import assert_valid_query, assert_valid_reply

QUERY = """
query($name: String!, $number: Int!) {
  repository(owner: "acme", name: $name) {
    issue(number: $number) {
      parent { title }
      subIssues(first: 100) { totalCount nodes { title stateReason blockedBy(first: 5) { nodes { title } } } }
      subIssuesSummary { total completed percentCompleted }
      timelineItems(last: 9, itemTypes: [SUB_ISSUE_ADDED_EVENT, SUB_ISSUE_REMOVED_EVENT]) {
        nodes { __typename ... on SubIssueAddedEvent { actor { login } subIssue { title } } }
      }
    }
  }
}"""


@pytest.fixture
def read(github):
    def issue_as_shown(issue, token=None):
        body = {"query": QUERY, "variables": {"name": issue.repo.name, "number": issue.number}}
        headers = {"Authorization": f"Bearer {token.value}"} if token else {}
        return github.post("/graphql", json=body, headers=headers).json()["data"]["repository"]["issue"]

    return issue_as_shown


@pytest.fixture
def parent(repo):
    return repo.open_issue("Parent")


def test_a_parent_shows_its_steps_in_order(read, parent):
    assert_valid_query(QUERY)
    first, second, third = (parent.open_sub_issue(title, by="triager") for title in "ABC")
    parent.move_sub_issue(third, 0)
    parent.remove_sub_issue(second)
    first.block_on(third)
    third.close(reason="not_planned")
    shown = read(parent)
    assert shown["subIssues"]["nodes"] == [
        {"title": "C", "stateReason": "NOT_PLANNED", "blockedBy": {"nodes": []}},
        {"title": "A", "stateReason": None, "blockedBy": {"nodes": [{"title": "C"}]}},
    ]
    assert shown["subIssuesSummary"] == {"total": 2, "completed": 1, "percentCompleted": 50}
    assert shown["timelineItems"]["nodes"][2:] == [
        {"__typename": "SubIssueAddedEvent", "actor": {"login": "triager"}, "subIssue": {"title": "C"}},
        {"__typename": "SubIssueRemovedEvent"},
    ]
    assert (read(first)["parent"], read(second)["parent"]) == ({"title": "Parent"}, None)


def test_a_link_shows_in_the_listing_but_moves_no_update_time(github, repo, parent, clock):
    step = repo.open_issue("Step")
    before = github.get("/repos/acme/app/issues").json()
    clock.advance(minutes=1)
    parent.add_sub_issue(step)
    step.block_on(parent)
    listed = github.get("/repos/acme/app/issues")
    assert_valid_reply(listed)
    assert [row["updated_at"] for row in listed.json()] == [row["updated_at"] for row in before]
    assert listed.json()[0]["parent_issue_url"].endswith("/repos/acme/app/issues/1")
    assert listed.json()[1]["sub_issues_summary"]["total"] == 1


def test_what_a_token_may_not_see_is_counted_and_not_shown(sandbox, read, parent):
    parent.open_sub_issue("Secret", repo=sandbox.github.add_repository("acme/secret", private=True))
    shown = read(parent, sandbox.github.add_token("stranger"))
    assert (shown["subIssues"], shown["subIssuesSummary"]["total"]) == ({"totalCount": 0, "nodes": []}, 1)
    assert shown["timelineItems"]["nodes"][0]["subIssue"] is None


def test_links_that_github_refuses(sandbox, repo, parent):
    deepest = step = parent.open_sub_issue("Step")
    for _ in range(6):
        deepest = deepest.open_sub_issue("Deeper")
    full = repo.open_issue("Full")
    for _ in range(100):
        full.open_sub_issue("Done").close()
    refused = {
        "permissions": lambda: parent.open_sub_issue("Mine", by="stranger"),
        "same owner": lambda: parent.open_sub_issue("Far", repo=sandbox.github.add_repository("rival/app")),
        "one parent": lambda: full.add_sub_issue(step),
        "circular": lambda: deepest.add_sub_issue(parent),
        "8 levels": lambda: deepest.open_sub_issue("Ninth"),
        "100 sub-issues": lambda: full.open_sub_issue("One more"),
    }
    for said, link in refused.items():
        with pytest.raises(ValueError, match=said):
            link()


def test_links_follow_a_transfer_and_end_with_a_deletion(sandbox, parent):
    first, second = parent.open_sub_issue("A"), parent.open_sub_issue("B")
    second.block_on(first)
    moved = first.transfer(sandbox.github.add_repository("acme/web"))
    assert (parent.sub_issues, second.blockers, moved.parent) == ([moved, second], [moved], parent)
    moved.delete()
    assert (parent.sub_issues, second.blockers) == ([second], [])


def test_each_end_has_a_webhook_in_its_own_repository_and_a_new_order_has_none(sandbox, parent):
    step = sandbox.github.add_repository("acme/web").open_issue("Step")
    sandbox.github.webhooks.take()
    parent.add_sub_issue(step)
    parent.move_sub_issue(step, 0)
    ours, theirs = sandbox.github.webhooks.take()
    assert [(each.event, each.action, each.payload["repository"]["name"]) for each in (ours, theirs)] == [
        ("sub_issues", "sub_issue_added", "app"),
        ("sub_issues", "parent_issue_added", "web"),
    ]
    assert (ours.payload["sub_issue_repo"]["name"], theirs.payload["parent_issue_repo"]["name"]) == ("web", "app")

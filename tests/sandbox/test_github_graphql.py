import graphql
import pytest

from agent_dispatch.sandbox.github.graphql_executor import schema
from agent_dispatch.sandbox.github.graphql_resolvers import resolver
from tests.sandbox.contract import assert_valid_query, github_schema

QUERY = """
query($number: Int!, $comments: Boolean = true) {
  viewer { login }
  repository(owner: "acme", name: "app") { nameWithOwner one: issue(number: $number) { ...Facts } }
}
fragment Who on Actor { __typename login }
fragment Facts on Issue {
  body updatedAt lastEditedAt editor { ...Who }
  userContentEdits(first: 10) { totalCount nodes { editor { login } } }
  closedByPullRequestsReferences(first: 5, includeClosedPrs: true) { nodes { number } }
  closedByPullRequestsReferences(first: 5, includeClosedPrs: true) { nodes { state } }
  timelineItems(last: 3, itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT]) {
    nodes { __typename ... on LabeledEvent { actor { ...Who } label { name } } }
  }
  comments(last: 1) @include(if: $comments) { totalCount nodes { viewerDidAuthor fullDatabaseId } }
}
"""


@pytest.fixture
def ask(github):
    def post(query, **variables):
        response = github.post("/graphql", json={"query": query, "variables": variables})
        assert response.status_code == 200
        return response.json()

    return post


def own_types():
    return [each for name, each in schema().type_map.items() if not name.startswith("__")]


def test_the_schema_is_a_subset_of_the_real_one():
    for ours in own_types():
        real = github_schema().type_map[ours.name]
        assert type(real) is type(ours), ours.name
        assert set(getattr(ours, "values", ())) <= set(getattr(real, "values", ())), ours.name
        for members in ("types", "interfaces"):
            assert set(map(str, getattr(ours, members, ()))) <= set(map(str, getattr(real, members, ()))), ours.name
        for name, field in getattr(ours, "fields", {}).items():
            assert str(field.type) == str(real.fields[name].type), (ours.name, name)
            for key, argument in getattr(field, "args", {}).items():
                assert str(argument.type) == str(real.fields[name].args[key].type), (ours.name, name, key)


def test_every_field_has_a_resolver():
    for ours in filter(graphql.is_object_type, own_types()):
        assert all(callable(resolver(ours.name, name)) for name in ours.fields)


def test_queries_are_checked_against_the_real_schema():
    assert_valid_query(QUERY)
    with pytest.raises(AssertionError, match="invented"):
        assert_valid_query("{ viewer { invented } }")


def test_an_issue_tells_its_story(ask, repo, clock):
    issue = repo.open_issue("Title", "First", labels=["too old to show"])
    issue.label("a", by="helper[bot]")
    issue.label("b", by=None)
    issue.unlabel("b")
    clock.advance(seconds=1.5)
    issue.edit(title="New", body="Second", by="stranger")
    issue.comment("Theirs")
    ours = issue.comment("Ours", by="dispatcher")
    repo.open_pull_request(closes=issue).close()
    repo.rename("web")
    data = ask(QUERY, number=1)["data"]
    assert (data["viewer"]["login"], data["repository"]["nameWithOwner"]) == ("dispatcher", "acme/web")
    editors = [{"editor": {"login": "stranger"}}, {"editor": {"login": "owner"}}]
    assert data["repository"]["one"] == {
        "body": "Second",
        "updatedAt": "2026-10-01T09:00:01Z",
        "lastEditedAt": "2026-10-01T09:00:01Z",
        "editor": {"__typename": "User", "login": "stranger"},
        "userContentEdits": {"totalCount": 2, "nodes": editors},
        "closedByPullRequestsReferences": {"nodes": [{"number": 2, "state": "CLOSED"}]},
        "timelineItems": {
            "nodes": [
                {
                    "__typename": "LabeledEvent",
                    "actor": {"__typename": "Bot", "login": "helper"},
                    "label": {"name": "a"},
                },
                {"__typename": "LabeledEvent", "actor": None, "label": {"name": "b"}},
                {"__typename": "RenamedTitleEvent"},
            ]
        },
        "comments": {"totalCount": 2, "nodes": [{"viewerDidAuthor": True, "fullDatabaseId": str(ours.id)}]},
    }
    assert "comments" not in ask(QUERY, number=1, comments=False)["data"]["repository"]["one"]


def test_a_pull_request_is_a_node_and_no_issue(ask, github, repo):
    repo.open_pull_request().merge()
    answer = ask(QUERY, number=1)
    assert answer["data"]["repository"]["one"] is None
    assert [(each["type"], each["path"]) for each in answer["errors"]] == [("NOT_FOUND", ["repository", "one"])]
    id = github.get("/repos/acme/app/pulls/1").json()["node_id"]
    found = ask("query($id: ID!) { node(id: $id) { ... on PullRequest { state } ... on Issue { title } } }", id=id)
    assert found == {"data": {"node": {"state": "MERGED"}}}


@pytest.mark.parametrize(
    ("page", "kind"), [("", "MISSING_PAGINATION_BOUNDARIES"), ("(first: 101)", "EXCESSIVE_PAGINATION")]
)
def test_a_page_needs_a_size_of_at_most_100(ask, repo, page, kind):
    repo.open_issue("Title")
    answer = ask(
        f'{{ repository(owner: "acme", name: "app") {{ issue(number: 1) {{ labels{page} {{ nodes {{ name }} }} }} }} }}'
    )
    assert answer["errors"][0]["type"] == kind


def test_failures_come_inside_a_200(sandbox, ask):
    for answer in (ask("{"), ask("{ viewer { invented } }"), ask(QUERY), ask(QUERY, number="1")):
        assert list(answer) == ["errors"]
    sandbox.github.limits.exhaust("graphql")
    assert ask("{ viewer { login } }")["errors"][0]["type"] == "RATE_LIMITED"
    assert not any(call.writes for call in sandbox.calls)

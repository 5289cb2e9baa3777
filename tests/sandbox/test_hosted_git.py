"""The real repository behind `clone_url`, with real git and the runner's own client."""

import os

import pytest

from agent_dispatch.runner.git import NOBODY, Git, GitFailed
from agent_dispatch.runner.github import GitHub, GitHubFailed
from agent_dispatch.runner.publish import signing
from agent_dispatch.runner.publish.remote import Remote
from agent_dispatch.sandbox import HostedGit, Sandbox

ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull, **NOBODY}


@pytest.fixture
def hosted(tmp_path):
    with Sandbox().serve() as sandbox:
        repo = sandbox.github.add_repository("acme/app", private=True)
        yield HostedGit(repo, tmp_path / "origin.git", {"app.txt": "one\n"})


def push(hosted, clone, text, login="maintainer"):
    (clone / "app.txt").write_text(text)
    git = Git(clone, ENV)
    git("commit", "--all", "--message", "Change it")
    Remote.of(git, hosted.repo.github.add_token(login).value).send("origin", "HEAD:refs/heads/fix")
    return git.line("rev-parse", "HEAD")


def test_a_pull_request_follows_the_pushes_to_both_its_branches(hosted, tmp_path):
    repo, clone = hosted.repo, hosted.clone(tmp_path / "clone")
    issue = repo.open_issue("Count on")
    api = GitHub(repo.github.url, "acme/app", repo.github.token.value)
    first = push(hosted, clone, "two\n")
    content = {"head": "fix", "base": "main", "title": "Count on", "body": "Closes #1", "draft": True}
    opened = api.send("POST", "pulls", content)
    (pull,) = issue.closed_by
    assert (pull.sha, pull.files, pull.lines, pull.conflicts) == (first, ["app.txt"], 2, False)
    with pytest.raises(GitHubFailed, match="already exists"):
        api.send("POST", "pulls", content)

    assert push(hosted, clone, "three\n") == api.pull_request("fix").head != first
    assert hosted.commit({"app.txt": "four\n"}) == repo.tip.sha
    assert pull.conflicts and [each.branch for each in hosted.pushes] == ["fix", "fix", "main"]
    assert [each["commit"]["message"] for each in api.get("commits?sha=main")] == ["More", "Begin"]
    assert signing.required_by(api, "main", "absent") is None

    lift = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"
    api.graphql(lift, id=opened["node_id"])
    assert not pull.draft


def test_git_is_held_to_the_rights_of_its_token(hosted, tmp_path):
    clone = hosted.clone(tmp_path / "clone")
    with pytest.raises(GitFailed, match="could not read Username"):
        Git(clone, ENV)("fetch")
    with pytest.raises(GitFailed, match="denied to triager"):
        push(hosted, clone, "two\n", "triager")
    hosted.commit({"app.txt": None})
    Remote.of(Git(clone, ENV), hosted.repo.github.token.value).latest("main")
    assert len(hosted.downloads) == 1 and hosted.repo.blob("app.txt") is None

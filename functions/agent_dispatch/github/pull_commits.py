"""A pull request's commits, by REST, which shows them to any token that may read the pull request."""

from collections.abc import Collection

from agent_dispatch.core.pull_request.observed import PullCommit
from agent_dispatch.github.api import GitHubApi
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.pull_runs import pages
from agent_dispatch.transport.models import Time, Wire

#: The committer of whatever is made on GitHub's pages or through its API.
_GITHUB_ITSELF = "noreply@github.com"
#: Workflows commonly commit under these, which belong to no bot's account.
_WORKFLOW_ADDRESSES = ("action@github.com", "actions@github.com", "github-actions@github.com")


class _Account(Wire):
    login: str | None = None
    type: str = ""


class _Signature(Wire):
    name: str = ""
    email: str = ""
    date: Time

    @property
    def is_bot(self) -> bool:
        return self.name.endswith("[bot]") or "[bot]@" in self.email or self.email.lower() in _WORKFLOW_ADDRESSES


class _Signatures(Wire):
    author: _Signature
    committer: _Signature


class _Parent(Wire):
    sha: str


class _Commit(Wire):
    sha: str
    commit: _Signatures
    author: _Account | None = None
    committer: _Account | None = None
    parents: list[_Parent]

    def to_commit(self, on_branch: Collection[str]) -> PullCommit:
        """Its committer made it: a formatter's action names as the author whoever set it off."""
        signature, account = self.commit.committer, self.committer or _Account()
        if signature.email == _GITHUB_ITSELF:
            signature, account = self.commit.author, self.author or _Account()
        return PullCommit(
            sha=self.sha,
            at=self.commit.committer.date,
            maker=(account.login or signature.email).lower(),
            login=account.login,
            by_bot=account.type == "Bot" or signature.is_bot,
            # A pull request's commits leave out those that its base has.
            merges_base=len(self.parents) > 1 and any(parent.sha not in on_branch for parent in self.parents),
        )


def read_commits(api: GitHubApi, repository: Repository, number: int) -> tuple[PullCommit, ...]:
    """Oldest first. GitHub lists the first 250."""
    path, doing = f"/pulls/{number:d}/commits", "listing a pull request's commits"
    listed = [commit for page in pages(api, repository, list[_Commit], path, doing) for commit in page]
    on_branch = {commit.sha for commit in listed}
    return tuple(commit.to_commit(on_branch) for commit in listed)

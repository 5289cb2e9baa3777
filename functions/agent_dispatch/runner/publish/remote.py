"""Fetches from and pushes to `origin` with a token."""

import base64
from dataclasses import dataclass

from agent_dispatch.runner.git import Git, GitFailed
from agent_dispatch.runner.publish.failures import NotPublished


@dataclass(frozen=True)
class Remote:
    git: Git

    @classmethod
    def of(cls, git: Git, token: str) -> "Remote":
        """The token is in git's environment alone, and is sent to no other address than origin's."""
        url = git.line("remote", "get-url", "origin")
        # Git would otherwise send again every file that is at another path than on the remote.
        settings = [("credential.helper", ""), ("pack.useSparse", "false")]
        if url.startswith(("https://", "http://")):
            login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
            settings += [(f"http.{url}.extraHeader", value) for value in ("", f"Authorization: Basic {login}")]
        given = int(git.env.get("GIT_CONFIG_COUNT", 0))
        variables = {"GIT_CONFIG_COUNT": str(given + len(settings))}
        for index, (key, value) in enumerate(settings, given):
            variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return cls(git.with_env(**variables))

    def tip(self, branch: str) -> str | None:
        """None if there is no such branch."""
        ref = f"refs/heads/{branch}"
        try:
            listed = self.git("ls-remote", "origin", ref).splitlines()
        except GitFailed as error:
            raise NotPublished(f"Could not read {branch}. {said_by_git(error)}") from None
        return next((line.split()[0] for line in listed if line.split()[1] == ref), None)

    def fetch(self, commit: str, depth: int = 1) -> str:
        """`depth` counts only in a checkout that has no history: one that has it keeps it."""
        if not self.git.succeeds("cat-file", "-e", f"{commit}~{depth - 1}^{{commit}}"):
            is_shallow = self.git.line("rev-parse", "--is-shallow-repository") == "true"
            options = [f"--depth={depth}"] if is_shallow else []
            try:
                self.git("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", *options, "origin", commit)
            except GitFailed as error:
                raise NotPublished(f"Could not fetch commit {commit[:7]}. {said_by_git(error)}") from None
        return commit

    def latest(self, branch: str, depth: int = 1) -> str | None:
        tip = self.tip(branch)
        return self.fetch(tip, depth) if tip else None

    def push(self, commit: str, branch: str, *, expected: str | None) -> None:
        """Raises `GitFailed` unless the branch is exactly at `expected`, or is absent if that is None.

        A plain push would bring back a deleted branch, or commits that were taken off it.
        """
        ref = f"refs/heads/{branch}"
        self.send(f"--force-with-lease={ref}:{expected or ''}", "origin", f"{commit}:{ref}")

    def send(self, *arguments: str) -> None:
        self.git("push", "--quiet", "--no-follow-tags", "--no-recurse-submodules", *arguments)


def said_by_git(error: GitFailed) -> str:
    return f'Git said: "{" ".join(error.said.split())[:400]}"'


def refused_push(branch: str, error: GitFailed) -> NotPublished:
    return NotPublished(
        f"Could not push {branch}. Likely cause: a ruleset forbids it, or the token (AGENT_PR_TOKEN, if set) has "
        f"expired or cannot write contents. {said_by_git(error)}"
    )

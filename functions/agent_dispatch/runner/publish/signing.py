"""Has GitHub sign a commit, where a branch requires that.

GitHub signs a commit that a workflow's or an App's token makes through its API, if it names no author or committer.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote

from agent_dispatch.runner.git import GitFailed
from agent_dispatch.runner.github import GitHub, GitHubFailed
from agent_dispatch.runner.publish.remote import Remote, refused_push
from agent_dispatch.runner.task import Task

_PAGE = 100
_MAX_PAGES = 10


def required_by(github: GitHub, *branches: str) -> str | None:
    """The first of the branches that takes only signed commits. Raises `GitHubFailed` only in an outage."""
    for branch in branches:
        for requires in (_by_ruleset, _by_classic_protection):
            try:
                if requires(github, branch):
                    return branch
            except GitHubFailed as error:
                # A plan or a server that has no such rules refuses the question.
                if error.is_outage:
                    raise
    return None


def needs_a_bot(branch: str) -> str:
    return (
        f"The branch {branch} requires signed commits, and GitHub signs them only for a workflow's or an App's token, "
        "not for a person's. Use the Actions lane, or lift the rule."
    )


def _by_ruleset(github: GitHub, branch: str) -> bool:
    for page in range(1, _MAX_PAGES + 1):
        rules = github.get(f"rules/branches/{quote(branch, safe='')}?per_page={_PAGE}&page={page}")
        if any(rule["type"] == "required_signatures" for rule in rules):
            return True
        if len(rules) < _PAGE:
            break
    return False


def _by_classic_protection(github: GitHub, branch: str) -> bool:
    """The first field is null for an administrator, and the second for everyone else."""
    fields = "refUpdateRule { requiresSignatures } branchProtectionRule { requiresCommitSignatures }"
    name = json.dumps(f"refs/heads/{branch}")
    ref = github.about_repository(f"ref(qualifiedName: {name}) {{ {fields} }}")["ref"] or {}
    return any(any(rule.values()) for rule in ref.values() if rule)


@contextmanager
def uploaded(task: Task, remote: Remote, tree: str) -> Iterator[None]:
    """Puts a tree on GitHub for a while, under a ref that is no branch, and so has no rules and starts no workflow.

    Git carries every mode, deletion and file name exactly, in one request. The tree travels as a folder added to the
    default branch, since a new ref is refused if its workflows differ from that branch's.
    """
    git, ref = remote.git, f"refs/uploads/{task.branch}"
    latest = remote.latest(task.default_branch) or task.default_commit
    entries = git("ls-tree", "-z", latest) + f"040000 tree {tree}\t{tree}\0"
    carrier = git.scratch_commit(git.line("mktree", "-z", stdin=entries), latest)
    try:
        remote.send("origin", f"+{carrier}:{ref}")
    except GitFailed as error:
        raise refused_push("the files for a signed commit", error) from None
    try:
        yield
    finally:
        with suppress(GitFailed):
            remote.send("origin", f":{ref}")


def create(github: GitHub, tree: str, parents: Sequence[str], message: str) -> Any:
    return github.send("POST", "git/commits", {"message": message, "tree": tree, "parents": list(parents)})

"""Makes the commit that is published."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from agent_dispatch.runner.github import GitHub
from agent_dispatch.runner.publish import signing
from agent_dispatch.runner.publish.failures import NotPublished
from agent_dispatch.runner.publish.job import Job


@dataclass(frozen=True)
class _Author:
    name: str
    email: str


_WORKFLOW = _Author("github-actions[bot]", "41898282+github-actions[bot]@users.noreply.github.com")


def make(job: Job, tree: str, parents: Sequence[str], message: str, *, into: str) -> str:
    """`into` is the branch that the pull request merges into."""
    author = _owner_of(job.github)
    if branch := signing.required_by(job.github, into, job.task.branch):
        if author != _WORKFLOW:
            raise NotPublished(signing.needs_a_bot(branch))
        return _signed(job, tree, parents, message, branch)
    who = {"NAME": author.name, "EMAIL": author.email}
    git = job.git.with_env(**{f"GIT_{role}_{part}": who[part] for role in ("AUTHOR", "COMMITTER") for part in who})
    options = [word for parent in parents for word in ("-p", parent)]
    return git.line("commit-tree", "--no-gpg-sign", tree, *options, stdin=_signed_off(job, message, author))


def _owner_of(github: GitHub) -> _Author:
    person = github.person()
    if not person:
        return _WORKFLOW
    private = f"{person['id']}+{person['login']}@users.noreply.{urlsplit(person['html_url']).hostname}"
    return _Author(person.get("name") or person["login"], person.get("email") or private)


def _signed_off(job: Job, message: str, author: _Author) -> str:
    return f"{message}\n\nSigned-off-by: {author.name} <{author.email}>\n" if job.sign_off else f"{message}\n"


def _signed(job: Job, tree: str, parents: Sequence[str], message: str, branch: str) -> str:
    with signing.uploaded(job.task, job.reader, tree):
        commit = signing.create(job.github, tree, parents, _signed_off(job, message, _WORKFLOW))
        # GitHub chooses the author, who has another address on Enterprise Server and another name for an App.
        author = _Author(commit["author"]["name"], commit["author"]["email"])
        if job.sign_off and author != _WORKFLOW:
            commit = signing.create(job.github, tree, parents, _signed_off(job, message, author))
        if not commit["verification"]["verified"]:
            raise NotPublished(
                f"The branch {branch} requires signed commits, and GitHub did not sign this one. On Enterprise Server, "
                "an administrator must turn on web commit signing."
            )
        return job.reader.fetch(commit["sha"], depth=2)

"""Pushes a new branch and opens its pull request. It can be repeated after a failure at any point."""

import logging
from contextlib import suppress

from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.git import GitFailed
from agent_dispatch.runner.github import GitHubFailed
from agent_dispatch.runner.publish import body, commits, patch, wording
from agent_dispatch.runner.publish.failures import NotPublished
from agent_dispatch.runner.publish.job import Job
from agent_dispatch.runner.publish.remote import refused_push

_log = logging.getLogger(__name__)


def publish(job: Job) -> str:
    """Returns the pull request's head."""
    tree = patch.checked(job).tree
    # A closed pull request counts: somebody decided that.
    if pull := job.github.pull_request(job.task.branch):
        _log.warning("This branch already has a pull request, which is left as it is: %s", pull.url)
        with suppress(NotPublished):
            job.reader.fetch(pull.head)
        return pull.head
    commit = _pushed_before(job) or _push(job, tree)
    try:
        _open(job, commit)
    except GitHubFailed as error:
        raise NotPublished(
            f"Pushed {job.task.branch} but could not open the pull request. {_likely_cause(job, error)}"
        ) from None
    return commit


def _pushed_before(job: Job) -> str | None:
    tip = job.reader.latest(job.task.branch, depth=2)
    if not tip:
        return None
    with suppress(GitFailed):
        if job.tree_of(tip) == patch.applied(job, f"{tip}^", "--3way"):
            return tip
    raise NotPublished(f"{job.task.branch} already holds other work and is left as it is. Delete that branch.")


def _push(job: Job, tree: str) -> str:
    task, parent = job.task, job.task.start
    # GitHub refuses this token a new branch whose workflows differ from the default branch's.
    latest = job.reader.latest(task.default_branch)
    if latest and job.workflows_differ(parent, latest):
        try:
            parent, tree = latest, patch.applied(job, latest, "--3way")
        except GitFailed:
            raise RunFailed(
                f"A workflow changed on {task.default_branch} during the run, so the work must go on top of its latest "
                "commit, and conflicts with it."
            ) from None
    message = job.commit_message or wording.commit_message(job.title, task.issue) or f"Resolve issue #{task.issue}"
    commit = commits.make(job, tree, [parent], message, into=task.default_branch)
    try:
        job.pusher.push(commit, task.branch, expected=None)
    except GitFailed as error:
        raise refused_push(task.branch, error) from None
    return commit


def _open(job: Job, commit: str) -> None:
    task = job.task
    title = job.title or wording.title(job.title_of_issue(), task.issue) or f"Resolve issue {task.issue}"

    def create(*, draft: bool) -> None:
        text = body.first(task.issue, title, job.evidence(commit), job.account.description, draft=draft)
        content = {"head": task.branch, "base": task.default_branch, "title": title, "body": text, "draft": draft}
        job.writer.send("POST", "pulls", content)

    try:
        create(draft=job.work.proof.verdict == "fails")
    except GitHubFailed as error:
        if error.status == 422 and "draft" in error.said.lower():
            # Some plans have no drafts in private repositories.
            create(draft=False)
        elif not job.github.pull_request(task.branch):
            raise


def _likely_cause(job: Job, error: GitHubFailed) -> str:
    if error.is_outage or error.status == 422:
        return str(error)
    if job.writer.token != job.github.token:
        return f"Likely cause: AGENT_PR_TOKEN has expired, or lacks write access to contents and pull requests. {error}"
    if "GitHub Actions" in error.said:
        return "Turn on 'Allow GitHub Actions to create and approve pull requests' in Settings > Actions > General."
    return f"Likely cause: the token cannot write pull requests. {error}"

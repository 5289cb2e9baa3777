"""Adds one commit to an open pull request and brings its text up to date. It can be repeated after a failure."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.git import GitFailed
from agent_dispatch.runner.github import GitHubFailed, PullRequest
from agent_dispatch.runner.publish import body, commits, patch
from agent_dispatch.runner.publish.failures import NotPublished
from agent_dispatch.runner.publish.job import Job
from agent_dispatch.runner.publish.patch import Patched
from agent_dispatch.runner.publish.remote import refused_push

_log = logging.getLogger(__name__)
_LIFT_DRAFT = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"


def publish(job: Job) -> str:
    """Returns the pull request's head."""
    patched = patch.checked(job)
    commit = _pushed_before(job, patched) or _push(job, patched)
    try:
        _bring_up_to_date(job, commit)
    except GitHubFailed as error:
        raise NotPublished(f"Pushed to {job.task.branch} but could not update the pull request. {error}") from None
    return commit


def _pushed_before(job: Job, patched: Patched) -> str | None:
    """None while the branch is where the round began. Raises `RunFailed` if anything but this work has moved it."""
    branch, head = job.task.branch, job.task.start
    tip = job.reader.tip(branch)
    if tip == head:
        return None
    if not tip:
        raise RunFailed(f"{branch} was deleted during the round, so nothing was pushed.")
    parents = job.parents_of(job.reader.fetch(tip, depth=2))
    if parents[:1] == [head] and len(parents) == (2 if patched.base else 1):
        ours = _merged_with(job, patched, parents[1]) if patched.base else patched.tree
        if job.tree_of(tip) == ours:
            _log.warning("%s already has this round's commit.", branch)
            return tip
    raise RunFailed(f"{branch} moved from {head[:7]} to {tip[:7]} during the round, so nothing was pushed.")


def _merged_with(job: Job, patched: Patched, newer_base: str) -> str | None:
    """The tree of the agent's merge with a later commit of the base merged too, or None if they conflict."""
    merge = job.git.scratch_commit(patched.tree, job.task.start, str(patched.base))
    try:
        return job.git.line("merge-tree", "--write-tree", merge, newer_base)
    except GitFailed:
        return None


def _push(job: Job, patched: Patched) -> str:
    task = job.task
    pull = job.github.pull_request(task.branch)
    if not pull or pull.state != "open":
        raise RunFailed("The pull request is no longer open, so nothing was pushed.")
    commit = _commit(job, patched, into=pull.base)
    with _retitled(job):
        try:
            job.pusher.push(commit, task.branch, expected=task.start)
        except GitFailed as error:
            if pushed := _pushed_before(job, patched):
                return pushed
            raise _refusal(job, error) from None
    return commit


def _refusal(job: Job, error: GitFailed) -> RunFailed:
    if re.search("refusing to allow.* workflow", error.said):
        return RunFailed(
            f"GitHub refused the push because {job.task.merge_base or 'the base'} has changed files in "
            ".github/workflows, so a person must push it."
        )
    return refused_push(job.task.branch, error)


def _commit(job: Job, patched: Patched, into: str) -> str:
    task, tree, base, latest = job.task, patched.tree, patched.base, patched.latest_base
    if not base or not latest:
        message = job.commit_message or f"Revise the work on issue #{task.issue}"
        return commits.make(job, tree, [task.start], message, into=into)
    # GitHub lets this token push a workflow only as another branch has it now.
    if job.workflows_differ(base, latest) and (newer := _merged_with(job, patched, latest)):
        tree, base = newer, latest
    message = job.commit_message or f"Merge {task.merge_base} into {task.branch}"
    return commits.make(job, tree, [task.start, base], message, into=into)


@contextmanager
def _retitled(job: Job) -> Iterator[None]:
    """Before the push, since a check of the title reads it from the push's event. It is undone if the push fails."""
    before = job.github.pull_request(job.task.branch) if job.title else None
    if not before or before.title == job.title or not _has_our_title(job, before):
        yield
        return
    path, text = f"pulls/{before.number}", body.with_record(before.body, title=body.digest(job.title))
    job.writer.send("PATCH", path, {"title": job.title, "body": text})
    try:
        yield
    except RunFailed:
        with suppress(GitHubFailed):
            now = job.github.pull_request(job.task.branch)
            if now and (now.title, now.body) == (job.title, text):
                job.writer.send("PATCH", path, {"title": before.title, "body": before.body})
        raise


def _has_our_title(job: Job, pull: PullRequest) -> bool:
    record = body.record_in(pull.body)
    # An older workflow gave it the issue's title, and kept no record.
    ours = record.title if record and record.title else body.digest(job.title_of_issue())
    return body.digest(pull.title) == ours


def _bring_up_to_date(job: Job, commit: str) -> None:
    # Read anew, so that an edit made during the push is kept.
    pull = job.github.pull_request(job.task.branch)
    if not pull or pull.state != "open":
        return
    description = job.account.description if job.account.describes_all else None
    text = body.updated(pull.body, job.evidence(commit), description)
    record = body.record_in(text)
    lifts = bool(record and record.draft) and job.work.proof.verdict != "fails"
    if lifts and pull.draft:
        _lift_our_draft(job, pull)
    if lifts:
        text = body.with_record(text, draft=False)
    if text != pull.body:
        job.writer.send("PATCH", f"pulls/{pull.number}", {"body": text})


def _lift_our_draft(job: Job, pull: PullRequest) -> None:
    """We only ever open drafts, so one that was converted to a draft since is a person's."""
    converted = "timelineItems(last: 1, itemTypes: [CONVERT_TO_DRAFT_EVENT]) { nodes { __typename } }"
    found = job.github.about_repository(f"pullRequest(number: {pull.number}) {{ id {converted} }}")["pullRequest"]
    if not found["timelineItems"]["nodes"]:
        job.writer.graphql(_LIFT_DRAFT, id=found["id"])

"""Publishes the work that the agent's job kept. It alone writes to GitHub, and it trusts and runs none of that work."""

import re
import shlex
import tempfile
from pathlib import Path

from pydantic import ValidationError

from agent_dispatch.core.model import runner_settings, settings_file
from agent_dispatch.runner import account, handover
from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.git import Git
from agent_dispatch.runner.github import GitHub, GitHubFailed
from agent_dispatch.runner.handover import Result, Work
from agent_dispatch.runner.proof import Proof
from agent_dispatch.runner.publish import opening, patch, rounds
from agent_dispatch.runner.publish.evidence import Cost
from agent_dispatch.runner.publish.failures import NotPublished
from agent_dispatch.runner.publish.job import Job
from agent_dispatch.runner.task import Task

_MAX_JSON_BYTES = 16 * 2**20
_MAX_BELIEVABLE_FIGURE = 10**12
_KEPT = "The work is kept in the artifact agent-patch, and the run's summary has the commands that apply it."
_RETRY = "Once that is mended, comment `/agent retry` on the issue: it publishes this work, and pays for no new run."


def publish(
    task: Task, kept: Path, git: Git, github: GitHub, *, pr_token: str | None, run_url: str | None, kept_at: str = _KEPT
) -> Result:
    """Returns the run's final result, after an expected failure too.

    `git` has `task.default_commit`, and `kept_at` tells a person where the work is.
    """
    cost = Cost()
    try:
        result = _kept_result(kept)
        cost = _cost_of(result)
        work = _finished_work(kept, result)
        with tempfile.TemporaryDirectory() as folder:
            job = Job(
                task=task,
                kept=kept.absolute(),
                work=work,
                account=account.parse(work.message),
                cost=cost,
                run_url=run_url,
                sign_off=_wants_sign_off(task, git),
                git=git.with_env(GIT_INDEX_FILE=f"{folder}/index"),
                github=github,
                writer=github.with_token(pr_token) if pr_token and pr_token.strip() else github,
            )
            head = rounds.publish(job) if task.head else opening.publish(job)
            proof = _proof_for(job, head)
    except GitHubFailed as error:
        return _failed(NotPublished(str(error)), cost, kept_at)
    except RunFailed as error:
        return _failed(error, cost, kept_at)
    summary = account.summary(result.summary)
    return Result(outcome="changed", summary=summary, cost_usd=cost.usd, tokens=cost.tokens, proof=proof)


def recovery_commands(task: Task, kept: Path, run_id: int | str) -> list[str]:
    """Shell commands with which a person applies the kept work in their own clone, and in a round pushes it."""
    folder, branch = f"../agent-patch-{run_id}", shlex.quote(task.branch)
    download = f"gh run download {run_id} --repo {task.repository} --name agent-patch --dir {folder}"
    if not task.head:
        return [download, f"git apply --index --3way {folder}/{handover.PATCH}"]
    base = patch.base_commit(kept) if task.merge_base else None
    merge = [f"git fetch origin {base}", f"git merge --no-commit --no-ff --strategy=ours {base}"] if base else []
    return [
        download,
        f"git fetch origin {task.head}",
        f"git switch --detach {task.head}",
        *merge,
        f"git apply --index --allow-empty {folder}/{handover.PATCH}",
        "# Read the work now, and correct whatever the error names.",
        f"git commit --all --allow-empty --message 'Revise the work on issue #{task.issue}'",
        f"git pull --no-rebase --no-edit origin {branch}",
        f"git push origin HEAD:refs/heads/{branch}",
    ]


def _kept_result(kept: Path) -> Result:
    try:
        return Result.model_validate_json(_read(kept / handover.RESULT))
    except (OSError, ValidationError):
        raise _damaged(handover.RESULT) from None


def _finished_work(kept: Path, result: Result) -> Work:
    if result.outcome != "changed":
        raise RunFailed("The kept work is unfinished.")
    if not (kept / handover.PATCH).is_file():
        raise _damaged(handover.PATCH)
    try:
        return Work.model_validate_json(_read(kept / handover.WORK))
    except (OSError, ValidationError):
        raise _damaged(handover.WORK) from None


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_MAX_JSON_BYTES)


def _damaged(name: str) -> RunFailed:
    return RunFailed(f"The file {name} of the kept work is missing or damaged. Such work expires after 30 days.")


def _cost_of(result: Result) -> Cost:
    def is_believable(figure: float | None) -> bool:
        return figure is not None and 0 <= figure < _MAX_BELIEVABLE_FIGURE

    usd, tokens = result.cost_usd, result.tokens
    return Cost(usd if is_believable(usd) else None, tokens if is_believable(tokens) else None, runs=1)


def _wants_sign_off(task: Task, git: Git) -> bool:
    """The agent's job has reported an invalid file, which must not cost the work."""
    try:
        return runner_settings.parse(git.file(task.default_commit, settings_file.PATH) or b"").sign_off
    except settings_file.InvalidFile:
        return False


def _proof_for(job: Job, head: str) -> Proof:
    """It names the head only if that has the very files that were judged."""
    proof = job.work.proof
    if job.git.succeeds("cat-file", "-e", head) and job.tree_of(head) == job.work.tree:
        return proof.model_copy(update={"commit": head})
    is_another_commit = re.fullmatch("[0-9a-f]{40}", proof.commit) and proof.commit != head
    return proof if is_another_commit else proof.model_copy(update={"commit": job.task.start})


def _failed(error: RunFailed, cost: Cost, kept_at: str) -> Result:
    advice = f"{_RETRY} {kept_at}" if error.fault else kept_at
    summary = f"The agent finished, but publishing failed. {error} {advice}"
    return Result(outcome="failed", summary=summary, cost_usd=cost.usd, tokens=cost.tokens, fault=error.fault)

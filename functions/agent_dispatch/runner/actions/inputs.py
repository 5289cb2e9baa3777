"""The workflow's inputs. Anyone who may start a workflow can give them, so both jobs check them."""

import re
from collections.abc import Mapping
from typing import Any

from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.task import Task

_MODEL = re.compile(r"[A-Za-z0-9][][A-Za-z0-9._:/@~-]*")
_DOLLARS = re.compile(r"[0-9]+(\.[0-9]+)?")
#: What `git check-ref-format` refuses, as far as it could mean something else than a branch.
_NOT_IN_A_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{")


def read_task(env: Mapping[str, str], event: Mapping[str, Any]) -> Task:
    """The prompt comes from the event's file, because it can be too long for a variable."""
    issue, branch, default = env["ISSUE"], env["BRANCH"], event["repository"]["default_branch"]
    model, spend = env.get("AGENT_MODEL", ""), env.get("MAX_TASK_SPEND", "")
    head, base = env["HEAD_SHA"], env["MERGE_BASE"]
    if not re.fullmatch("[1-9][0-9]{0,9}", issue):
        raise RunFailed("issue_number must be a number, such as 12.")
    if not re.fullmatch(rf"agent-dispatch/{issue}-[A-Za-z0-9_-]+", branch):
        raise RunFailed(f"branch must look like agent-dispatch/{issue}-ab12cd34. This workflow pushes to no other.")
    if branch in (default, env["GITHUB_REF_NAME"]):
        raise RunFailed("branch must not be the default branch or the one this workflow runs on.")
    if model and not _MODEL.fullmatch(model):
        raise RunFailed("model must be one model name, with no spaces or quotes. Correct it in the dispatch policy.")
    if spend and not (_DOLLARS.fullmatch(spend) and float(spend) > 0):
        raise RunFailed("max_task_spend must be US dollars above zero, such as 2.5. Correct it in the dispatch policy.")
    if head and not re.fullmatch("[0-9a-f]{40}", head):
        raise RunFailed("head_sha must be a commit's full SHA: 40 hexadecimal digits, in lower case.")
    if base:
        _check_merge_base(base, branch, head)
    return Task(
        repository=env["GITHUB_REPOSITORY"],
        issue=int(issue),
        branch=branch,
        default_branch=env["GITHUB_REF_NAME"],
        default_commit=env["GITHUB_SHA"],
        prompt=event["inputs"]["prompt"],
        model=model or None,
        max_spend=float(spend) if spend else None,
        head=head or None,
        merge_base=base or None,
    )


def _check_merge_base(base: str, branch: str, head: str) -> None:
    if not head:
        raise RunFailed("merge_base needs head_sha, the commit to merge it into.")
    if _NOT_IN_A_BRANCH.search(base):
        raise RunFailed("merge_base must be a branch's name, such as main.")
    if base == branch:
        raise RunFailed("merge_base must be the pull request's base, not its own branch.")

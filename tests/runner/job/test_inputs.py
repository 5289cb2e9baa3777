"""The workflow's inputs, which anyone who may start it can give."""

import pytest

from agent_dispatch.runner.actions.inputs import read_task
from agent_dispatch.runner.errors import RunFailed
from tests.runner.job.run import BRANCH

EVENT = {"inputs": {"prompt": "Fix it."}, "repository": {"default_branch": "main"}}
GOOD = {"ISSUE": "12", "BRANCH": BRANCH, "HEAD_SHA": "", "MERGE_BASE": "", "GITHUB_REF_NAME": "main"}


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        *[
            ("BRANCH", branch, "branch must look like")
            for branch in ("main", "", "feature/x", "agent-dispatch/13-ab", f"{BRANCH}:main", f"{BRANCH}\nmain")
        ],
        ("GITHUB_REF_NAME", BRANCH, "must not be the default branch"),
        ("ISSUE", "12, closes #1", "issue_number must be a number"),
        ("AGENT_MODEL", 'x" --max-turns "999', "model must be one model name"),
        *[("MAX_TASK_SPEND", bad, "max_task_spend must be") for bad in ("$2", "2,5", "-1", "0.0")],
        ("AGENT_MODEL", "--help", "model must be one model name"),
        *[("HEAD_SHA", bad, "head_sha must be") for bad in ("main", "ab12cd3", "AB" * 20, "ab" * 20 + "\n")],
        ("MERGE_BASE", "main", "merge_base needs head_sha"),
    ],
)
def test_a_bad_input_is_named(name, value, message):
    with pytest.raises(RunFailed, match=message):
        read_task(GOOD | {name: value}, EVENT)


@pytest.mark.parametrize(
    ("base", "message"),
    [
        *[(bad, "must be a branch's name") for bad in ("main~1", "a b", "main\n", "a..b", "*")],
        (BRANCH, "not its own branch"),
    ],
)
def test_a_bad_base_is_named(base, message):
    with pytest.raises(RunFailed, match=message):
        read_task(GOOD | {"HEAD_SHA": "ab" * 20, "MERGE_BASE": base}, EVENT)

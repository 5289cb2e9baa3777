"""Which events lead to a look at a pull request: GitHub's recorded payloads, and variants derived from them."""

import json

import pytest

from agent_dispatch.queue.port import task_for
from agent_dispatch.sandbox import VirtualClock
from agent_dispatch.webhook.events import request_for
from tests.support.shared import shared

#: The recorded status is for a commit that ends no branch. These are the tips of two that it lists.
TIPS = {"changes": "ec26c3e57ca3a959ca5aad62de7213c562f8c821", "master": "f95f852bd8fca8fcc58a9a2d6c842781e32a215e"}
FAILED = {"check_run.conclusion": "failure"}
ON_A_BRANCH = {"workflow_run.head_branch": "changes"}
ON_A_PULL_REQUEST = {"issue.pull_request": {"url": "https://api.github.com/repos/a/b/pulls/1"}}
#: Each asks for a look at the pull request from the branch `changes`.
NEWS = [
    *(("check_run.completed", {"check_run.conclusion": end}) for end in ("failure", "timed_out", "action_required")),
    ("check_suite.completed", {}),
    ("check_suite.completed", {"check_suite.conclusion": "failure"}),
    ("workflow_run.completed", ON_A_BRANCH),
    ("workflow_run.completed", ON_A_BRANCH | {"action": "in_progress", "workflow_run.run_attempt": 2}),
    *(("status", {"state": state, "sha": TIPS["changes"]}) for state in ("failure", "error")),
    *((f"pull_request.{action}", {}) for action in ("synchronize", "ready_for_review", "converted_to_draft")),
    ("pull_request.synchronize", {"pull_request.body": "Fixes #7"}),
    *(("pull_request_review.submitted", {"review.state": state}) for state in ("changes_requested", "approved")),
    ("pull_request_review.dismissed", {}),
    ("pull_request_review.submitted", {}),
    ("pull_request_review.submitted", {"action": "edited", "review.body": "/agent revise Shorter."}),
    *(("pull_request_review_comment.created", {"action": action}) for action in ("created", "edited", "deleted")),
    *(("pull_request_review_thread.resolved", {"action": action}) for action in ("resolved", "unresolved")),
]
NO_NEWS = [
    ("check_run.completed", {}),
    *(("check_run.completed", {"check_run.conclusion": end}) for end in ("skipped", "neutral", "cancelled")),
    ("check_run.completed", {"action": "created", "check_run.conclusion": None}),
    *(
        ("check_run.completed", FAILED | {"check_run.check_suite.head_branch": branch})
        for branch in ("master", None, "", 7, "a" * 256, "half \ud83d")
    ),
    ("check_suite.requested", {}),
    ("check_suite.completed", {"check_suite.head_branch": "master"}),
    ("workflow_run.completed", {}),
    ("workflow_run.requested", ON_A_BRANCH),
    ("workflow_run.completed", ON_A_BRANCH | {"action": "in_progress"}),
    ("workflow_run.completed", ON_A_BRANCH | {"workflow_run.head_repository.id": 1}),
    *(("status", {"state": state, "sha": TIPS["changes"]}) for state in ("success", "pending")),
    ("status", {"state": "failure"}),
    ("status", {"state": "failure", "sha": TIPS["master"]}),
    *(("status", {"state": "failure", "branches": branches}) for branches in ([], None, [None], "changes")),
    ("status.with-author-committer-null", {}),
    ("pull_request.synchronize", {"pull_request.head.repo.id": 1}),
    ("pull_request_review.submitted", {"action": "edited", "review.state": "changes_requested"}),
    ("pull_request_review_comment.created", {"comment.body": "<!-- agent-dispatch:answer 1 -->"}),
    ("issue_comment.created", ON_A_PULL_REQUEST),
    ("issue_comment.edited", ON_A_PULL_REQUEST | {"action": "deleted", "comment.body": "/agent revise Shorter."}),
    ("push", {"ref": "refs/heads/changes"}),
    ("push", {"ref": "refs/tags/master"}),
]


def work_for(name, changes):
    (file,) = shared("data").glob(f"github-*webhooks/{name}.json")
    payload = json.loads(file.read_bytes())
    for path, value in changes.items():
        *parents, last = path.split(".")
        place = payload
        for key in parents:
            place = place[key]
        place[last] = value
    return request_for(name.partition(".")[0], payload)


@pytest.mark.parametrize(("name", "changes"), NEWS)
def test_news_of_a_pull_request_asks_for_a_look_at_its_branch(name, changes):
    function, request = work_for(name, changes)
    assert (function, request.job, request.branch, request.issue_number) == ("reconcile", "issue", "changes", None)


@pytest.mark.parametrize(("name", "changes"), NO_NEWS)
def test_what_changes_nothing_costs_no_task(name, changes):
    assert work_for(name, changes) is None


def test_all_news_of_one_branch_merges_and_another_branchs_does_not():
    def task(name, changes):
        return task_for(*work_for(name, changes | {"repository.id": 186853002}), VirtualClock().now()).name

    names = {task(name, changes) for name, changes in NEWS if not name.startswith("workflow_run")}
    assert len(names) == 1 and task("check_suite.completed", {"check_suite.head_branch": "other"}) not in names


def test_a_command_on_a_pull_request_names_that_and_no_issue():
    command = {"comment.body": "\r\n/Agent revise Shorter."}
    function, request = work_for("issue_comment.created", command | ON_A_PULL_REQUEST)
    assert (function, request.job, request.pull_number, request.issue_number) == ("reconcile", "issue", 1, None)
    function, request = work_for("issue_comment.created", command)
    assert (function, request.pull_number, request.issue_number) == ("sweep", None, 1)


def test_a_push_to_the_default_branch_polls_all_that_is_in_review():
    function, request = work_for("push", {})
    assert (function, request.job) == ("reconcile", "review")

"""Which events are worth another look. An event is only a hint: no decision is taken from its payload."""

from typing import Any

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.references import CLAIM_MARK, issue_of_pull_request, issue_of_run
from agent_dispatch.guard.wiring import checked_wiring
from agent_dispatch.queue.request import Function, Job, Request

#: What an event adds to its wired request. None if it is irrelevant.
Subject = dict[str, Any] | None

_IRRELEVANT_ISSUE_ACTIONS = ("locked", "unlocked", "pinned", "unpinned", "milestoned", "demilestoned")
#: A check that ends so changes nothing until its suite ends, which has an event of its own.
_HARMLESS = ("success", "neutral", "skipped", "cancelled", "stale")
_PULL_REQUEST_NEWS = ("synchronize", "ready_for_review", "converted_to_draft", "enqueued", "dequeued")
_LONGEST_BRANCH = 255
#: Each end of a link has an event in its own repository. By action, that end. Being a blocker changes nothing.
_LINKED_ISSUE = {
    "sub_issue_added": "parent_issue",
    "sub_issue_removed": "parent_issue",
    "parent_issue_added": "sub_issue",
    "parent_issue_removed": "sub_issue",
    "blocked_by_added": "blocked_issue",
    "blocked_by_removed": "blocked_issue",
}


def _at(data: Any, *path: str) -> Any:
    for name in path:
        data = data.get(name) if isinstance(data, dict) else None
    return data


def _starts(text: Any, prefix: str) -> bool:
    return isinstance(text, str) and text.lstrip()[: len(prefix)].lower() == prefix


def _issue(number: int | None, job: Job = Job.FOLLOW_ISSUE) -> Subject:
    """An event that names its issue has that one followed, however long it has rested."""
    return {"issue_number": number, "depth": job.value} if number else {}


def _branch(payload: Any, name: Any, home: Any = None) -> Subject:
    """All news of one branch makes the same request, so it merges. No agent works on a fork or the default branch."""
    usable = isinstance(name, str) and name.isprintable() and 0 < len(name) <= _LONGEST_BRANCH
    here = _at(home, "id") in (None, _at(payload, "repository", "id"))
    return (
        {"branch": name, "depth": Job.FOLLOW_ISSUE.value}
        if usable and here and name != _default_branch(payload)
        else None
    )


def _default_branch(payload: Any) -> Any:
    return _at(payload, "repository", "default_branch")


def _head_branch(payload: Any) -> Subject:
    head = _at(payload, "pull_request", "head")
    return _branch(payload, _at(head, "ref"), _at(head, "repo"))


def _command(payload: Any) -> Subject:
    """Another dispatcher's question is as pressing as a command."""
    body = _at(payload, "comment", "body")
    is_for_us = _starts(body, "/agent") or _starts(body, CLAIM_MARK)
    if _at(payload, "action") not in ("created", "edited") or not is_for_us:
        return None
    number = _at(payload, "issue", "number")
    return (
        {"pull_number": number, "depth": Job.FOLLOW_ISSUE.value}
        if _is_on_pull_request(payload)
        else {"issue_number": number}
    )


def _is_on_pull_request(payload: Any) -> bool:
    return _at(payload, "issue", "pull_request") is not None


def _pull_request(payload: Any) -> Subject:
    action, pull = _at(payload, "action"), _at(payload, "pull_request")
    if action in ("opened", "closed", "reopened"):
        # One that names no issue may still come from an attempt's branch.
        named = _issue(issue_of_pull_request(str(_at(pull, "head", "ref")), str(_at(pull, "body"))))
        return named or _head_branch(payload) or {}
    has_new_base = action == "edited" and _at(payload, "changes", "base") is not None
    return _head_branch(payload) if has_new_base or action in _PULL_REQUEST_NEWS else None


def _review(payload: Any) -> Subject:
    """An edit matters only if it makes a command."""
    is_news = _at(payload, "action") in ("submitted", "dismissed") or _starts(_at(payload, "review", "body"), "/agent")
    return _head_branch(payload) if is_news else None


def _review_comment(payload: Any) -> Subject:
    return None if _starts(_at(payload, "comment", "body"), "<!-- agent-dispatch:") else _head_branch(payload)


def _run(payload: Any) -> Subject:
    """A lane's own run names its issue. Any other is CI."""
    action, run = _at(payload, "action"), _at(payload, "workflow_run")
    if action != "completed" and (action != "in_progress" or _at(run, "run_attempt") in (None, 1)):
        return None
    if _starts(title := _at(run, "display_title"), "[agent-dispatch "):
        is_rerun = _at(run, "run_attempt") not in (None, 1)
        return _issue(issue_of_run(title), Job.FOLLOW_RERUN if is_rerun else Job.FOLLOW_ISSUE)
    return _branch(payload, _at(run, "head_branch"), _at(run, "head_repository"))


def _status(payload: Any) -> Subject:
    """It lists the branches that hold its commit. Only one that ends there can be waiting for it."""
    branches = _at(payload, "branches")
    if _at(payload, "state") not in ("failure", "error") or not isinstance(branches, list):
        return None
    tips = [_at(each, "name") for each in branches if _at(each, "commit", "sha") == _at(payload, "sha")]
    return _branch(payload, tips[0]) if tips and _default_branch(payload) not in tips else None


def _link(payload: Any) -> Subject:
    """A listing may not show a new link, so the issue is named."""
    end = _LINKED_ISSUE.get(str(_at(payload, "action")))
    return {"issue_number": _at(payload, end, "number")} if end else None


def _subject(event: str, payload: Any) -> Subject:
    action = _at(payload, "action")
    match event:
        case "issues" if _is_on_pull_request(payload) or action in _IRRELEVANT_ISSUE_ACTIONS:
            return None
        case "repository" if action not in ("renamed", "transferred", "unarchived"):
            return None
        case "check_run":
            failed = action == "completed" and _at(payload, event, "conclusion") not in _HARMLESS
            return _branch(payload, _at(payload, event, "check_suite", "head_branch")) if failed else None
        case "check_suite":
            return _branch(payload, _at(payload, event, "head_branch")) if action == "completed" else None
        case "push":  # Nothing else tells of a new conflict.
            return {} if _at(payload, "ref") == f"refs/heads/{_default_branch(payload)}" else None
        case _ if event in _READERS:
            return _READERS[event](payload)
    return {"issue_number": _at(payload, "issue", "number")}


_READERS = {
    "issue_comment": _command,
    "issue_dependencies": _link,
    "sub_issues": _link,
    "pull_request": _pull_request,
    "pull_request_review": _review,
    "pull_request_review_comment": _review_comment,
    "pull_request_review_thread": _head_branch,
    "workflow_run": _run,
    "status": _status,
}


def request_for(event: str, payload: Any) -> tuple[Function, Request] | None:
    """The request that the wiring names. None for an event that is irrelevant, unknown, or not shaped as documented."""
    # GitHub sends a comment on a pull request as one on an issue.
    wired_as = "pull_request" if event == "issue_comment" and _is_on_pull_request(payload) else event
    wired, name = checked_wiring()["queued"].get(wired_as), _at(payload, "repository", "full_name")
    if wired is None or name is None or (subject := _subject(event, payload)) is None:
        return None
    about = {"repository": name, "repository_id": _at(payload, "repository", "id")} | subject
    try:
        return wired["function"], Request.parse(wired["body"] | about)
    except ConfigError:
        return None

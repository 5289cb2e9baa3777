"""Everything that we write to a repository: labels, comments, reactions and issues. Nothing here reviews or merges."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal
from urllib.parse import quote

from agent_dispatch.base.errors import ConfigError, ServiceError
from agent_dispatch.core.parent.new_issue import NewIssue
from agent_dispatch.github import sub_issues
from agent_dispatch.github.api import GitHubApi, checked, is_missing_label
from agent_dispatch.github.auth import Repository, Use
from agent_dispatch.github.sub_issues import MadeIssue
from agent_dispatch.transport.client import Reply
from agent_dispatch.transport.models import Wire, parse

MAX_LABEL_DESCRIPTION = 100


class _Comment(Wire):
    id: int


class GitHubWriter:
    spends_quota = True

    def __init__(self, api: GitHubApi, repository: Repository, before_write: Callable[[], None]) -> None:
        self._api = api
        self._repository = repository
        self._before_write = before_write
        self.count = 0

    def _write(self, method: str, path: str, body: Any = None, use: Use = "write_issues") -> Reply | None:
        self.count += 1
        self._before_write()
        return self._api.write(self._repository, method, f"/repos/{self._repository.name}{path}", body, use)

    def add_labels(self, number: int, names: Sequence[str]) -> datetime | None:
        """Adds, and never replaces the set, which would lose another writer's label. Returns GitHub's time."""
        reply = self._write("POST", f"/issues/{number}/labels", {"labels": list(names)})
        return checked(reply, "adding a label").at if reply else None

    def remove_label(self, number: int, name: str) -> None:
        reply = self._write("DELETE", f"/issues/{number}/labels/{quote(name, safe='')}")
        if reply and not is_missing_label(reply):
            checked(reply, "removing a label")

    def create_label(self, name: str, color: str, description: str) -> None:
        if len(description) > MAX_LABEL_DESCRIPTION:
            description = description[: MAX_LABEL_DESCRIPTION - 1] + "…"
        reply = self._write("POST", "/labels", {"name": name, "color": color.lstrip("#"), "description": description})
        if reply and b"already_exists" not in reply.content:
            checked(reply, f"creating the label {name}")

    def describe_label(self, name: str, description: str) -> None:
        if reply := self._write("PATCH", f"/labels/{quote(name, safe='')}", {"description": description}):
            checked(reply, f"changing the label {name}")

    def post_comment(self, number: int, body: str) -> int | None:
        reply = self._write("POST", f"/issues/{number}/comments", {"body": body})
        return parse(_Comment, checked(reply, "posting a comment")).id if reply else None

    def edit_comment(self, comment_id: int, body: str) -> bool:
        """False if the comment is gone."""
        reply = self._write("PATCH", f"/issues/comments/{comment_id}", {"body": body})
        return reply is None or (reply.status != 404 and checked(reply, "editing a comment").ok)

    def delete_comment(self, comment_id: int) -> None:
        reply = self._write("DELETE", f"/issues/comments/{comment_id}")
        if reply and reply.status != 404:
            checked(reply, "deleting a comment")

    def close_issue(self, number: int, reason: Literal["completed", "not_planned"]) -> None:
        if reply := self._write("PATCH", f"/issues/{number}", {"state": "closed", "state_reason": reason}):
            checked(reply, "closing an issue")

    def open_issue(self, new: NewIssue) -> MadeIssue | None:
        """Each call makes one."""
        return self._create_issue(new, self._repository, None, None)

    def make_sub_issue(
        self, parent_number: int, new: NewIssue, home: Repository | None = None, *, send_by: datetime | None = None
    ) -> MadeIssue | None:
        """In `home`, or else beside its parent. After a failure, call it again: it makes nothing that it has made.

        It looks and then writes, so two callers at once, or a request that is still on its way, could make two.
        A caller whose turn ends gives `send_by`.
        """
        parent = sub_issues.read_parent(self._api, self._repository, parent_number)
        if made := parent.made.get(new.key):
            return made
        home = home or self._repository
        sub_issues.check_room(parent, f"{self._repository.name}#{parent_number}", home)
        return self._create_issue(new, home, parent.id, send_by)

    def _create_issue(
        self, new: NewIssue, home: Repository, parent_id: str | None, send_by: datetime | None
    ) -> MadeIssue | None:
        home_id = sub_issues.node_id_of(self._api, home)
        fields = {"repositoryId": home_id, "parentIssueId": parent_id, "title": new.title, "body": new.marked_body}
        use: Use = "write_issues" if home.name == self._repository.name else "write_across"
        self.count += 1
        self._before_write()
        if send_by and self._api.clock.now() > send_by:
            raise ServiceError("This run stalled, so it leaves the sub-issue to the next.")
        reply = self._api.mutate(self._repository, sub_issues.CREATE_MUTATION, {"input": fields}, use)
        return sub_issues.created(reply, home)

    def rerun_failed_jobs(self, run_id: int) -> None:
        """The right to is optional, and GitHub refuses a run that is too old. The failure then goes to a person."""
        with suppress(ConfigError):
            self._write("POST", f"/actions/runs/{run_id:d}/rerun-failed-jobs", use="run_workflows")

    def acknowledge(self, comment_id: int) -> None:
        """A courtesy beside the answer in the status comment, so a refusal is ignored."""
        self._write("POST", f"/issues/comments/{comment_id}/reactions", {"content": "eyes"})

    def acknowledge_on_pull_request(self, comment_id: int, *, inline: bool) -> None:
        self._post_on_pull_request(
            f"/{'pulls' if inline else 'issues'}/comments/{comment_id}/reactions", {"content": "eyes"}
        )

    def reply(self, number: int, thread_id: int | None, body: str) -> bool:
        """In a thread, or else below the pull request. False if GitHub will not have it there."""
        path = f"/pulls/{number}/comments/{thread_id}/replies" if thread_id else f"/issues/{number}/comments"
        return self._post_on_pull_request(path, {"body": body})

    def _post_on_pull_request(self, path: str, body: Any) -> bool:
        if not self._api.auth.may_write_pulls(self._repository):
            return False
        try:
            reply = self._write("POST", path, body, "write_pulls")
        except ConfigError:  # The App has lost the right since its grant was read.
            return False
        # 422 is what a personal token gets while its owner has a review in draft.
        return reply is None or (
            reply.status not in (403, 404, 422) and checked(reply, "replying on a pull request").ok
        )


class PretendingWriter(GitHubWriter):
    """Sends nothing, and has no reply."""

    spends_quota = False

    def _write(self, method: str, path: str, body: Any = None, use: Use = "write_issues") -> None:
        return None

    def _create_issue(self, new: NewIssue, home: Repository, parent_id: str | None, send_by: datetime | None) -> None:
        return None

"""Everything that we write to a repository: labels, comments and reactions."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import quote

from agent_dispatch.github.api import GitHubApi, checked, is_missing_label
from agent_dispatch.github.auth import Repository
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

    def _write(self, method: str, path: str, body: Any = None) -> Reply | None:
        self.count += 1
        self._before_write()
        return self._api.write(self._repository, method, f"/repos/{self._repository.name}{path}", body)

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

    def acknowledge(self, comment_id: int) -> None:
        """A courtesy beside the answer in the status comment, so a refusal is ignored."""
        self._write("POST", f"/issues/comments/{comment_id}/reactions", {"content": "eyes"})


class PretendingWriter(GitHubWriter):
    """Sends nothing, and has no reply."""

    spends_quota = False

    def _write(self, method: str, path: str, body: Any = None) -> None:
        return None

"""A whole repository: its issues, its workflows, its files and its settings."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from agent_dispatch.sandbox.github.actions_settings import ActionsSettings
from agent_dispatch.sandbox.github.base_repository import BaseRepository
from agent_dispatch.sandbox.github.host import Host
from agent_dispatch.sandbox.github.issues import IssueEvents, IssueTracker
from agent_dispatch.sandbox.github.people import Person
from agent_dispatch.sandbox.wire import HttpReply, HttpRequest
from agent_dispatch.sandbox.world import atomic


class RepositoryEvents(IssueEvents, Protocol):
    def freeze(self) -> None: ...
    def renamed(self, repo: Repository, owner: str, name: str, sender: Person | None) -> None: ...


@dataclass(frozen=True)
class Blob:
    content: bytes

    @property
    def sha(self) -> str:
        return hashlib.sha1(b"blob %d\0%s" % (len(self.content), self.content), usedforsecurity=False).hexdigest()


class Repository(IssueTracker):
    events: RepositoryEvents

    def __init__(
        self,
        github: Host,
        events: RepositoryEvents,
        names: dict[str, Repository],
        full_name: str,
        private: bool,
        default_branch: str,
    ) -> None:
        BaseRepository.__init__(self, github, full_name, private, default_branch)
        IssueTracker.__init__(self, events)
        self.files: dict[str, str | bytes] = {}
        self.actions_settings = ActionsSettings()
        self.serve_git: Callable[[HttpRequest, str, str], HttpReply] | None = None
        self._names = names

    def blob(self, path: str) -> Blob | None:
        content = self.bare.read(self.default_branch, path) if self.bare else self.files.get(path)
        return None if content is None else Blob(content.encode() if isinstance(content, str) else content)

    @atomic
    def rename(self, name: str, *, by: str | None = "owner") -> None:
        """Take a new name, or with `OWNER/NAME` a new owner. The old name redirects until it is used again."""
        self.events.freeze()
        earlier = (self.owner, self.name)
        self.owner, self.name = name.split("/") if "/" in name else (self.owner, name)
        self._names[self.full_name.casefold()] = self
        self.events.renamed(self, *earlier, self.github.actor(by))

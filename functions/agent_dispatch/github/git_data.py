"""A repository's commits, files and branches, read and written with no clone."""

import posixpath
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.github.api import GitHubApi, checked
from agent_dispatch.github.auth import Repository
from agent_dispatch.transport.client import BadReply, Reply, TooLarge
from agent_dispatch.transport.models import Wire, parse

_FILE, _LINK = "100644", "120000"
_MOST_LINKS = 8


class _Object(Wire):
    sha: str


class _Ref(Wire):
    object: _Object


class Commit(_Object):
    tree: _Object
    message: str


class _Entry(_Object):
    path: str
    mode: str
    type: str


class _Listing(Wire):
    tree: list[_Entry]
    truncated: bool


class _Blob(Wire):
    content: str


@dataclass(frozen=True)
class GitData:
    api: GitHubApi
    repository: Repository

    def get(self, path: str, **params: Any) -> Reply:
        return self.api.get(self.repository, f"/repos/{self.repository.name}{path}", params or None)

    def post(self, path: str, **body: Any) -> Reply:
        return self.api.write(self.repository, "POST", f"/repos/{self.repository.name}{path}", body)

    def tip(self, branch: str) -> Commit | None:
        """None where there is no such branch, as in an empty repository."""
        reply = self.get(f"/git/ref/heads/{quote(branch)}")
        if reply.status in (404, 409):
            return None
        sha = parse(_Ref, checked(reply, f"reading the branch {branch}")).object.sha
        return parse(Commit, checked(self.get(f"/git/commits/{sha}"), "reading a commit"))

    def tree(self, commit: Commit) -> "Tree":
        listing = parse(_Listing, checked(self.get(f"/git/trees/{commit.tree.sha}", recursive=1), "listing files"))
        if listing.truncated:
            raise ConfigError("It has more files than GitHub lists. Run init in a clone of it.")
        return Tree(self, {entry.path: entry for entry in listing.tree})

    def blob(self, sha: str) -> bytes:
        try:
            return b64decode(parse(_Blob, checked(self.get(f"/git/blobs/{sha}"), "reading a file")).content)
        except ValueError:
            raise BadReply("GitHub sent a file in a form that cannot be decoded.") from None

    def new_tree(self, base: Commit, files: Mapping[str, str]) -> str:
        entries = [{"path": path, "mode": _FILE, "type": "blob", "content": text} for path, text in files.items()]
        reply = self.post("/git/trees", base_tree=base.tree.sha, tree=entries)
        return parse(_Object, checked(reply, "writing the files")).sha

    def new_branch(self, branch: str, parent: Commit, tree: str, message: str) -> None:
        """It appears with its commit or not at all, and never moves a branch that exists."""
        reply = self.post("/git/commits", message=message, tree=tree, parents=[parent.sha])
        sha = parse(_Object, checked(reply, "committing")).sha
        checked(self.post("/git/refs", ref=f"refs/heads/{branch}", sha=sha), f"making the branch {branch}")


@dataclass(frozen=True)
class Tree:
    """The files of one commit. Each is fetched when it is first read."""

    _git: GitData
    _entries: Mapping[str, _Entry]
    _blobs: dict[str, bytes] = field(default_factory=dict)

    def files(self) -> list[str]:
        return [path for path, entry in self._entries.items() if entry.type == "blob"]

    def is_ordinary(self, path: str) -> bool:
        """It is a file or absent, and no symbolic link or submodule is on the way to it."""
        parts = path.split("/")
        folders = (self._entries.get("/".join(parts[:end])) for end in range(1, len(parts)))
        if any(folder and folder.type != "tree" for folder in folders):
            return False
        entry = self._entries.get(path)
        return entry is None or (entry.type == "blob" and entry.mode != _LINK)

    def content(self, path: str) -> bytes:
        """Empty where there is no file. A symbolic link is followed, as in a clone."""
        for _ in range(_MOST_LINKS):
            entry = self._entries.get(path)
            if entry is None or entry.type != "blob":
                break
            if entry.sha not in self._blobs:
                self._blobs[entry.sha] = self._git.blob(entry.sha)
            if entry.mode != _LINK:
                return self._blobs[entry.sha]
            target = self._blobs[entry.sha].decode(errors="replace")
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
        return b""

    def read(self, path: str) -> str:
        """Nothing if it is too large to fetch, as a lock file can be."""
        try:
            return self.content(path).decode("utf-8-sig", "replace")
        except TooLarge:
            return ""

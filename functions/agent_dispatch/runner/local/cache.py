"""One bare copy of each repository, from which each session makes a clone of its own."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from agent_dispatch.base import posix
from agent_dispatch.base.files import make_private_folder
from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.git import Git, GitFailed
from agent_dispatch.runner.publish.remote import Remote, said_by_git

_BRANCHES, _TAGS = "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"
#: Git's words for a copy that a power cut has damaged.
_DAMAGE = ("corrupt", "bad object", "is empty", "bad config", "not a git repository", "packed-refs", "unable to read")
#: How the user reaches GitHub.
_FOR_GIT = ("PATH", "HOME", "TMPDIR", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH", "GIT_SSL_", "SSL_CERT_", "CURL_CA_BUNDLE")


def git_environment(environment: Mapping[str, str]) -> dict[str, str]:
    """Without the user's own git settings, which can rewrite an address or change how a patch applies."""
    wanted = {name: value for name, value in environment.items() if name.startswith(_FOR_GIT)}
    proxies = {name: value for name, value in environment.items() if name.lower().endswith("_proxy")}
    return wanted | proxies | {"GIT_CONFIG_GLOBAL": "/dev/null"}


def remove_if_unused(copy: Path, since: float) -> None:
    """Its lock bears the time of its last use."""
    with copy.with_suffix(".lock").open("ab") as lock:
        if posix.try_lock(lock) and os.fstat(lock.fileno()).st_mtime < since:
            shutil.rmtree(copy)


@dataclass(frozen=True)
class Cache:
    #: Named by the repository's id, so it follows a rename.
    path: Path
    url: str
    env: Mapping[str, str] = field(repr=False)

    def fresh_clone(self, to: Path, token: str) -> Git:
        """Of the repository as it is now."""
        with self._locked():
            try:
                return self._fetch_and_clone(to, token)
            except GitFailed as error:
                if not any(words in error.said for words in _DAMAGE):
                    raise self._failure(error) from None
            shutil.rmtree(self.path, ignore_errors=True)
            try:
                return self._fetch_and_clone(to, token)
            except GitFailed as error:
                raise self._failure(error) from None

    def clone_with(self, commit: str, to: Path, token: str) -> Git:
        """GitHub is asked only if the copy has lost the commit."""
        with self._locked(), suppress(GitFailed):
            if self.path.is_dir() and (git := self._clone(to)).succeeds("cat-file", "-e", commit):
                return git
        git = self.fresh_clone(to, token)
        Remote.of(git, token).fetch(commit)
        return git

    @contextmanager
    def _locked(self) -> Iterator[None]:
        make_private_folder(self.path.parent)
        with self.path.with_suffix(".lock").open("ab") as lock:
            posix.lock(lock)
            os.utime(lock.fileno())
            # Only a git that was killed has left these.
            for pattern in ("*.lock", "refs/**/*.lock", "objects/info/**/*.lock", "objects/pack/tmp_*", "gc.pid"):
                for file in self.path.glob(pattern):
                    file.unlink(missing_ok=True)
            yield

    def _fetch_and_clone(self, to: Path, token: str) -> Git:
        self.path.mkdir(exist_ok=True)
        git = Git(self.path, {**self.env, "GIT_DIR": str(self.path)})
        git("init", "--quiet", "--bare", "--template=")
        git("config", "remote.origin.url", self.url)
        Remote.of(git, token).git("fetch", "--quiet", "--prune", "--no-recurse-submodules", "origin", _BRANCHES, _TAGS)
        with suppress(GitFailed):
            git("-c", "gc.auto=6700", "-c", "gc.autoDetach=false", "gc", "--auto", "--quiet")
        return self._clone(to)

    def _clone(self, to: Path) -> Git:
        """Its objects are hard links, so it takes no room, and outlives whatever happens to the copy."""
        shutil.rmtree(to, ignore_errors=True)
        Git(to.parent, self.env)("clone", "--quiet", "--no-checkout", "--template=", str(self.path), str(to))
        git = Git(to, self.env)
        git("config", "remote.origin.url", self.url)
        return git

    def _failure(self, error: GitFailed) -> RunFailed:
        return RunFailed(f"The repository could not be fetched. {said_by_git(error)}")

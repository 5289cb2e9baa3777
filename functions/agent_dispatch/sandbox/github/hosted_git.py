"""A repository's git side: clones and pushes over HTTP, and what a push does to branches and pull requests."""

import base64
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from agent_dispatch.sandbox.github.bare import BareRepository, Files
from agent_dispatch.sandbox.github.issues import PullRequest
from agent_dispatch.sandbox.github.people import ROLES, Token
from agent_dispatch.sandbox.github.repository import Repository
from agent_dispatch.sandbox.github.site import GitHub
from agent_dispatch.sandbox.wire import HttpReply, HttpRequest
from agent_dispatch.sandbox.world import atomic

PATH = re.compile(r"/([^/]+/[^/]+)\.git(/info/refs|/git-upload-pack|/git-receive-pack)")
_TEXT = {"content-type": "text/plain"}


class Push(NamedTuple):
    by: str
    branch: str
    before: str | None
    after: str | None


class HostedGit:
    """Puts a real repository behind `repo.clone_url`, which answers while the sandbox is served."""

    def __init__(self, repo: Repository, folder: Path, files: Files) -> None:
        self.repo, self.world = repo, repo.world
        self.bare = BareRepository(folder, repo.default_branch)
        self.pushes: list[Push] = []
        #: The size in bytes of each pack that a clone or a fetch was sent.
        self.downloads: list[int] = []
        repo.tip.sha = self.bare.commit(files, "Begin", repo.default_branch, None, "owner")
        repo.commits[repo.tip.sha] = repo.tip
        repo.bare, repo.serve_git = self.bare, self._serve

    @atomic
    def commit(self, files: Files, message: str = "More", *, branch: str | None = None, by: str = "maintainer") -> str:
        """A person's push. A new branch starts from the default one."""
        before, branch = self.bare.refs(), branch or self.repo.default_branch
        commit = self.bare.commit(files, message, branch, before.get(branch, self.repo.tip.sha), by)
        self._notice_pushes(before, by)
        return commit

    def clone(self, folder: Path) -> Path:
        """As a person has it, with `origin` at the fake's address."""
        self.bare.line("clone", "--quiet", "--template=", ".", str(folder.absolute()))
        self.bare.line("-C", str(folder.absolute()), "remote", "set-url", "origin", self.repo.clone_url)
        return folder

    def _serve(self, request: HttpRequest, below: str, login: str) -> HttpReply:
        before = self.bare.refs() if below == "/git-receive-pack" else None
        printed = self.bare.run(
            "http-backend",
            stdin=request.body,
            GIT_PROJECT_ROOT=str(self.bare.folder),
            GIT_HTTP_EXPORT_ALL="1",
            GIT_PROTOCOL=request.headers.get("git-protocol", ""),
            PATH_INFO=below,
            QUERY_STRING=urlencode(request.query),
            REQUEST_METHOD=request.method,
            REMOTE_USER=login,
            CONTENT_TYPE=request.headers.get("content-type", ""),
            HTTP_CONTENT_ENCODING=request.headers.get("content-encoding", ""),
        ).stdout
        head, _, body = printed.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        if before is not None:
            self._notice_pushes(before, login)
        elif below == "/git-upload-pack" and b"PACK" in body:
            self.downloads.append(len(body))
        return HttpReply(int(headers.pop("Status", "200").split()[0]), body, headers)

    def _notice_pushes(self, before: dict[str, str], by: str) -> None:
        repo, after = self.repo, self.bare.refs()
        repo.branches = set(after)
        for branch in sorted(before.keys() | after.keys()):
            if before.get(branch) == after.get(branch):
                continue
            self.pushes.append(Push(by, branch, before.get(branch), after.get(branch)))
            if branch == repo.default_branch:
                repo.push(by=by, sha=after[branch])
            for pull in repo.pull_requests:
                if pull.state == "open" and branch in (pull.head, pull.base):
                    _bring_up_to_date(pull, after, by)


def _bring_up_to_date(pull: PullRequest, tips: dict[str, str], by: str) -> None:
    if pull.head not in tips or pull.base not in tips:
        pull.close(by=by)
        return
    if pull.sha != tips[pull.head]:
        pull.push(by, sha=tips[pull.head])
    pull.measure()


def answer(github: GitHub, request: HttpRequest, path: re.Match[str]) -> HttpReply:
    """Git sends its login only once it has been asked for one. A public repository is read without."""
    repo, token = github.find(path[1]), _token(github, request)
    is_push = "git-receive-pack" in (path[2].lstrip("/"), request.query.get("service"))
    needs_login = is_push or repo is None or repo.private or "authorization" in request.headers
    if needs_login and token is None:
        return HttpReply(401, b"Invalid username or token.", _TEXT | {"www-authenticate": 'Basic realm="GitHub"'})
    if repo is None or repo.serve_git is None or (token and not github.visible(repo, token)):
        return HttpReply(404, b"Repository not found.", _TEXT)
    if token and is_push and not _may_push(github, token, repo):
        return HttpReply(403, f"Permission to {repo.full_name}.git denied to {token.person.login}.".encode(), _TEXT)
    return repo.serve_git(request, path[2], token.person.login if token else "")


def _token(github: GitHub, request: HttpRequest) -> Token | None:
    login = base64.b64decode(request.headers.get("authorization", "").partition(" ")[2]).decode()
    token = github.tokens.get(login.partition(":")[2])
    return None if token is None or token.revoked else token


def _may_push(github: GitHub, token: Token, repo: Repository) -> bool:
    if repo.archived or not token.allows("contents", "write"):
        return False
    if token.installation_id:
        return github.apps.covers(token, repo)
    return ROLES.index(repo.role(token.person)) >= ROLES.index("write")

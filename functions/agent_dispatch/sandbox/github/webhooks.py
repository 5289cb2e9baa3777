"""Signed webhooks. They wait in an outbox, so that whoever drains it decides what arrives, how often and when."""

from __future__ import annotations

import hmac
import json
import uuid
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from urllib.parse import urlencode

from agent_dispatch.sandbox import outbound
from agent_dispatch.sandbox.github import render, render_checks
from agent_dispatch.sandbox.github.apps import Apps, Installation
from agent_dispatch.sandbox.github.base_repository import BaseRepository
from agent_dispatch.sandbox.github.checks import Check, Commit, CommitStatus, Suite
from agent_dispatch.sandbox.github.history import Change
from agent_dispatch.sandbox.github.host import Host
from agent_dispatch.sandbox.github.issues import Comment, Issue, PullRequest
from agent_dispatch.sandbox.github.links import FAR_ENDS
from agent_dispatch.sandbox.github.people import Person
from agent_dispatch.sandbox.github.repository import Repository
from agent_dispatch.sandbox.github.reviews import Remark, Review
from agent_dispatch.sandbox.github.runs import Run
from agent_dispatch.sandbox.wire import Json, encode

#: By the far end of a link: its event, and the name of the near end.
_NEAR_ENDS = {
    "sub_issue": ("sub_issues", "parent_issue"),
    "parent_issue": ("sub_issues", "sub_issue"),
    "blocking_issue": ("issue_dependencies", "blocked_issue"),
    "blocked_issue": ("issue_dependencies", "blocking_issue"),
}


@dataclass(eq=False)
class Delivery:
    serial: int
    event: str
    action: str | None
    time: datetime
    repository_id: int | None
    secret: str | None
    form_encoded: bool
    describe: Callable[[], Json]  # most deliveries of a large run are never read, so the payload is made on demand

    def __repr__(self) -> str:
        return f"<delivery {self.event}.{self.action}>"

    @property
    def guid(self) -> str:
        return str(uuid.UUID(int=self.serial, version=4))

    @cached_property
    def payload(self) -> Json:
        return self.describe()

    @cached_property
    def body(self) -> bytes:
        text = encode(self.payload)
        return (urlencode({"payload": text}) if self.form_encoded else text).encode()

    @property
    def headers(self) -> dict[str, str]:
        headers = {
            "Content-Type": "application/x-www-form-urlencoded" if self.form_encoded else "application/json",
            "User-Agent": "GitHub-Hookshot/0000000",
            "X-GitHub-Event": self.event,
            "X-GitHub-Delivery": self.guid,
            "X-GitHub-Hook-ID": "1",
            "X-GitHub-Hook-Installation-Target-ID": str(self.repository_id or 1),
            "X-GitHub-Hook-Installation-Target-Type": "repository" if self.repository_id else "integration",
        }
        if self.secret:
            headers["X-Hub-Signature-256"] = "sha256=" + hmac.digest(self.secret.encode(), self.body, "sha256").hex()
        return headers


@dataclass(frozen=True)
class DeliveryAttempt:
    id: int
    delivery: Delivery
    time: datetime
    status: int
    redelivery: bool


Receiver = Callable[[Delivery], int | None] | str


class Webhooks:
    secret: str | None = "sandbox-webhook-secret"
    enabled = True
    form_encoded = False

    def __init__(self, github: Host, apps: Apps) -> None:
        self.github = github
        self.world = github.world
        self.outbox: list[Delivery] = []
        self.attempts: list[DeliveryAttempt] = []
        self._attempted: set[int] = set()
        self._apps = apps
        apps.on_install.append(self.installed)

    def take(self) -> list[Delivery]:
        """Empty the outbox. What is not then given to `send` is lost, as GitHub never resends by itself."""
        with self.world.lock:
            self.freeze()
            taken, self.outbox = self.outbox, []
        return taken

    def send(self, deliveries: Iterable[Delivery], to: Receiver) -> list[int]:
        """Deliver to a callable or a loopback URL, and give the statuses; 0 stands for no answer."""
        if not isinstance(to, str):
            return [self._note(each, outbound.hand_to(to, each)) for each in deliveries]
        with outbound.loopback_client() as client:
            return [self._note(each, outbound.send(client, "POST", to, each, 10)) for each in deliveries]

    def drain(self, to: Receiver) -> list[int]:
        """Deliver what is in the outbox now, in order."""
        return self.send(self.take(), to) if self.outbox else []

    def freeze(self) -> None:
        """Fix the waiting payloads, before something that they mention changes."""
        for delivery in self.outbox:
            _ = delivery.payload

    def _note(self, delivery: Delivery, status: int) -> int:
        with self.world.lock:
            again = delivery.serial in self._attempted
            self._attempted.add(delivery.serial)
            self.attempts.append(
                DeliveryAttempt(2**53 + self.world.serial(), delivery, self.world.second(), status, again)
            )
        return status

    def emit(
        self,
        event: str,
        action: str | None,
        repo: BaseRepository | None,
        sender: Person | None,
        detail: Callable[[], Json],
    ) -> None:
        def describe() -> Json:
            payload: Json = {"action": action} if action else {}
            if repo:
                payload["repository"] = render.repository(repo)
                if installation := self._apps.installation_on(repo):
                    payload["installation"] = {"id": installation.id, "node_id": f"I_{installation.id}"}
            return {**payload, **detail(), "sender": render.user(self.github.url, sender)}

        if self.enabled:
            serial, now, repo_id = self.world.serial(), self.world.clock.now(), repo.id if repo else None
            self.outbox.append(Delivery(serial, event, action, now, repo_id, self.secret, self.form_encoded, describe))

    def ping(self) -> None:
        self.emit("ping", None, None, self.github.person("owner"), lambda: {"zen": "Look again.", "hook_id": 1})

    def issue(self, action: str, issue: Issue, sender: Person | None, extra: Callable[[], Json] = dict) -> None:
        version, sha = issue.now, issue.sha if isinstance(issue, PullRequest) else None

        def detail() -> Json:
            if isinstance(issue, PullRequest):
                return {"number": issue.number, "pull_request": render.pull_request(issue, version, sha=sha), **extra()}
            return {"issue": render.issue(issue, version), **extra()}

        self.emit("pull_request" if isinstance(issue, PullRequest) else "issues", action, issue.repo, sender, detail)

    def changed(self, issue: Issue, change: Change) -> None:
        field = {"renamed": "title", "edited": "body"}.get(change.kind)

        def extra() -> Json:
            if field:
                return {"changes": {field: {"from": change.detail or ""}}}
            if change.label:
                return {"label": render.label(issue.repo, change.label)}
            return {"assignee": render.user(self.github.url, change.detail)} if change.detail else {}

        self.issue("edited" if field else change.kind, issue, change.actor, extra)

    def transferred(self, old: Issue, new: Issue, sender: Person | None) -> None:
        def naming(which: str, issue: Issue) -> Callable[[], Json]:
            changes = {f"{which}_issue": render.issue(issue), f"{which}_repository": render.repository(issue.repo)}
            return lambda: {"changes": changes}

        self.issue("transferred", old, sender, naming("new", new))
        self.issue("opened", new, sender, naming("old", old))

    def linked(self, issue: Issue, change: Change) -> None:
        """Each end of a link has an event of its own, in its own repository."""
        other, far = change.detail, FAR_ENDS[change.kind]
        event, near = _NEAR_ENDS[far]
        versions = issue.now, other.now

        def detail() -> Json:
            return {
                f"{near}_id": issue.id,
                near: render.issue(issue, versions[0]),
                f"{far}_id": other.id,
                far: render.issue(other, versions[1]),
                f"{far}_repo": render.repository(other.repo),
            }

        self.emit(event, change.kind, issue.repo, change.actor, detail)

    def comment(self, action: str, comment: Comment, sender: Person | None, changes: Json | None = None) -> None:
        then, version = copy(comment), comment.issue.now

        def detail() -> Json:
            described = {"issue": render.issue(then.issue, version), "comment": render.comment(then)}
            return {**described, "changes": changes} if changes else described

        self.emit("issue_comment", action, comment.issue.repo, sender, detail)

    def run(self, action: str, run: Run) -> None:
        then = copy(run)

        def detail() -> Json:
            return {
                "workflow_run": json.loads(render.run_text(then)),
                "workflow": render.workflow(run.repo, run.workflow),
            }

        self.emit("workflow_run", action, run.repo, run.actor, detail)

    def check(self, action: str, check: Check) -> None:
        then, ended, suite = copy(check), check.suite.conclusion, check.suite
        sender = self.github.actor(suite.commit.by)
        self.emit(
            "check_run", action, suite.commit.repo, sender, lambda: {"check_run": render_checks.check_run(then, ended)}
        )

    def suite(self, suite: Suite) -> None:
        ended, sender = suite.conclusion, self.github.actor(suite.commit.by)
        self.emit(
            "check_suite",
            "completed",
            suite.commit.repo,
            sender,
            lambda: {"check_suite": render_checks.suite(suite, ended)},
        )

    def status(self, commit: Commit, status: CommitStatus) -> None:
        sender = self.github.actor(commit.by)
        self.emit("status", None, commit.repo, sender, lambda: render_checks.status_event(commit, status))

    def pushed(self, before: Commit, after: Commit, sender: Person | None) -> None:
        self.emit("push", None, after.repo, sender, lambda: render_checks.push_event(before, after))

    def review(self, action: str, pull: PullRequest, review: Review, sender: Person | None) -> None:
        state, version, sha = review.state, pull.now, pull.sha

        def detail() -> Json:
            return {
                "review": render_checks.review(pull, review, state),
                "pull_request": render.pull_request(pull, version, full=False, sha=sha),
            }

        self.emit("pull_request_review", action, pull.repo, sender, detail)

    def remark(self, event: str, action: str, pull: PullRequest, remark: Remark, sender: Person | None) -> None:
        then, version, sha = copy(remark), pull.now, pull.sha

        def detail() -> Json:
            comment = render_checks.remark(pull, then)
            thread = {"node_id": f"PRRT_kw{then.id}", "comments": [comment]}
            about = {"thread": thread} if event == "pull_request_review_thread" else {"comment": comment}
            return {**about, "pull_request": render.pull_request(pull, version, full=False, sha=sha)}

        self.emit(event, action, pull.repo, sender, detail)

    def renamed(self, repo: Repository, owner: str, name: str, sender: Person | None) -> None:
        if owner == repo.owner:
            self.emit(
                "repository", "renamed", repo, sender, lambda: {"changes": {"repository": {"name": {"from": name}}}}
            )
        else:
            earlier = {"organization": render.organization(self.github.url, owner)}
            self.emit("repository", "transferred", repo, sender, lambda: {"changes": {"owner": {"from": earlier}}})

    def installed(self, installation: Installation, repos: Sequence[Repository], is_new: bool) -> None:
        listed = [{"id": r.id, "name": r.name, "full_name": r.full_name, "private": r.private} for r in repos]
        detail: Json = {"installation": render.installation(self.github.url, installation)}
        detail |= {"repositories": listed} if is_new else {"repositories_added": listed, "repositories_removed": []}
        event, action = ("installation", "created") if is_new else ("installation_repositories", "added")
        self.emit(event, action, None, self.github.person("owner"), lambda: detail)

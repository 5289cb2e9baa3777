"""The JSON of REST replies and webhooks. Cached parts are shared, so a caller copies before it changes one."""

import zlib
from datetime import UTC, datetime
from functools import lru_cache
from urllib.parse import quote

from agent_dispatch.sandbox.github.apps import App, Installation
from agent_dispatch.sandbox.github.base_repository import BaseRepository
from agent_dispatch.sandbox.github.checks import CheckRunner, Commit
from agent_dispatch.sandbox.github.history import Change, Label, Version
from agent_dispatch.sandbox.github.issues import Comment, Issue, PullRequest
from agent_dispatch.sandbox.github.people import Person
from agent_dispatch.sandbox.github.runs import Run, Workflow
from agent_dispatch.sandbox.wire import Json, encode

OLD_API, NEW_API = "2022-11-28", "2026-03-10"
SHA = "c" * 40
_USER_LINKS = "events followers following gists organizations received_events repos starred subscriptions"
_REPOSITORY_LINKS = """archive assignees blobs branches collaborators comments commits compare contents contributors
    deployments downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels
    languages merges milestones notifications pulls releases stargazers statuses subscribers subscription tags teams
    trees"""
_COUNTS = "forks forks_count size stargazers_count watchers watchers_count network_count subscribers_count"
_FEATURES = "has_downloads has_projects has_wiki has_pages has_discussions disabled"
_RUN_LINKS = "jobs logs check_suite cancel rerun artifacts"


def _links(url: str, names: str) -> Json:
    return {f"{name}_url": f"{url}/{name}" for name in names.split()}


@lru_cache(maxsize=4096)
def time(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).isoformat(timespec="seconds")[:19] + "Z" if moment else None


def node_id(item: Issue) -> str:
    return f"{'PR' if isinstance(item, PullRequest) else 'I'}_kw{item.id}"


def api_url(repo: BaseRepository) -> str:
    return f"{repo.github.url}/repos/{repo.full_name}"


@lru_cache(maxsize=1024)
def _account(base: str, id: int, login: str, kind: str) -> Json:
    url = f"{base}/users/{quote(login)}"
    return {
        "login": login,
        "id": id,
        "node_id": f"U_kg{id}",
        "type": kind,
        "site_admin": False,
        "url": url,
        "html_url": f"https://github.com/{quote(login)}",
        "avatar_url": f"{url}/avatar",
        "gravatar_id": "",
        **_links(url, _USER_LINKS),
    }


def user(base: str, person: Person | None) -> Json:
    if person is None or person.deleted:
        return _account(base, 10137, "ghost", "User")
    return _account(base, person.id, person.login, "Bot" if person.is_bot else "User")


def organization(base: str, login: str) -> Json:
    return _account(base, zlib.crc32(login.encode()), login, "Organization")


@lru_cache(maxsize=2048)
def _minimal_repository(base: str, id: int, owner: str, name: str, private: bool) -> tuple[Json, str]:
    url = f"{base}/repos/{owner}/{name}"
    fields = {
        "id": id,
        "node_id": f"R_kg{id}",
        "name": name,
        "full_name": f"{owner}/{name}",
        "private": private,
        "owner": organization(base, owner),
        "html_url": f"https://github.com/{owner}/{name}",
        "description": None,
        "fork": False,
        "url": url,
        **_links(url, _REPOSITORY_LINKS),
    }
    return fields, encode(fields)


def _minimal(repo: BaseRepository) -> tuple[Json, str]:
    return _minimal_repository(repo.github.url, repo.id, repo.owner, repo.name, repo.private)


def minimal_repository(repo: BaseRepository) -> Json:
    return _minimal(repo)[0]


def _fork(repo: BaseRepository) -> tuple[Json, str]:
    return _minimal_repository(repo.github.url, repo.id + 10**8, "fork", repo.name, repo.private)


def pulls_of(commit: Commit | None) -> list[Json]:
    """The pull request that a check or a run names, which is never one from a fork."""
    if commit is None or commit.pull_number is None or commit.from_fork:
        return []
    repo, number = commit.repo, commit.pull_number
    home = {"id": repo.id, "url": api_url(repo), "name": repo.name}
    head = {"ref": commit.branch, "sha": commit.sha, "repo": home}
    base = {"ref": repo.default_branch, "sha": repo.tip.sha, "repo": home}
    return [{"id": number, "number": number, "url": f"{api_url(repo)}/pulls/{number}", "head": head, "base": base}]


def repository(repo: BaseRepository) -> Json:
    return {
        **_minimal(repo)[0],
        **dict.fromkeys(_COUNTS.split(), 0),
        **dict.fromkeys(_FEATURES.split(), False),
        **dict.fromkeys(("homepage", "language", "mirror_url", "license")),
        **dict.fromkeys(("created_at", "updated_at", "pushed_at"), time(repo.created_at)),
        "clone_url": repo.clone_url,
        "git_url": f"git://github.com/{repo.full_name}.git",
        "ssh_url": f"git@github.com:{repo.full_name}.git",
        "svn_url": repo.url,
        "default_branch": repo.default_branch,
        "has_issues": repo.has_issues,
        "archived": repo.archived,
        "visibility": "private" if repo.private else "public",
        "open_issues": repo.open_count,
        "open_issues_count": repo.open_count,
    }


def label(repo: BaseRepository, label: Label) -> Json:
    return {
        "id": label.id,
        "node_id": f"LA_kw{label.id}",
        "url": f"{api_url(repo)}/labels/{quote(label.name)}",
        "name": label.name,
        "color": label.color,
        "description": label.description,
        "default": False,
        "archived_at": None,
        "archived_by": None,
    }


def _issue_or_pull(item: Issue, version: Version, api: str) -> Json:
    base = item.repo.github.url
    assignees = [user(base, person) for person in version.assignees]
    return {
        "id": item.id,
        "node_id": node_id(item),
        "number": item.number,
        "html_url": item.url,
        "comments_url": f"{api_url(item.repo)}/issues/{item.number}/comments",
        "title": version.title,
        "body": version.body,
        "state": version.state,
        "locked": False,
        "user": user(base, item.person),
        "author_association": item.repo.association(item.person),
        "labels": [label(item.repo, each) for each in version.labels],
        **({"assignee": assignees[0] if assignees else None} if api == OLD_API else {}),
        "assignees": assignees,
        "milestone": None,
        "comments": version.comments,
        "created_at": time(item.created_at),
        "updated_at": time(version.updated_at),
        "closed_at": time(version.closed_at),
    }


def issue(item: Issue, version: Version | None = None, api: str = OLD_API) -> Json:
    version, repo_url = version or item.now, api_url(item.repo)
    url = f"{repo_url}/issues/{item.number}"
    fields = _issue_or_pull(item, version, api)
    fields |= {
        "url": url,
        "repository_url": repo_url,
        "labels_url": url + "/labels{/name}",
        "events_url": url + "/events",
    }
    if isinstance(item, PullRequest):
        links = {"html_url": item.url, "diff_url": f"{item.url}.diff", "patch_url": f"{item.url}.patch"}
        merged_at = time(version.closed_at) if version.merged else None
        pull = {"url": f"{repo_url}/pulls/{item.number}", **links, "merged_at": merged_at}
        return fields | {"state_reason": None, "draft": item.draft, "pull_request": pull}
    return fields | {"state_reason": version.state_reason, **_links_of(item)}


def _links_of(item: Issue) -> Json:
    summaries = {"issue_dependencies_summary": dependencies(item), "sub_issues_summary": sub_issues(item)}
    if item.parent is None:
        return summaries
    return summaries | {"parent_issue_url": f"{api_url(item.parent.repo)}/issues/{item.parent.number}"}


def dependencies(item: Issue) -> Json:
    return {
        "blocked_by": item.open_blockers,
        "total_blocked_by": len(item.blockers),
        "blocking": sum(each.state == "open" for each in item.blocking),
        "total_blocking": len(item.blocking),
    }


def sub_issues(item: Issue) -> Json:
    """One that was closed for any reason counts as completed."""
    total, closed = len(item.sub_issues), sum(each.state == "closed" for each in item.sub_issues)
    return {"total": total, "completed": closed, "percent_completed": 100 * closed // total if total else 0}


def issue_text(item: Issue, version: Version, api: str) -> str:
    """`issue`, encoded, and kept until anything that it shows has changed."""
    repo, linked = item.repo, item.has_links and _links_of(item)
    people = [person and person.deleted for person in (item.person, *version.assignees)]
    key = (version, api, api_url(repo), repo.association(item.person), people, linked or None)
    if item.rendered is None or item.rendered[0] != key:
        item.rendered = (key, encode(issue(item, version, api)))
    return item.rendered[1]


def pull_request(
    pull: PullRequest, version: Version | None = None, api: str = OLD_API, *, full: bool = True, sha: str | None = None
) -> Json:
    version, repo = version or pull.now, pull.repo
    url, issue_url = f"{api_url(repo)}/pulls/{pull.number}", f"{api_url(repo)}/issues/{pull.number}"
    side = {"sha": SHA, "user": organization(repo.github.url, repo.owner), "repo": repository(repo)}
    owner = "fork" if pull.from_fork else repo.owner
    fork = {"repo": repository(repo) | _fork(repo)[0]} if pull.from_fork else {}
    related = ("self", "html", "issue", "comments", "review_comments", "review_comment", "commits", "statuses")
    fields = {
        **_issue_or_pull(pull, version, api),
        **_links(url, "commits review_comment review_comments statuses"),
        **({"merge_commit_sha": SHA if version.merged else None} if api == OLD_API else {}),
        "url": url,
        "issue_url": issue_url,
        "diff_url": f"{pull.url}.diff",
        "patch_url": f"{pull.url}.patch",
        "head": {"label": f"{owner}:{pull.head}", "ref": pull.head, **side, **fork, "sha": sha or pull.sha},
        "base": {"label": f"{repo.owner}:{pull.base}", "ref": pull.base, **side, "sha": repo.tip.sha},
        "_links": {name: {"href": url} for name in related},
        "draft": pull.draft,
        "auto_merge": None,
        "merged_at": time(version.closed_at) if version.merged else None,
    }
    if not full:  # a list does not say `merged`
        del fields["comments"]
        return fields
    sizes = {
        "additions": pull.lines - pull.lines // 4,
        "deletions": pull.lines // 4,
        "changed_files": len(pull.files),
        "commits": len(pull.commits),
        "review_comments": sum(len(thread.remarks) for thread in pull.threads),
    }
    mergeable, state = {True: (False, "dirty"), False: (True, "clean"), None: (None, "unknown")}[pull.conflicts]
    merging = {"merged": version.merged, "mergeable": mergeable, "mergeable_state": state, "merged_by": None}
    return {**fields, **sizes, **merging, "maintainer_can_modify": False}


def comment(comment: Comment) -> Json:
    repo = comment.issue.repo
    return {
        "id": comment.id,
        "node_id": f"IC_kw{comment.id}",
        "url": f"{api_url(repo)}/issues/comments/{comment.id}",
        "html_url": f"{comment.issue.url}#issuecomment-{comment.id}",
        "issue_url": f"{api_url(repo)}/issues/{comment.issue.number}",
        "body": comment.body,
        "user": user(repo.github.url, comment.person),
        "author_association": repo.association(comment.person),
        "created_at": time(comment.created_at),
        "updated_at": time(comment.edited_at or comment.created_at),
    }


def event_id(change: Change) -> int:
    return 10_000_000_000 + change.serial


def event_node_id(change: Change) -> str:
    return f"{change.kind[0].upper()}E_lA{event_id(change)}"


def event(repo: BaseRepository, change: Change) -> Json:
    base = repo.github.url
    fields = {
        "id": event_id(change),
        "node_id": event_node_id(change),
        "url": f"{api_url(repo)}/issues/events/{event_id(change)}",
        "actor": user(base, change.actor) if change.actor else None,
        "event": change.kind,
        "created_at": time(change.time),
        **dict.fromkeys(("commit_id", "commit_url", "performed_via_github_app")),
    }
    if change.label:
        fields["label"] = {"name": change.label.name, "color": change.label.color}
    elif change.kind == "renamed":
        fields["rename"] = {"from": change.detail, "to": change.after.title}
    elif change.kind in ("assigned", "unassigned"):
        fields |= {"assignee": user(base, change.detail), "assigner": user(base, change.actor)}
    return fields


def workflow(repo: BaseRepository, flow: Workflow) -> Json:
    return {
        "id": flow.id,
        "node_id": f"W_kw{flow.id}",
        "name": flow.name,
        "path": flow.path,
        "state": flow.state,
        "created_at": time(flow.created_at),
        "updated_at": time(flow.created_at),
        "url": f"{api_url(repo)}/actions/workflows/{flow.id}",
        "html_url": f"{repo.url}/blob/{repo.default_branch}/{flow.path}",
        "badge_url": f"{repo.url}/actions/workflows/{flow.file}/badge.svg",
    }


def run_text(run: Run) -> str:
    """A run, encoded. Most of it is its repository twice over, which is encoded only once."""
    repo, url = run.repo, f"{api_url(run.repo)}/actions/runs/{run.id}"
    commit = repo.commits.get(run.sha) if isinstance(repo, CheckRunner) else None
    fields = {
        "id": run.id,
        "node_id": f"WFR_kw{run.id}",
        # With `run-name`, the name is the run's own and no longer the workflow's: only the path tells the workflow.
        "name": run.display_title if run.event == "workflow_dispatch" else run.workflow.name,
        "display_title": run.display_title,
        "path": run.workflow.path,
        "workflow_id": run.workflow.id,
        "event": run.event,
        "status": run.status,
        "conclusion": run.conclusion,
        "run_number": run.number,
        "run_attempt": run.attempt,
        "head_branch": run.branch,
        "head_sha": run.sha or SHA,
        "head_commit": None,
        "pull_requests": [] if run.conclusion == "action_required" else pulls_of(commit),
        "actor": user(repo.github.url, run.actor),
        "created_at": time(run.created_at),
        "run_started_at": time(run.started_at),
        "updated_at": time(run.updated_at),
        "url": url,
        "html_url": f"{repo.url}/actions/runs/{run.id}",
        "workflow_url": f"{api_url(repo)}/actions/workflows/{run.workflow.id}",
        **_links(url, _RUN_LINKS),
    }
    shared = _minimal(repo)[1]
    head = _fork(repo)[1] if commit and commit.from_fork else shared
    return f'{encode(fields)[:-1]},"repository":{shared},"head_repository":{head}}}'


def app(base: str, app: App) -> Json:
    return {
        "id": app.id,
        "node_id": f"A_kw{app.id}",
        "client_id": app.client_id,
        "slug": app.slug,
        "name": app.slug,
        "description": None,
        "owner": user(base, app.apps.github.person("owner")),
        "external_url": f"https://github.com/apps/{app.slug}",
        "html_url": f"https://github.com/apps/{app.slug}",
        "created_at": time(app.created_at),
        "updated_at": time(app.created_at),
        "permissions": app.permissions,
        "events": app.events,
        "installations_count": sum(each.app is app and not each.removed for each in app.apps.installations.values()),
    }


def installation(base: str, installation: Installation) -> Json:
    account, created = organization(base, installation.account), time(installation.created_at)
    return {
        "id": installation.id,
        "app_id": installation.app.id,
        "app_slug": installation.app.slug,
        "account": account,
        "target_id": account["id"],
        "target_type": "Organization",
        "repository_selection": "selected",
        "single_file_name": None,
        "access_tokens_url": f"{base}/app/installations/{installation.id}/access_tokens",
        "repositories_url": f"{base}/installation/repositories",
        "html_url": f"https://github.com/organizations/{installation.account}/settings/installations/{installation.id}",
        "permissions": installation.permissions,
        "events": installation.app.events,
        "created_at": created,
        "updated_at": created,
        "suspended_at": created if installation.suspended else None,
        "suspended_by": None,
    }

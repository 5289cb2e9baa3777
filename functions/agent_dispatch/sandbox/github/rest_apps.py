"""REST: what an App asks with its JWT, and the manifest flow, which needs no credential."""

import json
import re
from urllib.parse import parse_qsl, urlencode, urlsplit

from agent_dispatch.sandbox.github import render
from agent_dispatch.sandbox.github.apps import App, Installation
from agent_dispatch.sandbox.github.errors import error, invalid, moved, not_found
from agent_dispatch.sandbox.github.people import LEVELS
from agent_dispatch.sandbox.github.repository import Repository
from agent_dispatch.sandbox.github.rest import Handler, body_of, paging
from agent_dispatch.sandbox.github.site import GitHub
from agent_dispatch.sandbox.github.webhooks import DeliveryAttempt
from agent_dispatch.sandbox.wire import HttpReply, HttpRequest, Json, Routes, from_cursor, reply, to_cursor

APP_ROUTES: Routes[Handler] = Routes()
# The permission without which an App cannot subscribe to an event.
_EVENT_NEEDS = {
    "issues": "issues",
    "issue_comment": "issues",
    "issue_dependencies": "issues",
    "sub_issues": "issues",
    "pull_request": "pull_requests",
    "pull_request_review": "pull_requests",
    "pull_request_review_comment": "pull_requests",
    "pull_request_review_thread": "pull_requests",
    "check_run": "checks",
    "check_suite": "checks",
    "status": "statuses",
    "push": "contents",
    "label": "metadata",
    "repository": "metadata",
    "workflow_run": "actions",
}


def _app(github: GitHub, app: App) -> Json:
    described = render.app(github.url, app)
    return {**described, "owner": render.organization(github.url, app.organization)} if app.organization else described


@APP_ROUTES.on("GET", "/app")
def get_app(github: GitHub, request: HttpRequest) -> HttpReply:
    return reply(_app(github, github.apps.authenticate(request.bearer)))


@APP_ROUTES.on("GET", "/app/installations")
def list_installations(github: GitHub, request: HttpRequest) -> HttpReply:
    app = github.apps.authenticate(request.bearer)
    own = [each for each in github.apps.installations.values() if each.app is app and not each.removed]
    return reply([render.installation(github.url, each) for each in own])


@APP_ROUTES.on("PATCH", "/app/hook/config")
@APP_ROUTES.on("GET", "/app/hook/config")
def hook_config(github: GitHub, request: HttpRequest) -> HttpReply:
    app, hooks, given = github.apps.authenticate(request.bearer), github.webhooks, body_of(request)
    if not app.hook_url:
        raise not_found()
    app.hook_url, hooks.secret = given.get("url", app.hook_url), given.get("secret", hooks.secret)
    config = {"url": app.hook_url, "content_type": "form" if hooks.form_encoded else "json", "insecure_ssl": "0"}
    return reply({**config, "secret": "********"} if hooks.secret else config)


def _attempt(attempt: DeliveryAttempt) -> Json:
    failure = f"Invalid HTTP Response: {attempt.status}" if attempt.status else "timed out"
    return {
        "id": attempt.id,
        "guid": attempt.delivery.guid,
        "delivered_at": render.time(attempt.time),
        "redelivery": attempt.redelivery,
        "duration": 0.01,
        "status": "OK" if 200 <= attempt.status < 300 else failure,
        "status_code": attempt.status,
        "event": attempt.delivery.event,
        "action": attempt.delivery.action,
        "installation_id": attempt.delivery.payload.get("installation", {}).get("id"),
        "repository_id": attempt.delivery.repository_id,
    }


@APP_ROUTES.on("GET", "/app/hook/deliveries")
def list_deliveries(github: GitHub, request: HttpRequest) -> HttpReply:
    github.apps.authenticate(request.bearer)
    cursor = from_cursor(request.query["cursor"], 1) if "cursor" in request.query else [2**63]
    if cursor is None:
        raise invalid("HookDelivery", "cursor")
    # A timeout has the code 0, so neither filter finds it.
    codes = {"success": range(200, 400), "failure": range(400, 600)}.get(request.query.get("status", ""), range(600))
    found = [each for each in reversed(github.webhooks.attempts) if each.id < cursor[0] and each.status in codes]
    size, headers = paging(request)[1], {}
    if len(found) > size:
        query = urlencode({**request.query, "cursor": to_cursor(found[size - 1].id)})
        headers["link"] = f'<{github.url}{request.path}?{query}>; rel="next"'
    return reply([_attempt(each) for each in found[:size]], headers=headers)


@APP_ROUTES.on("POST", "/app/hook/deliveries/{id}/attempts")
def redeliver(github: GitHub, request: HttpRequest, id: str) -> HttpReply:
    github.apps.authenticate(request.bearer)
    for attempt in github.webhooks.attempts:
        if attempt.id == int(id) and (github.world.clock.now() - attempt.time).days < 3:
            github.webhooks.outbox.append(attempt.delivery)
            return reply({}, 202)
    raise not_found()


def _installation_on(github: GitHub, request: HttpRequest, repo: Repository | None) -> Installation:
    app = github.apps.authenticate(request.bearer)
    installation = github.apps.installation_on(repo, app) if repo else None
    if installation is None:
        raise not_found()
    return installation


@APP_ROUTES.on("GET", "/repos/{owner}/{name}/installation")
def get_installation(github: GitHub, request: HttpRequest, owner: str, name: str) -> HttpReply:
    repo = github.find(f"{owner}/{name}")
    installation = _installation_on(github, request, repo)
    if repo and repo.full_name.casefold() != f"{owner}/{name}".casefold():
        raise moved("GET", f"{github.url}/repositories/{repo.id}/installation")
    return reply(render.installation(github.url, installation))


@APP_ROUTES.on("GET", "/repositories/{id}/installation")
def get_installation_by_id(github: GitHub, request: HttpRequest, id: str) -> HttpReply:
    return reply(render.installation(github.url, _installation_on(github, request, github.repositories.get(int(id)))))


def _scope(installation: Installation, body: Json) -> frozenset[int] | None:
    names, ids = body.get("repositories") or [], body.get("repository_ids") or []
    by_name = {repo.name.casefold(): id for id, repo in installation.repositories.items()} if names else {}
    asked = frozenset([*ids, *(by_name.get(str(name).casefold(), 0) for name in names)])
    if len(asked) > 500 or not asked <= installation.repositories.keys():
        message = (
            "There is at least one repository that does not exist or is not accessible to the parent installation."
        )
        raise error(422, message)
    return asked or None


@APP_ROUTES.on("POST", "/app/installations/{id}/access_tokens")
def create_token(github: GitHub, request: HttpRequest, id: str) -> HttpReply:
    app, installation = github.apps.authenticate(request.bearer), github.apps.installations.get(int(id))
    if installation is None or installation.app is not app or installation.removed:
        raise not_found()
    if installation.suspended:
        raise error(403, "This installation has been suspended")
    body = body_of(request)
    permissions = {"metadata": "read", **(body.get("permissions") or installation.permissions)}
    for scope, level in permissions.items():
        if level not in LEVELS[1 : LEVELS.index(installation.permissions.get(scope, "none")) + 1]:
            raise error(422, "The permissions requested are not granted to this installation.")
    token = github.apps.issue_token(installation, permissions, _scope(installation, body))
    fields: Json = {"token": token.value, "expires_at": render.time(token.expires_at), "permissions": permissions}
    if token.repository_ids:
        fields["repositories"] = [render.repository(github.repositories[id]) for id in sorted(token.repository_ids)]
    return reply({**fields, "repository_selection": "selected"}, 201)


def _fault_in(manifest: Json) -> str | None:
    hook, events = manifest.get("hook_attributes"), manifest.get("default_events", [])
    if "url" not in manifest or (hook is not None and "url" not in hook):  # even of a hook that is not active
        return '"url" wasn\'t supplied'
    if len(manifest.get("name", "")) > 34:
        return "Name cannot be longer than 34 characters"
    if events and hook is None:
        return "Hook url cannot be blank"
    if hook and urlsplit(hook["url"]).hostname in ("localhost", "127.0.0.1"):
        return "Hook url is not supported because it isn't reachable over the public Internet"
    if any(_EVENT_NEEDS.get(event) not in {"metadata", *manifest.get("default_permissions", {})} for event in events):
        return "Default events are not supported by permissions"
    return None


@APP_ROUTES.on("POST", "/organizations/{org}/settings/apps/new")
@APP_ROUTES.on("POST", "/settings/apps/new")
def confirm_manifest(github: GitHub, request: HttpRequest, org: str | None = None) -> HttpReply:
    """The page on github.com, with a person who confirms at once."""
    try:
        manifest = json.loads(dict(parse_qsl(request.body.decode()))["manifest"])
        target = manifest["redirect_url"]
    except (KeyError, TypeError, ValueError):
        raise error(422, "Invalid GitHub App configuration") from None
    if fault := _fault_in(manifest):
        raise error(422, f"Invalid GitHub App configuration: {fault}")
    state = {"state": request.query["state"]} if "state" in request.query else {}
    query = urlencode({"code": github.apps.submit_manifest(manifest, org), **state})
    return HttpReply(302, headers={"location": f"{target}?{query}"})


@APP_ROUTES.on("POST", "/app-manifests/{code}/conversions")
def convert_manifest(github: GitHub, request: HttpRequest, code: str) -> HttpReply:
    manifest, organization, expires_at = github.apps.manifests.pop(code, ({}, None, None))
    if expires_at is None or github.world.clock.now() > expires_at:
        raise not_found()
    app = github.apps.add(
        re.sub(r"[^a-z0-9]+", "-", manifest.get("name", "app").lower()).strip("-"),
        permissions=manifest.get("default_permissions", {}),
        events=manifest.get("default_events", []),
        hook_url=manifest.get("hook_attributes", {}).get("url", ""),
        organization=organization,
    )
    webhook_secret = github.webhooks.secret if app.hook_url else None
    secrets = {"pem": app.private_key, "webhook_secret": webhook_secret, "client_secret": f"sandbox-secret-{app.id}"}
    return reply({**_app(github, app), **secrets}, 201)

"""The rules for `config/wiring.json`, from which Terraform builds the deployment.

The lists here are the ceiling. Widening a right takes a change to this file as well as to the data.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.shipped import CONFIG
from agent_dispatch.guard.findings import Breach, Finding, Json, quoted, read_json, refuse
from agent_dispatch.guard.shapes import OTHERS, misfits
from agent_dispatch.queue.request import Request

WIRING = CONFIG / "wiring.json"

_ENQUEUE = {"roles/cloudtasks.enqueuer", "roles/iam.serviceAccountUser"}
_WEBHOOK_ROLES = _ENQUEUE | {"roles/secretmanager.secretAccessor"}
_WORKER_ROLES = _WEBHOOK_ROLES | {"roles/datastore.user"}
_ROLES = {
    "functions": {"webhook": _WEBHOOK_ROLES, "sweep": _WORKER_ROLES, "reconcile": _WORKER_ROLES},
    "accounts": {
        "invoker": {"roles/run.invoker"},
        "build": {"roles/artifactregistry.writer", "roles/logging.logWriter", "roles/storage.objectViewer"},
    },
}
_WORKER_SECRETS = {"GITHUB_APP_ID", "GITHUB_APP_PRIVATE_KEY", "AGENT_DISPATCH_NOTIFY_URLS"}
SECRETS = {"webhook": {"GITHUB_WEBHOOK_SECRET"}, "sweep": _WORKER_SECRETS, "reconcile": _WORKER_SECRETS}
_APP_PERMISSIONS = {
    "permissions": {"metadata: read", "issues: write", "pull_requests: read", "actions: read"},
    "permissions_with_actions_lane": {"actions: write"},
    "optional_permissions": {
        "checks: read",
        "statuses: read",
        "contents: read",
        "members: read",
        "pull_requests: write",
    },
}
_WORKERS = ("sweep", "reconcile")
#: A run that is cut off between a create and its record leaves the outcome unknown.
_WORKER_TIMEOUT_SECONDS = 300
#: Cloud Scheduler's free allowance.
_MAX_SCHEDULES = 3

_FUNCTION = {
    "public": bool,
    "recovers_from_policy_change": bool,
    "roles": [str],
    "secrets": [str],
    "lane_keys": bool,
    "timeout_seconds": int,
}
_REQUEST = {"function": str, "body": {OTHERS: object}}
_SHAPE = {
    "github_app": {**{key: {OTHERS: str} for key in _APP_PERMISSIONS}, "events": [str], "optional_events": [str]},
    "functions": {**dict.fromkeys(_ROLES["functions"], _FUNCTION), OTHERS: _FUNCTION},
    "accounts": {name: {"roles": [str]} for name in _ROLES["accounts"]},
    "schedules": {OTHERS: {**_REQUEST, "every_minutes": int, "polling_every_minutes": int}},
    "queued": {OTHERS: _REQUEST},
}


@cache
def checked_wiring() -> Json:
    """Read once for a process. A failure is not kept, so every request fails until the wiring is mended."""
    wiring: Json = read_json(WIRING, "Wiring")
    refuse(check_wiring(wiring))
    return wiring


def check_wiring(wiring: Any) -> list[Finding]:
    breaches = [("shape", misfit) for misfit in misfits(wiring, _SHAPE)]
    if not breaches:
        rules = (_rights, _app, _public, _recovery, _requests, _schedules, _timeouts)
        breaches = [breach for rule in rules for breach in rule(wiring)]
    return [Finding(name, str(WIRING), message) for name, message in breaches]


def _exactly(rule: str, where: str, given: set[str], listed: set[str]) -> Iterator[Breach]:
    """A missing right is drift too: it shows only as a dispatcher that does nothing."""
    for extra in sorted(given - listed):
        yield rule, f"{where} has {quoted(extra)}, which is beyond the list. Remove it."
    for missing in sorted(listed - given):
        yield rule, f"{where} lacks {quoted(missing)}, which it cannot work without. Add it."


def _rights(wiring: Json) -> Iterator[Breach]:
    yield from _exactly("role", "functions", set(wiring["functions"]), set(_ROLES["functions"]))
    for section, holders in _ROLES.items():
        for name, roles in holders.items():
            yield from _exactly("role", f"{section}.{name}.roles", set(wiring[section][name]["roles"]), roles)
    for name, secrets in SECRETS.items():
        function = wiring["functions"][name]
        yield from _exactly("secret", f"functions.{name}.secrets", set(function["secrets"]), secrets)
        if function["lane_keys"] != (needed := name in _WORKERS):
            yield (
                "secret",
                f"The two workers hold lane keys, and they alone. Set {name}'s lane_keys to {quoted(needed)}.",
            )


def _app(wiring: Json) -> Iterator[Breach]:
    app = wiring["github_app"]
    for key, listed in _APP_PERMISSIONS.items():
        given = {f"{name}: {level}" for name, level in app[key].items()}
        yield from _exactly("app_permission", f"github_app.{key}", given, listed)
    for event in sorted({*app["events"], *app["optional_events"]} ^ set(wiring["queued"])):
        yield "event", f"The event {quoted(event)} is in only one of github_app's events and queued. Name it in both."


def _public(wiring: Json) -> Iterator[Breach]:
    for name, function in wiring["functions"].items():
        if function["public"] and name != "webhook":
            yield "public", f"The function {name} is public, and only the webhook may be. Set its public to false."
    if not wiring["functions"]["webhook"]["public"]:
        yield "public", "GitHub cannot reach a private webhook. Set its public to true, or deploy with polling_only."


def _all_requests(wiring: Json) -> Iterator[tuple[str, Json]]:
    for section in ("schedules", "queued"):
        yield from ((f"{section}.{name}", request) for name, request in wiring[section].items())


def _recovery(wiring: Json) -> Iterator[Breach]:
    """The sweep notices a new fingerprint, and then re-routes, creates labels and fills capacity, once."""
    claimants = [name for name, function in wiring["functions"].items() if function["recovers_from_policy_change"]]
    if "sweep" not in claimants:
        yield "recovery", "The sweep owns recovery after a policy change. Set its recovers_from_policy_change to true."
    second = "is a second owner of recovery after a policy change, which is the sweep's alone."
    for name in claimants:
        if name != "sweep":
            yield "recovery", f"The function {name} {second} Set its recovers_from_policy_change to false."
    for where, request in _all_requests(wiring):
        if request["body"].get("bootstrap_labels") is True:
            yield "recovery", f"{where} {second} Set its bootstrap_labels to false."


def _requests(wiring: Json) -> Iterator[Breach]:
    for where, request in _all_requests(wiring):
        if request["function"] not in _WORKERS:
            yield "request", f"{where} calls {quoted(request['function'])}. Call sweep or reconcile."
        try:
            parsed = Request.parse(request["body"])
        except ConfigError as error:
            yield "request", f"{where}: {error}"
            continue
        if parsed.repository or parsed.repository_id or parsed.after:
            yield "request", f"{where} would pass over some repositories. Remove repository, repository_id and after."
        if parsed.branch or parsed.pull_number or parsed.settled_at:
            yield "request", f"{where} would pass over some issues. Remove branch, pull_number and settled_at."


def _schedules(wiring: Json) -> Iterator[Breach]:
    schedules = wiring["schedules"]
    if len(schedules) > _MAX_SCHEDULES:
        yield "schedule", f"There are {len(schedules)} schedules. Keep {_MAX_SCHEDULES} at most."
    for name, schedule in schedules.items():
        for key in ("every_minutes", "polling_every_minutes"):
            if not _fits_cron(schedule[key]):
                yield "schedule", f"schedules.{name}.{key} must divide an hour, or be whole hours that divide a day."
    filling = [schedule for schedule in schedules.values() if schedule["body"].get("fill_capacity") is not False]
    if not any(schedule["function"] == "sweep" for schedule in filling):
        yield "schedule", "No schedule sweeps with fill_capacity true, so waiting work would never start. Add one."
    if not any(s["function"] == "reconcile" and s["body"].get("depth") == "resting" for s in filling):
        yield "schedule", 'No schedule reconciles every attempt. Add one with depth "resting" and fill_capacity true.'


def _fits_cron(minutes: int) -> bool:
    if minutes <= 0:
        return False
    if minutes <= 60:
        return 60 % minutes == 0
    return minutes % 60 == 0 and 24 * 60 % minutes == 0


def _timeouts(wiring: Json) -> Iterator[Breach]:
    for name in _WORKERS:
        if wiring["functions"][name]["timeout_seconds"] != _WORKER_TIMEOUT_SECONDS:
            yield (
                "timeout",
                f"Runs are timed for {_WORKER_TIMEOUT_SECONDS} seconds. Set {name}'s timeout_seconds to that.",
            )

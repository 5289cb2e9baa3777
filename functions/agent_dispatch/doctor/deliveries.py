"""The check of the webhook, from GitHub's own record of its deliveries. Nothing is sent to the receiver."""

from agent_dispatch.app_setup import permissions
from agent_dispatch.app_setup.registration import Registration
from agent_dispatch.base.settings import Settings
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.reasons import clock_time
from agent_dispatch.doctor.access import AsApp, AsToken
from agent_dispatch.doctor.findings import Check
from agent_dispatch.github.api import checked
from agent_dispatch.transport.models import Time, Wire, parse

_FIXES = {
    401: "Make GITHUB_WEBHOOK_SECRET, where the webhook runs, the same as the App's webhook secret",
    403: "Allow unauthenticated calls to the webhook function",
    404: "Check the address: that of `serve` ends in /webhook, and needs GITHUB_WEBHOOK_SECRET",
    503: "Read the webhook's log: it could not read its secret or queue the event",
}
_USUAL_FIX = "Check that the webhook is running at that address"

#: Only those who use parents miss it, and nothing goes wrong without it.
_SUB_ISSUES = "sub_issues"


class _Hook(Wire):
    url: str | None = None
    #: Stars, if there is one.
    secret: str | None = None


class _Delivery(Wire):
    delivered_at: Time
    status: str
    status_code: int


def check_webhook(check: Check, who: AsApp | AsToken, settings: Settings, policy: Policy | None) -> None:
    optional = permissions.optional_events() if policy and permissions.follows_up(policy) else []
    has_secret = settings.secret("GITHUB_WEBHOOK_SECRET") is not None
    if isinstance(who, AsToken):
        if has_secret:
            return check.cannot_verify(
                "A repository's webhook is not read with a personal token. See its deliveries under "
                f"Settings > Webhooks. It needs the events {', '.join(permissions.events() + optional)}."
            )
        return check.ok("GITHUB_WEBHOOK_SECRET is not set, so the dispatcher polls.")
    reply = who.auth.call("GET", "/app/hook/config")
    hook = _Hook() if reply.status == 404 else parse(_Hook, checked(reply, "asked about the App's webhook"))
    if hook.url:
        _check_settings(check, who.app, hook, has_secret, optional)
        reply = checked(who.auth.call("GET", "/app/hook/deliveries?per_page=30"), "listing deliveries")
        return _check_deliveries(check, who.app, hook.url, parse(list[_Delivery], reply))
    if has_secret:
        return check.warn(
            "The App has no webhook, but GITHUB_WEBHOOK_SECRET is set, so `serve` sweeps only every 30 minutes.",
            f"Unset it, or add the webhook at {who.app.settings_url}.",
        )
    return check.ok("The App has no webhook, so the dispatcher polls.")


def _check_settings(check: Check, app: Registration, hook: _Hook, has_secret: bool, optional: list[str]) -> None:
    if not hook.secret:
        check.fail(
            "The App's webhook has no secret, so every delivery is refused.",
            f"Enter the value of GITHUB_WEBHOOK_SECRET at {app.settings_url}.",
        )
    subscribe = f"Subscribe to that at {app.settings_url}/permissions."
    if missing := [event for event in permissions.events() if event not in (*app.events, _SUB_ISSUES)]:
        check.fail(f"The App is not sent {', '.join(missing)}.", subscribe)
    if _SUB_ISSUES not in app.events:
        check.warn(f"The App is not sent {_SUB_ISSUES}, so a parent's new sub-issue can wait for a poll.", subscribe)
    if missing := [event for event in optional if event not in app.events]:
        check.warn(
            f"The App is not sent {', '.join(missing)}, so a pull request's news can wait for a poll, up to 3 hours.",
            subscribe,
        )
    if not has_secret:
        check.warn(
            "GITHUB_WEBHOOK_SECRET is not set here, so `serve` would only poll.",
            "Set it, unless the webhook runs elsewhere.",
        )


def _check_deliveries(check: Check, app: Registration, url: str, deliveries: list[_Delivery]) -> None:
    if not deliveries:
        return check.cannot_verify(f"GitHub lists no recent delivery to {url}. Edit an issue, and run doctor again.")
    failed, page = [each for each in deliveries if not 200 <= each.status_code < 300], f"{app.settings_url}/advanced"
    latest = deliveries[0]
    described = f"The latest delivery to {url}, at {clock_time(latest.delivered_at)},"
    if latest in failed:
        fix = _FIXES.get(latest.status_code, _USUAL_FIX)
        return check.fail(f"{described} failed: {latest.status}.", f"{fix}. Then redeliver it at {page}.")
    earlier = f" {len(failed)} of the last {len(deliveries)} failed; sweeps make up for those." if failed else ""
    return check.ok(f"{described} was accepted.{earlier}")

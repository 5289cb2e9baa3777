"""GitHub's manifest flow: a browser posts the manifest, and comes back with a code that buys the App's secrets."""

import hmac
import ipaddress
import json
import queue
import re
import secrets
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

from flask import Flask, render_template_string, request
from pydantic import Field

from agent_dispatch.app_setup import permissions
from agent_dispatch.app_setup.registration import Registration, apps_page
from agent_dispatch.base.errors import ConfigError, DispatchError
from agent_dispatch.base.logs import remember_secret
from agent_dispatch.base.settings import is_web_address
from agent_dispatch.github.api import checked
from agent_dispatch.github.auth import HEADERS
from agent_dispatch.transport.client import Service
from agent_dispatch.transport.models import parse

_LONGEST_NAME = 34
#: GitHub ends the flow after an hour.
TIMEOUT_SECONDS = 3600
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>agent-dispatch setup</title>
<body style="font: 1rem/1.5 system-ui; max-width: 36rem; margin: 3rem auto; padding: 0 1rem">
<h1>agent-dispatch setup</h1>
{% for line in lines %}<p>{{ line }}</p>{% endfor %}
{% if action %}
<form method="post" action="{{ action }}">
<input type="hidden" name="manifest" value="{{ manifest }}">
<button autofocus style="font: inherit; padding: .5rem 1rem">Continue to GitHub</button>
</form>
{% endif %}
</html>"""


@dataclass(frozen=True)
class AppSpec:
    """The App that is asked for. Whatever GitHub is known to refuse is refused here, before a browser opens."""

    site: str
    name: str
    organization: str | None
    webhook_url: str | None
    permissions: dict[str, str]
    events: list[str]

    def __post_init__(self) -> None:
        if self.organization is not None and not re.fullmatch(r"[A-Za-z0-9][\w-]{0,38}", self.organization, re.ASCII):
            raise ConfigError("--org takes the organization's login, as in github.com/LOGIN.")
        if not (0 < len(self.name) <= _LONGEST_NAME and self.name.isprintable()):
            raise ConfigError(f"--name takes 1 to {_LONGEST_NAME} characters on one line.")
        if self.webhook_url is not None and not _can_be_public(self.webhook_url):
            raise ConfigError(
                "--webhook-url must be an http(s) address that GitHub can reach, with no credentials in it. "
                "Leave it out for a dispatcher that only polls."
            )

    def manifest(self, redirect_url: str) -> dict[str, Any]:
        # GitHub wants an address even for an inactive webhook, so an App that polls names none, and no events.
        webhook = {"hook_attributes": {"url": self.webhook_url, "active": True}, "default_events": self.events}
        return {
            "name": self.name,
            "description": "Hands issues to coding agents. It cannot push, approve or merge.",
            "url": f"{self.site}/{self.organization or ''}",
            "redirect_url": redirect_url,
            "public": False,
            "default_permissions": self.permissions,
            **(webhook if self.webhook_url else {}),
        }

    @property
    def summary(self) -> list[str]:
        return [
            f'The App "{self.name}" will belong to {self.organization or "your own account"}, '
            "and can be installed only there.",
            f"Its permissions: {permissions.spelt(self.permissions)}.",
            f"Its webhook: {self.webhook_url}" if self.webhook_url else "It has no webhook, so the dispatcher polls.",
        ]


def default_name() -> str:
    """A name is unique across all of GitHub."""
    return f"agent-dispatch-{secrets.token_hex(3)}"


def _can_be_public(url: str) -> bool:
    if not is_web_address(url) or " " in url:
        return False
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host != "localhost"


class ManifestFlow:
    """The two pages on loopback. Both need the state, since any site and any local user can reach that port."""

    def __init__(self, spec: AppSpec) -> None:
        self._spec = spec
        self._state = secrets.token_urlsafe(24)
        self._codes: queue.Queue[str] = queue.Queue()
        self._address = ""
        self.app = Flask(__name__)
        self.app.before_request(self._check_state)
        self.app.get("/")(self._start)
        self.app.get("/created")(self._created)

    def begin(self, address: str) -> str:
        """Takes the listener's address, and gives the one to open."""
        self._address = address
        return f"{address}/?state={self._state}"

    def wait_for_code(self) -> str:
        try:
            return self._codes.get(timeout=TIMEOUT_SECONDS)
        except queue.Empty:
            raise DispatchError("The browser did not come back from GitHub within an hour. Run setup again.") from None

    def _check_state(self) -> tuple[str, int] | None:
        if hmac.compare_digest(request.args.get("state", "").encode(), self._state.encode()):
            return None
        return _page("This address is not from the setup that is running. Open the one in the terminal."), 403

    def _start(self) -> str:
        spec = self._spec
        action = f"{apps_page(spec.site, spec.organization)}/new?state={self._state}"
        return _page(*spec.summary, action=action, manifest=json.dumps(spec.manifest(f"{self._address}/created")))

    def _created(self) -> tuple[str, int]:
        code = request.args.get("code", "")
        if not re.fullmatch(r"[\w-]{1,200}", code, re.ASCII):
            return _page("GitHub sent no code. Open the address in the terminal again."), 400
        self._codes.put(code)
        return _page("GitHub has confirmed the App. The terminal has the next step."), 200


def _page(*lines: str, **form: str) -> str:
    return render_template_string(_PAGE, lines=lines, **form)


class CreatedApp(Registration):
    pem: str = Field(repr=False)
    webhook_secret: str | None = Field(None, repr=False)


def convert(github: Service, code: str, spec: AppSpec) -> CreatedApp:
    """GitHub gives the secrets once. A repeat is harmless, and is answered 404 if the first had its effect."""
    reply = github.repeat(lambda: github.send("POST", f"/app-manifests/{quote(code)}/conversions", HEADERS))
    if reply.status == 404:
        raise DispatchError(
            "GitHub no longer takes the code for the App's secrets. If the App is listed at "
            f"{apps_page(spec.site, spec.organization)}, delete it. Then run setup again."
        )
    created = parse(CreatedApp, checked(reply, "asked for the App's secrets"))
    remember_secret(created.webhook_secret or "")
    return created

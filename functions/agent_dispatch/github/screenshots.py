"""Fetches an issue's screenshots. No address that a person wrote is ever called, and no download has credentials."""

import re
from dataclasses import replace

import httpx
from selectolax.lexbor import LexborHTMLParser

from agent_dispatch.base.errors import ServiceError
from agent_dispatch.core.issue.screenshot import MAX_SCREENSHOT_BYTES, Screenshot
from agent_dispatch.github.addresses import serves, site_url
from agent_dispatch.github.api import GitHubApi, checked
from agent_dispatch.github.auth import Repository
from agent_dispatch.transport.client import TooLarge
from agent_dispatch.transport.models import Wire, parse

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_ATTACHMENT = re.compile(
    rf"https?://(?P<host>[\w.-]+)(?::[0-9]+)?/(?:[\w.-]+/)+(?:[0-9]+-)?(?P<id>{_UUID})(?:\.\w+)?(?:[?#].*)?", re.ASCII
)
_PICTURE_HOSTS = ("private-user-images.githubusercontent.com", "user-images.githubusercontent.com")
_TYPES = {rb"\x89PNG\r\n\x1a\n": "png", rb"\xff\xd8\xff": "jpeg", rb"GIF8[79]a": "gif", rb"RIFF....WEBP": "webp"}
_TIMEOUT_SECONDS = 10


class Unusable(ServiceError):
    """Its message is a clause that says why."""


class _Rendered(Wire):
    body_html: str | None = None


def picture_origins(api: str) -> set[str]:
    """Enterprise Server keeps attachments on its own host, or on `media.` before it."""
    site = site_url(api)
    public = {f"https://{host}" for host in _PICTURE_HOSTS} if serves(api, "github.com") else set()
    return {site, site.replace("://", "://media.", 1), *public}


def attachment_id(address: str, api: str) -> str | None:
    """None unless the address is that of an attachment on this GitHub."""
    found = _ATTACHMENT.fullmatch(address)
    if found is None:
        return None
    hosts = {httpx.URL(origin).host for origin in picture_origins(api)}
    return found["id"] if found["host"].lower() in hosts or serves(api, found["host"].lower()) else None


class ScreenshotReader:
    """An attachment's own address refuses tokens. The rendered text has a signed one, which lasts five minutes."""

    def __init__(self, api: GitHubApi, repository: Repository, number: int) -> None:
        self._api, self._repository, self._number = api, repository, number
        self._signed: dict[int | None, dict[str, str]] = {}

    def fetch(self, screenshot: Screenshot) -> Screenshot:
        address = self._addresses(screenshot.comment_id).get(screenshot.id)
        if address is None:
            raise Unusable("GitHub gives no link to it")
        host = replace(self._api.rest, base_url=address, max_reply_bytes=MAX_SCREENSHOT_BYTES)
        try:
            reply = host.send("GET", "", {}, timeout_seconds=_TIMEOUT_SECONDS)
        except TooLarge:
            raise Unusable(f"it is larger than {MAX_SCREENSHOT_BYTES // 10**6} MB") from None
        if reply.status != 200:
            raise Unusable(f"GitHub answered {reply.status} for it")
        kind = next((name for start, name in _TYPES.items() if re.match(start, reply.content, re.DOTALL)), None)
        if kind is None:
            raise Unusable("it is no PNG, JPEG, GIF or WebP")
        return replace(screenshot, content=reply.content, media_type=f"image/{kind}")

    def _addresses(self, comment_id: int | None) -> dict[str, str]:
        if comment_id not in self._signed:
            self._signed[comment_id] = {}
            path = f"/repos/{self._repository.name}/issues/{f'comments/{comment_id}' if comment_id else self._number}"
            reply = self._api.get(self._repository, path, accept="application/vnd.github.full+json")
            html = parse(_Rendered, checked(reply, "reading the links of screenshots")).body_html or ""
            origins = tuple(f"{origin}/" for origin in picture_origins(self._api.rest.base_url))
            for node in LexborHTMLParser(html).css("img[src]"):
                address = node.attributes["src"] or ""
                if address.startswith(origins) and (found := _ATTACHMENT.fullmatch(address)):
                    self._signed[comment_id].setdefault(found["id"], address)
        return self._signed[comment_id]

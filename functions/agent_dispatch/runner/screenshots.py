"""Fetches the screenshots that the dispatcher chose, by GitHub's signed links and without the token."""

import html
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import httpx

from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.github import GitHub, authorities

_MAX_COUNT, _MAX_BYTES = 5, 5_000_000
_TYPES = {rb"\x89PNG\r\n\x1a\n": "png", rb"\xff\xd8\xff": "jpg", rb"GIF8[79]a": "gif", rb"RIFF....WEBP": "webp"}
_PUBLIC = ("https://user-images.githubusercontent.com", "https://private-user-images.githubusercontent.com")


def fetch(wanted: str, issue: int, github: GitHub, site: str, folder: Path, warn: Callable[[str], None]) -> str:
    """Saves them in the folder, and returns what to tell the agent."""
    lines = []
    for source, name in re.findall(r"\b(issue|[0-9]+):([0-9a-f-]{36})\b", wanted)[:_MAX_COUNT]:
        content = b""
        with suppress(RunFailed, httpx.HTTPError):
            path = f"issues/{issue}" if source == "issue" else f"issues/comments/{source}"
            page = github.get(path, accept="application/vnd.github.full+json").get("body_html") or ""
            content = _download(link) if (link := _link(page, name, site)) else b""
        kind = next((kind for start, kind in _TYPES.items() if re.match(start, content, re.DOTALL)), None)
        if kind is None:
            warn(f"Screenshot {name} is left out: it is no picture of up to 5 MB, or could not be fetched.")
            lines.append(f"- {name} could not be fetched.")
        else:
            (folder / f"{name}.{kind}").write_bytes(content)
            lines.append(f"- {folder}/{name}.{kind}")
    return "\n".join(["Look at the screenshots, which are these files:", *lines]) if lines else ""


def _link(page: str, name: str, site: str) -> str | None:
    origins = "|".join(map(re.escape, [site, site.replace("://", "://media."), *_PUBLIC]))
    found = re.search(rf'<img [^>]*?(?<= )src="((?:{origins})/[\w./-]*{name}[^"]*)"', page)
    return html.unescape(found[1]) if found else None


def _download(link: str) -> bytes:
    """Nothing, if it is too large."""
    content = b""
    with httpx.stream("GET", link, verify=authorities(), timeout=30) as reply:
        for chunk in reply.raise_for_status().iter_bytes():
            content += chunk
            if len(content) > _MAX_BYTES:
                return b""
    return content

"""Remakes docs/report.png: the page of a busy dispatcher, in the Chromium on PATH. It needs Playwright."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import httpx
from playwright.sync_api import Browser, sync_playwright

from agent_dispatch.base.settings import Settings
from agent_dispatch.bootstrap.policies import build_policies, load_policies
from agent_dispatch.bootstrap.runtime import connect, open_runtime
from agent_dispatch.hosts.local import LocalDispatcher
from agent_dispatch.sandbox import Repository, Sandbox, VirtualClock
from agent_dispatch.views.page import page

PICTURE = Path(__file__).parents[1] / "docs" / "report.png"
LARGEST_BYTES = 300_000
_WIDTH = 1160
#: Without these, Chromium calls Google's services as it starts.
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_POLICY = {
    "extends": "default",
    "repositories": {"acme/app": {}},
    "max_in_flight": 3,
    "automatic_delay_minutes": 0,
    "lanes": [
        {"name": "claude", "provider": "actions", "workflow": "agent.yml", "max_concurrent_tasks": 2},
        {"name": "devin", "provider": "devin", "organization": "org-sandbox", "max_concurrent_tasks": 2},
    ],
}
_SIMPLE_ISSUES = [
    ("Fix typo in README", "The install section says 'pakage' instead of 'package'."),
    ("Add a unit test for parse_date", "`parse_date` in dates.py has no test for leap years."),
    ("Fix broken link in docs/usage.md", "The link to the FAQ gives 404."),
    ("Add a --quiet flag to the CLI", "In cli.py, `--quiet` should hide the progress bar."),
    ("Fix typo in the help text", "`cli.py` prints 'recieve' instead of 'receive'."),
    ("Fix typo in CONTRIBUTING.md", "It says 'teh' instead of 'the' in the first paragraph."),
    ("Fix typo in CHANGELOG.md", "The last entry says 'fixd' instead of 'fixed'."),
]
_TICKS_A_SCENE = 20


@contextmanager
def chromium(path: str) -> Iterator[Browser]:
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=_QUIET) as browser:
        yield browser


def busy_page() -> str:
    """After an hour with a little of everything: merges, a pull request to review, a failure and a queue."""
    sandbox = Sandbox(clock := VirtualClock(datetime.now(UTC).replace(microsecond=0)))
    repo = sandbox.github.add_repository("acme/app")
    for agent in sandbox.agents.values():
        agent.connect(repo)
    settings = Settings(sandbox.env | {"AGENT_DISPATCH_STORE": "sqlite:///:memory:"})
    policies = build_policies(_POLICY, load_policies(settings).routing)
    connections = connect(settings, httpx.Client(transport=sandbox.transport()), clock)
    dispatcher = LocalDispatcher(open_runtime(connections, policies=policies))
    for _ in _story(sandbox, repo):
        for _ in range(_TICKS_A_SCENE):
            dispatcher.run_due()
            clock.advance(seconds=30)
    return page(dispatcher.runtime, refresh_seconds=60)


def _story(sandbox: Sandbox, repo: Repository) -> Iterator[None]:
    """Time passes at each `yield`."""
    yield
    repo.open_issue("Rotate the API signing key", "Replace the key in `auth/keys.py` and revoke the old one.")
    for title, body in _SIMPLE_ISSUES:
        repo.open_issue(title, body)
    yield
    sandbox.sessions[1].fail()
    yield
    pulls = [pull for session in sandbox.sessions if session.alive and (pull := session.deliver())]
    for pull in pulls:
        pull.check("test", "success")
    yield
    for pull in pulls[:2]:
        pull.merge()
    yield
    for session in sandbox.sessions:
        if session.alive:
            session.work()
    yield


def picture(browser: Browser, html: str) -> bytes:
    """Down to the end of the budgets, which is as much as a README has room for."""
    with browser.new_page(viewport={"width": _WIDTH, "height": 800}, color_scheme="light") as tab:
        tab.set_content(html)
        box = tab.locator("#budgets").bounding_box()
        assert box is not None
        return tab.screenshot(
            full_page=True, clip={"x": 0, "y": 0, "width": _WIDTH, "height": box["y"] + box["height"] + 20}
        )


if __name__ == "__main__":
    html = busy_page()
    with chromium(shutil.which("chromium") or sys.exit("chromium is not on PATH. Install it.")) as browser:
        content = picture(browser, html)
    if len(content) > LARGEST_BYTES:
        sys.exit(f"The picture has {len(content):,} bytes, and the limit is {LARGEST_BYTES:,}.")
    PICTURE.write_bytes(content)

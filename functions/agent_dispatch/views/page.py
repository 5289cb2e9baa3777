"""Status and statistics as one HTML page, which asks for nothing outside itself."""

import re
from base64 import b64encode
from datetime import timedelta
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from agent_dispatch.base.logs import printable
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.core.reasons import clock_time
from agent_dispatch.core.routing.labels import tier_in_words
from agent_dispatch.views import charts, rows, words
from agent_dispatch.views.archive import Archive
from agent_dispatch.views.coverage import Coverage
from agent_dispatch.views.figures import figures
from agent_dispatch.views.stats import DAYS, measure
from agent_dispatch.views.status import status

_PAGE_START = re.compile(rb"\s*<!doctype html>.*default-src .*<title>[(\d) ]*agent-dispatch</title>", re.DOTALL)


def page(runtime: Runtime, archive: Archive | None = None, refresh_seconds: int | None = None) -> str:
    """With `refresh_seconds` it is for a server, which it asks for news. Without, it is a snapshot."""
    current, archive = status(runtime), archive or Archive(DAYS)
    archive.refresh(runtime.store, current.at)
    since = current.at - timedelta(days=archive.days)
    pasts = archive.pasts(runtime, since)
    stats, board = measure(Coverage(since, None, current.at, pasts)), rows.board(current)
    listed = {(x.repository, x.number) for x in (*board.attention, *board.queue, *current.held_back)}
    declined = rows.issue_views(runtime, archive.declined())
    template = _environment().get_template("page.html")
    return template.render(
        status=current,
        board=board,
        now=current.at,
        days=archive.days,
        short=len(current.repositories) == 1,
        dispatch=runtime.policies.dispatch,
        stats=stats,
        figures=figures(stats, pasts),
        declined=[issue for issue in declined if (issue.repository, issue.number) not in listed],
        declined_total=archive.declined_total,
        attempts=[rows.attempt_view(runtime, past) for past in pasts[::-1][: rows.MOST_ATTEMPTS]],
        attempts_total=len(pasts),
        timeline=charts.timeline(pasts, current.at),
        daily=charts.days(pasts, current.at),
        refresh_seconds=refresh_seconds,
        policy=content_policy(served=refresh_seconds is not None),
        script=Markup(_script()),
    )


def begins_a_page(head: bytes) -> bool:
    """Of this release or an earlier one."""
    return _PAGE_START.match(head) is not None


def found(runtime: Runtime, number: int) -> str:
    """Rows for the served page's search."""
    issues, attempts = rows.numbered(runtime, number)
    template = _environment().get_template("found.html")
    return template.render(issues=issues, attempts=attempts, now=runtime.clock.now(), short=False)


def content_policy(*, served: bool) -> str:
    digest = b64encode(sha256(_script().encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    return f"{policy}; connect-src 'self'" if served else policy


@cache
def _script() -> str:
    return files("agent_dispatch.views").joinpath("templates/page.js").read_text(encoding="utf-8")


def _is_web_address(url: str | None) -> bool:
    return url is not None and re.fullmatch(r"https?://[^\s/]\S*", url, re.IGNORECASE) is not None


def _pull_number(url: str) -> str:
    match = re.search(r"/pull/([0-9]{1,10})(?![0-9])", url)
    return match[1] if match else ""


def _sentence(text: str) -> Markup:
    """Our own sentences put names between backticks. They quote other people too, so every part is escaped."""
    parts = re.split(r"`([^`]+)`", printable(text))
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts))


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("agent_dispatch.views"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"sentence": _sentence, "pull_number": _pull_number}
    environment.tests["web_address"] = _is_web_address
    environment.globals |= {"words": words, "charts": charts, "clock_time": clock_time, "tier_in_words": tier_in_words}
    return environment

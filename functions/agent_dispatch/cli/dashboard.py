"""`dashboard`: the page alone, from any store."""

import signal
import threading
from typing import Annotated

import typer
from flask import Flask

from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.cli.options import CliContext, GivenContext
from agent_dispatch.cli.output import tell
from agent_dispatch.cli.viewing import Days
from agent_dispatch.hosts.local import listening
from agent_dispatch.hosts.pages import add_page
from agent_dispatch.store.opening import is_ready, store_url
from agent_dispatch.views.stats import DAYS

#: Firestore bills each read.
REFRESH_SECONDS = 300


def dashboard(
    cli: GivenContext,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. 0 takes a free one.")] = 8081,
    days: Days = DAYS,
) -> None:
    """Serve the page on this machine until stopped. Needs only the right to read the store.

    It refreshes every five minutes, and a late change to an old attempt can take an hour to show. It may know nothing
    of an unlabelled issue that is older than the first run, or that changed along with many others: use `explain`.
    """
    app, stop = dashboard_app(cli, days), threading.Event()
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, lambda *_: stop.set())
    with listening(app, "127.0.0.1", port, options="--port") as address:
        tell(f"The page: {address}/\nIt only reads the store. Ctrl-C stops it.")
        stop.wait()


def dashboard_app(cli: CliContext, days: int = DAYS) -> Flask:
    """A store that cannot be read fails here, before anything listens."""
    runtime: Runtime | None = None

    def opened() -> Runtime:
        # A missing SQLite file opens as an empty store, and an old one is migrated in memory. Either is opened again.
        nonlocal runtime
        if runtime is None and is_ready(store_url(cli.settings)):
            runtime = cli.runtime_in_force(dry_run=True)
        return runtime or cli.runtime_in_force(dry_run=True)

    opened()
    app = Flask(__name__)
    add_page(app, opened, REFRESH_SECONDS, days)
    return app

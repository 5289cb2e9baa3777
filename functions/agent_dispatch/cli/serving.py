"""`serve`: the whole dispatcher on one machine."""

import signal
import threading
from typing import Annotated

import typer

from agent_dispatch.base.logs import JsonFormatter, TextFormatter, log_to_stderr
from agent_dispatch.bootstrap.recorded_policy import record_in_force, require_same_kind
from agent_dispatch.cli.desktop import telling_this_machine
from agent_dispatch.cli.options import GivenContext, require_credentials
from agent_dispatch.cli.output import tell
from agent_dispatch.controller import heartbeat
from agent_dispatch.hosts.local import LocalDispatcher, listening
from agent_dispatch.transport.destinations import read_destinations
from agent_dispatch.views.access import is_local_name

#: More than one, so that a long first run in one repository does not hold up the others.
_WORKERS = 4


def serve(
    cli: GivenContext,
    repo: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OWNER/NAME",
            help="Or its URL, or OWNER/*. Served beside those of the policy. Repeat for more. Default: the clone's.",
        ),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8080,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    as_json: Annotated[bool, typer.Option("--json", help="Log one JSON object a line.")] = False,
) -> None:
    """Run until stopped. Takes webhooks at POST /webhook, or polls if there is no secret. Shows its page at /."""
    runtime = cli.runtime(cli.named_or_cloned(repo or []))
    require_same_kind(runtime)
    cli.asked_for(runtime, None)
    require_credentials(runtime)
    for destination in read_destinations(runtime.connections.settings):
        destination.service()
    log_to_stderr(JsonFormatter() if as_json else TextFormatter())
    dispatcher, stop = LocalDispatcher(telling_this_machine(runtime)), threading.Event()
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, lambda *_: stop.set())
    with listening(dispatcher.app, host, port) as address:
        record_in_force(runtime)
        how = f"Webhooks: {address}/webhook" if dispatcher.takes_webhooks else "With no webhook secret, it polls."
        tell(f"Serving {', '.join(runtime.asked_for)} at {address}\n{how}\n{_page_hint(host, address)}")
        workers = [threading.Thread(target=dispatcher.work_until, args=[stop], daemon=True) for _ in range(_WORKERS)]
        for worker in workers:
            worker.start()
        stop.wait()
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, signal.SIG_DFL)
    tell("Stopping once the runs under way have ended. A second signal stops at once, which is safe too.")
    for worker in workers:
        worker.join()
    heartbeat.stopping(dispatcher.runtime)


def _page_hint(host: str, address: str) -> str:
    if is_local_name(host):
        return f"The page: {address}/"
    if host in ("0.0.0.0", "::", "*"):
        return f"The page, on this machine only: http://localhost:{address.rpartition(':')[2]}/"
    return "The page is shown on loopback only, which this --host leaves out. `agent-dispatch report` writes it."

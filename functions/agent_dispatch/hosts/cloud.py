"""The sweep and the reconciliation as HTTP functions. Google checks the caller's OIDC token before they run."""

import json
import logging
import os
import threading
from collections.abc import Callable

from werkzeug.wrappers import Request as HttpRequest

from agent_dispatch.base.errors import Busy, ConfigError, DispatchError
from agent_dispatch.base.logs import JsonFormatter, emit, log_to_stderr
from agent_dispatch.base.settings import Settings
from agent_dispatch.bootstrap.policies import read_written
from agent_dispatch.bootstrap.recorded_policy import record_deployed
from agent_dispatch.bootstrap.runtime import Runtime, connect, open_runtime
from agent_dispatch.controller.events import Report
from agent_dispatch.guard.files import refuse_local_lanes
from agent_dispatch.guard.wiring import checked_wiring
from agent_dispatch.queue.cloud_tasks import CloudTasks
from agent_dispatch.queue.request import Request

Handler = Callable[[Runtime, Request, Report], None]
Reply = tuple[dict[str, object], int]
_MAX_REQUEST_BYTES = 4096


def _from_environment() -> Runtime:
    connections = connect(Settings(os.environ))
    settings = connections.settings
    settings.require("AGENT_DISPATCH_STORE")
    # Secrets are blank from the first deployment until `setup`. A runtime built then must not be kept.
    connections.github.auth.require()
    refuse_local_lanes(read_written(settings)[0])
    queue = CloudTasks(settings, connections.client, connections.clock)
    runtime = open_runtime(connections, filter(None, [settings.get("GITHUB_REPOSITORY")]), queue)
    if not runtime.asked_for:
        raise ConfigError('No repository is served. Add "repositories" to the variables file or to the policy.')
    return runtime


def deployed(handler: Handler) -> "Worker":
    log_to_stderr(JsonFormatter())
    return Worker(handler)


class Worker:
    def __init__(self, handler: Handler, build: Callable[[], Runtime] = _from_environment) -> None:
        self._handler, self._build = handler, build
        self._runtime: Runtime | None = None
        self._lock = threading.Lock()

    def __call__(self, http: HttpRequest) -> Reply:
        """Cloud Tasks retries everything but a 2xx, so a run that dealt with its failures answers 200."""
        if http.method != "POST":
            return {"error": "Requests are sent with POST."}, 405
        try:
            request = Request.parse(json.loads(http.stream.read(_MAX_REQUEST_BYTES)))
        except (ValueError, RecursionError, ConfigError) as error:
            emit("error", f"Bad request: {error}", logging.ERROR)
            return {"error": f"Bad request: {error}"}, 400
        report = Report()
        try:
            self._handler(self._open(), request, report)
        except Busy as busy:
            return {"error": str(busy)}, 409  # Not 429 or 503, which slow the whole queue.
        except DispatchError as error:
            event = "misconfigured" if isinstance(error, ConfigError) else "error"
            emit(event, str(error), logging.ERROR, repository=request.repository)
            return {"error": str(error)}, 500
        return {"events": [vars(event) for event in report.events]}, 200

    def _open(self) -> Runtime:
        """On the first request, since the framework forks after import and gRPC does not survive that."""
        checked_wiring()
        with self._lock:
            if self._runtime is None:
                runtime = self._build()
                record_deployed(runtime)
                self._runtime = runtime
            return self._runtime

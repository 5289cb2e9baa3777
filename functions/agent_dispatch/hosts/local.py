"""The three handlers, their timers and the page in one process."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any
from wsgiref.types import WSGIApplication

from flask import Flask, request
from waitress import create_server, wasyncore  # type: ignore[attr-defined]
from werkzeug.wrappers import Response

from agent_dispatch import reconcile, sweep
from agent_dispatch.base.errors import Busy, ConfigError, DispatchError, StoreError
from agent_dispatch.base.logs import emit, log
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.controller import heartbeat
from agent_dispatch.controller.events import Report
from agent_dispatch.core.monitoring.liveness import is_working
from agent_dispatch.core.reasons import Reason
from agent_dispatch.guard.wiring import checked_wiring
from agent_dispatch.hosts.pages import add_page
from agent_dispatch.hosts.reloading import PolicyWatch
from agent_dispatch.queue.local import LocalQueue
from agent_dispatch.queue.port import Task, task_for
from agent_dispatch.queue.request import Function, Job, Request
from agent_dispatch.views.liveness import faults, read_heartbeat, store_fault
from agent_dispatch.webhook.receiver import MAX_BODY_BYTES, Receiver

HANDLERS: dict[Function, Callable[[Runtime, Request, Report], None]] = {
    "sweep": sweep.handle,
    "reconcile": reconcile.handle,
}
#: A poll costs money in the cloud and none here, so without webhooks this machine looks more often.
_POLL_MINUTES = 1
#: Three heartbeats.
_POLLING_SILENCE_MINUTES = 30
_REST_SECONDS = 0.05
_PAGE_REFRESH_SECONDS = 60


@dataclass
class _Timer:
    name: str
    function: Function
    request: Request
    seconds: float
    #: On the monotonic clock.
    due: float


def _timers(now: float, *, polling: bool) -> Iterator[_Timer]:
    """One for each of the cloud's schedules."""
    for name, schedule in checked_wiring()["schedules"].items():
        request, minutes = Request.parse(schedule["body"]), schedule["every_minutes"]
        if polling:
            minutes = schedule["polling_every_minutes"] if request.job == Job.FOLLOW_ALL else _POLL_MINUTES
        yield _Timer(f"timer {name}", schedule["function"], request, 60 * minutes, now)


class LocalDispatcher:
    def __init__(self, runtime: Runtime, on_report: Callable[[Report], None] = lambda report: None) -> None:
        self._queue = LocalQueue(runtime.clock)
        self.runtime = replace(runtime, queue=self._queue)
        self.takes_webhooks = runtime.connections.settings.secret("GITHUB_WEBHOOK_SECRET") is not None
        if not self.takes_webhooks:
            self.runtime = replace(self.runtime, silence_minutes=_POLLING_SILENCE_MINUTES)
        self._on_report = on_report
        self._timers = list(_timers(runtime.clock.monotonic(), polling=not self.takes_webhooks))
        self._lock = threading.Lock()
        self._watch = PolicyWatch()
        self._receiver = Receiver(runtime.connections.settings, lambda: self._queue, runtime.clock)
        self.app = Flask(__name__)
        self.app.post("/webhook")(self._webhook)
        self.app.get("/healthz")(self._health)
        add_page(self.app, lambda: self.runtime, _PAGE_REFRESH_SECONDS)

    def _health(self) -> tuple[dict[str, Any], int, dict[str, str]]:
        """Anyone may ask, so it gives codes and names nothing."""
        now = self.runtime.clock.now()
        try:
            beat = read_heartbeat(self.runtime.store)
            working = is_working(beat, self.runtime.last_listed, now)
            last_sweep = beat.swept_at and beat.swept_at.isoformat()
            codes = sorted({str(why.reason) for _, why in faults(beat, now)})
            if why := store_fault(self.runtime):
                working, codes = False, [why.reason, *codes]
        except DispatchError:
            working, last_sweep, codes = False, None, [Reason.STORE_UNAVAILABLE]
        body = {"working": working, "last_sweep": last_sweep, "problems": codes}
        return body, 200 if working else 503, {"Cache-Control": "no-store"}

    def _webhook(self) -> Response:
        if not self.takes_webhooks:
            return Response("GITHUB_WEBHOOK_SECRET is not set, so this dispatcher only polls.\n", 404)
        return self._receiver(request)

    def run_due(self) -> None:
        """Runs every task that is due."""
        while task := self._next():
            self._run(task)

    def work_until(self, stop: threading.Event) -> None:
        while not stop.is_set():
            task = self._next()
            if task is None:
                stop.wait(_REST_SECONDS)
                continue
            try:
                self._run(task)
            except Exception:  # An unattended service outlives a bug that one repository meets.
                log.exception("A run failed unexpectedly. The next poll tries again.")

    def _next(self) -> Task | None:
        clock = self.runtime.clock
        with self._lock:
            before, self.runtime = self.runtime, self._watch.current(self.runtime)
            for timer in self._timers:
                if clock.monotonic() >= timer.due or self.runtime is not before:
                    timer.due = clock.monotonic() + timer.seconds
                    self._queue.add(Task(timer.name, timer.function, timer.request, clock.now()))
        return self._queue.take()

    def _run(self, task: Task) -> None:
        report, clock = Report(), self.runtime.clock
        try:
            HANDLERS[task.function](self.runtime, task.request, report)
            heartbeat.recheck_store(self.runtime)
        except Busy:
            self._queue.add(task_for(task.function, task.request, clock.now()))
        except DispatchError as error:
            emit("error", str(error), logging.ERROR, repository=task.request.repository)
            if isinstance(error, StoreError):
                heartbeat.store_failed(self.runtime, error)
            if not isinstance(error, ConfigError):
                self._queue.add(task_for(task.function, task.request, clock.now() + timedelta(seconds=30), 60))
        finally:
            self._on_report(report)


@contextmanager
def listening(app: WSGIApplication, host: str, port: int, options: str = "--host or --port") -> Iterator[str]:
    """Serves in the background, and gives the address. Port 0 takes a free one."""
    sockets: dict[int, Any] = {}
    try:
        server = create_server(
            app,
            sockets,
            host=host,
            port=port,
            max_request_body_size=MAX_BODY_BYTES + 1,
            clear_untrusted_proxy_headers=False,  # None is trusted, but the page must see that there is a proxy.
        )
    except (OSError, ValueError, OverflowError) as error:
        raise ConfigError(f"Cannot listen on {host}:{port} ({error}). Choose another {options}.") from None
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns of every burst.
    stop = threading.Event()

    def loop() -> None:
        while not stop.is_set():
            wasyncore.loop(timeout=0.1, map=sockets, count=1)
        wasyncore.close_all(sockets)

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    bound = getattr(server, "effective_listen", None) or [(host, getattr(server, "effective_port", port))]
    try:
        yield f"http://{f'[{host}]' if ':' in host else host}:{bound[0][1]}"
    finally:
        server.task_dispatcher.shutdown()
        stop.set()
        thread.join()

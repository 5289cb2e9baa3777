"""Workers: runs of the production functions that stop at every store and network call until they are resumed."""

import io
from datetime import timedelta

import greenlet
from werkzeug.wrappers import Request

from agent_dispatch.sweep import start


class Killed(BaseException):
    """The worker's process is gone. Its `finally` blocks still run here, so every call that they make raises this."""


class Worker(greenlet.greenlet):
    def __init__(self, name, work, on_end, began):
        super().__init__()
        self.name, self._work, self._on_end = name, work, on_end
        #: The sandbox's serial number and time when it began. It can know nothing from before.
        self.serial, self.began_at = began
        self.wakes_at = self.began_at
        self.killed = False
        self.met_a_fault = False
        self.at = "start"
        self.status = None
        #: The serial number at which it answered that all went well.
        self.ended_well_at = None

    def run(self):
        try:
            self.status = self._work()
        except Killed:
            self.status = 0
        self._on_end(self.status)

    def ended_well_before(self, other):
        return self.ended_well_at is not None and self.ended_well_at < other.serial

    def is_starting(self):
        frame = self.gr_frame
        while frame and frame.f_globals["__name__"] != start.__name__:
            frame = frame.f_back
        return frame is not None

    def pause(self, at):
        if not self.killed:
            self.at = at
            self.parent.switch()
        if self.killed:
            raise Killed


def current():
    """The worker that is running, or None for the scheduler and the checks."""
    running = greenlet.getcurrent()
    return running if isinstance(running, Worker) else None


class SkewedClock:
    def __init__(self, true_clock, seconds):
        self._true, self._skew = true_clock, timedelta(seconds=seconds)

    def now(self):
        return self._true.now() + self._skew

    def monotonic(self):
        return self._true.monotonic()

    def sleep(self, seconds):
        worker = current()
        worker.wakes_at = self._true.now() + timedelta(seconds=seconds)
        worker.pause("sleep")


class FaultyStore:
    """A transaction is one step, since both back ends make it serializable."""

    def __init__(self, store, faults):
        self._store, self._faults = store, faults

    def _read(self, method, *arguments):
        if current() is None:
            return method(*arguments)
        current().pause(f"store {method.__name__}")
        self._faults.store_call(writes=False)
        return method(*arguments)

    def _write(self, method, *arguments):
        if current() is None:
            return method(*arguments)
        current().pause(f"store {method.__name__}")
        outcome = self._faults.store_call(writes=True)
        result = method(*arguments)
        current().pause("store committed")
        if isinstance(outcome, Exception):
            raise outcome
        return method(*arguments) if outcome == "again" else result

    def get(self, collection, keys):
        return self._read(self._store.get, collection, keys)

    def query(self, query):
        return self._read(self._store.query, query)

    def count(self, query):
        return self._read(self._store.count, query)

    def sum(self, query):
        return self._read(self._store.sum, query)

    def transaction(self, work):
        return self._write(self._store.transaction, work)

    def swap(self, collection, key, change):
        return self._write(self._store.swap, collection, key, change)

    def insert(self, collection, key, document):
        return self._write(self._store.insert, collection, key, document)

    def patch(self, collection, key, fields):
        return self._write(self._store.patch, collection, key, fields)


def http_post(body, headers=None):
    environ = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in (headers or {}).items()}
    return Request(
        environ | {"REQUEST_METHOD": "POST", "CONTENT_LENGTH": str(len(body)), "wsgi.input": io.BytesIO(body)}
    )

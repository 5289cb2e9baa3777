"""What goes wrong. Each seed has its own rates, so that some runs are calm and some have one fault very often."""

import re
from collections import Counter
from dataclasses import replace
from datetime import timedelta

from agent_dispatch.base.errors import StoreError
from agent_dispatch.sandbox import Fault
from tests.lanes.catalogue import BACKPRESSURE

_UNKNOWN = (Fault(500), Fault(503), Fault(drop=True), Fault(drop="timeout"), Fault(200, b"<html>"))


def sends_a_round(call):
    return call.writes and "] round-" in str(call.json)


def makes_a_sub_issue(call):
    return call.writes and call.path == "/graphql"


def provider_created_by(sandbox, call):
    """For the call that starts a session or a round."""
    for provider, agent in sandbox.agents.items():
        service, method, path = agent.round_call if sends_a_round(call) else agent.create_call
        if (call.service, call.method) == (service, method) and re.search(path, call.path):
            return provider
    return None


class Faults:
    def __init__(self, rng, sandbox):
        self._rng, self._sandbox = rng, sandbox
        self.active = True
        self.counts = Counter()
        self._rates = {
            "create": rng.setting("create_faults", 0.2, 0.6, 0.9),
            "round": rng.setting("round_faults", 0, 0.3, 0.3, 0.6),
            "call": rng.setting("call_faults", 0, 0, 0.01, 0.04),
            "quota": rng.setting("quota_faults", 0, 0, 0, 0.005),
            "store": rng.setting("store_faults", 0, 0, 0.01, 0.03),
            "crash": rng.setting("crash_faults", 0, 0.001, 0.004),
            "freeze": rng.setting("freeze_faults", 0, 0.001, 0.004),
            "start": rng.setting("start_faults", 0, 0.05, 0.15),
            "sub-issue": rng.setting("sub_issue_faults", 0, 0.3, 0.6),
            "message": rng.setting("message_faults", 0.1, 0.4),
        }
        self._freezes = rng.setting("freeze_seconds", (90, 130, 400, 600))
        #: How many steps of starts pass before one that is sure to be struck. Rates alone seldom strike just once.
        self._countdown = rng.randrange(rng.setting("struck_within", 12, 40, 1000))

    def _strikes(self, rate, weight=1):
        return self.active and self._rng.random() < self._rates[rate] * weight

    def count(self, kind):
        self.counts[kind] += 1

    def call_fault(self, call, provider):
        """`provider` is set for a create."""
        rng, fault = self._rng, None
        if provider and self._strikes("round" if sends_a_round(call) else "create"):
            fault = rng.choice((*_UNKNOWN, *[BACKPRESSURE[provider]] * 3, Fault(422), Fault(refuse=True)))
        elif makes_a_sub_issue(call) and self._strikes("sub-issue"):
            fault = rng.choice(_UNKNOWN)
        elif self._strikes("call"):
            fault = rng.choice((Fault(502), Fault(drop=True), Fault(drop="timeout"), Fault(refuse=True)))
        elif self._strikes("quota"):
            self.count("quota errors")
            limits = self._sandbox.github.limits
            limits.throttle(60) if rng.random() < 0.5 else limits.exhaust(minutes=3)
        if fault is None:
            return None
        if call.writes and not fault.refuse and rng.random() < 0.7:
            self.count("replies lost after the effect")
            return replace(fault, after_effect=True)
        self.count("failed calls")
        return fault

    def store_call(self, *, writes):
        """Raises, or says what follows a write: nothing, an error all the same, or the client's own retry."""
        if not self._strikes("store", 2 if writes else 0.3):
            return None
        if not writes or self._rng.random() < 0.3:
            self.count("failed store calls")
            raise StoreError("The store failed.")
        self.count("commits that applied and reported failure")
        return self._rng.choice((StoreError("The store failed."), "again"))

    def befall(self, worker, now):
        """Before a worker is resumed. The steps of a start and around a write matter most, so they get more."""
        weight = 4 if worker.at.startswith(("write", "store committed")) else 0.5
        if starting := worker.is_starting():
            self._countdown -= 1
            starting = (self.active and self._countdown == -1) or self._strikes("start")
        starting |= worker.at == "write POST /graphql" and self._strikes("sub-issue", 0.4)
        if (starting and self._rng.random() < 0.3) or self._strikes("crash", weight):
            self.count("crashes")
            self.counts["crashes in a start"] += worker.is_starting()
            worker.killed = True
        elif starting or self._strikes("freeze", weight):
            self.count("workers frozen past their lease")
            worker.wakes_at = now + timedelta(seconds=self._rng.choice(self._freezes))

    def fate(self, kind):
        """Of a webhook or a task: `lost`, `doubled`, `late` or None."""
        if not self._strikes("message", 1 if kind == "webhooks" else 0.4):
            return None
        fate = self._rng.choice(("lost", "lost", "doubled", "late"))
        self.count(f"{kind} {fate}")
        return fate

"""The three functions, Cloud Tasks and the schedules as they are deployed, in one process and on a virtual clock."""

import heapq
import io
import itertools
import json
from collections import Counter
from dataclasses import astuple, dataclass, replace
from datetime import timedelta
from functools import cache

import httpx
from werkzeug.wrappers import Request as HttpRequest

from agent_dispatch.base.settings import Settings
from agent_dispatch.base.shipped import CONFIG
from agent_dispatch.bootstrap.policies import build_policies, load_policies
from agent_dispatch.bootstrap.runtime import Runtime, by_folded_name, connect
from agent_dispatch.guard.wiring import checked_wiring
from agent_dispatch.hosts.cloud import Worker
from agent_dispatch.hosts.local import HANDLERS
from agent_dispatch.queue.cloud_tasks import CloudTasks
from agent_dispatch.sandbox import Sandbox, VirtualClock
from agent_dispatch.store.opening import open_store
from agent_dispatch.webhook.receiver import Receiver
from tests.benchmarks.meter import MeteredStore
from tests.support.world import AT_ONCE, READY, SIMPLE

MEMORY = "sqlite:///:memory:"
#: The shipped policy of each lane.
_POLICIES = {"actions": "dispatch", "jules": "jules"}


@dataclass(frozen=True)
class Cost:
    #: To GitHub, a lane or Cloud Tasks, from any of the three functions.
    calls: int
    reads: int
    writes: int
    deletes: int

    def __sub__(self, other):
        return Cost(*(mine - theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    def __str__(self):
        return f"{self.calls:,} calls, {self.reads:,} reads, {self.writes + self.deletes:,} writes"


def policy_for(lane, names, limits=None, **keys):
    """A shipped policy for these repositories, with other `limits` on its lane and other `keys`."""
    policy = json.loads((CONFIG / f"{_POLICIES[lane]}.json").read_bytes())
    (policy["lanes"][0] if lane == "actions" else policy["provider_concurrency"]).update(limits or {})
    return policy | {"repositories": {name: {} for name in names}} | AT_ONCE | keys


def function_settings(sandbox):
    return sandbox.env | {
        "GITHUB_WEBHOOK_SECRET": sandbox.github.webhooks.secret,
        "AGENT_DISPATCH_QUEUE": sandbox.tasks.queue,
        **{f"AGENT_DISPATCH_{name.upper()}_URL": f"http://127.0.0.1/{name}" for name in HANDLERS},
    }


def _post(body, headers=()):
    fields = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in dict(headers).items()}
    return HttpRequest(
        {"REQUEST_METHOD": "POST", "CONTENT_LENGTH": str(len(body)), "wsgi.input": io.BytesIO(body), **fields}
    )


class Deployment:
    """Runs take no time and follow one another. Each function has a queue client of its own, as in the cloud."""

    def __init__(self, lane="actions", repositories=1, *, store=MEMORY, webhooks=True, limits=None, **keys):
        self.clock = VirtualClock()
        self.sandbox = Sandbox(self.clock)
        self.github, self.agent = self.sandbox.github, self.sandbox.agents[lane]
        self.github.webhooks.enabled = webhooks
        self.repos = [self.github.add_repository(f"acme/app{number or ''}") for number in range(repositories)]
        self.repo = self.repos[0]
        for repo in self.repos:
            self.agent.connect(repo)
        self.store = MeteredStore(open_store(store))
        self._lane, self._client = lane, httpx.Client(transport=self.sandbox.transport())
        self.settings = Settings(function_settings(self.sandbox))
        self.configure(limits, **keys)
        self.receiver = Receiver(self.settings, cache(self._queue), self.clock)
        #: By function, and what they reported by event.
        self.invocations, self.events = Counter(), Counter()
        self.longest_run = timedelta()
        #: If a run fails, Cloud Tasks tries it again.
        self.may_fail = False
        self._agenda, self._order = [], itertools.count()

    def _queue(self):
        return CloudTasks(self.settings, self._client, self.clock)

    def configure(self, limits=None, **keys):
        names = [repo.full_name for repo in self.repos]
        policy = policy_for(self._lane, names, limits, **keys)
        policies = build_policies(policy, load_policies(self.settings).routing)
        connections = connect(self.settings, self._client, self.clock)
        self.runtime = Runtime(policies, self.store, connections, self._queue(), by_folded_name(names))
        self.workers = {
            name: Worker(handler, lambda: replace(self.runtime, queue=self._queue()))
            for name, handler in HANDLERS.items()
        }

    @property
    def cost(self):
        return Cost(len(self.sandbox.calls), *map(self.store.total, ("reads", "writes", "deletes")))

    def issue(self, repo=None, **how):
        """The owner's, and simple enough for the automatic route."""
        return (repo or self.repo).open_issue(*SIMPLE, **how)

    def approve(self, issue):
        issue.label(READY, by="maintainer")
        return issue

    def invoke(self, function, body):
        began = self.clock.now()
        reply, status = self.workers[function](_post(body))
        if status != 200:
            assert self.may_fail, reply
            return status
        self.invocations[function] += 1
        self.events.update(event["event"] for event in reply["events"])
        self.longest_run = max(self.longest_run, self.clock.now() - began)
        return status

    def tick(self, name):
        """One call from Cloud Scheduler."""
        schedule = checked_wiring()["schedules"][name]
        self.invoke(schedule["function"], json.dumps(schedule["body"]).encode())

    def start_schedules(self):
        interval = "every_minutes" if self.github.webhooks.enabled else "polling_every_minutes"
        for name, schedule in checked_wiring()["schedules"].items():
            self.every(timedelta(minutes=schedule[interval]), lambda name=name: self.tick(name))

    def after(self, delay, act):
        heapq.heappush(self._agenda, (self.clock.now() + delay, next(self._order), act))

    def every(self, interval, act):
        def again(due):
            heapq.heappush(self._agenda, (due, next(self._order), lambda: (again(due + interval), act())))

        again(self.clock.now())

    def receive(self, delivery):
        self.invocations["webhook"] += 1
        return self.receiver(_post(delivery.body, delivery.headers)).status_code

    def deliver_webhooks(self):
        subscribed = checked_wiring()["queued"]
        return [self.receive(each) for each in self.github.webhooks.take() if each.event in subscribed]

    def run(self, until=lambda: False, **duration):
        """Time passes: webhooks arrive at once, and tasks, schedules and the agenda fall due."""
        end, tasks = self.clock.now() + timedelta(**duration), self.sandbox.tasks
        while not until():
            self.deliver_webhooks()
            due = min(filter(None, (tasks.next_due, self._agenda[0][0] if self._agenda else None, end)))
            self.clock.sleep(max(0, (due - self.clock.now()).total_seconds()))
            if due >= end:
                return
            if self._agenda and self._agenda[0][0] == due:
                heapq.heappop(self._agenda)[2]()
            else:
                tasks.deliver(lambda task: self.invoke(task.url.rpartition("/")[2], task.body))

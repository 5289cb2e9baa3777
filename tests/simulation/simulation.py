"""One seed: the production webhook, sweep and reconciliation under a scheduler that owns time and order."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial

import httpx

from agent_dispatch.base.settings import Settings
from agent_dispatch.bootstrap.policies import build_policies
from agent_dispatch.bootstrap.runtime import Runtime, connect
from agent_dispatch.controller.context import FILL
from agent_dispatch.guard.wiring import checked_wiring
from agent_dispatch.hosts import cloud
from agent_dispatch.hosts.local import HANDLERS
from agent_dispatch.queue.cloud_tasks import CloudTasks
from agent_dispatch.queue.request import Job
from agent_dispatch.sandbox import Sandbox, VirtualClock
from agent_dispatch.store.sqlite import SqliteStore
from agent_dispatch.webhook.receiver import Receiver
from tests.lanes.catalogue import LANES
from tests.simulation.budgets import PRICES, check_budgets
from tests.simulation.draws import Draws
from tests.simulation.families import Families
from tests.simulation.faults import Faults, provider_created_by, sends_a_round
from tests.simulation.isolation import HOUR, kept_waiting
from tests.simulation.liveness import check_converged, may_take_a_day
from tests.simulation.people import DISP, People
from tests.simulation.plots import IN_A_FAMILY, PLOTS, draw_policy, shipped
from tests.simulation.readiness import Readiness
from tests.simulation.reviewers import Reviewers
from tests.simulation.rounds import RoundRules
from tests.simulation.safety import Safety, Violation, require
from tests.simulation.step_rules import StepRules
from tests.simulation.troubles import Troubles
from tests.simulation.workers import FaultyStore, SkewedClock, Worker, current, http_post

_URLS = {function: f"http://127.0.0.1:1/{function}" for function in HANDLERS}
_MOST_STEPS = 60_000
#: A run that took longer may have lost its lease, and with it what it read.
_QUICK = timedelta(seconds=30)


class Simulation:
    def __init__(self, seed, trace=None, **pinned):
        rng = self.rng = Draws(seed, pinned)
        self._trace = trace
        self.clock = VirtualClock()
        sandbox = self.sandbox = Sandbox(self.clock)
        providers = rng.setting("providers", *(rng.sample(sorted(LANES), count) for count in (1, 2, 2)))
        names = ["acme/app", "acme/docs"][: rng.setting("repositories", 1, 1, 2)]
        repos = [sandbox.github.add_repository(name) for name in names]
        repos[0].private = rng.setting("private", False, False, True)
        self.faults = Faults(rng, sandbox)
        lag = self._draw_lags(providers, repos)
        self._drawn, self._names = draw_policy(rng, providers), dict(zip(repos, names, strict=True))
        self.store, self._clocks = SqliteStore(None), [self._draw_clock() for _ in range(2)]
        self._deploy(without=())
        self.people = People(rng, sandbox, repos, providers)
        self.troubles = Troubles(rng, self.people, self.faults.count, self._deploy)
        self.people.verbs[self.troubles.trouble] = rng.choice((0, 6, 14) if repos[1:] else (0, 0, 6))
        self.reviewers = Reviewers(rng, sandbox, self.people)
        self.people.verbs |= self.reviewers.verbs
        self.families = Families(rng, sandbox, self.people)
        self.people.only_by_name = self.families.verbs
        story, verbs, more = rng.choice(PLOTS)
        self._issues, self._acts = (
            rng.setting("issues", *((0, 0, 1) if IN_A_FAMILY in verbs else (1, 2, 2))),
            rng.setting("acts", *(n + more for n in (3, 5, 8, 12))),
        )
        #: The first acts, by name. They come when all is at rest. Faults spare the way to a pull request or plan.
        self._story = rng.setting("story", story).split()
        self.people.keep_to(rng.setting("verbs", verbs).split())
        rng.check_pins()
        self.rounds = RoundRules(self, lag_is_safe=lag <= 3)
        self.readiness = Readiness(self)
        self.step_rules = StepRules(self)
        self.safety = Safety(self, lag_is_safe=lag <= 3)
        #: Each create's provider and what it was told, but for what a lasting fault refused.
        self.creates = []
        self._workers, self._webhooks, self.steps = [], [], 0
        self._echoes = set()
        sandbox.around(self._around_call)
        self.say(f"lanes {[(x.name, x.max_concurrent_tasks, x.max_daily_tasks) for x in self.policy.lanes]}, lag {lag}")

    def _draw_lags(self, providers, repos):
        """In minutes. Three is within the cool-down even between skewed clocks; the longer ones are past it."""
        rng, github = self.rng, self.sandbox.github
        lag = rng.setting("lag", 0, 0, 0.2, 3, 3, 20, 80)
        for provider in providers:
            self.sandbox.agents[provider].listing_lag = timedelta(minutes=lag)
            for repo in repos:
                self.sandbox.agents[provider].connect(repo)
        github.listing_lag = timedelta(seconds=rng.choice((0, 0, 20, 240)))
        github.timeline_lag = timedelta(seconds=rng.choice((0, 0, 4)))
        if lag or github.listing_lag or github.timeline_lag:
            self.faults.count("runs with lagging lists")
        return lag

    def _draw_clock(self):
        skew = self.rng.choice((0, 0, -20, 20))
        if skew:
            self.faults.count("skewed clocks")
        return SkewedClock(self.clock, skew)

    def _deploy(self, without):
        """Runs that are under way end on the policy with which they began."""
        names = [name for repo, name in self._names.items() if repo not in without]
        policies = build_policies(self._drawn | {"repositories": {name: {} for name in names}}, shipped()[1])
        self.policy = policies.dispatch
        self._instances = [self._instance(policies, names, clock) for clock in self._clocks]

    def _instance(self, policies, names, clock):
        """One warm instance of each function, with a clock of its own."""
        sandbox = self.sandbox
        ours = {f"AGENT_DISPATCH_{function.upper()}_URL": url for function, url in _URLS.items()}
        ours |= {"AGENT_DISPATCH_QUEUE": sandbox.tasks.queue, "GITHUB_WEBHOOK_SECRET": sandbox.github.webhooks.secret}
        settings, client = Settings(sandbox.env | ours), httpx.Client(transport=sandbox.transport(), trust_env=False)
        queue, store = CloudTasks(settings, client, clock), FaultyStore(self.store, self.faults)
        runtime = Runtime(policies, store, connect(settings, client, clock), queue, {name: name for name in names})
        runtime = replace(runtime, new_id=lambda: f"{self.rng.getrandbits(40):010x}")
        functions = {function: cloud.Worker(handle, lambda: runtime) for function, handle in HANDLERS.items()}
        for function in functions.values():
            function._open()  # It holds a thread's lock, which a paused worker would never give back.
        return functions | {"webhook": Receiver(settings, lambda: queue, clock)}

    def say(self, text):
        if self._trace is not None:
            worker = current()
            self._trace(f"{self.clock.now():%H:%M:%S} {worker.name if worker else '':<14} {text}")

    def run(self):
        """Raises `Violation`, or whatever the production code let escape."""
        for _ in range(self._issues):
            self.say(self.people.open_issue())
        if "deliver" in self._story:
            self.say(self.people.open_simple_issue(self.people.repos[0]))
        self._schedule("sweep")
        for verb in self._story:
            self.faults.active = verb not in ("deliver", "agent_plans")
            self._look_in_after(minutes=6)
            self.say(self.people.act(verb))
        self.faults.active = True
        for _ in range(self._acts):
            self._go_on_for_a_while()
            self.say(self.people.act())
            self.faults.count("acts of people and agents")
        self._go_on_for_a_while()
        self.faults.active = False
        self.say("passing faults stop")
        self._come_to_rest()
        for _ in range(self.rng.choice((0, 1, 2))):  # Or most pull requests would end as being revised.
            for done in self.people.finish_revising():
                self.say(done)
                self._look_in_after(minutes=2)
        if self.troubles.now:
            self._outlast_the_troubles()
        self._recover()
        return self

    def _go_on_for_a_while(self):
        """Stops in the middle of a run as often as between runs."""
        rng = self.rng
        steps, patience = rng.choice((5, 20, 60, 400, 400, 400)), rng.choice((15, 65))
        while steps and self._step(patience_seconds=65 if self._workers else patience):
            steps -= 1
        if steps and rng.random() < 0.6:
            # Up to just before a frozen worker wakes, so that another run gets there first.
            frozen = [worker.wakes_at - self.clock.now() - timedelta(seconds=10) for worker in self._workers]
            jump = timedelta(minutes=rng.choice((1.1, 6, 6, 6, 62)))
            self.clock.advance(seconds=max(min([jump, *frozen]).total_seconds(), 0))
            self._schedule(rng.choice(("sweep", "reconcile", "reconcile")))

    def _outlast_the_troubles(self):
        """The troubled work ends at its provider, sound work arrives, and the deployed schedules run for an hour."""
        for session in self.people.sessions():
            if session.alive and self.troubles.touches(session.repo.issues[session.issue_number]):
                self.say(self.people.end(session))
        for repo in self.people.repos:
            if repo not in self.troubles.ever:
                self.say(self.people.open_simple_issue(repo))
        patience = HOUR
        if self.rng.random() < 0.5:  # An event's own issue goes first, which would hide a blocked queue.
            self.sandbox.github.webhooks.outbox.clear()
            self._schedule("sweep")
            if self.sandbox.github.listing_lag:  # That sweep misses it, so its hour begins at the next.
                patience += timedelta(minutes=30)
        began, schedules = self.clock.now(), checked_wiring()["schedules"].values()
        for minute in range(1, patience // timedelta(minutes=1) + 1):
            self._come_to_rest()
            if not kept_waiting(self):
                return
            self.clock.advance(seconds=max((began + timedelta(minutes=minute) - self.clock.now()).total_seconds(), 0))
            for schedule in (each for each in schedules if minute % each["every_minutes"] == 0):
                self._begin(schedule["function"], http_post(json.dumps(schedule["body"]).encode()))
        self._come_to_rest()
        require(not kept_waiting(self), "another's fault kept work waiting for an hour", *kept_waiting(self))

    def _recover(self):
        """Only the schedule goes on, at most until every lag, grace period and pause is past."""
        for ended in self.troubles.end_all():
            self.say(ended)
        self._come_to_rest()
        issues = self.people.issues
        if not self._converges(6, 85, 65, 7, 7, 7, 7, 65):
            check_converged(self, [issue for issue in issues if not may_take_a_day(self, issue)])
            self.faults.count("runs that waited for the daily pass")
            if not self._converges(24 * 60 + 1, 7):
                check_converged(self, issues)

    def _converges(self, *waits):
        for minutes in waits:
            self._look_in_after(minutes)
            with suppress(Violation):
                check_converged(self, self.people.issues)
                return True
        return False

    def _look_in_after(self, minutes):
        self.clock.advance(minutes=minutes)
        for function in ("reconcile", "sweep"):
            self._schedule(function, job=Job.FOLLOW_ALL)
            self._come_to_rest()

    def _come_to_rest(self):
        while self._step(patience_seconds=40) or self._thaw():
            pass

    def _thaw(self):
        if self._workers:
            self.clock.advance(seconds=(min(w.wakes_at for w in self._workers) - self.clock.now()).total_seconds())
        return bool(self._workers)

    def _step(self, patience_seconds):
        """Does one thing that is due, after letting a little time pass if need be. False if there is none."""
        self.steps += 1
        require(self.steps < _MOST_STEPS, "the work never comes to rest", self.steps)
        rng, now = self.rng, self.clock.now()
        awake = [worker for worker in self._workers if worker.wakes_at <= now]
        if awake and rng.random() < 0.9:
            self._resume(awake[-1] if rng.random() < 0.5 else rng.choice(awake))
        elif not self._deliver_webhook() and not self._deliver_tasks() and not awake:
            times = [worker.wakes_at for worker in self._workers] + [self.sandbox.tasks.next_due]
            wait = min((time - now for time in times if time), default=timedelta.max)
            if wait > timedelta(seconds=patience_seconds):
                return False
            self.clock.advance(seconds=wait.total_seconds())
        return True

    def _resume(self, worker):
        self.faults.befall(worker, self.clock.now())
        if worker.wakes_at > self.clock.now():
            self.say(f"{worker.name} freezes at {worker.at} until {worker.wakes_at:%H:%M:%S}")
            if self.rng.random() < 0.6:  # Other runs come as soon as its lease is over, or just before it wakes.
                times = self.clock.now() + timedelta(seconds=62), worker.wakes_at - timedelta(seconds=20)
                self._schedule(self.rng.choice(("sweep", "reconcile")))
                self._workers[-1].wakes_at = self.rng.choice(times)
            return
        if worker.killed:
            self.say(f"{worker.name} crashes at {worker.at}")
        worker.switch()
        if worker.dead:
            self._workers.remove(worker)
            if worker.status == 200 and not worker.met_a_fault and self.clock.now() - worker.began_at < _QUICK:
                worker.ended_well_at = self.sandbox.world.serial()

    def _begin(self, function, request, on_end=lambda status: None):
        handler, serial = self.rng.choice(self._instances)[function], self.sandbox.world.serial()

        def work():
            reply = handler(request)
            require(function == "webhook" or "This is a bug" not in str(reply[0]), "a move is not in the table", reply)
            return reply.status_code if function == "webhook" else reply[1]

        self._workers.append(Worker(f"{function} {serial}", work, on_end, (serial, self.clock.now())))

    def _schedule(self, function, job=Job.FOLLOW_ACTIVE):
        self._begin(function, http_post(replace(FILL, job=job).to_json()))

    def _deliver_webhook(self):
        outbox = self.sandbox.github.webhooks.outbox
        # Most echoes of our own writes are left out, since they make runs that find nothing and cost the most time.
        self._webhooks += (each for each in outbox if each.serial not in self._echoes or self.rng.random() < 0.25)
        outbox.clear()
        if not self._webhooks:
            return False
        delivery = self._webhooks.pop(self.rng.randrange(len(self._webhooks)))
        fate = self.faults.fate("webhooks")
        if fate in ("late", "doubled"):
            self._webhooks.append(delivery)
        if fate in (None, "doubled"):
            self._begin("webhook", http_post(delivery.body, delivery.headers))
        return True

    def _deliver_tasks(self):
        tasks = self.sandbox.tasks
        due = tasks.take_due()
        for task in due:
            fate, function = self.faults.fate("tasks"), task.url.rpartition("/")[2]
            if fate == "late":
                task.due_at += timedelta(seconds=self.rng.choice((5, 90)))
                tasks.pending.append(task)
            elif fate == "lost":
                tasks.settle(task, 200)
            else:
                self._begin(function, http_post(task.body), partial(self._settle, task))
            if fate == "doubled":
                self._begin(function, http_post(task.body))
        return bool(due)

    def _settle(self, task, status):
        self.say(f"answers {status}")
        self.sandbox.tasks.settle(task, status)
        if status != 200:
            task.due_at += timedelta(seconds=min(10 * len(task.statuses), 30))

    def _around_call(self, call):
        worker, provider = current(), provider_created_by(self.sandbox, call)
        kind = "create" if provider else "write" if call.writes else "read"
        worker.pause(f"{kind} {call.method} {call.path}")
        lasting = self.troubles.call_fault(call)
        call.fault = lasting or self.faults.call_fault(call, provider)
        worker.met_a_fault |= call.fault is not None
        before = self.sandbox.world.serial()
        sessions = self.people.sessions() if provider else []
        busy, rounds = list(filter(self.people.is_busy, sessions)), {each: len(each.rounds) for each in sessions}
        yield
        self.say(f"{call.method} {call.path} -> {call.status} {call.fault or ''}")
        self.readiness.answered(call, worker)
        self.step_rules.answered(call)
        self._echoes.update(each.serial for each in self.sandbox.github.webhooks.outbox if each.serial > before)
        if provider:
            refused = 400 <= (call.fault.status if call.fault else call.status) < 500
            told = "refused" if refused else "unknown" if call.fault else "confirmed"
            if not lasting:
                self.creates.append((provider, "refused" if call.fault and call.fault.refuse else told))
            if told != "confirmed" and sends_a_round(call):
                attempt = re.search(r" (\w+)\] round-", str(call.json))[1]
                self.rounds.disturbed.add(attempt)
            for session in self.people.sessions():
                if len(session.rounds) > rounds.get(session, 0):
                    self.rounds.received(session, told, worker, busy)
                    if told != "refused":
                        self.safety.within_the_lanes_limits(session, worker)
                elif session.serial > before:
                    self.safety.session_made(session, told, worker)
                else:
                    continue
                if session.provider == "actions":
                    session.charge(PRICES["actions"][0])
                if told != "refused":
                    check_budgets(self, session)
        elif call.method == "DELETE" and call.path.endswith(DISP):
            for issue in self.people.issues:
                if issue.history[-1].serial > before:
                    self.safety.dispatch_label_removed(issue, worker)
        if call.writes:
            worker.pause(f"{kind} answered")

"""A new store meets a large repository, under the policy that routes every issue and labels it."""

import time
from bisect import bisect_right
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain, count, cycle

from agent_dispatch.store import queries
from agent_dispatch.store.tables import REPOSITORIES
from tests.benchmarks.counts import add_history
from tests.benchmarks.deployment import Deployment

#: What each call is taken to last, so that runs meet their deadline as they would against real services.
CALL = timedelta(seconds=0.3)
_GIVE_UP = timedelta(days=7)
ROUTABLE = ("Fix typo in docs/page{}.md", "The first paragraph says 'pakage' instead of 'package'.")


@dataclass(frozen=True)
class FirstRun:
    finished: bool
    took: timedelta
    runs: int
    longest_run: timedelta
    most_writes_a_minute: int
    most_writes_an_hour: int
    refusals: int
    #: From the approval to the start: of an issue approved before the first run, and of one approved during it.
    waits: tuple[timedelta, timedelta]
    cpu_seconds: float


def _most_within(times, span):
    return max(bisect_right(times, moment + span) - place for place, moment in enumerate(times))


def _is_finished(site):
    (repository,) = REPOSITORIES.scan(site.store)
    return repository.scan.full is None and not site.store.count(queries.to_do(repository.id, ["look", "route"], 1))


def _steps(issues, sessions):
    """Yields None after each ten minutes of the run, and at last the result."""
    site = Deployment("jules")
    site.github.limits.enforce_content = True
    add_history(site, issues, sessions, ROUTABLE)
    site.github.webhooks.enabled = False
    early, late = site.approve(site.repo.issues[1]), site.repo.issues[2]
    site.github.webhooks.enabled = True
    site.run(minutes=15)

    @site.sandbox.around
    def take_time(call):
        site.clock.sleep(CALL.total_seconds())
        yield

    def approve_late():
        approved[site.approve(late).number] = site.clock.now()

    began, cpu = site.clock.now(), 0.0
    approved = {early.number: began}
    site.start_schedules()
    site.after(timedelta(minutes=61), approve_late)
    while site.clock.now() - began < _GIVE_UP and not (late.number in approved and _is_finished(site)):
        cpu -= time.process_time()
        site.run(minutes=10)
        cpu += time.process_time()
        yield None

    started = {session.issue_number: session.created_at for session in site.agent.sessions[sessions:]}
    writes = [call.time for call in site.sandbox.calls if call.service == "github" and call.writes]
    labelled = all(any(name.startswith("model:") for name in issue.labels) for issue in site.repo.issues.values())
    yield FirstRun(
        labelled and _is_finished(site) and not site.events["error"],
        site.clock.now() - began,
        site.invocations["sweep"],
        site.longest_run,
        _most_within(writes, timedelta(minutes=1)),
        _most_within(writes, timedelta(hours=1)),
        site.github.limits.refusals,
        tuple(started[number] - at if number in started else timedelta.max for number, at in approved.items()),
        cpu,
    )


def measure(issues, sessions):
    return next(filter(None, _steps(issues, sessions)))


def beside_a_tenth(issues, sessions):
    """The result, and those of runs on a tenth of the input, interleaved with it to share the machine's load."""
    small = chain.from_iterable(_steps(issues // 10, sessions // 10) for _ in count())
    large, tenths = _steps(issues, sessions), []
    for turn in cycle((large, large, large, small)):
        if result := next(turn):
            if turn is large:
                break
            tenths.append(result)
    return result, tenths

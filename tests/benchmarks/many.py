"""Many repositories at once: when they are added, and when GitHub is down."""

import json
import time
from dataclasses import dataclass
from datetime import timedelta

from agent_dispatch.store.tables import TABLES
from tests.benchmarks.deployment import Deployment
from tests.benchmarks.fairness import INSTALLATION_QUOTA
from tests.benchmarks.figures import Figure

FEW, MANY = 40, 400
LONGEST_WAIT = timedelta(minutes=2)
_OUTAGE_HOURS = 6


@dataclass(frozen=True)
class Adding:
    #: From the approval to the session, for an issue approved during the first sweeps and one half an hour on.
    waits: list[timedelta]
    labels_created: int
    refusals: int


@dataclass(frozen=True)
class Outage:
    cpu_seconds: float
    calls: int
    largest_document: int


def adding(repositories):
    site, waits = Deployment(repositories=repositories), []
    site.github.limits.hourly, site.github.limits.enforce_content = INSTALLATION_QUOTA, True
    site.start_schedules()
    for repo, rest in ((site.repos[-1], timedelta(seconds=2)), (site.repos[-2], timedelta(minutes=32))):
        site.run(seconds=rest.total_seconds())
        site.approve(site.issue(repo, author="stranger", age=timedelta(minutes=1)))
        approved_at = site.clock.now()
        site.run(until=lambda: len(site.agent.sessions) > len(waits), hours=4)
        waits.append(site.clock.now() - approved_at)
    created = [x for x in site.sandbox.calls if x.writes and x.path.endswith("/labels") and "/issues/" not in x.path]
    return Adding(waits, len(created), site.github.limits.refusals)


def outage(repositories, hours=_OUTAGE_HOURS):
    site = Deployment(repositories=repositories)
    site.may_fail = True
    site.start_schedules()
    site.run(minutes=15)
    site.sandbox.fail("github", "*", "", status=502, times=None)
    calls, began = site.cost.calls, time.process_time()
    site.run(hours=hours)
    took = time.process_time() - began
    documents = (document for table in TABLES for document in site.store.scan(table.name))
    return Outage(took, site.cost.calls - calls, max(len(json.dumps(each, default=str)) for each in documents))


def figures():
    added = adding(MANY)
    for when, wait in zip(("at once", "half an hour on"), added.waits, strict=True):
        name = f"with {MANY} new repositories, an issue approved {when} starts after"
        yield Figure(name, f"{wait.total_seconds():.0f} s", "at most 2 minutes", wait <= LONGEST_WAIT)
    measured = f"{added.labels_created}; {added.refusals} calls met a rate limit"
    yield Figure("labels created by then", measured, "none meets one", not added.refusals)
    few, many = outage(FEW), outage(MANY)
    name = f"an outage of {_OUTAGE_HOURS} hours, {MANY} repositories against {FEW}"
    for what, small, large in (
        ("processor seconds", few.cpu_seconds, many.cpu_seconds),
        ("calls", few.calls, many.calls),
    ):
        measured = f"{large / small:.1f}x ({round(large, 1):,} against {round(small, 1):,})"
        yield Figure(f"{name}: {what}", measured, "at most 10x", large <= 10 * small)
    small, large = few.largest_document, many.largest_document
    measured = f"{large:,} bytes against {small:,}"
    yield Figure(f"{name}: largest document", measured, "the same, but for longer names", large <= 1.05 * small)

"""What old issues that wait for a person cost while nothing happens."""

from dataclasses import dataclass
from datetime import timedelta

from agent_dispatch.store.tables import ISSUES
from tests.benchmarks.deployment import Cost, Deployment

SIZES = (0, 450, 4500)


@dataclass(frozen=True)
class Idle:
    #: Each of two hours, and the third, in which a schedule also asks whether the daily pass is due.
    hours: tuple[Cost, ...]
    #: A whole day with its passes, and how many of the issues those read afresh.
    day: Cost
    read_afresh: int


def _spent(site, **duration):
    before = site.cost
    site.run(**duration)
    return site.cost - before


def measure(quarantined):
    """The issues come with the attention label, as after a lost store, so the dispatcher knows no session of theirs."""
    site = Deployment()
    site.github.webhooks.enabled = False
    label = site.runtime.policies.dispatch.attention_label
    for left in range(quarantined, 0, -1):
        site.issue(labels=[label], age=timedelta(days=2, minutes=left))
    site.github.webhooks.enabled = True
    site.start_schedules()
    site.run(hours=12, minutes=1)
    states = [record.attempt.state.shown for record in ISSUES.scan(site.store)]
    assert states == ["needs_attention"] * quarantined and not site.events["error"]
    hours = tuple(_spent(site, hours=1) for _ in range(3))
    site.sandbox.calls.clear()
    day = _spent(site, days=1)
    return Idle(hours, day, sum(call.path == "/graphql" for call in site.sandbox.calls))

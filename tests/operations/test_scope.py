"""From a repository's name to its record."""

from dataclasses import replace

from agent_dispatch.operations.scope import known_repository
from tests.benchmarks.meter import MeteredStore
from tests.operations.stories import second_repository


def test_finding_a_served_repository_reads_no_other(world):
    second_repository(world)
    world.cli("sweep")
    store = MeteredStore(world.runtime.store)
    runtime = replace(world.runtime, store=store)
    assert [known_repository(runtime, name).name for name in ("Acme/App", "acme/docs")] == ["acme/app", "acme/docs"]
    assert store.total("reads") == 2

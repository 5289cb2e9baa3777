"""Many repositories cost no more than their number, and hold up no start."""

from dataclasses import replace

from agent_dispatch.controller.context import FILL
from agent_dispatch.core.monitoring.liveness import MOST_NAMED
from agent_dispatch.queue.local import LocalQueue
from agent_dispatch.queue.port import Task
from agent_dispatch.views.liveness import read_heartbeat
from tests.benchmarks import many
from tests.support.world import READY
from tests.telling.test_liveness import health, problems


def serving(world, count):
    repos = [world.repo, *(world.add_repository(f"acme/app{number}") for number in range(1, count))]
    world.configure(repositories={repo.full_name: {} for repo in repos})
    return repos


def test_new_repositories_labels_hold_up_no_start():
    added = many.adding(20)
    assert max(added.waits) <= many.LONGEST_WAIT and not added.refusals


def test_labels_are_paced_with_the_approval_label_first_and_all_come_in_the_end(world):
    repos = serving(world, 8)
    world.cli("sweep")
    assert len(world.calls("github", "POST", "/labels")) <= 36
    assert all(
        any(READY in str(call.body) for call in world.calls("github", "POST", f"{x.full_name}/labels")) for x in repos
    )
    world.wait(minutes=10)
    world.cli("sweep")
    assert len({len(world.calls("github", "POST", f"{repo.full_name}/labels")) for repo in repos}) == 1


def test_a_repository_that_waits_for_its_other_labels_does_not_list_them_again(world):
    serving(world, 8)
    world.cli("sweep")
    world.forget_calls()
    world.cli("sweep")
    assert not world.calls("github", "GET", "/labels")


def test_the_claims_labels_are_paced_too_where_the_approval_label_exists(world):
    for repo in serving(world, 45):
        repo.open_issue("Done long ago", "", labels=[READY]).close()
    world.cli("sweep")
    assert len(world.calls("github", "POST", "/labels")) == 36


def test_an_event_does_not_wait_behind_a_crowd_of_scheduled_sweeps(world):
    queue = LocalQueue(world.clock)
    for number in range(400):
        queue.add(Task(str(number), "sweep", replace(FILL, scheduled=True), world.clock.now()))
    queue.add(Task("event", "sweep", FILL, world.clock.now()))
    assert [queue.take().name for _ in range(3)] == ["event", "0", "1"]


def test_an_outage_is_probed_and_not_swept_and_ends_with_the_next_schedule(world):
    repos = serving(world, 15)
    world.serve(minutes=2, step_seconds=60)
    outage = world.sandbox.fail("github", "*", "", status=502, times=None)
    world.serve(minutes=40, step_seconds=120)
    world.forget_calls()
    world.serve(minutes=120, step_seconds=600)
    assert len(read_heartbeat(world.store).incidents) == MOST_NAMED + 1
    assert len({call.path for call in world.calls("github")}) <= 12
    assert health(world) == (503, ["repository_unavailable"])
    outage.end()
    world.github.webhooks.enabled = False
    issue = world.approved(repo=repos[-1])
    world.serve(minutes=32, step_seconds=120)
    assert (len(world.sessions(issue)), problems(world), health(world)) == (1, [], (200, []))


def test_many_misspelt_repositories_are_no_outage(world):
    world.configure(repositories={**{f"acme/gone{number}": {} for number in range(12)}, "acme/app": {}})
    world.serve(minutes=2, step_seconds=60)
    world.github.webhooks.enabled = False
    issue = world.approved()
    world.serve(minutes=32, step_seconds=120)
    assert world.sessions(issue) and health(world) == (200, ["repository_unavailable"])


def test_an_outage_costs_fewer_calls_a_repository_the_more_there_are():
    few, more = many.outage(12, hours=1), many.outage(36, hours=1)
    assert more.calls < 3 * few.calls and more.largest_document < 1.05 * few.largest_document

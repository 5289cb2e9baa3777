"""What the stories about parents share."""

from agent_dispatch.core.render.comment import STATUS_MARK
from tests.support.world import READY

EPIC = ("Move to the new billing API", "Use BillingClient everywhere, and keep the old invoices readable.")


def repositories(world, *names, private=False):
    """Served from now on."""
    repos = [world.add_repository(f"acme/{name}") for name in names]
    for repo in repos:
        repo.private = private
    world.configure(repositories=world.policy["repositories"] | {repo.full_name: {} for repo in repos})
    return repos


def family(world, *homes, body=EPIC[1], repo=None):
    """A parent, and a step in each of these repositories. Each step is simple enough for the automatic route."""
    poll(world, 1)
    parent = world.issue(EPIC[0], body, repo=repo)
    steps = [
        parent.open_sub_issue(f"Fix typo in docs/part{place}.md", "It says 'pakage'. See the parent.", repo=home)
        for place, home in enumerate(homes, 1)
    ]
    world.wait(seconds=10)
    return parent, steps


def approve(world, issue, by="maintainer"):
    world.wait(seconds=2)
    if READY in issue.labels:
        issue.unlabel(READY, by=by)
    world.wait(seconds=2)
    issue.label(READY, by=by)
    world.wait(seconds=2)


def poll(world, times=3):
    """The schedules alone, with no webhook and no queue."""
    served = [repo for repo in world.github.repositories.values() if world.runtime.serves(repo.full_name)]
    for _ in range(times):
        world.wait(minutes=2)
        for repo in served:
            world.reconcile(repo=repo)
            world.sweep(repo=repo)


def started(world, steps):
    """The places of those that have had a session, from 1."""
    return [place for place, step in enumerate(steps, 1) if world.sessions(step)]


def merge(world, step):
    pull = world.sessions(step)[-1].deliver()
    poll(world, 1)
    pull.merge()
    poll(world)
    return pull


def prompt(world, step):
    return world.sessions(step)[-1].text


def rows(world, parent):
    """The cells of its table, without the head."""
    lines = [line for line in world.status_comment(parent).splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]


def mentions(issue):
    ours = (each.body for each in issue.comments if each.body.startswith("<!-- agent-dispatch:"))
    return [body for body in ours if not body.startswith(STATUS_MARK)]


def under_way(world, count=3):
    parent, steps = family(world, *[world.repo] * count)
    approve(world, parent)
    poll(world)
    assert started(world, steps) == [1]
    return parent, steps


def as_app(world, *repos):
    app = world.github.apps.add()
    app.install(*repos)
    world.env |= app.env
    world.restart()

"""Beginnings that the stories of this folder share."""

from agent_dispatch.store.tables import ACTIONS
from tests.support.world import ACTIONS_LANE, JULES_LANE


def on_actions(world):
    world.configure(lanes=[ACTIONS_LANE])


def on_both(world):
    """Jules takes new work, and lane claude is there to be named."""
    world.configure(lanes=[JULES_LANE, ACTIONS_LANE])


def failed(world, **how):
    """An issue in quarantine, and the session that failed."""
    issue, session = world.started(**how)
    session.fail("The tests would not run.")
    world.reconcile(repo=issue.repo)
    world.wait(minutes=1)
    return issue, session


def asking(world, question="Which README do you mean?"):
    issue, session = world.started()
    session.ask(question)
    world.reconcile()
    world.wait(minutes=1)
    return issue, session


def say(world, issue, text, by="maintainer"):
    """A comment, and the sweep that its webhook asks for."""
    comment = issue.comment(text, by=by)
    world.sweep(issue)
    world.wait(seconds=5)
    return comment


def settle(world, rounds=3):
    """Long enough for anything that would start to start."""
    for _ in range(rounds):
        world.wait(minutes=6)
        for repository in world.policy["repositories"]:
            repo = world.repo if repository == "acme/app" else world.other
            world.sweep(repo=repo)
            world.reconcile(repo=repo)


def second_repository(world):
    world.other = world.add_repository("acme/docs")
    world.configure(repositories={"acme/app": {}, "acme/docs": {}})
    return world.other


def providers(world, issue):
    return [session.provider for session in world.sessions(issue)]


def history(world):
    actions = sorted(ACTIONS.scan(world.store), key=lambda action: action.at)
    return [(action.by, action.verb, action.subject) for action in actions]


def named(issue):
    return f"{issue.repo.full_name}#{issue.number}"

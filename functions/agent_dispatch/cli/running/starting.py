"""All that can refuse an issue, then the person's approval, then the claim and the start."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import typer

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.settings import Settings
from agent_dispatch.cli.output import confirm, say
from agent_dispatch.cli.running.opening import OWN_LANE
from agent_dispatch.cli.running.showing import quote
from agent_dispatch.lanes.errors import Refusal
from agent_dispatch.lanes.local.access import push_credentials
from agent_dispatch.lanes.local.lane import LocalLane
from agent_dispatch.operations import pausing
from agent_dispatch.operations.one_issue import NOTICE, Look, OneIssue
from agent_dispatch.runner.github import GitHub
from agent_dispatch.runner.local.order import PUSH_TOKEN


def require_answers(*, yes: bool) -> None:
    if not yes and not (sys.stdin and sys.stdin.isatty()):
        raise ConfigError(
            "There is no terminal, so you could not be asked before a push. Use one, or pass --yes to push unasked."
        )


def start(job: OneIssue, lane: LocalLane, look: Look, *, yes: bool) -> None:
    try:
        any_model = next(iter(job.lane.models.values()), None)
        say(f"Agent: {lane.ready(any_model).summary}")
        lane.check(look.repository)
    except Refusal as lack:
        raise ConfigError(str(lack)) from None
    approval = look.approval_by(login_of(job, look))
    _try_lane_again(job, approval.actor.login)
    outsiders = job.rehearse(approval)
    require_answers(yes=yes)
    for origin, text in outsiders:
        say(f"\n{origin}, with no rights in {look.repository.name}:", "bold")
        quote(text)
    if outsiders and not confirm("Give this text to the agent?", yes=yes):
        say("Nothing was started.")
        raise typer.Exit(1)
    try:
        job.claim(look)
        if look.is_served_elsewhere:
            say(f"Another dispatcher serves the repository. It gets {NOTICE.seconds} seconds to see the claim.")
            job.runtime.clock.sleep(NOTICE.total_seconds())
        with _uninterrupted():
            job.start(approval)
    except BaseException:
        job.withdraw_unless_started(approval)
        raise


def login_of(job: OneIssue, look: Look) -> str:
    """Whoever will push is the one who approves, even where an App writes the comments."""
    links = job.runtime.connections
    token = Settings(push_credentials(links, look.repository)).token(PUSH_TOKEN, "a token")
    person = GitHub(links.github.rest.base_url, look.repository.name, token).person()
    if person is None:
        raise ConfigError(f"The token that would push is no person's. Set {PUSH_TOKEN} to one of your own.")
    return str(person["login"])


def _try_lane_again(job: OneIssue, by: str) -> None:
    """Failures pause a lane so that it spends nothing unwatched. One that only `run` uses is always watched."""
    if (job.lane.name, job.lane.tiers) != (OWN_LANE.name, OWN_LANE.tiers):
        return
    plan = pausing.plan_resume(job.runtime, pausing.Scope(f"lane {job.lane.name}", account=job.lane.account))
    if any(ailment.message for ailment in plan.lanes):
        pausing.resume(job.runtime, replace(plan, pauses=[]), by)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C takes effect afterwards, so that it leaves a session that works, or none. A second one acts at once."""
    pressed = []

    def note(*_: object) -> None:
        pressed.append(True)
        signal.signal(signal.SIGINT, usual)

    usual = signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if pressed:
        raise KeyboardInterrupt

"""What the commands share that work on many repositories, as the person who runs them."""

from collections.abc import Callable
from typing import TypeVar

from agent_dispatch.base.clock import Clock
from agent_dispatch.base.errors import QuotaSpent
from agent_dispatch.cli.login import personal_auth
from agent_dispatch.cli.options import CliContext
from agent_dispatch.cli.output import tell
from agent_dispatch.core.reasons import clock_time
from agent_dispatch.github.api import GitHubApi

_MOST_WAITS = 3
_T = TypeVar("_T")


def as_a_person(cli: CliContext) -> GitHubApi:
    """The dispatcher's App may neither write files nor approve work."""
    github = cli.connect().github
    github.auth = personal_auth(cli.settings)
    return github


def patiently(clock: Clock, work: Callable[[], _T]) -> _T:
    """Waits for as long as GitHub's rate limit asks. `work` must be safe to repeat."""
    for _ in range(_MOST_WAITS):
        try:
            return work()
        except QuotaSpent as spent:
            tell(f"GitHub's rate limit is reached. Waiting until {clock_time(spent.until)}; it is safe to interrupt.")
            clock.sleep(max((spent.until - clock.now()).total_seconds(), 0))
    return work()

"""`init --pull-request`: a set-up pull request in each of many repositories."""

from collections import deque
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import typer

from agent_dispatch.base.clock import Clock
from agent_dispatch.base.errors import ConfigError, CredentialsRefused, DispatchError, QuotaSpent
from agent_dispatch.base.logs import redact
from agent_dispatch.cli.in_bulk import as_a_person, patiently
from agent_dispatch.cli.options import CliContext
from agent_dispatch.cli.output import confirm, print_json, say, tell
from agent_dispatch.github.addresses import site_url
from agent_dispatch.github.git_data import GitData
from agent_dispatch.github.reach import matching_repositories, nothing_matches
from agent_dispatch.onboarding import pull_request
from agent_dispatch.onboarding.pull_request import SetUp
from agent_dispatch.views.words import count

#: GitHub allows 500 writes an hour, of which the dispatcher may need some.
_REPOSITORIES_AN_HOUR = 440 // pull_request.WRITES
_HOUR_SECONDS = 3600


@dataclass(frozen=True)
class Outcome:
    repository: str
    state: Literal["planned", "opened", "open", "up_to_date", "left_out", "failed"]
    message: str
    url: str | None = None
    left: tuple[str, ...] = ()


def set_up_by_pull_request(cli: CliContext, repo: str | None, agent: str | None, *, yes: bool, as_json: bool) -> None:
    if repo is None:
        raise ConfigError("--pull-request needs --repo, with a repository or a pattern such as 'acme/*'.")
    pattern, github, show = cli.selection(repo), as_a_person(cli), tell if as_json else say
    found = matching_repositories(github, pattern)
    if all(listed.obstacle for listed in found):
        reasons = (f"{listed.full_name}: {listed.obstacle}" for listed in found)
        raise ConfigError("\n".join([nothing_matches(pattern), *reasons]))
    outcomes: dict[str, Outcome] = {}
    plans: dict[str, SetUp] = {}

    def note(outcome: Outcome) -> None:
        outcomes[outcome.repository] = outcome
        show(f"{outcome.repository}: {outcome.message}")

    for listed in found:
        name = listed.full_name
        if listed.obstacle:
            note(Outcome(name, "left_out", f"Left out. {listed.obstacle}"))
            continue
        try:
            plans[name] = patiently(github.clock, partial(pull_request.plan, GitData(github, listed.repository), agent))
        except DispatchError as error:
            note(_failure(name, error))
            continue
        note(_outcome_of(plans[name]))
        for line in (*plans[name].choices, *plans[name].left):
            show(f"  {line}")
    wanted = {name: planned for name, planned in plans.items() if planned.files}
    if wanted and not confirm(f"Open {count(len(wanted), 'pull request')}?", yes=yes):
        tell("Nothing was changed.")
        wanted = {}
    pace = _Pace(github.clock)
    for name, planned in wanted.items():
        pace.wait()
        try:
            note(_open(planned, agent))
        except DispatchError as error:
            note(_failure(name, error))
    left = _left(list(outcomes.values()), plans, site_url(github.rest.base_url))
    _finish(list(outcomes.values()), left, as_json=as_json)


def _outcome_of(planned: SetUp) -> Outcome:
    name, left = planned.git.repository.name, planned.left
    if planned.stage == "up_to_date":
        return Outcome(name, "up_to_date", "It is set up already.", left=left)
    if planned.stage == "open":
        return Outcome(name, "open", f"Its pull request is open: {planned.url}", planned.url, left)
    return Outcome(name, "planned", "A pull request will write:", left=left)


def _failure(name: str, error: DispatchError) -> Outcome:
    """Raises what every other repository would meet too."""
    if isinstance(error, CredentialsRefused | QuotaSpent):
        raise error
    return Outcome(name, "failed", redact(f"Not set up. {error}"))


def _open(shown: SetUp, agent: str | None) -> Outcome:
    def work() -> Outcome:
        # A person may have been slow to answer, and an earlier try may have come part of the way.
        planned = pull_request.plan(shown.git, agent)
        if not planned.files:
            return _outcome_of(planned)
        if planned.files != shown.files:
            raise ConfigError("Its files have changed since they were shown. Run this again.")
        url = pull_request.open_pull_request(planned)
        return replace(_outcome_of(planned), state="opened", message=f"Opened {url}", url=url)

    return patiently(shown.git.api.clock, work)


class _Pace:
    """Keeps to the limit of an hour. `GitHubApi` keeps to that of a minute."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._begun: deque[float] = deque(maxlen=_REPOSITORIES_AN_HOUR)

    def wait(self) -> None:
        if len(self._begun) == _REPOSITORIES_AN_HOUR:
            seconds = self._begun[0] + _HOUR_SECONDS - self._clock.monotonic()
            if seconds > 60:
                tell(f"Waiting {seconds / 60:.0f} min, to keep within GitHub's write limits. It is safe to interrupt.")
            self._clock.sleep(max(seconds, 0))
        self._begun.append(self._clock.monotonic())


def _left(outcomes: list[Outcome], plans: dict[str, SetUp], site: str) -> list[str]:
    tasks = []
    if failed := [each.repository for each in outcomes if each.state == "failed"]:
        tasks.append(f"Mend what is said above of {', '.join(failed)}, and run this again. Nothing is made twice.")
    if pulls := [each.repository for each in outcomes if each.url]:
        owner = pulls[0].partition("/")[0]
        secrets = sorted({plans[name].agent.secrets[0] for name in pulls})
        tasks += [
            f"Review and merge {count(len(pulls), 'pull request')}.",
            f"Where it is missing, add the model's key as the secret {' or '.join(secrets)}: once at "
            f"{site}/organizations/{owner}/settings/secrets/actions, or with `gh secret set` in each repository.",
            'Turn on "Allow GitHub Actions to create and approve pull requests" at '
            f"{site}/organizations/{owner}/settings/actions, or in each repository's settings.",
            "See that the dispatcher serves them, and run `agent-dispatch doctor`.",
        ]
    return tasks


def _finish(outcomes: list[Outcome], left: list[str], *, as_json: bool) -> None:
    if as_json:
        print_json({"repositories": outcomes, "left": left})
    elif left:
        say("\nLeft to do:", "bold")
        for number, task in enumerate(left, 1):
            say(f"{number}. {task}")
    raise typer.Exit(1 if any(each.state == "failed" for each in outcomes) else 0)

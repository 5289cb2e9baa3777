"""What the commands share: their options, and the way from those to a runtime."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import httpx
import typer

from agent_dispatch.base.clock import Clock
from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.settings import Settings
from agent_dispatch.bootstrap.policies import load_policies
from agent_dispatch.bootstrap.recorded_policy import kept_policies
from agent_dispatch.bootstrap.runtime import Runtime, by_folded_name, connect, open_runtime, require_lane_keys
from agent_dispatch.cli.clone import Clone
from agent_dispatch.cli.login import CliLogin, has_credentials
from agent_dispatch.cli.shared_options import From
from agent_dispatch.core.model.patterns import is_pattern
from agent_dispatch.github.addresses import api_url, repository_from, without_credentials
from agent_dispatch.lanes.port import Connections
from agent_dispatch.store.opening import open_store, store_url

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON on standard output.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Report what would happen, and write nothing anywhere.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Repo = Annotated[
    str | None,
    typer.Option(
        "--repo", metavar="OWNER/NAME", help="Or its URL. Default: GITHUB_REPOSITORY, the policy's, or the clone's."
    ),
]
Only = Annotated[
    str | None, typer.Option("--repo", metavar="OWNER/NAME", help="Only this repository, or those that match OWNER/*.")
]
PolicyFile = Annotated[
    Path | None,
    typer.Option("--policy", help="The dispatch policy, or `default`. Default: AGENT_DISPATCH_POLICY, or the shipped."),
]
RoutingFile = Annotated[
    Path | None, typer.Option("--routing", help="The routing policy. Default: AGENT_DISPATCH_ROUTING, or the shipped.")
]


@dataclass(frozen=True)
class CliContext:
    """All that a command reaches beyond its arguments. It is the context's `obj`."""

    environment: Mapping[str, str] = field(default_factory=lambda: os.environ)
    client: httpx.Client | None = None
    clock: Clock | None = None
    #: Where the command runs. Without it, no clone is looked for.
    folder: Path | None = None

    @property
    def settings(self) -> Settings:
        return Settings(self.environment)

    def connect(self) -> Connections:
        connections, login = connect(self.settings, self.client, self.clock), CliLogin(self.settings)
        if not has_credentials(self.settings):
            connections.github.auth = login
        return replace(connections, login=login, folder=self.folder)

    def clone(self) -> Clone | None:
        return Clone.around(self.folder, self.environment) if self.folder else None

    def repository(self, text: str) -> str:
        """OWNER/NAME, from that or from a URL."""
        return repository_from(text, self.settings)

    def selection(self, text: str) -> str:
        """A pattern, or else a repository."""
        return next(iter(by_folded_name([text]).values())) if is_pattern(text) else self.repository(text)

    def remote(self) -> str | None:
        """The repository of the clone that the command runs in."""
        clone = self.clone()
        return clone.repository(api_url(self.settings)) if clone else None

    def runtime(self, repositories: Sequence[str] = (), *, dry_run: bool = False) -> Runtime:
        """Serves the policy's repositories and those given, or else GITHUB_REPOSITORY."""
        return open_runtime(self.connect(), self.named(repositories), dry_run=dry_run)

    def runtime_in_force(self, *, dry_run: bool = False) -> Runtime:
        """For `status` and `pause`, which must work while `serve` refuses a change to the policy."""
        try:
            return self.runtime(dry_run=dry_run)
        except ConfigError:
            kept = kept_policies(open_store(store_url(self.settings), read_only=True), self.settings)
            if kept is None:
                raise
            return open_runtime(self.connect(), self.named([]), dry_run=dry_run, policies=kept)

    def named(self, repositories: Sequence[str]) -> list[str]:
        return [self.selection(text) for text in repositories or filter(None, [self.settings.get("GITHUB_REPOSITORY")])]

    def named_or_cloned(self, repositories: Sequence[str]) -> list[str]:
        """For a command that needs a repository: the clone's, when neither `named` nor the policy has one."""
        named = self.named(repositories)
        if named or load_policies(self.settings).dispatch.repositories:
            return named
        return list(filter(None, [self.remote()]))

    def asked_for(self, runtime: Runtime, repo: str | None) -> list[str]:
        """The names and patterns that a command with `--repo` works on."""
        names = self.named([] if repo is None else [repo]) or runtime.asked_for
        if not names:
            raise ConfigError(
                'No repository is named. Pass --repo OWNER/NAME, run this in its clone, or add "repositories" to the '
                "policy."
            )
        return names


def cli_context(context: typer.Context, policy: PolicyFile = None, routing: RoutingFile = None) -> CliContext:
    given: CliContext = context.obj
    files = {"AGENT_DISPATCH_POLICY": policy, "AGENT_DISPATCH_ROUTING": routing}
    return replace(given, environment={**given.environment, **{k: str(path) for k, path in files.items() if path}})


#: Gives a command `--policy` and `--routing`.
GivenContext = Annotated[CliContext, From(cli_context)]


def issue_reference(text: str) -> tuple[str, int]:
    """From `OWNER/REPO#N`, or from the issue's address."""
    match = re.fullmatch(
        r"(?:https?://[^/]+/)?([^/\s#]+/[^/\s#]+)(?:#|/issues/)([0-9]{1,10})/?(?:[#?].*)?", text.strip()
    )
    if match is None:
        raise ConfigError(f"{without_credentials(text)!r} is not an issue; write it as OWNER/REPO#N.")
    return match[1], int(match[2])


def require_credentials(runtime: Runtime) -> None:
    """Finds a missing key before anything is changed. It makes no request."""
    runtime.github.auth.require()
    require_lane_keys(runtime)

"""`sweep` and `reconcile`: one run of each, by hand."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from agent_dispatch.base.errors import ConfigError, DispatchError, QuotaSpent
from agent_dispatch.bootstrap.recorded_policy import record_in_force, require_same_kind
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.cli.events import pretended, print_events
from agent_dispatch.cli.options import (
    AsJson,
    DryRun,
    GivenContext,
    Repo,
    Yes,
    require_credentials,
)
from agent_dispatch.cli.output import confirm, print_json, print_table, say, tell
from agent_dispatch.controller import heartbeat, notifications
from agent_dispatch.controller.context import FILL, operating
from agent_dispatch.controller.discovery import expand
from agent_dispatch.controller.events import Event, Report
from agent_dispatch.controller.lease import when_free
from agent_dispatch.core.model.patterns import is_pattern
from agent_dispatch.hosts.local import HANDLERS
from agent_dispatch.operations.scope import known_repository
from agent_dispatch.queue.request import Function, Job, Request
from agent_dispatch.sweep import backfill as older_issues

_IDLE: dict[Function, str] = {
    "sweep": "Nothing changed, and no issue is queued. `agent-dispatch explain OWNER/REPO#N` says why one is not.",
    "reconcile": "No attempt has changed.",
}


def sweep(
    cli: GivenContext,
    repo: Repo = None,
    issue: Annotated[
        int | None, typer.Option(min=1, help="Consider this issue, and what else has changed, not the whole queue.")
    ] = None,
    bootstrap_labels: Annotated[bool, typer.Option("--bootstrap-labels", help="Create missing labels.")] = False,
    backfill: Annotated[
        bool, typer.Option("--backfill", help="Also take issues from before the first run or an upgrade. Asks first.")
    ] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Read the issues that changed, and start those that CI, reviewers and a lane have room for."""
    runtime = cli.runtime(cli.named_or_cloned([] if repo is None else [repo]), dry_run=dry_run)
    require_same_kind(runtime)
    asked = cli.asked_for(runtime, repo)
    if issue is not None and (len(asked) > 1 or is_pattern(asked[0])):
        raise ConfigError("--issue needs one repository. Add --repo OWNER/NAME.")
    require_credentials(runtime)
    names, report = _expanded(runtime, asked)
    if backfill and not _backfill(runtime, names, yes=yes or dry_run, as_json=as_json):
        return
    record_in_force(runtime)
    request = Request(
        issue_number=issue, fill_capacity=issue is None, bootstrap_labels=bootstrap_labels, scheduled=True
    )
    _run(runtime, "sweep", request, names, report, as_json)


def reconcile(cli: GivenContext, repo: Repo = None, dry_run: DryRun = False, as_json: AsJson = False) -> None:
    """Follow every attempt, and repair labels and comments. It starts nothing."""
    runtime = cli.runtime(cli.named_or_cloned([] if repo is None else [repo]), dry_run=dry_run)
    asked = cli.asked_for(runtime, repo)
    require_credentials(runtime)
    names, report = _expanded(runtime, asked)
    heartbeat.reconciled(runtime, of_all=True)
    _run(runtime, "reconcile", replace(FILL, job=Job.FOLLOW_ALL), names, report, as_json)


def _expanded(runtime: Runtime, asked: list[str]) -> tuple[list[str], Report]:
    report = Report()
    found, failures = expand(runtime, asked)
    for pattern, error in failures.items():
        report.add(Event("error", pattern, str(error)))
    return [repository.name for repository in found], report


def _run(
    runtime: Runtime, function: Function, request: Request, names: list[str], report: Report, as_json: bool
) -> None:
    try:
        _run_each(runtime, function, request, names, report, as_json)
    finally:  # No task runs after a command, so it sends what is due itself, and last.
        with suppress(DispatchError):
            notifications.deliver(runtime)


def _run_each(
    runtime: Runtime, function: Function, request: Request, names: list[str], report: Report, as_json: bool
) -> None:
    for name in names:
        try:
            when_free(runtime, partial(HANDLERS[function], runtime, replace(request, repository=name), report))
        except DispatchError as error:
            nothing_else_to_show = len(names) == 1 and not report.events
            if nothing_else_to_show and (isinstance(error, ConfigError) or not as_json):
                raise
            report.add(Event("error", name, str(error)))
    events = list(map(pretended, report.events)) if runtime.dry_run else report.events
    if as_json:
        print_json({"dry_run": runtime.dry_run, "events": events})
    elif events:
        print_events(events)
    else:
        say(_IDLE[function])
        if function == "sweep" and any(_leaves_older_issues(runtime, name) for name in names):
            say("Issues older than the first run are left alone. `sweep --backfill --dry-run` shows which would start.")
    if runtime.dry_run:
        tell("This was a dry run: nothing was written.")
    raise typer.Exit(1 if report.needs_look else 0)


def _leaves_older_issues(runtime: Runtime, name: str) -> bool:
    known = known_repository(runtime, name)
    return runtime.policies.for_repository(name).automatic_scope == "new" and not (known and known.scope.backfilled)


def _backfill(runtime: Runtime, names: list[str], *, yes: bool, as_json: bool) -> bool:
    """Shows what taking the older issues would do, and takes them if that is accepted."""
    looking = runtime.rehearsal()
    proposals: list[older_issues.Proposal] = []
    try:
        for name in names:
            with operating(looking, name, Report()) as ctx:
                proposals += older_issues.preview(ctx)
    except QuotaSpent as spent:
        tell(f"{spent} Run the backfill again then.")
        return False
    rows = [
        (
            f"{p.repository}#{p.issue}",
            p.tier,
            " ".join([*(f"+{x}" for x in p.add), *(f"-{x}" for x in p.remove)]),
            p.title,
        )
        for p in proposals
    ]
    if rows:
        print_table(("Issue", "Tier", "Labels", "Title"), rows, stderr=as_json)
    tell(f"{len(rows)} older issue(s) would be labelled. Those that become eligible start like any other.")
    if not confirm("Take the older issues?", yes=yes):
        tell("Nothing was changed.")
        return False
    for name in names:
        with operating(runtime, name, Report()) as ctx:
            older_issues.accept(ctx)
    return True

"""`retry`, `cancel`, `pause`, `resume` and `retire`."""

import getpass
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

import typer

from agent_dispatch.base.errors import ConfigError, DispatchError
from agent_dispatch.base.logs import printable
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.cli.options import (
    AsJson,
    CliContext,
    DryRun,
    GivenContext,
    Yes,
    issue_reference,
)
from agent_dispatch.cli.output import confirm, print_json, print_table, say, tell
from agent_dispatch.cli.times import moment
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.issue.record import Command
from agent_dispatch.core.model.patterns import is_pattern
from agent_dispatch.core.reasons import clock_time
from agent_dispatch.operations import pausing, retry_cancel, scope
from agent_dispatch.operations.backup import require_whole
from agent_dispatch.operations.retiring import Entry, Retirement
from agent_dispatch.store.tables import is_retired

By = Annotated[str | None, typer.Option(metavar="NAME", help="Who is recorded as doing it. Default: your user name.")]
Issues = Annotated[str | None, typer.Argument(metavar="OWNER/REPO[#N]|LANE", help="An issue, a repository or a lane.")]
Everywhere = Annotated[bool, typer.Option("--all", help="Every repository and lane, in place of a target.")]
Place = Annotated[
    str | None, typer.Argument(metavar="OWNER/REPO|LANE", help="A repository, OWNER/*, or a lane. Default: everything.")
]
_UNCHANGED = "Nothing was changed."
_NOTHING = {"retry": "No issue there needs attention.", "cancel": "No session there is running."}


def _one_line(text: str, option: str, limit: int) -> str:
    text = " ".join(printable(text).split())
    if len(text) > limit:
        raise ConfigError(f"{option} takes at most {limit} characters.")
    return text


def operator_name(by: str | None) -> str:
    try:
        name = _one_line(getpass.getuser() if by is None else by, "--by", 100)
    except (OSError, KeyError):  # A container's user may have no name.
        name = ""
    if not name:
        raise ConfigError("Say who you are with --by NAME.")
    return name


def _runtime(cli: CliContext, repositories: Sequence[str] = (), *, dry_run: bool = False) -> Runtime:
    runtime = cli.runtime(repositories, dry_run=dry_run)
    require_whole(runtime.store)
    return runtime


def _names_issue(target: str) -> bool:
    return "#" in target or "/issues/" in target


def _named(cli: CliContext, target: str | None) -> str | None:
    """A repository's URL becomes its name."""
    return cli.repository(target) if target and "/" in target and not _names_issue(target) else target


def retry(
    cli: GivenContext,
    target: Issues = None,
    everywhere: Everywhere = False,
    lane: Annotated[str | None, typer.Option("--lane", metavar="LANE", help="The lane for the new attempt.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Even if an earlier session may be alive.")] = False,
    by: By = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """End an issue's attempt and queue it again. In bulk: the issues that need attention."""
    runtime = _runtime(cli)
    destination = "" if lane is None else _open_lane(runtime, lane)
    command = Command("retry", operator_name(by), runtime.clock.now(), destination, force)
    _steer(runtime, _named(cli, target), command, everywhere=everywhere, yes=yes, as_json=as_json)


def cancel(
    cli: GivenContext,
    target: Issues = None,
    everywhere: Everywhere = False,
    by: By = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Stop an issue's session, where its lane can. In bulk: the live sessions that have not delivered."""
    runtime = _runtime(cli)
    command = Command("cancel", operator_name(by), runtime.clock.now())
    _steer(runtime, _named(cli, target), command, everywhere=everywhere, yes=yes, as_json=as_json)


def _open_lane(runtime: Runtime, name: str) -> str:
    policy = runtime.policies.dispatch
    lane = policy.lane_named(name.strip())
    if lane is None:
        raise scope.no_such_lane(name, policy)
    if is_retired(runtime.store, lane.account):
        raise ConfigError(f"Lane {lane.name} is retired. Name another.")
    return lane.name


def _steer(
    runtime: Runtime, target: str | None, command: Command, *, everywhere: bool, yes: bool, as_json: bool
) -> None:
    if everywhere == (target is not None):
        raise ConfigError("Name one issue (OWNER/REPO#N), repository (OWNER/REPO) or lane, or else pass --all.")
    runtime.github.auth.require()
    if target and _names_issue(target):
        targets = [retry_cancel.Target(*issue_reference(target))]
    else:
        targets = _chosen_in_bulk(runtime, target, command, yes=yes)
    results = _carry_out(runtime, targets, command, as_json=as_json)
    if as_json:
        print_json({"results": results})
    raise typer.Exit(1 if any(result.outcome in ("refused", "failed") for result in results) else 0)


def _carry_out(
    runtime: Runtime, targets: list[retry_cancel.Target], command: Command, *, as_json: bool
) -> list[retry_cancel.RequestResult]:
    results = []
    for result in retry_cancel.carry_out(runtime, targets, command):
        results.append(result)
        if not as_json:
            say(f"{result.repository}#{result.issue}: {result.outcome}. {result.message}")
    return results


def _list_targets(targets: list[retry_cancel.Target]) -> None:
    rows = (
        (f"{t.repository}#{t.issue}", claim.lane and claim.lane.name, claim.why.reason, t.shown.title)
        for t in targets
        if t.shown and (claim := t.shown.current_attempt)
    )
    print_table(("Issue", "Lane", "Reason", "Title"), rows, stderr=True)


def _chosen_in_bulk(runtime: Runtime, target: str | None, command: Command, *, yes: bool) -> list[retry_cancel.Target]:
    repository = target if target and "/" in target else None
    if repository and scope.known_repository(runtime, repository) is None:
        raise ConfigError(f"The store knows no repository {repository}. Check the name, and AGENT_DISPATCH_STORE.")
    lane = None if target is None or repository else scope.find_lane(runtime, target)
    targets = retry_cancel.select(runtime, command.verb, repository, lane)
    if not targets:
        tell(_NOTHING[command.verb])
        return []
    _list_targets(targets)
    if command.force:
        tell("With --force, a session that is still alive means two agents, two bills and two pull requests.")
    if confirm(f"{command.verb.capitalize()} {len(targets)} issue(s)?", yes=yes):
        return targets
    tell(_UNCHANGED)
    return []


def _scope(cli: CliContext, runtime: Runtime, target: str | None) -> pausing.Scope:
    if target is None:
        return pausing.Scope()
    if _names_issue(target):
        raise ConfigError("One issue cannot be paused or resumed. A veto label keeps it from starting.")
    if "/" in target:
        return pausing.of_repository(runtime, cli.selection(target))
    return pausing.of_lane(runtime, scope.find_lane(runtime, target))


def pause(
    cli: GivenContext,
    target: Place = None,
    note: Annotated[str, typer.Option(help="Why, for whoever wonders.")] = "",
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="When it ends by itself: a date, a time, or a length such as 2h.")
    ] = None,
    by: By = None,
    # It never asks, and must not fail in an emergency for being told not to.
    yes: Annotated[bool, typer.Option("--yes", "-y", hidden=True)] = False,
    as_json: AsJson = False,
) -> None:
    """Start nothing new until `resume`, or until a time. Attempts under way go on.

    Other lanes take a paused lane's work, and lanes on one account are paused together. A pattern also pauses
    repositories that are added later, and resuming one repository leaves that pause in place.
    """
    runtime = cli.runtime_in_force()
    require_whole(runtime.store)
    now, note = runtime.clock.now(), _one_line(note, "--note", 500)
    end = None if until is None else moment(until, "--until", now, ahead=True)
    if end and end <= now:
        raise ConfigError(f"--until is not in the future, so nothing was paused. It is now {clock_time(now)}.")
    paused = pausing.pause(runtime, _scope(cli, runtime, target), operator_name(by), note, end)
    if as_json:
        print_json({"paused": paused})
    else:
        how_long = f" until {clock_time(end)}" if end else ""
        say(f"Paused {paused.subject}{how_long}. Attempts under way go on; `agent-dispatch resume` ends the pause.")
    if not scope.known_repositories(runtime):
        # Another shell easily lacks the dispatcher's setting, and a pause that holds nothing must not reassure.
        tell("No sweep is in this store yet. If a dispatcher is running, set AGENT_DISPATCH_STORE to its store.")
    elif is_pattern(paused.subject) and not any(x.is_among(paused.subject) for x in scope.known_repositories(runtime)):
        tell(f"{paused.subject} matches no repository in this store yet. Check its spelling.")


def resume(cli: GivenContext, target: Place = None, by: By = None, yes: Yes = False, as_json: AsJson = False) -> None:
    """End pauses, the automatic ones of lanes too. Offers to queue again the issues that a lane's fault cost."""
    runtime, who = _runtime(cli), operator_name(by)
    plan = pausing.plan_resume(runtime, _scope(cli, runtime, target))
    lost = [retry_cancel.Target(r.repository, r.number, r) for r in pausing.lost_issues(runtime, plan.scope)]
    rows = [(p.subject, f"{p.by} paused it at {clock_time(p.at)}. {p.note}") for p in plan.pauses]
    for ailment in plan.lanes:
        where = f" in {ailment.repository}" if ailment.repository else ""
        rows.append((f"lane {ailment.lane}{where}", ailment.message or f"{ailment.strikes} failure(s) in a row."))
    if rows:
        print_table(("Resuming", "Detail"), rows, stderr=True)
    several = len(plan.pauses) + sum(ailment.message is not None for ailment in plan.lanes) > 1
    going = bool(rows) and confirm("End all of these?", yes=yes or not several)
    if going:
        pausing.resume(runtime, plan, who)
    if going and not as_json:
        say(f"Resumed {plan.scope.subject}. Work starts with the next sweep.")
    elif not as_json:
        say(_UNCHANGED if rows else f"There is no pause of {plan.scope.subject} to end.")
    requeued = _requeue(runtime, lost, who, yes=yes, as_json=as_json) if lost and (going or not rows) else []
    if as_json:
        ended = {"pauses": plan.pauses, "lanes": plan.lanes} if going else {"pauses": [], "lanes": []}
        still_paused = plan.remaining if going else [*plan.pauses, *plan.remaining]
        return print_json({"ended": ended, "still_paused": still_paused, "requeued": requeued})
    for paused in plan.remaining:
        say(f"Still paused: {paused.subject}, by {paused.by} at {clock_time(paused.at)}.")
    return None


def _requeue(
    runtime: Runtime, lost: list[retry_cancel.Target], by: str, *, yes: bool, as_json: bool
) -> list[retry_cancel.RequestResult]:
    """An offer: with nobody to answer it, or no access to GitHub, the pause has ended all the same."""
    _list_targets(lost)
    with suppress(ConfigError):
        runtime.github.auth.require()
        if confirm(f"{len(lost)} issue(s) failed while their lane was at fault. Queue them again?", yes=yes):
            return _carry_out(runtime, lost, Command("retry", by, runtime.clock.now()), as_json=as_json)
    tell("These issues still need attention. To queue one again, run `agent-dispatch retry OWNER/REPO#N`.")
    return []


def retire(
    cli: GivenContext,
    lane: Annotated[str, typer.Argument(metavar="LANE", help="It need not be in the policy any more.")],
    repo: Annotated[
        list[str] | None,
        typer.Option(metavar="OWNER/NAME", help="Beside those that the policy or the store knows. Repeat for more."),
    ] = None,
    dry_run: DryRun = False,
    by: By = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Leave a lane for good: keep its pull requests in review, and return its other issues to the queue.

    It exits 1 if an issue must wait, because it has just started, its session will not stop or it cannot be read. Run
    it again to finish, and also after you rename labels. A session that Jules's own label started cannot be found.
    """
    runtime, who = _runtime(cli, repo or [], dry_run=dry_run), operator_name(by)
    ref = scope.find_lane(runtime, lane)
    retirement = Retirement(runtime, ref)
    if not retirement.repositories:
        raise ConfigError('No repository is named. Pass --repo OWNER/NAME, or add "repositories" to the policy.')
    runtime.github.auth.require()
    entries = retirement.plan()
    _show_entries(entries, stderr=as_json or not dry_run)
    _advise(runtime, ref, retirement, entries)
    retired = not dry_run and confirm(f"Retire lane {ref.name}? This cannot be undone.", yes=yes)
    if retired:
        try:
            entries = list(retirement.carry_out(entries, who))
        except DispatchError as error:
            raise DispatchError(f"{error} Run `agent-dispatch retire {ref.name}` again to finish.") from None
    left = sum(entry.step.outcome == "wait" for entry in entries)
    if as_json:
        print_json({"lane": ref.name, "dry_run": dry_run, "retired": retired, "issues": list(map(_flat, entries))})
    elif retired:
        _show_entries(entries, stderr=False)
        say(f"Lane {ref.name} is retired.")
    if not retired:
        tell("This was a dry run: nothing was written." if dry_run else _UNCHANGED)
    elif left:
        raise DispatchError(f"{left} item(s) still wait. Run `agent-dispatch retire {ref.name}` again to finish.")


def _flat(entry: Entry) -> dict[str, Any]:
    return {"repository": entry.repository, "issue": entry.issue, **vars(entry.step)}


def _show_entries(entries: Sequence[Entry], *, stderr: bool) -> None:
    rows = []
    for entry in entries:
        step = entry.step
        labels = " ".join([*(f"+{name}" for name in step.add), *(f"-{name}" for name in step.remove)])
        extras = (
            labels and f"Labels: {labels}.",
            f"Cancel: session {', '.join(step.cancel)}." if step.cancel else None,
            step.risk and f"RISK: {step.risk}",
        )
        subject = entry.repository + (f"#{entry.issue}" if entry.issue else "")
        rows.append((subject, step.outcome, " ".join([step.message, *filter(None, extras)])))
    if rows:
        print_table(("Issue", "Outcome", "Detail"), rows, stderr=stderr)


def _advise(runtime: Runtime, ref: LaneRef, retirement: Retirement, entries: Sequence[Entry]) -> None:
    if not entries:
        tell(f"Lane {ref.name} has no issue in {', '.join(retirement.repositories)}.")
    for problem in retirement.problems:
        tell(f"Lane {ref.name} cannot be read. {problem}")
    if risky := sum(entry.step.risk is not None for entry in entries):
        tell(f"{risky} issue(s) may start again beside a live session: two agents, two bills and two pull requests.")
    if names := scope.lanes_on(runtime, ref):
        tell(
            f"The policy still has this account as {' and '.join(names)}, so work that only it takes will wait. "
            "Give the policy another lane. If you change labels too, run this command again afterwards."
        )

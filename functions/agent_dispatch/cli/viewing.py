"""`explain`, `status` and `report`. They change nothing, and do not create a store that is missing."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.files import head_of, write_whole
from agent_dispatch.cli.options import AsJson, GivenContext, Only, issue_reference
from agent_dispatch.cli.output import print_json, print_table, say, tell
from agent_dispatch.cli.parents import ParentName, given_parent, print_parent, print_parents
from agent_dispatch.core.reasons import Reason, clock_time
from agent_dispatch.core.render.blockers import HEADING
from agent_dispatch.store.tables import HISTORY_KEPT
from agent_dispatch.views import explain as explaining
from agent_dispatch.views import page, words
from agent_dispatch.views import stats as measuring
from agent_dispatch.views import status as surveying
from agent_dispatch.views.archive import Archive
from agent_dispatch.views.issues import IssueView
from agent_dispatch.views.parents import parent_view

Days = Annotated[int, typer.Option(min=1, max=HISTORY_KEPT.days, help="Cover the attempts begun in this many days.")]
_QUEUE_SHOWN = 10
_REPOSITORIES_SHOWN = 10
_NOTE_SHOWN = 200


def explain(
    cli: GivenContext,
    issue: Annotated[str, typer.Argument(metavar="OWNER/REPO#N", help="The issue, or its address.")],
    as_json: AsJson = False,
) -> None:
    """Say why an issue is or is not running, and what would change that."""
    repository, number = issue_reference(issue)
    found = explaining.explain(cli.runtime(dry_run=True), repository, number)
    if as_json:
        return print_json(found)
    say(f"{_name(found)} {found.title}".strip(), "bold")
    say(f"{found.state} ({found.reason}): {found.message}")
    if found.blockers:
        say("\n  - ".join([f"{HEADING}:", *found.blocker_lines]))
    for line in (found.note or "").splitlines():
        say(f"  > {line}")
    facts = [
        ("Lane", found.lane),
        ("Session", found.session_url),
        *(("Pull request", f"{pull.url} ({pull.state})") for pull in found.pull_requests),
        ("Proof", found.proof and "\n  > ".join([found.proof.message, *found.proof.details])),
        *(tuple(line.split(": ", 1)) for line in found.rounds),
        ("Cost", found.cost),
        ("Since", found.since and clock_time(found.since)),
        ("Until", found.until and clock_time(found.until)),
        ("Next", found.next),
        *(("Note", remark) for remark in (*found.review_notes, *found.remarks)),
    ]
    for label, text in facts:
        if text:
            say(f"{label}: {text}")
    return None


def status(cli: GivenContext, parent: ParentName = None, repo: Only = None, as_json: AsJson = False) -> None:
    """Show what needs attention, and every budget, lane and queue. Needs only the store."""
    runtime = cli.runtime_in_force(dry_run=True)
    if parent is not None:
        view = parent_view(runtime, given_parent(runtime, parent, repo))
        return print_json(view) if as_json else print_parent(view)
    found = surveying.status(runtime, repo and cli.selection(repo))
    if as_json:
        return print_json(found)
    _print_attention(found)
    print_parents(found.parents)
    _print_budgets(found)
    _print_limits(found)
    _print_work(found)
    for remark in found.remarks:
        say(f"\nNote: {remark}")
    return None


def _name(issue: IssueView) -> str:
    return f"{issue.repository}#{issue.number}"


def _print_attention(found: surveying.Status) -> None:
    if found.last_sweep:
        say(f"Last good sweep: {clock_time(found.last_sweep)}, {words.age(found.last_sweep, found.at)} ago.")
    else:
        say("No sweep has finished yet.", "yellow")
    if found.problems or found.attention:
        say("Needs attention", "bold")
    elif found.working:
        say("Nothing needs attention.", "bold")
    for problem in found.problems:
        say(f"{problem.subject} ({problem.reason})", "yellow")
        say(f"  {problem.message} {problem.next or ''}".rstrip())
    for issue in found.attention:
        waited = f", for {words.age(issue.since, found.at)}" if issue.since else ""
        say(f"{_name(issue)} {issue.title} ({issue.reason}{waited})", "yellow")
        say(f"  {issue.message} {issue.next or ''}".rstrip())
        if note := " ".join((issue.note or "").split()):
            say(f"  > {note[:_NOTE_SHOWN]}{'...' if len(note) > _NOTE_SHOWN else ''}")


def _print_budgets(found: surveying.Status) -> None:
    say()
    print_table(
        ("Lane", "Sessions", "Starts, 24 h", "Spend, 24 h", "State"),
        [
            (
                lane.name,
                words.budget(lane.sessions),
                words.lane_starts(lane),
                words.lane_spend(lane),
                lane.closed.reason if lane.closed else "open",
            )
            for lane in found.lanes
        ],
    )
    _print_repositories(found.repositories)
    full = [(f"Lane {lane.name}", lane.filled_by) for lane in found.lanes]
    full += [(f"The review budget of {each.name}", each.filled_by) for each in found.repositories]
    if lines := [f"{name} is filled by {', '.join(map(str, holders))}." for name, holders in full if holders]:
        say("\n" + "\n".join(lines))


def _print_repositories(repositories: Sequence[surveying.RepositoryStatus]) -> None:
    """Among many, the idle are only counted, or they would push what needs attention off the screen."""
    shown = [each for each in repositories if len(repositories) <= _REPOSITORIES_SHOWN or not each.is_idle]
    if repositories:
        say()
    if shown:
        print_table(
            ("Repository", "Review slots", "Queued", "Held up by"),
            [(each.name, words.budget(each.review), each.queued, each.held_up_by) for each in shown],
        )
    if len(shown) < len(repositories):
        say(f"Nothing is queued or under way in {len(repositories) - len(shown)} of {len(repositories)} repositories.")


def _print_limits(found: surveying.Status) -> None:
    """Those that only some policies set."""
    rows = [(f"Lane {lane.name}", None, words.month(lane.month)) for lane in found.lanes if lane.month] + [
        (each.name, each.starts and words.budget(each.starts), "; ".join(map(words.month, each.month)))
        for each in found.repositories
        if each.starts or each.month
    ]
    if rows:
        say()
        print_table(("Budget", "Starts, 24 h", "Spend, this month"), rows)


def _state(issue: IssueView, found: surveying.Status) -> str:
    state = "session queued" if issue.session_queued else issue.state
    waits_for = issue.reason if issue.state == "in_review" else state
    return (
        "no longer served" if issue.reason is Reason.NOT_SERVED else f"{waits_for}, {words.age(issue.since, found.at)}"
    )


def _print_work(found: surveying.Status) -> None:
    if under_way := [issue for each in found.repositories for issue in each.under_way]:
        say()
        rows = [(_name(i), _state(i, found), i.lane, i.cost, i.title) for i in under_way]
        print_table(("Under way", "State", "Lane", "Cost", "Title"), rows)
        for issue in under_way:
            proof = [f"Proof: {issue.proof.message}", *issue.proof.details] if issue.proof else []
            now = [f"Now: {issue.activity}"] if issue.activity else []
            for line in (*now, *issue.blocker_lines, *issue.review_notes, *proof, *issue.rounds):
                say(f"{_name(issue)}: {line}")
    steps = {(step.repository, step.number) for parent in found.parents for step in parent.steps}
    for each in found.repositories:
        if each.queued == 1 and any((issue.repository, issue.number) in steps for issue in each.queue):
            continue  # Its parent counts it, and the repository's line says what it waits for.
        if shown := each.queue[:_QUEUE_SHOWN]:
            say()
            queue = [(f"{i.place}. {_name(i)}", words.age(i.since, found.at), i.reason, i.title) for i in shown]
            print_table(("Queue", "Waited", "Reason", "Title"), queue)
        if each.queued > len(shown):
            say(f"And {each.queued - len(shown)} more.")
    if found.held_back_total:
        say(f"\n{found.held_back_total} issue(s) are kept out of the queue. `report` and `--json` list them.")


def _save_page(path: Path, content: bytes) -> None:
    if path.exists() and not path.is_file():  # Such as a pipe, which holds nothing to lose.
        path.write_bytes(content)
        return
    if (head := head_of(path)) and not page.begins_a_page(head):
        raise ConfigError(f"{path} exists and is not a report, so it was left as it is. Choose another --out.")
    write_whole(path.resolve(), content)


def report(
    cli: GivenContext,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the page; - is standard output.")],
    days: Days = measuring.DAYS,
    as_json: AsJson = False,
) -> None:
    """Write status and stats as one self-contained HTML page. Needs only the store."""
    to_output = str(out) == "-"
    if to_output and as_json:
        raise ConfigError("--json and --out - both want standard output. Give --out a file.")
    content = page.page(cli.runtime_in_force(dry_run=True), Archive(days)).encode()
    if to_output:
        sys.stdout.buffer.write(content)
        return
    try:
        _save_page(out.expanduser(), content)
    except OSError as error:
        raise ConfigError(f"Cannot write {out} ({error.strerror}). Choose another --out.") from None
    if as_json:
        print_json({"out": str(out), "bytes": len(content)})
    else:
        tell(f"Wrote {out}.")

"""`sources` and `sessions ...`: an agent's sessions, by hand."""

import sys
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.logs import printable
from agent_dispatch.base.settings import read_text
from agent_dispatch.cli import session_text as text
from agent_dispatch.cli.options import AsJson, CliContext, PolicyFile, Yes, cli_context
from agent_dispatch.cli.output import confirm, console, print_json, say, tell
from agent_dispatch.cli.shared_options import From, with_shared_options
from agent_dispatch.github.addresses import parse_address
from agent_dispatch.toolbox import creating, steering
from agent_dispatch.toolbox.backend import ArchiveFilter, CreateRequest, SessionBackend
from agent_dispatch.toolbox.export import export as export_all
from agent_dispatch.toolbox.opening import ABOUT_THE_DEFAULT, Toolbox
from agent_dispatch.toolbox.patches import piece
from agent_dispatch.toolbox.results import Result, SourceList, Waited
from agent_dispatch.toolbox.session_state import report_of
from agent_dispatch.toolbox.waiting import follow, wait_polling, watch_polling

R = TypeVar("R", bound=Result)
Id = Annotated[str, typer.Argument(metavar="ID", help="123, sessions/123 or the session's URL.")]
LaneName = Annotated[
    str | None, typer.Option("--lane", metavar="NAME", help=f"A lane of the policy, or a provider. {ABOUT_THE_DEFAULT}")
]
Place = Annotated[
    str | None,
    typer.Option("--repo", metavar="OWNER/NAME", help="For a lane that keeps its sessions by repository."),
]
#: Where there is no terminal for a bar, a line for this many sessions.
_PROGRESS_STEP = 25

sessions = typer.Typer(no_args_is_help=True, help="Start, read, steer and export an agent's sessions by hand.")


class _CommandToolbox(Toolbox):
    """Takes a repository's URL, and the clone's repository for a lane that cannot do without one."""

    def __init__(self, cli: CliContext) -> None:
        super().__init__(cli.connect())
        self._cli = cli

    def backend(self, lane: str | None = None, source: str | None = None) -> SessionBackend:
        if source and (parse_address(source) or "@" in source):
            source = self._cli.repository(source)
        backend = super().backend(lane, source)
        if backend.repository is None and backend.lane.capabilities.lists_per_repository:
            return super().backend(lane, self._cli.remote())
        return backend


def _backend(
    context: typer.Context, lane: LaneName = None, policy: PolicyFile = None
) -> Callable[[str | None], SessionBackend]:
    return partial(_CommandToolbox(cli_context(context, policy)).backend, lane)


def _listing(
    context: typer.Context, lane: LaneName = None, repo: Place = None, policy: PolicyFile = None
) -> SessionBackend:
    backend = _backend(context, lane, policy)(repo)
    if repo and not backend.lane.capabilities.lists_per_repository:
        tell(f"{backend.title} lists the sessions of the whole account, so --repo does not narrow this.")
    return backend


def _session(
    context: typer.Context, session: Id, lane: LaneName = None, repo: Place = None, policy: PolicyFile = None
) -> tuple[SessionBackend, str]:
    return _CommandToolbox(cli_context(context, policy)).session(session, lane, repo)


def _account_session(
    context: typer.Context, session: Id, lane: LaneName = None, policy: PolicyFile = None
) -> tuple[SessionBackend, str]:
    return _session(context, session, lane, None, policy)


BackendFor = Annotated[Callable[[str | None], SessionBackend], From(_backend)]
Listing = Annotated[SessionBackend, From(_listing)]
Target = Annotated[tuple[SessionBackend, str], From(_session)]
#: With no `--repo`, for what only a lane that keeps its sessions by account can do.
AccountTarget = Annotated[tuple[SessionBackend, str], From(_account_session)]


def _command(command: Callable[..., None]) -> Callable[..., None]:
    return sessions.command(command.__name__.rstrip("_"))(with_shared_options(command))


def _print(result: R, as_text: Callable[[R], object], as_json: bool) -> None:
    (print_json if as_json else as_text)(result)


def _typed(argument: str, role: str) -> str:
    return read_text(None, role) if argument == "-" else argument


def sources(backend_for: BackendFor, as_json: AsJson = False) -> None:
    """List the repositories that Jules can work in."""
    _print(SourceList(sources=backend_for(None).sources()), text.sources, as_json)


@_command
def list_(
    backend: Listing,
    everything: Annotated[bool, typer.Option("--all", help="Every session, however old, archived ones too.")] = False,
    archived: Annotated[bool, typer.Option("--archived", help="Archived sessions only.")] = False,
    limit: Annotated[int | None, typer.Option(help="How many. Default: 30; at most 100.")] = None,
    as_json: AsJson = False,
) -> None:
    """List sessions, newest first."""
    which: ArchiveFilter = "archived" if archived else "both" if everything else "active"
    most = None if everything and limit is None else backend.limits.page_size(limit)
    _print(backend.sessions(which, most), text.sessions, as_json)


@_command
def show(target: Target, as_json: AsJson = False) -> None:
    """Show where a session stands: its plan, question, pull request and files."""
    backend, session_id = target
    _print(report_of(backend.read(session_id)), text.report, as_json)


@_command
def create(
    backend_for: BackendFor,
    prompt: Annotated[str, typer.Argument(help="The task, or - to read it from standard input.")],
    repo: Annotated[
        str | None,
        typer.Option(metavar="OWNER/NAME", help="Default: the default source, GITHUB_REPOSITORY, or no repository."),
    ] = None,
    branch: Annotated[str | None, typer.Option(help="To start from. Default: the repository's default branch.")] = None,
    title: Annotated[str | None, typer.Option(help="The session's title.")] = None,
    plan_approval: Annotated[
        bool | None, typer.Option(help="Edit nothing before `sessions approve`. Default: as the lane does.")
    ] = None,
    auto_pr: Annotated[
        bool | None, typer.Option(help="Open a pull request. Default: Jules does not, and other lanes always do.")
    ] = None,
    issue: Annotated[int | None, typer.Option(min=1, help="For an actions lane: the issue to close.")] = None,
    as_json: AsJson = False,
) -> None:
    """Start a session, and print its id.

    No budget holds it back, but it counts towards the lane's `max_concurrent_tasks`. If the outcome is unknown, it
    exits 1 and names the marker that `sessions list --json` would show.
    """
    backend = backend_for(repo)
    request = CreateRequest(_typed(prompt, "The prompt"), branch, title, plan_approval, auto_pr, issue)
    _print(creating.create(backend, request), text.created, as_json)


@_command
def activities(
    target: AccountTarget,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only later ones; ISO 8601, by default UTC.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the newest so many.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a session's activity log, oldest first."""
    try:
        after = None if since is None else datetime.fromisoformat(since.strip().upper())
    except ValueError:
        raise ConfigError("--since takes a time such as 2026-10-01T09:30:00Z.") from None
    backend, session_id = target
    _print(backend.activities(session_id, after, limit), text.events, as_json)


@_command
def approve(target: Target, as_json: AsJson = False) -> None:
    """Approve the plan that waits."""
    _print(steering.approve(*target), text.receipt, as_json)


@sessions.command("reply", help="The same as `message`.")
@_command
def message(
    target: Target,
    words: Annotated[str, typer.Argument(metavar="TEXT", help="Or - to read it from standard input.")],
    as_json: AsJson = False,
) -> None:
    """Answer a question, correct a plan or hand over follow-up work."""
    backend, session_id = target
    _print(steering.message(backend, session_id, _typed(words, "The message")), text.receipt, as_json)


@_command
def wait(
    target: Target,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help="Default: 120; at most 300.")] = None,
    as_json: AsJson = False,
) -> None:
    """Wait until a session ends, plans, asks or speaks. Exits 1 if it fails or the time runs out."""
    backend, session_id = target
    polling = wait_polling(backend.limits, timeout)
    _conclude(follow(backend, backend.read(session_id), polling), as_json)


@_command
def watch(
    target: Target,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help="Default: 1800; at most 7200.")] = None,
    as_json: AsJson = False,
) -> None:
    """Like `wait`, for longer, and printing each activity as it comes."""
    backend, session_id = target
    polling, start = watch_polling(backend.limits, timeout), backend.read(session_id)
    tell(f"Session {session_id} is {report_of(start).state}. Watching for up to {text.span(polling.budget_seconds)}.")
    _conclude(follow(backend, start, polling, lambda event: tell(text.event(event))), as_json)


def _conclude(waited: Waited, as_json: bool) -> None:
    _print(waited, text.waited, as_json)
    raise typer.Exit(1 if waited.ended in ("failed", "timeout") else 0)


@_command
def patch(target: AccountTarget, as_json: AsJson = False) -> None:
    """Print a session's latest diff, for `git apply`."""
    backend, session_id = target
    change = backend.change(session_id)
    if change.warning:
        tell(f"Warning: {change.warning}")
    if as_json:
        print_json(piece(session_id, change))
    elif sys.stdout.isatty():
        exact = change.content.decode()
        sys.stdout.write(shown := printable(exact))
        if shown != exact:
            tell(
                "Control characters or secrets were replaced for the terminal. Pipe or redirect it for the exact diff."
            )
    else:
        sys.stdout.buffer.write(change.content)


@_command
def archive(target: AccountTarget, as_json: AsJson = False) -> None:
    """Hide a session from listings. One that is running is paused."""
    backend, session_id = target
    _print(backend.set_archived(session_id, archived=True), text.archived, as_json)


@_command
def unarchive(target: AccountTarget, as_json: AsJson = False) -> None:
    """Bring an archived session back into listings."""
    backend, session_id = target
    _print(backend.set_archived(session_id, archived=False), text.archived, as_json)


@_command
def delete(target: AccountTarget, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete a session with its log and its patch, for good. Asks first."""
    backend, session_id = target
    row, remove = backend.removal(session_id)
    if deleted := confirm(f'Delete session {row.id} ("{text.line(row.title)}", {row.state}) for good?', yes=yes):
        remove()
    if as_json:
        print_json({"id": row.id, "deleted": deleted})
    else:
        say(f"Session {row.id} is deleted." if deleted else "Nothing was deleted.")


@_command
def export(
    backend: Listing,
    folder: Annotated[Path, typer.Argument(metavar="DIR", file_okay=False, help="Gets a folder for each session.")],
    as_json: AsJson = False,
) -> None:
    """Save every session, archived ones too, with its activities and patch. Run it again to resume.

    Each folder has session.json and, where the lane gives them, a log and changes.patch. Its summary.json is written
    last, and marks it as whole. Nothing is removed. It exits 1 if a session could not be saved.
    """
    terminal = sys.stderr.isatty()
    columns = (TextColumn("Exporting"), BarColumn(), MofNCompleteColumn(), TextColumn("listed so far"))
    with Progress(*columns, console=console(stderr=True), transient=True, disable=not terminal) as bar:
        task = bar.add_task("", total=None)

        def advance(done: int, known: int) -> None:
            bar.update(task, completed=done, total=known)
            if not terminal and (done == known or done % _PROGRESS_STEP == 0):
                tell(f"{done} of {known} sessions listed so far.")

        exported = export_all(backend, folder.expanduser(), advance)
    _print(exported, text.exported, as_json)
    raise typer.Exit(1 if exported.failed or exported.stopped else 0)

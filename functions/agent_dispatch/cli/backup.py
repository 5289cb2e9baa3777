"""`backup` and `restore`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated

import typer

from agent_dispatch.base.clock import SystemClock
from agent_dispatch.bootstrap.policies import load_policies
from agent_dispatch.cli.operating import By, operator_name
from agent_dispatch.cli.options import AsJson, CliContext, GivenContext
from agent_dispatch.cli.output import console, print_json, say
from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.operations.backup import Mover
from agent_dispatch.store.opening import store_url
from agent_dispatch.store.port import T

_PLACES = "A file, s3://BUCKET/KEY, sqlite:///PATH or firestore://PROJECT/DATABASE."


def backup(
    cli: GivenContext,
    destination: Annotated[str, typer.Argument(metavar="DEST", help=_PLACES)],
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Copy the whole store. It replaces only an earlier backup, and only by a complete one.

    A bucket needs the package's extra `s3` and the usual AWS credentials, and takes at most 5 GB. For Cloud Storage,
    put an HMAC key in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and set AWS_REGION=auto and
    AWS_ENDPOINT_URL=https://storage.googleapis.com.
    """
    counts = _mover(cli, by).backup(store_url(cli.settings), destination.strip())
    _show(counts, f"Copied {counts.total()} records to {destination}.", as_json)


def restore(
    cli: GivenContext,
    source: Annotated[str, typer.Argument(metavar="SRC", help=_PLACES)],
    replacing: Annotated[
        bool, typer.Option("--replace", help="Also if the store is in use. Its pauses and retired lanes are kept.")
    ] = False,
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Fill an empty store from a backup. If it is interrupted, run it again.

    Stop the dispatcher first, and use its policy. The whole backup is checked before anything is written. A pause
    that has ended since the backup is back, and a new store does not know of a later `pause` or `retire`.
    """
    counts = _mover(cli, by).restore(store_url(cli.settings), source.strip(), replacing=replacing)
    _show(counts, f"Restored {counts.total()} records. The next sweep catches up with GitHub and the lanes.", as_json)


def _mover(cli: CliContext, by: str | None) -> Mover:
    def lanes() -> list[LaneRef]:
        refs = map(LaneRef.of, load_policies(cli.settings).dispatch.lanes)
        return list({ref.account: ref for ref in refs}.values())

    return Mover(cli.settings, (cli.clock or SystemClock()).now, operator_name(by), lanes, _track)


def _track(rows: Iterable[T], doing: str, total: int | None) -> Iterator[T]:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    with Progress(doing, BarColumn(), MofNCompleteColumn(), console=console(stderr=True), redirect_stdout=False) as bar:
        task, count = bar.add_task(doing, total=total), 0
        for count, row in enumerate(rows, 1):
            yield row
            bar.update(task, completed=count)
        bar.update(task, total=count)


def _show(counts: Counter[str], sentence: str, as_json: bool) -> None:
    if as_json:
        print_json({"records": counts.total(), "collections": counts})
    else:
        say(sentence)

"""`doctor`: is everything connected?"""

from collections import Counter
from contextlib import suppress
from typing import Annotated

import typer
from rich.text import Text

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.cli.options import AsJson, GivenContext, Repo
from agent_dispatch.cli.output import print_columns, print_json, say
from agent_dispatch.core.render.amounts import some_of
from agent_dispatch.doctor.findings import CheckResult
from agent_dispatch.doctor.summary import Shared, in_common

_STYLES = {"ok": "green", "warning": "yellow", "failure": "bold red", "unverified": "cyan", "skipped": "dim"}
#: More repositories than this are summed up.
_DETAILED = 3
_LESSER_SHOWN = 5
_NAMED = 3


def doctor(
    cli: GivenContext,
    repo: Repo = None,
    notify: Annotated[bool, typer.Option("--notify", help="Send a test to AGENT_DISPATCH_NOTIFY_URLS.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check credentials, permissions, store, webhook, labels, lanes and CI. It changes nothing.

    It exits 1 after a failure, which includes a mistake in the settings. What no read can show is `unverified`, such
    as a personal token's write access or the model's key. To check a deployment, use its policy, store and keys.
    """
    from agent_dispatch.doctor.checks import examine

    names = cli.named([] if repo is None else [repo])
    with suppress(ConfigError):  # A broken policy or setting is among the findings.
        names = cli.named_or_cloned(names)
    examining = examine(cli.settings, cli.connect, names, notify=notify)
    general = next(examining)
    if not as_json:
        _print(general)
    groups = list(examining)
    if not as_json and len(groups) > _DETAILED:
        _print_summary(groups)
    elif not as_json:
        for group in groups:
            _print(group)
    findings = [finding for group in (general, *groups) for finding in group]
    counts = Counter(finding.status for finding in findings)
    if as_json:
        print_json({"ok": not counts["failure"], "findings": findings})
    else:
        say(f"{counts['failure']} failure(s), {counts['warning']} warning(s), {counts['unverified']} not verifiable.")
    raise typer.Exit(1 if counts["failure"] else 0)


def _print(group: list[CheckResult]) -> None:
    say(group[0].repository or "General", "bold")
    print_columns(
        (
            Text(finding.status, _STYLES[finding.status]),
            f"lane {finding.lane}" if finding.lane else finding.check,
            f"{finding.message}\nFix: {finding.fix}" if finding.fix else finding.message,
        )
        for finding in group
    )
    say()


def _print_summary(groups: list[list[CheckResult]]) -> None:
    failing = sum(any(finding.status == "failure" for finding in group) for group in groups)
    say(f"{len(groups)} repositories: {len(groups) - failing} pass, {failing} fail", "bold")
    shared = in_common([finding for group in groups for finding in group])
    failures = sum(each.finding.status == "failure" for each in shared)
    if shown := shared[: failures + _LESSER_SHOWN]:
        print_columns(_summary_row(each, len(groups)) for each in shown)
    more = f"And {len(shared) - len(shown)} more that are no failures. " if len(shared) > len(shown) else ""
    say(f"{more}`doctor --repo OWNER/NAME` shows one in full, and `--json` all.\n")


def _summary_row(shared: Shared, total: int) -> tuple[Text, str, str]:
    finding, names = shared.finding, shared.repositories
    failed = finding.status == "failure"
    if len(names) == total:
        where = f"All {total}"
    elif failed or len(names) <= _NAMED:
        where = ", ".join(names)
    else:
        where = some_of(names, 1)
    fix = f"\nFix: {finding.fix}" if failed else ""
    topic = f"lane {finding.lane}" if finding.lane else finding.check
    return Text(finding.status, _STYLES[finding.status]), topic, f"{where}: {finding.message}{fix}"

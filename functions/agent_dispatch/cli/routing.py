"""`route`: the router by itself, offline."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import BaseModel

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.settings import read_text
from agent_dispatch.bootstrap.policies import Policies, describe, load_policies
from agent_dispatch.bootstrap.runtime import by_folded_name
from agent_dispatch.cli.options import AsJson, GivenContext
from agent_dispatch.cli.output import print_json, print_table
from agent_dispatch.core.issue.observed import Labels
from agent_dispatch.core.render.labels import is_automatic, router_changes
from agent_dispatch.core.routing import router
from agent_dispatch.core.routing.labels import tier_in_words
from agent_dispatch.guard.findings import json_fault

_MAX_INPUT_BYTES = 64 * 2**20
#: GitHub stores no longer body.
_MAX_TEXT_CHARACTERS = 262_144
_NOT_SPACE = re.compile(r"[^\s\ufeff]")


class _Label(BaseModel):
    name: str


class _Issue(BaseModel):
    number: int = 0
    title: str
    body: str | None = None
    labels: list[_Label | str] | None = None


def route(
    cli: GivenContext,
    file: Annotated[
        Path | None, typer.Argument(help="One issue as JSON, JSON Lines, or an array. Default: standard input.")
    ] = None,
    repo: Annotated[
        str | None, typer.Option(metavar="OWNER/NAME", help="Whose overrides apply. Default: GITHUB_REPOSITORY.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show how issues would be routed. Needs no account."""
    policies = load_policies(cli.settings)
    names = list(by_folded_name(cli.named([repo] if repo else []) or policies.dispatch.repositories))
    text = read_text(None if file is None or str(file) == "-" else file, "Issues", _MAX_INPUT_BYTES)
    results = [_route(issue, names[0] if len(names) == 1 else None, policies) for issue in list(_issues(text))]
    if not results and not text.strip():
        raise ConfigError('The input is empty. Give an issue such as {"number": 1, "title": "…", "body": "…"}.')
    if as_json:
        for result in results:
            print_json(result)
        return
    rows = (
        (
            f"#{r['number']}",
            tier_in_words(r["tier"] or "none"),
            "yes" if r["eligible"] else "no",
            " ".join(r["reasons"]),
        )
        for r in results
    )
    print_table(("Issue", "Tier", "Eligible", "Reasons"), rows)


def _route(issue: _Issue, repository: str | None, policies: Policies) -> dict[str, Any]:
    policy = policies.for_repository(repository or "")
    labels = Labels(label if isinstance(label, str) else label.name for label in issue.labels or ())
    found = router.route(
        policies.routing,
        repository=repository,
        number=issue.number,
        title=issue.title,
        body=issue.body or "",
        labels=labels.names,
    )
    changes = router_changes(labels, found, policy)
    ours = [*router.ROUTER_LABELS, policy.automatic_queue_label]
    return {
        "number": issue.number,
        "tier": found.tier,
        "authority": found.authority,
        "eligible": is_automatic(labels, found, policy),
        "labels": labels.changed(changes.add, changes.remove).among(ours),
        "reasons": [
            found.reason_under(policy.automatic_tiers),
            *(f"It carries a veto label: {name}." for name in labels.among(policy.blocked_labels)),
            *(f"The label `{name}` leaves it for people." for name in labels.among(policy.automatic_skip_labels)),
        ],
    }


def _issues(text: str) -> Iterator[_Issue]:
    decoder, end = json.JSONDecoder(), 0
    while start := _NOT_SPACE.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
            yield from map(_issue, value if isinstance(value, list) else [value])
        except json.JSONDecodeError as error:
            raise ConfigError(f"The input is not valid JSON: {json_fault(error)}.") from None
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, start.start()) + 1
            problem = describe(error) if isinstance(error, ValueError) else "it is nested too deeply"
            raise ConfigError(f"The issue at line {line} cannot be read: {problem}.") from None


def _issue(value: Any) -> _Issue:
    if not isinstance(value, dict):
        raise ValueError("an issue is an object with number, title, body and labels")
    issue = _Issue.model_validate(value)
    if max(len(issue.title), len(issue.body or "")) > _MAX_TEXT_CHARACTERS:
        raise ValueError(f"its text is longer than GitHub's {_MAX_TEXT_CHARACTERS:,} characters")
    return issue

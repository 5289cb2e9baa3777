"""`check`: the contract guard and policy validation, offline."""

import typer

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.settings import Settings
from agent_dispatch.bootstrap.cautions import cautions
from agent_dispatch.bootstrap.policies import load_policies, policy_paths
from agent_dispatch.cli.options import AsJson, GivenContext
from agent_dispatch.cli.output import print_json, say, tell
from agent_dispatch.guard.files import check_shipped
from agent_dispatch.guard.findings import Drift, Finding


def check(cli: GivenContext, as_json: AsJson = False) -> None:
    """Check the policies and the wiring against each other. It needs no network and no key."""
    settings = cli.settings
    own, warnings = _check_own(settings)
    findings = list(dict.fromkeys([*own, *check_shipped()]))
    dispatch_path, routing_path = policy_paths(settings)
    if as_json:
        files = {"policy": str(dispatch_path), "routing": str(routing_path)}
        found = {"findings": [each._asdict() for each in findings], "warnings": [each._asdict() for each in warnings]}
        print_json({"ok": not findings, **files, **found})
    elif findings:
        tell("\n".join(f"Error: {finding}" for finding in findings))
    else:
        say(f"{dispatch_path} and {routing_path} are valid, and agree with each other and with the wiring.")
        for warning in warnings:
            tell(f"Warning: {warning}")
    raise typer.Exit(2 if findings else 0)


def _check_own(settings: Settings) -> tuple[list[Finding], list[Finding]]:
    """The errors and the warnings."""
    try:
        return [], cautions(load_policies(settings), str(policy_paths(settings)[0]))
    except Drift as drift:
        return list(drift.findings), []
    except ConfigError as error:
        return [Finding("shape", "", str(error))], []

"""The checks of one repository: its state, its labels and its CI."""

from agent_dispatch.core.admission import gates
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.routing.router import ROUTER_LABELS
from agent_dispatch.doctor.findings import Check
from agent_dispatch.github.api import GitHubApi
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.client import GitHubReader, describe

#: Issues are read together with their dependencies, which earlier Enterprise Servers do not have.
_OLDEST_SERVER = (3, 19)


def _check_server(check: Check, version: tuple[int, int], policy: Policy) -> None:
    """For GitHub Enterprise Server."""
    server = "GitHub Enterprise Server {}.{}".format(*version)
    if version < _OLDEST_SERVER:
        fix = "Upgrade the server to {}.{} or later.".format(*_OLDEST_SERVER)
        check.fail(f"{server} has no issue dependencies, so no issue can be read and nothing starts.", fix)
    elif any(lane.workflow for lane in policy.lanes):
        check.warn(
            f"This is {server}. The shipped workflows use artifact actions that are reported not to run there.",
            'Adapt the workflow, as docs/credentials.md says under "GitHub Enterprise Server".',
        )


def check_repository(check: Check, github: GitHubApi, name: str, policy: Policy, *, as_app: bool) -> Repository:
    found, _ = describe(github, name)
    if found.archived:
        check.fail("It is archived, so nothing can be written to it.", "Unarchive it, or take it out of the policy.")
    elif not found.has_issues:
        check.fail("Its issues are turned off.", "Turn on Issues under Settings > General > Features.")
    elif found.full_name.lower() != name.lower():
        check.warn(f"It is now called {found.full_name}.", "Use the new name, before another repository takes the old.")
    else:
        check.ok(f"It can be read. Its default branch is {found.default_branch}.")
    if github.server_version:
        _check_server(check, github.server_version, policy)
    routes_by_association = policy.automatic_tiers and policy.author_trust == "association"
    if as_app and found.owner.type == "Organization" and routes_by_association:
        check.cannot_verify(
            "Whether all members are trusted as authors: to an App, private members can look like strangers. "
            '"author_trust": "write_permission" avoids that.'
        )
    return found.repository


def check_labels(check: Check, reader: GitHubReader, policy: Policy, record: RepositoryRecord | None) -> None:
    wanted = [*policy.label_definitions, *(ROUTER_LABELS if policy.routing_labels else ())]
    present = reader.label_names()
    missing = [name for name in dict.fromkeys(wanted) if name not in present]
    swept = record is not None and record.fingerprint is not None and not record.labels_due
    create = f"Run `agent-dispatch sweep --repo {check.repository} --bootstrap-labels`."
    # GitHub creates a label that we add. The one that people add has to be there for them to choose.
    if policy.queue_label not in present and (swept or policy.queue_label not in wanted):
        fix = create if policy.queue_label in wanted else 'Create it, or add it to "label_definitions".'
        check.fail(f"There is no label {policy.queue_label}, so nobody can approve an issue.", fix)
    elif missing and swept:
        check.warn(f"Missing: {', '.join(missing)}. Each is created, in grey, when it is first used.", create)
    elif missing:
        check.warn(f"{len(missing)} of the policy's labels do not exist yet. The next sweep creates them.")
    else:
        check.ok("The policy's labels exist.")


def check_ci(check: Check, reader: GitHubReader, policy: Policy) -> None:
    limits = policy.ci_backpressure
    if not limits.enabled:
        return check.skip("`ci_backpressure.enabled` is false, so CI's load holds nothing back.")
    load = reader.ci_load({lane.workflow for lane in policy.lanes if lane.workflow})
    counts = (
        f"{load.queued} queued (limit {limits.max_queued_runs}) and "
        f"{load.running} running (limit {limits.max_in_progress_runs})."
    )
    if gates.ci_gate(load, limits):
        return check.warn(
            f"{counts} Nothing starts until that falls.", "If this load is usual, raise the `ci_backpressure` limits."
        )
    return check.ok(counts)

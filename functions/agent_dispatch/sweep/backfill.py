"""Taking the issues that were opened before the first run, or that have been passed over."""

from dataclasses import dataclass, replace
from functools import partial

from agent_dispatch.controller.context import RepoContext
from agent_dispatch.core.issue.eligibility import in_scope
from agent_dispatch.core.model.repository_record import RoutingScope
from agent_dispatch.core.render.labels import router_changes


@dataclass(frozen=True)
class Proposal:
    repository: str
    issue: int
    title: str
    tier: str | None
    add: tuple[str, ...]
    remove: tuple[str, ...]


def preview(ctx: RepoContext) -> list[Proposal]:
    """The label changes that a backfill would lead to. It changes nothing."""
    proposals, repository = [], ctx.repository
    for issues in ctx.github.open_issues():
        for issue in issues:
            if in_scope(issue, repository, ctx.policy) or issue.labels.among(ctx.policy.state_labels):
                continue
            route = ctx.route(issue)
            if changes := router_changes(issue.labels, route, ctx.policy):
                name = ctx.repository.name
                proposals.append(Proposal(name, issue.number, issue.title, route.tier, changes.add, changes.remove))
    return sorted(proposals, key=lambda proposal: proposal.issue)


def accept(ctx: RepoContext) -> None:
    ctx.update_repository(partial(replace, scope=RoutingScope(backfilled=True)))

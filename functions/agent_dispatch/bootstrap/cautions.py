"""What a valid policy does that its author may not expect."""

from collections.abc import Iterator

from agent_dispatch.bootstrap.policies import Policies
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.guard.findings import Breach, Finding

_VETO = "do-not-automate"


def cautions(policies: Policies, source: str) -> list[Finding]:
    general = list(_cautions(policies.dispatch))
    found = [Finding(rule, source, message) for rule, message in general]
    for name in policies.dispatch.repositories:
        own = (each for each in _cautions(policies.for_repository(name)) if each not in general)
        found += [Finding(rule, f"{source}: repositories.{name}", message) for rule, message in own]
    return found


def _cautions(policy: Policy) -> Iterator[Breach]:
    if policy.automatic_scope == "all" and policy.automatic_tiers:
        effect = "It takes old issues: any open issue that looks simple is labelled and starts without approval."
        yield "old_issues", f'{effect} To leave those older than the first run alone, set "automatic_scope": "new".'
    if _VETO not in map(str.casefold, policy.blocked_labels):
        yield "no_veto", f'An issue labelled "{_VETO}" can start. To keep it back, add that label to blocked_labels.'

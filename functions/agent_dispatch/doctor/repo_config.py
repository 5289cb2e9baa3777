"""Whether a repository's own file can be read, and is valid."""

from agent_dispatch.controller.repo_config import taken, under_wrong_name
from agent_dispatch.core.model.settings_file import MISNAMED, PATH
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.policy.overrides import narrow
from agent_dispatch.doctor.findings import Check
from agent_dispatch.github.api import GitHubApi
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.contents import Forbidden, read_blob
from agent_dispatch.lanes.registry import cost_units


def check_repo_config(
    check: Check, github: GitHubApi, repository: Repository, policy: Policy, *, had_one: bool
) -> None:
    try:
        file = taken(read_blob(github, repository, PATH, patient=False), None)
        file = file or under_wrong_name(read_blob(github, repository, MISNAMED, patient=False), None)
    except Forbidden:
        meanwhile = "its last good copy stays in force" if had_one else "work goes on under the policy alone"
        return check.cannot_verify(f"{PATH} cannot be read without read access to Contents, so {meanwhile}.")
    narrowed = narrow(policy, file, cost_units(policy))
    for sentence in narrowed.overruled:
        check.warn(sentence)
    if narrowed.fault:
        return check.fail(narrowed.fault.message, "Correct the file on the default branch.")
    return check.ok(f"{PATH} is valid." if file else f"It has no {PATH}, and needs none.")

"""Whether a repository's own file can be read, and is valid."""

from agent_dispatch.controller.repo_config import taken
from agent_dispatch.core.model.settings_file import PATH
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.policy.overrides import narrow
from agent_dispatch.doctor.findings import Check
from agent_dispatch.github.api import GitHubApi
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.contents import Forbidden, read_blob
from agent_dispatch.lanes.registry import cost_units

_MISNAMED = PATH.replace(".yml", ".yaml")


def check_repo_config(
    check: Check, github: GitHubApi, repository: Repository, policy: Policy, *, had_one: bool
) -> None:
    try:
        file = taken(read_blob(github, repository, PATH, patient=False), None)
    except Forbidden:
        meanwhile = "its last good copy stays in force" if had_one else "work goes on under the policy alone"
        return check.cannot_verify(f"{PATH} cannot be read without read access to Contents, so {meanwhile}.")
    narrowed = narrow(policy, file, cost_units(policy))
    for sentence in narrowed.overruled:
        check.warn(sentence)
    if narrowed.fault:
        return check.fail(narrowed.fault.message, "Correct the file on the default branch.")
    if file is None and read_blob(github, repository, _MISNAMED, patient=False):
        return check.warn(f"{_MISNAMED} is not read.", f"Rename it to {PATH}.")
    return check.ok(f"{PATH} is valid." if file else f"It has no {PATH}, and needs none.")

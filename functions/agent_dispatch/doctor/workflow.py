"""Whether an `actions` lane's workflow is the version that this release writes."""

from contextlib import suppress

from agent_dispatch.base.errors import DispatchError
from agent_dispatch.doctor.findings import Check
from agent_dispatch.github.api import GitHubApi
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.contents import read_file
from agent_dispatch.lanes.older_workflow import danger, how_to_update
from agent_dispatch.workflows import VERSION, identify


def check_workflow(check: Check, github: GitHubApi, repository: Repository, file: str) -> None:
    """Never a failure: the dispatcher needs no right to read contents, and an older workflow still runs."""
    text, auth = None, github.auth
    with suppress(DispatchError):
        token = auth.token(repository, "read")
        text = read_file(github, repository, f".github/workflows/{file}", token)
    if not text:
        check.cannot_verify(f"Whether {file} is up to date: it could not be read, which takes read access to Contents.")
    elif unsafe := danger(text, file):
        check.warn(*unsafe)
    elif (found := identify(text)) is None:
        check.ok(f"{file} is your own workflow, so it has no version to compare.")
    elif found.version < VERSION:
        check.warn(
            f"{file} is out of date: it is version {found.version}, and {VERSION} is current.",
            how_to_update(found.agent, found.form, file),
        )
    elif found.version > VERSION:
        check.warn(f"{file} is version {found.version}, and this release knows {VERSION}.", "Upgrade agent-dispatch.")
    elif found.form == "caller":
        check.ok(f"{file} is up to date. The central workflow that it calls was not read.")
    else:
        check.ok(f"{file} is up to date.")

"""What goes unseen on a pull request where an optional permission is missing. That is never a failure."""

from collections.abc import Collection
from urllib.parse import quote

from agent_dispatch.app_setup import permissions
from agent_dispatch.app_setup.registration import Registration
from agent_dispatch.doctor.findings import Check
from agent_dispatch.github.api import GitHubApi
from agent_dispatch.github.auth import Installation, Repository

_SEES_ALL = "It can read every check of a pull request."
_TO_REPLY = {"pull_requests": "write"}
ANSWERS_ON_THE_ISSUE = "Without that, review threads and commands on a pull request are answered on its issue."
_NAMES = {"checks": "Checks", "statuses": "Commit statuses", "contents": "Contents"}


def _unseen(missing: Collection[str]) -> str:
    lost = ["other apps' check runs", "annotations"] if "checks" in missing or "contents" in missing else []
    if "statuses" in missing:
        lost.append("commit statuses")
    listed = " or ".join(filter(None, (", ".join(lost[:-1]), lost[-1])))
    return (
        f"In a private repository it sees Actions' jobs, but no {listed}. "
        "So it can call a pull request ready while a check that it cannot see fails."
    )


def check_installation_sees(check: Check, app: Registration, installation: Installation) -> None:
    def fix(missing: dict[str, str]) -> str:
        return app.how_to_grant(installation.html_url, granted=not permissions.beyond(missing, app.permissions))

    if missing := permissions.beyond(permissions.for_pull_requests(), installation.permissions | _TO_REPLY):
        check.warn(f"The installation lacks {permissions.spelt(missing)}. {_unseen(missing)}", fix(missing))
    else:
        check.ok(_SEES_ALL)
    if missing := permissions.beyond(_TO_REPLY, installation.permissions):
        check.warn(f"The installation lacks {permissions.spelt(missing)}. {ANSWERS_ON_THE_ISSUE}", fix(missing))


def check_token_sees(check: Check, github: GitHubApi, repository: Repository) -> None:
    """Only a 403 is a refusal: the branch or the file may well not exist."""
    commit = f"/commits/{quote(repository.default_branch, safe='')}"
    paths = {"checks": f"{commit}/check-runs", "statuses": f"{commit}/status", "contents": "/contents/README.md"}
    replies = {name: github.get(repository, f"/repos/{repository.name}{path}") for name, path in paths.items()}
    missing = [name for name, reply in replies.items() if reply.status == 403]
    if not missing:
        return check.ok(_SEES_ALL)
    grantable = " and ".join(_NAMES[name] for name in missing if name != "checks")
    fixes = []
    if grantable:
        fixes.append(f"Give it read access to {grantable}.")
    if "checks" in missing:
        fixes.append("No fine-grained token can read Checks; for those, run `agent-dispatch setup`.")
    names = ", ".join(_NAMES[name] for name in missing)
    return check.warn(f"The token cannot read {names}. {_unseen(missing)}", " ".join(fixes))

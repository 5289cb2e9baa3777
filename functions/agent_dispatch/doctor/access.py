"""The checks of GitHub credentials, and of what they may do in a repository."""

from dataclasses import dataclass

from agent_dispatch.app_setup import permissions
from agent_dispatch.app_setup.registration import Registration
from agent_dispatch.core.issue.observed import Rights
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.doctor import visibility
from agent_dispatch.doctor.findings import Check
from agent_dispatch.github.api import GitHubApi, checked
from agent_dispatch.github.auth import PERMISSIONS, App, Repository
from agent_dispatch.github.client import GitHubReader
from agent_dispatch.transport.models import Wire, parse

TRY_AGAIN = "Check the network and GITHUB_API_URL, and run doctor again."


class _User(Wire):
    login: str


@dataclass(frozen=True)
class AsApp:
    auth: App
    app: Registration


@dataclass(frozen=True)
class AsToken:
    #: None for a token that is no person's, such as a workflow's own.
    login: str | None


def check_credentials(check: Check, github: GitHubApi) -> AsApp | AsToken | None:
    with check.trying(TRY_AGAIN):
        if isinstance(github.auth, App):
            app = parse(Registration, checked(github.auth.call("GET", "/app"), "asked about the App"))
            check.ok(f"GitHub accepts the key of the App {app.slug} ({app.id}).")
            return AsApp(github.auth, app)
        reply = github.get(Repository(""), "/user")
        login = None if reply.status == 403 else parse(_User, checked(reply, "asked whose token it is")).login
        whose = f"a token of {login}" if login else "not a personal token"
        check.ok(f"GitHub accepts {github.auth.source}, which is {whose}.")
        return AsToken(login)
    return None


def check_app_permissions(check: Check, app: Registration, policy: Policy) -> None:
    needed, page = (
        permissions.required(with_actions_lane=permissions.runs_workflows(policy)),
        f"{app.settings_url}/permissions",
    )
    missing = permissions.beyond(needed, app.permissions)
    spare = permissions.beyond(app.permissions, needed | permissions.optional())
    never_needed = permissions.beyond(spare, permissions.required(with_actions_lane=True))
    if missing:
        check.fail(
            f"The App lacks {permissions.spelt(missing)}.",
            f"Grant that at {page}, then accept it on each installation.",
        )
    if any(level != "read" for level in never_needed.values()):
        message = (
            f"The App has {permissions.spelt(spare)}. No token asks for that, but whoever has the App's key could."
        )
        check.fail(message, f"Take that away at {page}.")
    elif spare:
        check.warn(
            f"The App has {permissions.spelt(spare)}, which this policy does not need.", f"Take that away at {page}."
        )
    elif not missing:
        check.ok(f"The App has exactly {permissions.spelt(app.permissions)}.")


def check_installation(check: Check, who: AsApp, name: str, policy: Policy) -> bool:
    """Whether the App can read there, as the other checks must."""
    with check.trying(TRY_AGAIN):
        installation = who.auth.installation(name)
        if installation is None:
            check.fail(
                f"The App is not installed on {name}, or there is no such repository.",
                f"Check the name, and install the App at {who.app.install_url}.",
            )
            return False
        if installation.suspended_at:
            check.fail("The App's installation is suspended.", f"Unsuspend it at {installation.html_url}.")
            return False
        needed = permissions.required(with_actions_lane=permissions.runs_workflows(policy))
        missing = permissions.beyond(needed, installation.permissions)
        if missing:
            fix = who.app.how_to_grant(
                installation.html_url, granted=not permissions.beyond(missing, who.app.permissions)
            )
            check.fail(f"The installation lacks {permissions.spelt(missing)}.", fix)
        else:
            check.ok("The App is installed, with the permissions that it needs.")
        if permissions.follows_up(policy):
            visibility.check_installation_sees(check, who.app, installation)
        return not permissions.beyond(PERMISSIONS["read"], installation.permissions)
    return False


def check_token(check: Check, github: GitHubApi, who: AsToken, repository: Repository, policy: Policy) -> None:
    readable = True
    for name, path in (("Issues", "/issues"), ("Pull requests", "/pulls"), ("Actions", "/actions/runs")):
        reply = github.get(repository, f"/repos/{repository.name}{path}", {"per_page": 1})
        if reply.status in (403, 404):
            readable = False
            check.fail(
                f"The token cannot read {name}.",
                f"Give it {name} access to {repository.name}, or the `repo` scope if it is a classic token.",
            )
        else:
            checked(reply, f"reading {name}")
    if readable:
        check.ok("The token can read Issues, Pull requests and Actions.")
    if permissions.follows_up(policy):
        visibility.check_token_sees(check, github, repository)
    if who.login and GitHubReader(github, repository).rights(who.login) is not Rights.WRITE:
        check.fail(f"{who.login} has no write access to {repository.name}.", f"Give {who.login} the Write role there.")
    else:
        writes = "Issues and Actions" if permissions.runs_workflows(policy) else "Issues"
        check.cannot_verify(f"Whether the token may write {writes}: GitHub shows that only when it is tried.")
        if permissions.follows_up(policy):
            check.cannot_verify(f"Whether it may write Pull requests. {visibility.ANSWERS_ON_THE_ISSUE}")

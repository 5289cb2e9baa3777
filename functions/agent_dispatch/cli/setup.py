"""`setup`: create the GitHub App, and keep its secrets."""

import secrets
import shlex
import webbrowser
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from platformdirs import user_config_path

from agent_dispatch.app_setup import permissions, secret_sinks
from agent_dispatch.app_setup.manifest import AppSpec, CreatedApp, ManifestFlow, convert, default_name
from agent_dispatch.base.errors import ConfigError, DispatchError, ServiceError
from agent_dispatch.bootstrap.policies import load_policies
from agent_dispatch.cli.options import AsJson, GivenContext
from agent_dispatch.cli.output import print_json, say, tell
from agent_dispatch.github.addresses import site_url
from agent_dispatch.hosts.local import listening
from agent_dispatch.transport.client import Service


def setup(
    cli: GivenContext,
    org: Annotated[
        str | None, typer.Option(metavar="LOGIN", help="The organization that owns the repositories. Default: you.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="Unique on GitHub. Default: agent-dispatch and a random suffix.")
    ] = None,
    webhook_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Where GitHub sends events. Without it the dispatcher polls.")
    ] = None,
    folder: Annotated[Path | None, typer.Option(help="For the secrets' files. Default: your config folder.")] = None,
    project: Annotated[
        str | None, typer.Option(metavar="ID", help="Also add the secrets to this Google Cloud project, with gcloud.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On loopback, for the browser. 0: any free one.")] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address to open.")] = False,
    as_json: AsJson = False,
) -> None:
    """Create the GitHub App, with exactly the permissions that the policy needs, and save its secrets.

    Confirm in the browser within an hour. The App is private, so it can be installed only on its owner's repositories.
    On a remote machine, pass --no-browser and --port N, and forward that with `ssh -L N:127.0.0.1:N`.
    """
    github = cli.connect().github.rest
    spec = AppSpec(
        site_url(github.base_url),
        default_name() if name is None else name.strip(),
        org and org.strip(),
        webhook_url and webhook_url.strip(),
        *permissions.wanted(load_policies(cli.settings).dispatch),
    )
    manager = None if project is None else secret_sinks.SecretManager(project.strip(), cli.environment)
    if manager:
        manager.require(secret_sinks.NAMES)
    folder = (folder or user_config_path("agent-dispatch")).expanduser().absolute()
    secret_sinks.prepare_folder(folder)

    created = _create(spec, github, port, open_browser=not no_browser)
    # GitHub makes no secret for an App with no webhook. Ours is ready for the day that it gets one.
    webhook_secret = created.webhook_secret or secrets.token_hex(32)
    values = {
        secret_sinks.ID: str(created.id),
        secret_sinks.KEY: created.pem,
        secret_sinks.WEBHOOK_SECRET: webhook_secret,
    }
    files = _save(created, folder, values)
    # With a webhook secret set, `serve` would wait for events instead of polling.
    exports = {
        f"{key}_FILE": path for key, path in files.items() if spec.webhook_url or key != secret_sinks.WEBHOOK_SECRET
    }
    if as_json:
        about = {"app_id": created.id, "slug": created.slug, "install_url": created.install_url}
        print_json({**about, "environment": exports})
    else:
        say("\n".join(f"export {key}={shlex.quote(str(path))}" for key, path in exports.items()))
    problems = _add_versions(manager, values, files) if manager else []
    if spec.webhook_url and not created.webhook_secret:
        file = files[secret_sinks.WEBHOOK_SECRET]
        problems.append(f"GitHub gave the webhook no secret. Enter the one in {file} at {created.settings_url}.")
    tell(f"Install the App on your repositories: {created.install_url}\nThen run `agent-dispatch doctor`.")
    if problems:
        raise DispatchError("\n".join(problems))


def _create(spec: AppSpec, github: Service, port: int, *, open_browser: bool) -> CreatedApp:
    flow = ManifestFlow(spec)
    with ExitStack() as stack:
        try:
            start = flow.begin(stack.enter_context(listening(flow.app, "127.0.0.1", port)))
        except ConfigError:
            raise ConfigError(f"Cannot listen on port {port}. Choose another --port.") from None
        tell("\n".join([*spec.summary, f"Open this address, and confirm on GitHub: {start}"]))
        if open_browser:
            webbrowser.open(start)
        while True:
            code = flow.wait_for_code()
            try:
                return convert(github, code, spec)
            except ServiceError as error:
                tell(f"{error} Reload the page in the browser to try again.")


def _save(created: CreatedApp, folder: Path, values: dict[str, str]) -> dict[str, Path]:
    try:
        used = secret_sinks.save(folder, values)
    except OSError as error:
        raise DispatchError(
            f"The App {created.slug} ({created.id}) exists, but its secrets could not be saved ({error.strerror}). "
            f"Generate a new private key and webhook secret at {created.settings_url}."
        ) from None
    moved = "" if used == folder else f", because {folder} could no longer take them. Move them to a lasting place"
    tell(f"Created the App {created.slug}. Its secrets are in {used}{moved}.")
    return {name: used / name for name in values}


def _add_versions(manager: secret_sinks.SecretManager, values: dict[str, str], files: dict[str, Path]) -> list[str]:
    problems = []
    for name, value in values.items():
        try:
            manager.add(name, value)
            tell(f"Added a version to the secret {secret_sinks.secret_name(name)}.")
        except ServiceError as error:
            command = manager.command_to_add(name, files[name])
            problems.append(f"{name} is in its file, but not in Secret Manager. {error} To add it, run:\n  {command}")
    return problems

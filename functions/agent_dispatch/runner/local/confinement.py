"""Which of the user's variables and folders a session's commands are given."""

import os
import pwd
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from agent_dispatch.runner.agents.model_proxy import remembered
from agent_dispatch.runner.sandbox import Sandbox, reach
from agent_dispatch.runner.sandbox.srt import Srt, wrapper
from agent_dispatch.runner.sandbox.srt.install import Runtime
from agent_dispatch.runner.sandbox.unconfined import Unconfined

#: Every process of a session has this variable, by which the lane finds what is left of it.
_SESSION = "AGENT_DISPATCH_SESSION"
#: A person's shell holds secrets under any name, so only these go into the sandbox, and only if they look like none.
_HARMLESS = re.compile(
    r"PATH|USER|LOGNAME|SHELL|TERM|TZ|LANG(UAGE)?|LC_\w+|CI|NO_COLOR|CC|CXX|(C|CPP|CXX|LD)FLAGS|SDKROOT|DEVELOPER_DIR"
    r"|(LD_LIBRARY|LIBRARY|PKG_CONFIG|C)_?PATH|NIX_(CC|CFLAGS_COMPILE|LDFLAGS|SSL_CERT_FILE)|CURL_CA_BUNDLE"
    r"|(PYENV|RBENV|NODENV|DOTNET)_(ROOT|VERSION)|NVM_DIR|VOLTA_HOME|(ASDF|MISE)_(DATA_)?DIR|RUSTUP_TOOLCHAIN"
    r"|(PIP|UV)_((EXTRA_)?INDEX_URL|DEFAULT_INDEX|TRUSTED_HOST|CERT)|(?i:npm_config_registry)|GO(PROXY|FLAGS|TOOLCHAIN)"
)
_NAMES_A_PRIVATE_FOLDER = re.compile(r"XDG_(CONFIG|DATA|STATE|CACHE)_HOME|CLAUDE_CONFIG_DIR|(CODEX|GEMINI_CLI)_HOME")
_PROXY = re.compile(r"(https?|no)_proxy", re.IGNORECASE)
_GIT_SETTINGS = "[user]\n\tname = agent\n\temail = agent@localhost\n"


def furnish(home: Path, env: Mapping[str, str]) -> None:
    """The user's caches stay out: they can be huge, and hold other projects' private packages."""
    reach.link_toolchains(home, Path(env["HOME"]))
    (home / ".gitconfig").write_text(_GIT_SETTINGS, encoding="utf-8")


def exposed(names: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
    """What the operator hands to the agent. A secret among it is still never published or logged."""
    variables = {name: env[name] for name in names if name in env}
    for name in reach.secret_variables(variables):
        remembered(variables[name])
    return variables


@contextmanager
def sandbox(
    runtime: Runtime | None,
    env: Mapping[str, str],
    private: Sequence[Path],
    readable: Sequence[Path],
    allowed_hosts: Sequence[str],
) -> Iterator[Sandbox]:
    """The home folder is `private` unasked. What is `readable` may lie inside a private folder."""
    homes = _homes(env)
    private = [path.resolve() for path in private]
    usable = _without(reach.variables(env), _not_around(homes, private))
    marked = {name: value for name, value in env.items() if name == _SESSION}
    if runtime is None:
        yield Unconfined(usable | marked, "all that the user can")
        return
    variables = {name: value for name, value in usable.items() if _HARMLESS.fullmatch(name) or reach.is_toolchain(name)}
    toolchains = reach.toolchains({**variables, "HOME": env["HOME"]}, [*homes, *private])
    # A company's proxy is for srt's own, which passes requests on to it.
    own = {name: value for name, value in env.items() if name in ("PATH", "HOME") or _PROXY.fullmatch(name)}
    with wrapper.running(runtime, own | marked) as running:
        opened = {form for path in (*toolchains, *readable) for form in (path, path.resolve())}
        yield Srt(running, variables | marked, [*homes, *private], sorted(opened), allowed_hosts)


def _homes(env: Mapping[str, str]) -> list[Path]:
    homes = [env["HOME"], *(value for name, value in env.items() if _NAMES_A_PRIVATE_FOLDER.fullmatch(name))]
    with suppress(KeyError):
        homes.append(pwd.getpwuid(os.getuid()).pw_dir)
    return sorted({Path(home).resolve() for home in homes if home} - {Path("/")})


def _not_around(homes: Sequence[Path], folders: Sequence[Path]) -> list[Path]:
    """A clone may be the home folder itself, which has the toolchains."""
    return [folder for folder in folders if not any(home.is_relative_to(folder) for home in homes)]


def _without(variables: Mapping[str, str], folders: Sequence[Path]) -> dict[str, str]:
    """A virtual environment in the user's clone would have the tests import that clone's code, not the agent's."""

    def is_outside(entry: str) -> bool:
        return not (entry.startswith("/") and any(map(Path(entry).resolve().is_relative_to, folders)))

    path = os.pathsep.join(filter(is_outside, variables["PATH"].split(os.pathsep)))
    return {name: value for name, value in variables.items() if name != "PATH" and is_outside(value)} | {"PATH": path}

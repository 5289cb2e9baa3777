"""Which of the user's variables and folders a session's commands are given."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from agent_dispatch.runner.agents.model_proxy import remembered
from agent_dispatch.runner.local import keeper, programs
from agent_dispatch.runner.sandbox import Sandbox, reach
from agent_dispatch.runner.sandbox.srt import Srt, wrapper
from agent_dispatch.runner.sandbox.srt.install import Runtime
from agent_dispatch.runner.sandbox.unconfined import Unconfined

#: A person's shell holds secrets under any name, so only these go into the sandbox, and only if they look like none.
_HARMLESS = re.compile(
    r"PATH|USER|LOGNAME|SHELL|TERM|TZ|LANG(UAGE)?|LC_\w+|CI|NO_COLOR|CC|CXX|(C|CPP|CXX|LD)FLAGS|SDKROOT|DEVELOPER_DIR"
    r"|(LD_LIBRARY|LIBRARY|PKG_CONFIG|C)_?PATH|NIX_(CC|CFLAGS_COMPILE|LDFLAGS|SSL_CERT_FILE)|CURL_CA_BUNDLE"
    r"|(PYENV|RBENV|NODENV|DOTNET)_(ROOT|VERSION)|NVM_DIR|VOLTA_HOME|(ASDF|MISE)_(DATA_)?DIR|RUSTUP_TOOLCHAIN"
    r"|(PIP|UV)_((EXTRA_)?INDEX_URL|DEFAULT_INDEX|TRUSTED_HOST|CERT)|(?i:npm_config_registry)|GO(PROXY|FLAGS|TOOLCHAIN)"
)
_NAMES_A_PRIVATE_FOLDER = re.compile(r"XDG_(CONFIG|DATA|STATE|CACHE)_HOME|CLAUDE_CONFIG_DIR|(CODEX|GEMINI_CLI)_HOME")
_PROXY = re.compile(r"(https?|no)_proxy", re.IGNORECASE)
#: The files by which an editable install names its source: on a line of its own, or in quotes.
_EDITABLE = ("*.pth", "__editable__*.py")
_PATH_IN_TEXT = re.compile(r"""(?:^|["'])(/[^"'\r\n\0]+)""", re.MULTILINE)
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
    allowed_hosts: Sequence[str] = (),
    spare_hosts: Sequence[str] = (),
) -> Iterator[Sandbox]:
    """The home folder is `private` unasked. What is `readable` may lie inside a private folder."""
    homes, private = _homes(env), [path.resolve() for path in private]
    hidden, apart = [*homes, *private], _holding_none(private, [Path(env["HOME"]).resolve()])
    usable = _without(reach.variables(env), apart)
    marked = {name: value for name, value in env.items() if name == keeper.MARK}
    if runtime is None:
        yield Unconfined(usable | marked, "all that the user can")
        return
    variables = {name: value for name, value in usable.items() if _HARMLESS.fullmatch(name) or reach.is_toolchain(name)}
    toolchains = reach.toolchains({**variables, "HOME": env["HOME"]}, hidden)
    linked = [path for path in programs.linked_into(homes, variables["PATH"]) if not _is_in(path, apart)]
    wanted = [*(part for toolchain in toolchains for part in _parts(toolchain)), *linked, *readable]
    opened = {form for path in _holding_none(wanted, hidden) for form in (path, path.resolve())}
    # A company's proxy is for srt's own, which passes requests on to it.
    proxy = {name: value for name, value in env.items() if _PROXY.fullmatch(name)}
    with wrapper.running(runtime, {"PATH": usable["PATH"], "HOME": env["HOME"], **proxy, **marked}) as running:
        yield Srt(running, variables | marked, hidden, sorted(opened), allowed_hosts, spare_hosts)


def _homes(env: Mapping[str, str]) -> list[Path]:
    import pwd  # Windows has none, and every command loads this module.

    homes = [env["HOME"], *(value for name, value in env.items() if _NAMES_A_PRIVATE_FOLDER.fullmatch(name))]
    with suppress(KeyError):
        homes.append(pwd.getpwuid(os.getuid()).pw_dir)
    return sorted({Path(home).resolve() for home in homes if home} - {Path("/")})


def _holding_none(paths: Sequence[Path], folders: Sequence[Path]) -> list[Path]:
    """Those of the paths that have none of the folders inside them."""
    return [path for path in paths if not any(folder.is_relative_to(path.resolve()) for folder in folders)]


def _is_in(path: Path, folders: Sequence[Path]) -> bool:
    """Also by way of a link in one of them, as a `.venv` often is."""
    return any(part.resolve().is_relative_to(folder) for part in (path, *path.parents) for folder in folders)


def _imports_from(environment: Path, folders: Sequence[Path]) -> bool:
    """Whether it is a virtual environment with an editable install from one of the folders."""
    with suppress(OSError):
        if (environment / "pyvenv.cfg").is_file():
            pointers = [file for name in _EDITABLE for file in environment.glob(f"lib/*/site-packages/{name}")]
            named = [path for file in pointers for path in _PATH_IN_TEXT.findall(os.fsdecode(file.read_bytes()))]
            return any(_is_in(Path(path), folders) for path in named)
    return False


def _parts(toolchain: Path) -> list[Path]:
    """A project of the user's that has its `bin` on the PATH looks like a toolchain, but for its git folder."""
    is_a_project = (toolchain / ".git").exists() and not toolchain.name.startswith(".")
    return [toolchain / name for name in ("bin", "lib", "libexec")] if is_a_project else [toolchain]


def _without(variables: Mapping[str, str], folders: Sequence[Path]) -> dict[str, str]:
    """The virtual environment of the user's clone, wherever it lies, would have the tests import that clone's code."""

    def is_outside(entry: str) -> bool:
        if not entry.startswith("/"):
            return True
        path = Path(entry)
        environment = path.parent if path.name == "bin" else path
        return not (_is_in(path, folders) or _imports_from(environment, folders))

    path = os.pathsep.join(filter(is_outside, reach.absolute_only(variables["PATH"]).split(os.pathsep)))
    return {name: value for name, value in variables.items() if name != "PATH" and is_outside(value)} | {"PATH": path}

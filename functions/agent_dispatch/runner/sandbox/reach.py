"""Which of a job's variables and folders unreviewed code is given."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from agent_dispatch.base.logs import redact

_SECRET_NAME = re.compile(r"TOKEN(?!IZER)|SECRET|PASSW|CREDENTIAL|(API|ACCESS|PRIVATE)_?KEY|_KEY$|AUTH(?!OR)", re.I)
#: A service container's password is the test's own, and without the proxy's there is no network.
_LOGIN_IN_AN_ADDRESS = re.compile(r"://[^/@\s]+@(?!localhost\b|127\.0\.0\.1\b)")
#: They steer the job, or name a place that the sandbox lacks. Without them each tool uses the new home folder.
_JOBS_OWN = re.compile(
    r"(ACTIONS|RUNNER|XDG|AGENT_DISPATCH)_.*|GITHUB_(ENV|PATH|OUTPUT|STATE|STEP_SUMMARY|EVENT_PATH)|TMPDIR|(OLD)?PWD"
    r"|CARGO_HOME|GO(PATH|CACHE|MODCACHE)|UV_CACHE_DIR|GRADLE_USER_HOME|NPM_CONFIG_USERCONFIG"
)
#: Their values are toolchains or certificates. `AGENT_READABLE` is for whatever else a project needs.
_NAMES_A_TOOLCHAIN = re.compile(
    r"JAVA_HOME.*|GOROOT.*|VIRTUAL_ENV|CONDA_PREFIX|RUNNER_TOOL_CACHE|PIPX_HOME|RUSTUP_HOME|ANDROID_HOME"
    r"|UV_(PYTHON_INSTALL|TOOL)_DIR|SSL_CERT_FILE|NODE_EXTRA_CA_CERTS|REQUESTS_CA_BUNDLE|AGENT_READABLE"
)
_BROWSERS = ("/opt/google", "/opt/microsoft")
#: In the home folder. Not the whole of `.cargo` or `.local`, where logins are kept too.
_TOOLCHAINS = (
    *(".asdf", ".nvm", ".pyenv", ".rbenv", ".rustup", ".sdkman", ".volta", ".tool-versions"),
    *(".local/lib", ".local/pipx", ".local/share/mise", ".local/share/pipx", ".local/share/pypoetry"),
)
_UVS_PROGRAMS = (".local/share/uv/python", ".local/share/uv/tools")
#: What install steps download. Tools write there, so each home folder gets a copy.
_DOWNLOADS = (
    *(".bun/install", ".cargo/git", ".cargo/registry", ".gradle/caches", ".gradle/wrapper", ".m2/repository"),
    *(".npm/_cacache", "go/pkg/mod", ".local/share/pnpm", *_UVS_PROGRAMS),
    *(".cache/Cypress", ".cache/ms-playwright", ".cache/node", ".cache/pypoetry", ".cache/yarn"),
)


def secret_variables(job: Mapping[str, str]) -> list[str]:
    return [name for name, value in job.items() if _is_secret(name, value)]


def _is_secret(name: str, value: str) -> bool:
    if _SECRET_NAME.search(name) or redact(value) != value:
        return True
    return bool(_LOGIN_IN_AN_ADDRESS.search(value)) and not name.lower().endswith("_proxy")


def variables(job: Mapping[str, str]) -> dict[str, str]:
    secret = secret_variables(job)
    kept = {name: value for name, value in job.items() if name not in secret and not _JOBS_OWN.fullmatch(name)}
    if "LD_LIBRARY_PATH" in kept:
        kept["LD_LIBRARY_PATH"] = absolute_only(kept["LD_LIBRARY_PATH"])
    return kept


def absolute_only(search_path: str) -> str:
    """A sandbox is started from the agent's tree, where an empty or relative entry would find the agent's files."""
    return os.pathsep.join(entry for entry in search_path.split(os.pathsep) if entry.startswith("/"))


def is_toolchain(variable: str) -> bool:
    return bool(_NAMES_A_TOOLCHAIN.fullmatch(variable))


def toolchains(job: Mapping[str, str], private: Iterable[Path]) -> list[Path]:
    """The folders that commands may read besides the system's. None of them holds one of the `private` folders."""
    home = Path(job["HOME"])
    named = [value for name, value in job.items() if is_toolchain(name)]
    on_path = [Path(entry) for entry in job["PATH"].split(os.pathsep)]
    candidates = {
        *(Path(entry) for value in (*named, *_BROWSERS) for entry in value.split(os.pathsep)),
        *(home / name for name in (*_TOOLCHAINS, *_UVS_PROGRAMS)),
        *on_path,
        *(entry.parent for entry in on_path if _is_inside_an_installation(entry)),
    }
    hidden = [folder.resolve() for folder in (home, home / ".local", *private)]

    def is_safe(path: Path) -> bool:
        return not any(folder.is_relative_to(path.resolve()) for folder in hidden)

    return sorted(path for path in candidates if path.is_absolute() and _exists(path) and is_safe(path))


def _exists(path: Path) -> bool:
    return os.access(path, os.R_OK)


def _is_inside_an_installation(entry: Path) -> bool:
    return entry.name == ".bin" or _exists(entry.parent / "lib") or _exists(entry.parent / "libexec")


def downloads(real_home: Path) -> list[Path]:
    return [real_home / name for name in _DOWNLOADS if _exists(real_home / name)]


def link_toolchains(home: Path, real_home: Path) -> None:
    """Makes a new home folder with the toolchains of the real one, and none of its settings or logins."""
    home.mkdir(parents=True)
    for name in _TOOLCHAINS:
        if _exists(real_home / name):
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).symlink_to(real_home / name)


def furnish(home: Path, real_home: Path) -> None:
    """Also with a copy of what the install steps downloaded."""
    link_toolchains(home, real_home)
    for folder in downloads(real_home):
        copy = home / folder.relative_to(real_home)
        copy.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["cp", "-RHp", folder, copy], check=False)  # What is missing is fetched.

"""Gets srt at its pinned version and hashes, and checks that this machine has what it needs."""

import hashlib
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from agent_dispatch.base import posix
from agent_dispatch.runner import process
from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.sandbox import bubblewrap

_PINS = [Path(__file__).with_name(name) for name in ("package.json", "package-lock.json")]
_PACKAGE = "node_modules/@anthropic-ai/sandbox-runtime"
_OLDEST_NODE = (20, 11)
_SECONDS = 300
_WAY_OUT = 'On a machine that is itself throwaway, you can set `"sandbox": false` on the lane.'
#: The packages that are not named as their program, and how each package manager installs one.
_PACKAGES = {"node": "nodejs", "bwrap": "bubblewrap", "rg": "ripgrep"}
_INSTALLERS = {
    "apt-get": "sudo apt-get install",
    "dnf": "sudo dnf install",
    "pacman": "sudo pacman -S",
    "zypper": "sudo zypper install",
    "apk": "sudo apk add",
}


@dataclass(frozen=True)
class Runtime:
    node: Path
    package: Path


def folder_for(env: Mapping[str, str]) -> Path:
    """It is named after the pins, so releases with different ones can run side by side."""
    cache = Path(env.get("XDG_CACHE_HOME") or Path(env["HOME"], ".cache"))
    pins = hashlib.sha256(_PINS[-1].read_bytes()).hexdigest()[:12]
    return cache.resolve() / "agent-dispatch" / f"srt-{pins}"


def working_runtime(env: Mapping[str, str]) -> Runtime:
    """Raises `RunFailed` with the command that mends it."""
    if sys.platform not in ("linux", "darwin"):
        raise RunFailed("The sandbox needs Linux or macOS. On Windows, run `wsl --install` and work in there.")
    folder, path = folder_for(env), env["PATH"]
    needed = ["node"] if folder.exists() else ["node", "npm"]
    _check_programs([*needed, "bwrap", "socat", "rg", "which"] if sys.platform == "linux" else needed, path)
    node = _node(env)
    if sys.platform == "linux":
        bubblewrap.working_program(path, _WAY_OUT)
    if not folder.exists():
        _install(folder, env)
    if not (folder / _PACKAGE / "dist/index.js").is_file():
        raise RunFailed(f"The sandbox's files are damaged. Run `rm -r {folder}`, and they are fetched again.")
    return Runtime(node, (folder / _PACKAGE).resolve())


def _check_programs(programs: Sequence[str], path: str) -> None:
    packages = [_PACKAGES.get(name, name) for name in programs if not shutil.which(name, path=path)]
    if not packages:
        return
    installer = next(
        (how for name, how in _INSTALLERS.items() if shutil.which(name, path=path)), _INSTALLERS["apt-get"]
    )
    command = f"{installer} {' '.join(packages)}" if sys.platform == "linux" else "brew install node"
    raise RunFailed(f"The sandbox needs {' and '.join(packages)}, so nothing ran. Run `{command}`. {_WAY_OUT}")


def _node(env: Mapping[str, str]) -> Path:
    """The program itself: a version manager's shim would choose another by the folder that it runs in."""
    asked = ["node", "--print", "process.version + ' ' + process.execPath"]
    said = subprocess.run(asked, env=env, cwd="/", capture_output=True, text=True, errors="replace").stdout
    found = re.match(r"v(\d+)\.(\d+)\S* (.+)", said)
    if not found or (int(found[1]), int(found[2])) < _OLDEST_NODE:
        has = f"is {found[1]}.{found[2]}" if found else "does not start"
        command = "brew install node" if sys.platform == "darwin" else "sudo npx --yes n lts"
        raise RunFailed(f"The sandbox needs Node.js 20.11 or newer, and `node` here {has}. Run `{command}`.")
    return Path(found[3])


def _install(folder: Path, env: Mapping[str, str]) -> None:
    """The folder appears whole or not at all, and of those who want it at once, one fetches it."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (folder.parent / "srt.lock").open("wb") as lock:
            posix.lock(lock)
            if folder.exists():
                return
            for abandoned in folder.parent.glob("srt-unfinished-*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            unfinished = Path(mkdtemp(prefix="srt-unfinished-", dir=folder.parent))
            _fetch(unfinished, env)
            unfinished.rename(folder)
    except OSError as error:
        raise RunFailed(f"The sandbox could not be installed in {folder.parent}: {error.strerror}.") from None


def _fetch(folder: Path, env: Mapping[str, str]) -> None:
    for file in _PINS:
        shutil.copyfile(file, folder / file.name)
    npm = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
    ran = process.run(npm, cwd=folder, env=env, seconds=_SECONDS)
    if not (ran.ok and (folder / _PACKAGE).is_dir()):
        raise RunFailed(
            "npm could not fetch the sandbox, so nothing ran. Run `npm ping` to check that it reaches its registry."
            f"\n\n{ran.output.strip()[-1000:]}".strip()
        )

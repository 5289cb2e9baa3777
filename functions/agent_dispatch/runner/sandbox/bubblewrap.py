"""A sandbox for a CI job. The network stays open, so that installs work and service containers are in reach.

Commands see the system and its toolchains read-only, their own processes, and nothing else: no home folder, no files of
the job, and no socket such as Docker's. Nothing in it can gain rights, so `sudo` does not work.
"""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.sandbox import Folders, Sandbox
from agent_dispatch.runner.workspace import Workspace, behind

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/sys", "/nix/store")
_APART = ("--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent")
INSTALL = ("apt-get", "install", "--yes", "--quiet", "bubblewrap")
#: Ubuntu 24.04 forbids them by default.
ALLOW_NAMESPACES = ("sysctl", "--write", "kernel.apparmor_restrict_unprivileged_userns=0")
_WAY_OUT = "On a machine that is thrown away after each job, you can set the variable AGENT_SANDBOX to off."


def working_program(path: str, way_out: str = _WAY_OUT) -> str:
    """Raises `RunFailed` with the command that mends it."""
    program = shutil.which("bwrap", path=path)
    if program is None:
        raise RunFailed(f"This machine has no sandbox, so nothing ran. Run `sudo {' '.join(INSTALL)}` on it. {way_out}")
    trial = [program, *_APART, "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    tried = subprocess.run(trial, env={"PATH": path}, capture_output=True, text=True, errors="replace")
    if tried.returncode:
        raise RunFailed(
            f"The sandbox cannot start ({tried.stderr.strip()}), so nothing ran. It needs user namespaces: on Ubuntu, "
            f"run `sudo {' '.join(ALLOW_NAMESPACES)}`. {way_out}"
        )
    return program


@dataclass(frozen=True)
class Bubblewrap(Sandbox):
    program: str
    #: Where commands find the tree.
    place: Path
    variables: Mapping[str, str]
    readable: Sequence[Path]
    #: Hidden even where they lie inside the system's folders.
    private: Sequence[Path]

    def enter(self, folders: Folders) -> Workspace:
        temporary, users = folders.tree.with_name("tmp"), folders.tree.with_name("passwd")
        temporary.mkdir()
        users.write_text(_users_with_home(folders.home), encoding="utf-8")
        words = [self.program, *_APART, "--proc", "/proc", "--dev", "/dev", "--bind", str(temporary), "/tmp"]
        for folder in _SYSTEM:
            words += ["--ro-bind-try", folder, folder]
        for path in filter(_is_in_system, self.private):
            words += ["--tmpfs", str(path)]
        for path in self._mounted():
            words += ["--ro-bind-try", str(path), str(path)]
        words += ["--ro-bind", str(users), "/etc/passwd"]
        for path in (folders.home, folders.scratch):
            words += ["--bind", str(path), str(path)]
        words += ["--bind", str(folders.tree), str(self.place), "--chdir", str(self.place), "--"]
        return Workspace(folders.tree, folders.scratch, {**self.variables, "HOME": str(folders.home)}, behind(words))

    def _mounted(self) -> list[Path]:
        name_servers = Path("/etc/resolv.conf").resolve()  # With systemd it is a link into /run.
        hidden = list(filter(_is_in_system, self.private))
        mounted: list[Path] = []
        for path in sorted({*self.readable, name_servers}):
            in_view = _is_in_system(path) and not any(map(path.is_relative_to, hidden))
            if not in_view and not any(map(path.is_relative_to, (self.place, *mounted))):
                mounted.append(path)
        return mounted


def _is_in_system(path: Path) -> bool:
    return any(map(path.is_relative_to, _SYSTEM))


def _users_with_home(home: Path) -> str:
    """Java takes the home folder from this file, and not from HOME."""
    import pwd  # Windows has none, and every command loads this module.

    others = [user for user in pwd.getpwall() if user.pw_uid != os.getuid()]
    name = next((user.pw_name for user in pwd.getpwall() if user not in others), "runner")
    lines = [f"{name}:x:{os.getuid()}:{os.getgid()}::{home}:/bin/bash", *(":".join(map(str, each)) for each in others)]
    return "\n".join(lines) + "\n"

"""The sandbox for a user's machine: Anthropic's sandbox-runtime, srt, on bubblewrap or on macOS's Seatbelt.

Commands read the system and its toolchains, write their own folders, and reach the network only by srt's proxy.
"""

import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from agent_dispatch.runner.sandbox import Folders, Sandbox
from agent_dispatch.runner.sandbox.srt.wrapper import Wrapper
from agent_dispatch.runner.workspace import Purpose, Workspace

#: Where people's files are. On Linux, commands find an empty folder of their own in place of each.
_PEOPLES_FOLDERS = (
    *("/home", "/root", "/media", "/mnt", "/srv", "/run/media", "/run/secrets", "/run/user", "/tmp", "/var/tmp"),
    *("/Users", "/Volumes", "/private/tmp", "/private/var/folders"),
)
#: srt lets every command write there, and so does the user's own Claude Code.
_SHARED_BY_DEFAULT = ("/tmp/claude", "/private/tmp/claude")
_MOST_HOSTS_NAMED = 10
#: On Linux commands have a loopback of their own, on which srt starts a relay to its proxy without waiting for it.
_RELAY_PORT = 3128
_AWAIT_PORT = "for _ in {{1..2000}}; do (: <>/dev/tcp/127.0.0.1/{port}) 2>/dev/null && break; sleep 0.005; done"
#: The model's proxy appears on that loopback too. So tests that listen there need not go by srt's proxy.
_RELAY_TO_MODEL = (
    "login=${{HTTP_PROXY#http://}}; login=${{login%@*}}; socat TCP-LISTEN:{port},bind=127.0.0.1,fork "
    '"PROXY:localhost:127.0.0.1:{port},proxyport={relay},proxyauth=$login" </dev/null >/dev/null 2>&1 &'
)


@dataclass(frozen=True)
class Srt(Sandbox):
    wrapper: Wrapper
    variables: Mapping[str, str]
    #: Hidden besides `_PEOPLES_FOLDERS`, and what is readable inside those.
    private: Sequence[Path]
    readable: Sequence[Path]
    allowed_hosts: Sequence[str]
    #: Refused like any other, but not worth the reviewer's time.
    spare_hosts: Sequence[str]

    def enter(self, folders: Folders) -> Workspace:
        (folders.scratch / "tmp").mkdir(exist_ok=True)
        env = {**self.variables, "HOME": str(folders.home)}
        return Workspace(folders.tree, folders.scratch, env, partial(self._confine, folders))

    @property
    def briefing(self) -> str:
        hosts = f"only these hosts: {', '.join(self.allowed_hosts)}" if self.allowed_hosts else "no other machine"
        return (
            f"Your commands and the tests can reach {hosts}. The project's dependencies are installed. If you add one "
            "to its manifest, it is installed before your change is tested."
        )

    def remarks(self) -> list[str]:
        hosts = [host.removesuffix(":443").removesuffix(":80") for host in self.wrapper.refused_hosts()]
        refused = [host for host in dict.fromkeys(hosts) if host not in self.spare_hosts]
        if not refused:
            return []
        named = ", ".join(refused[:_MOST_HOSTS_NAMED])
        return [f"The sandbox refused connections to {named}. To allow a host, add it to the lane's `allowed_hosts`."]

    def _confine(self, folders: Folders, purpose: Purpose, command: Sequence[str]) -> list[str]:
        # Git never runs on this tree outside the sandbox. But a person might, and only `setup` has cause to write them.
        gits_own = [] if purpose.kind == "setup" else [folders.tree / ".git/hooks", folders.tree / ".git/config"]
        filesystem = {
            "denyRead": [*_PEOPLES_FOLDERS, *_SHARED_BY_DEFAULT, *self.private],
            "allowRead": [*self.readable, *self.wrapper.needs],
            "allowWrite": [folders.tree, folders.home, folders.scratch],
            "denyWrite": [*_SHARED_BY_DEFAULT, *gits_own],
        }
        hosts = [*self.allowed_hosts, *([f"127.0.0.1:{purpose.model_port}"] if purpose.model_port else [])]
        script = "\n".join([*_preamble(folders, purpose), f"exec {shlex.join(command)}"])
        wrapped = self.wrapper.wrap(script, filesystem, hosts, internet=purpose.kind == "setup")
        return ["bash", "--norc", "-c", f"exec {wrapped}"]


def _preamble(folders: Folders, purpose: Purpose) -> Iterator[str]:
    yield f"export TMPDIR={shlex.quote(str(folders.scratch / 'tmp'))}"
    yield 'export JAVA_TOOL_OPTIONS="$JAVA_TOOL_OPTIONS -Duser.home=\\"$HOME\\""'  # Java does not read HOME.
    if sys.platform != "linux":
        if purpose.model_port:
            yield "unset NO_PROXY no_proxy"  # Loopback is the machine's own, and open only by srt's proxy.
        return
    if purpose.kind != "git":
        yield _AWAIT_PORT.format(port=_RELAY_PORT)
    if purpose.model_port:
        yield _RELAY_TO_MODEL.format(port=purpose.model_port, relay=_RELAY_PORT)
        yield _AWAIT_PORT.format(port=purpose.model_port)

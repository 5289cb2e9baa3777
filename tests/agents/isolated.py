"""Runs a command beside the scripted model and GitHub, in namespaces of its own: loopback only, and no survivors."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
from functools import cache
from pathlib import Path

UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
#: A runner's user is not root, and the programs treat root differently.
AS_A_USER = ["unshare", "--map-user=65534", "--map-group=65534"]
#: The namespace has no other listeners.
MODEL_PORT, GITHUB_PORT = 8123, 8124
#: Where a machine's administrator can give the programs settings and logins.
MANAGED = ("/etc/claude-code", "/etc/codex", "/etc/gemini-cli", "/etc/opencode")
#: Where the new home folder appears. The sandbox has a /tmp of its own.
HOME = "/var/tmp"
#: Names for a test's own server. The namespace's loopback answers for all of these addresses, and has none as its own.
HOSTS = {"registry.example": "198.51.100.7", "intranet.example": "10.1.0.7", "rebound.example": "127.0.0.1"}
NETWORKS = ("198.51.100.1", "10.1.0.1")
SIOCSIFFLAGS, SIOCSIFADDR, IFF_UP = 0x8914, 0x8916, 1


@cache
def missing():
    try:
        done = subprocess.run([*UNSHARE, *AS_A_USER, "true"], capture_output=True, text=True)
    except FileNotFoundError:
        return "no network namespace can be made: `unshare` is not installed"
    return done.returncode and f"no network namespace can be made: {done.stderr.strip()}"


def run(command, script, folder, env, seconds=600):
    """The model plays `script`, and records its requests in the folder's requests.jsonl."""
    (folder / "script.json").write_text(json.dumps(script))
    inside = [*UNSHARE, sys.executable, "-S", __file__, *map(str, command)]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "errors": "replace"}
    return subprocess.run(inside, cwd=folder, env=env, stdin=subprocess.DEVNULL, timeout=seconds, **output)


def _inside():
    sys.path.append(str(Path(__file__).parents[1] / "runner"))
    import accounts
    import github_server
    import model

    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        for number, address in enumerate(NETWORKS):
            request = struct.pack("16sH2x4s16x", b"lo:%d" % number, socket.AF_INET, socket.inet_aton(address))
            fcntl.ioctl(any_socket, SIOCSIFADDR, request)
    Path("hosts").write_text(
        f"127.0.0.1 localhost {' '.join(model.HOSTS)}\n" + "".join(f"{ip} {name}\n" for name, ip in HOSTS.items())
    )
    subprocess.run(["mount", "--bind", "hosts", "/etc/hosts"], check=True)
    for folder in filter(Path.is_dir, map(Path, MANAGED)):
        subprocess.run(["mount", "-t", "tmpfs", "empty", folder], check=True)
    subprocess.run(["mount", "--bind", os.environ["HOME"], HOME], check=True)
    script, record = json.loads(Path("script.json").read_text()), Path("requests.jsonl")
    model.serve(MODEL_PORT, script, record)
    if Path("makers.pem").exists():
        accounts.serve("makers.pem", script, record)
    github_server.serve(Path.cwd(), GITHUB_PORT)
    sys.exit(subprocess.call([*AS_A_USER, *sys.argv[1:]], env=os.environ | {"HOME": HOME}))


if __name__ == "__main__":
    _inside()

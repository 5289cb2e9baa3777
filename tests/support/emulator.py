"""Google's Firestore emulator, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for_port(port, process, log, seconds=120):
    give_up = time.monotonic() + seconds
    while process.poll() is None and time.monotonic() < give_up:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
            return
        time.sleep(0.1)
    raise RuntimeError(f"{process.args[0]} did not come to listen on port {port}:\n{log.read_text()}")


def stop(process):
    """Stops a process that was started in a session of its own, and its children."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def missing():
    """Why the emulator cannot run here, or None."""
    gcloud = shutil.which("gcloud")
    if gcloud is None:
        return "gcloud is not installed"
    if not (Path(gcloud).resolve().parents[1] / "platform" / "cloud-firestore-emulator").is_dir():
        return "gcloud has no cloud-firestore-emulator component"
    return None if shutil.which("java") else "Java is not installed"


@contextmanager
def running():
    """Gives the value for FIRESTORE_EMULATOR_HOST."""
    port = free_port()
    with TemporaryDirectory() as folder:
        # A configuration of its own, in which gcloud looks for no update, account or metadata server.
        environment = os.environ | {
            "CLOUDSDK_CONFIG": folder,
            "CLOUDSDK_CORE_PROJECT": "sandbox",
            "CLOUDSDK_CORE_CHECK_GCE_METADATA": "false",
            "CLOUDSDK_CORE_DISABLE_PROMPTS": "true",
            "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING": "true",
            "CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK": "true",
        }
        log = Path(folder, "emulator.log")
        command = ["gcloud", "emulators", "firestore", "start", f"--host-port=127.0.0.1:{port}"]
        with log.open("wb") as output:
            process = subprocess.Popen(command, env=environment, stdout=output, stderr=output, start_new_session=True)
        try:
            wait_for_port(port, process, log)
            yield f"127.0.0.1:{port}"
        finally:
            stop(process)

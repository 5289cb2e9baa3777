"""Starts a session's process, which is no child of ours and shares no terminal with us."""

import json
import os
import subprocess
import sys
from dataclasses import asdict
from typing import IO

from agent_dispatch.runner.local.folder import SessionFolder
from agent_dispatch.runner.local.order import Handout

MODULE = "agent_dispatch.cli.local_session"
#: Python needs these to start as we did.
_FOR_PYTHON = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE")


def start_process(folder: SessionFolder, lock: IO[bytes], handout: Handout) -> None:
    """It inherits the lock, which is so never free between our hold and its own. Raises `OSError`.

    One that fails to start leaves the session interrupted, with the cause in its log.
    """
    env = {name: os.environ[name] for name in _FOR_PYTHON if name in os.environ}
    env["PYTHONPATH"] = os.pathsep.join(filter(os.path.isabs, sys.path))
    with folder.log.open("ab") as log:
        subprocess.run(
            [sys.executable, "-P", "-m", MODULE, folder.path],
            input=json.dumps(asdict(handout)).encode(),
            stdout=log,
            stderr=log,
            cwd=folder.path,
            env=env,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )

"""The process of a local session, which the lane starts as `python -m agent_dispatch.cli.local_session FOLDER`."""

import json
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from agent_dispatch.runner.local import keeper


def _work(folder: Path, given: dict[str, Any], start_watching: Callable[[], None]) -> None:
    # Imported after the fork, so that neither the keeper nor the lane that waits for it pays for them.
    from agent_dispatch.onboarding.project_settings import detected_settings
    from agent_dispatch.runner.errors import cancel_on_signals
    from agent_dispatch.runner.local.folder import SessionFolder
    from agent_dispatch.runner.local.order import Handout
    from agent_dispatch.runner.local.worker import Worker, run_logged

    handout = Handout(**given)
    os.environ.update(handout.environment)  # Our own requests go by the user's proxy and certificates.
    cancel_on_signals()
    if handout.errand == "work" or not SessionFolder(folder).is_cancelled:
        start_watching()
    run_logged(Worker(SessionFolder(folder), handout, detected_settings))


if __name__ == "__main__":
    path = Path(sys.argv[1])
    keeper.detach(path, partial(_work, path, json.load(sys.stdin)))

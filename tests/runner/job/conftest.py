import os
import shutil

import pytest

from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.sandbox.bubblewrap import working_program
from tests.runner.job.run import running


@pytest.fixture
def run(tmp_path):
    try:
        working_program(os.defpath)
    except RunFailed as error:
        pytest.skip(str(error))
    if not shutil.which("curl", path=os.defpath):
        pytest.skip("curl is not installed")
    with running(tmp_path) as run:
        yield run

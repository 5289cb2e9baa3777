import pytest

from tests.runner.github_server import serve
from tests.runner.publish.run import Run


@pytest.fixture
def run(tmp_path):
    with serve(tmp_path) as server:
        yield Run(tmp_path, server.url)

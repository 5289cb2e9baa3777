import pytest

from tests.app.helpers import use_app


@pytest.fixture
def app(world):
    """The world runs as an App that is installed on acme/app and has what a Jules lane needs."""
    return use_app(world)

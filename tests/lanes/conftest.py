import pytest

from tests.lanes.catalogue import LANES
from tests.lanes.driver import Driver


@pytest.fixture(params=LANES)
def provider(request):
    """Every provider in turn, unless a test names some."""
    return request.param


@pytest.fixture
def driver(world, provider):
    return Driver(world, provider)

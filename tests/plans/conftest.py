import pytest

from tests.lanes.driver import having
from tests.plans.story import Story


@pytest.fixture(params=having("last_words"))
def provider(request):
    """Every provider that passes on what its agent says, unless a test names some."""
    return request.param


@pytest.fixture
def on_each_lane(world, provider):
    return Story(world, provider)


@pytest.fixture
def story(world):
    return Story(world, "actions")

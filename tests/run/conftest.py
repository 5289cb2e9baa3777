import pytest

from tests.local_lane.world import local_world
from tests.run.user import User


@pytest.fixture
def world(tmp_path, asked_policy):
    with local_world(tmp_path, **asked_policy) as world:
        yield world


@pytest.fixture
def user(world):
    return User(world)

import uuid

import pytest

from tests.support import emulator
from tests.support.world import World


def pytest_configure(config):
    config.addinivalue_line("markers", "policy(**keys): how the story's world differs from the shipped policy")


@pytest.fixture
def asked_policy(request):
    marker = request.node.get_closest_marker("policy")
    return marker.kwargs if marker else {}


@pytest.fixture
def world(tmp_path, asked_policy):
    return World(tmp_path, **asked_policy)


@pytest.fixture(scope="session")
def emulator_host():
    if why := emulator.missing():
        pytest.skip(f"The Firestore emulator cannot run here: {why}")
    with emulator.running() as host:
        yield host


@pytest.fixture
def firestore_url(emulator_host, monkeypatch):
    """An empty database on the emulator."""
    monkeypatch.setenv("FIRESTORE_EMULATOR_HOST", emulator_host)
    return f"firestore://test-{uuid.uuid4().hex[:12]}/(default)"


@pytest.fixture(params=["sqlite", "firestore"])
def store_url(request, tmp_path):
    return f"sqlite:///{tmp_path}/store.db" if request.param == "sqlite" else request.getfixturevalue("firestore_url")


@pytest.fixture
def world_on_each_store(tmp_path, store_url, asked_policy):
    return World(tmp_path, store_url, **asked_policy)

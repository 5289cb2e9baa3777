import pytest

from tests.local.session.sessions import Sessions


@pytest.fixture
def sessions(tmp_path):
    return Sessions(tmp_path)

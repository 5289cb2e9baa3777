import pytest

from tests.upgrade import releases


@pytest.fixture(params=releases.RELEASES)
def recording(request):
    return releases.Recording(request.param)


@pytest.fixture(scope="session", params=releases.RELEASES)
def old_release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if not releases.unpack(request.param, folder):
        pytest.skip(f"This checkout lacks commit {request.param}, whose code this test runs")
    with releases.running(request.param, folder) as running:
        yield running

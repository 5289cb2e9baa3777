import httpx
import pytest

from agent_dispatch.sandbox import Sandbox, VirtualClock


@pytest.fixture
def clock():
    return VirtualClock()


@pytest.fixture
def sandbox(clock):
    return Sandbox(clock)


@pytest.fixture
def repo(sandbox):
    return sandbox.github.add_repository("acme/app")


@pytest.fixture
def github_as(sandbox):
    def client(token):
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.Client(transport=sandbox.transport(), base_url=sandbox.env["GITHUB_API_URL"], headers=headers)

    return client


@pytest.fixture
def github(sandbox, github_as):
    return github_as(sandbox.env["GITHUB_TOKEN"])


@pytest.fixture
def jules(sandbox, repo):
    sandbox.jules.connect(repo)
    headers = {"X-Goog-Api-Key": sandbox.env["JULES_API_KEY"]}
    return httpx.Client(transport=sandbox.transport(), base_url=sandbox.env["JULES_API_URL"], headers=headers)

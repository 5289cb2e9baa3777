import pytest

from tests.support.world import World


@pytest.fixture
def world(tmp_path):
    """Someone with a Jules key and nothing else: no policy, no store and no GitHub token."""
    world = World(tmp_path, base="jules")
    world.full_env = world.env
    addresses = {name: value for name, value in world.env.items() if name.endswith("_URL")}
    world.env = addresses | {
        "JULES_API_KEY": world.env["JULES_API_KEY"],
        "AGENT_DISPATCH_TOOLBOX_WATCH_FOLDER": str(tmp_path / "watches"),
    }
    return world

"""The lane as it runs by default, in the sandbox."""

import pytest

from tests.local.machine import Machine, missing
from tests.local_lane.world import FIX
from tests.support.processes import eventually


def with_agent(world, script):
    if why := missing():
        pytest.skip(why)
    world.env |= Machine(world.folder).env
    world.configure(lanes=[{"name": "local", "provider": "local", "command": ["sh", "-c", script]}])


def test_the_agent_cannot_read_the_store_the_token_or_its_own_order(world):
    token = world.folder / "token"
    token.write_text(world.env.pop("GITHUB_TOKEN"))
    world.env["GITHUB_TOKEN_FILE"] = str(token)
    paths = f'{token} {world.folder}/store.db "${{AGENT_DISPATCH_SESSION:?}}/order.json" app.txt'
    with_agent(world, f'for path in {paths}; do [ -s "$path" ] && echo "$path"; done > read.txt; {FIX}')
    _, session = world.started()
    session.settles()
    (pull,) = world.repo.pull_requests
    assert world.git.bare.read(pull.head, "read.txt") == b"app.txt\n"
    assert session.folder.ending().result.proof.verdict == "proved"


def test_a_kill_leaves_no_process_and_the_work_is_kept(world):
    with_agent(world, "echo half > half.txt; sleep 600")
    issue, session = world.started()
    eventually(lambda: ["sleep", "600"] in [each.info["cmdline"] for each in session.commands()] or not session.alive)
    session.kill()
    eventually(lambda: session.commands() == [])
    world.settle()
    assert world.state(issue) == ("needs_attention", "session_failed") and "+half" in session.folder.patch()

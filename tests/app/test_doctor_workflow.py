"""`doctor` on the version of an `actions` lane's workflow."""

import pytest

from agent_dispatch.workflows import VERSION, render, render_caller
from tests.app.helpers import WITH_ACTIONS_LANE, use_app
from tests.onboarding.machine import WORKFLOW
from tests.support.world import ACTIONS_LANE


def finding(world, text):
    world.configure(lanes=[ACTIONS_LANE])
    world.repo.files[WORKFLOW] = text
    result = world.cli("doctor", "--json")
    assert result.code == 0
    last = [each for each in result.json["findings"] if each["lane"]][-1]
    return last["status"], f"{last['message']} {last['fix']}"


def as_version(text, version):
    return text.replace(f"version {VERSION}", f"version {version}", 1)


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        (render("codex", "- run: make"), "ok", "is up to date"),
        ("\ufeff" + as_version(render("gemini"), 2).replace("\n", "\r\n"), "warning", "run `agent-dispatch init`"),
        (as_version(render_caller("codex", "acme/ci"), VERSION - 1), "warning", "template codex --caller"),
        (as_version(render("codex"), VERSION + 1), "warning", "Upgrade agent-dispatch"),
        ("name: Ours\n", "ok", "your own workflow"),
    ],
    ids=["current", "older", "older caller", "newer", "custom"],
)
def test_it_compares_the_version(world, text, status, words):
    found = finding(world, text)
    assert found[0] == status and words in found[1]


@pytest.mark.parametrize("as_app", [False, True])
@pytest.mark.parametrize(("contents", "status"), [({}, "unverified"), ({"contents": "read"}, "warning")])
def test_it_needs_no_right_to_read_contents(world, as_app, contents, status):
    if as_app:
        use_app(world, WITH_ACTIONS_LANE | contents)
    else:
        world.env["GITHUB_TOKEN"] = world.github.add_token("owner", WITH_ACTIONS_LANE | contents).value
    assert finding(world, as_version(render("claude"), 2))[0] == status

"""The virtual environment of the user's clone is not the agent's, or the tests would judge that clone's code."""

import os

import pytest

from agent_dispatch.runner.local import confinement
from tests.support.processes import bare_shell


@pytest.fixture
def clone(tmp_path):
    (tmp_path / "app").mkdir()
    return tmp_path / "app"


def environment_at(folder, files=()):
    packages = folder / "lib/python3.12/site-packages"
    packages.mkdir(parents=True)
    (folder / "pyvenv.cfg").touch()
    for name, text in dict(files).items():
        (packages / name).write_text(text)
    return folder


def given(clone, environment, **more):
    """The agent's PATH and VIRTUAL_ENV, where the user has activated this environment."""
    env = bare_shell(clone.with_name("home")) | more
    env |= {"PATH": f"{environment}/bin:{os.defpath}", "VIRTUAL_ENV": str(environment)}
    with confinement.sandbox(None, env, [clone], []) as sandbox:
        return sandbox.variables["PATH"], sandbox.variables.get("VIRTUAL_ENV")


def test_one_in_a_clone_that_also_holds_an_agents_settings(clone):
    assert given(clone, environment_at(clone / ".venv"), CODEX_HOME=str(clone / ".codex")) == (os.defpath, None)


def test_one_that_the_clone_links_to(clone, tmp_path):
    (clone / ".venv").symlink_to(environment_at(tmp_path / "elsewhere"))
    assert given(clone, clone / ".venv") == (os.defpath, None)


@pytest.mark.parametrize(
    ("name", "text"), [("app.pth", "{}/src\n"), ("__editable___app_finder.py", "MAPPING = dict(app='{}/app')\n")]
)
def test_one_elsewhere_in_which_the_clone_is_installed(clone, tmp_path, name, text):
    assert given(clone, environment_at(tmp_path / "elsewhere", {name: text.format(clone)})) == (os.defpath, None)


def test_any_other_is_a_toolchain(clone, tmp_path):
    tools = environment_at(tmp_path / "tools", {"other.pth": f"{clone}-other\n"})
    assert given(clone, tools) == (f"{tools}/bin:{os.defpath}", str(tools))

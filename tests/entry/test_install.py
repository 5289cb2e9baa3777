"""Installed outside the checkout, with only the dependencies that the package declares."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.processes import Live
from tests.support.shared import ROOT
from tests.support.world import SIMPLE


def run(*command, **how):
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run(sys.executable, "-m", "venv", folder)
    run(
        folder / "bin/pip",
        "install",
        "--no-compile",
        "--require-hashes",
        "--no-deps",
        "-r",
        ROOT / "requirements/run.txt",
    )
    return folder / "bin/python"


def wheel(python, folder):
    run(python, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(python, folder):
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false")
    for step in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        run(*git, *step)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_demo_and_sweep_work_from(python, source, tmp_path):
    target = source(python, tmp_path / "source")
    run(python, "-m", "pip", "install", "--force-reinstall", "--no-deps", "--no-build-isolation", target)
    program = python.with_name("agent-dispatch")
    assert "Proved." in run(program, "demo", cwd=tmp_path)
    with Live(tmp_path) as live:
        home = {"HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path / "data"), "PATH": os.environ["PATH"]}
        run(program, "sweep", "--repo", "acme/app", cwd=tmp_path, env=live.sandbox.env | home)
        live.repo.open_issue(*SIMPLE, labels=["agent-ready"])
        run(program, "sweep", "--repo", "acme/app", cwd=tmp_path, env=live.sandbox.env | home)
        assert [session.provider for session in live.sandbox.sessions] == ["actions"]

import io
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import pytest

from agent_dispatch.cli.app import main
from agent_dispatch.cli.options import CliContext
from agent_dispatch.core.model.runner_settings import RunnerSettings
from agent_dispatch.runner.git import Git
from agent_dispatch.runner.prove import prove
from agent_dispatch.runner.workspace import Workspace


class Project:
    """A real repository, whose first commit is the base."""

    def __init__(self, root, home):
        self.root = root
        self.env = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.defpath.split(os.pathsep)]),
            "HOME": str(home),
            "GIT_CONFIG_NOSYSTEM": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            **{f"GIT_{role}_{part}": "test" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")},
        }
        self.git = Git(root, self.env)

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)

    def commit(self, files):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", "Change")

    def branch(self, base, change):
        self.root.mkdir(exist_ok=True)
        self.git("init", "-b", "main")
        self.commit(base)
        self.git("switch", "-c", "fix")
        self.commit(change)
        return self

    def prove(self, seconds=120, **settings):
        return prove(self.git, "main", "fix", RunnerSettings(**settings), self._checkout, seconds)

    def cli(self, *arguments, folder=""):
        out, err, code = io.StringIO(), io.StringIO(), 0
        with redirect_stdout(out), redirect_stderr(err):
            try:
                main(["prove", *arguments], CliContext(self.env, folder=self.root / folder))
            except SystemExit as stopped:
                code = stopped.code
        return SimpleNamespace(code=code, out=out.getvalue(), err=err.getvalue())

    def snapshot(self):
        return {path: path.read_bytes() if path.is_file() else None for path in self.root.rglob("*")}

    @contextmanager
    def _checkout(self, commit):
        with tempfile.TemporaryDirectory() as folder:
            tree = Path(folder, "tree")
            tree.mkdir()
            self.git("archive", "-o", f"{folder}/tree.tar", commit)
            subprocess.run(["tar", "xf", "../tree.tar"], cwd=tree, check=True)
            yield Workspace(tree, Path(folder), self.env)


@pytest.fixture
def new_project(tmp_path):
    return lambda name: Project(tmp_path / name, tmp_path)


@pytest.fixture
def project(new_project):
    return new_project("project")

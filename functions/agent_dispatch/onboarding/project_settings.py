"""`setup`, `test` and `checks` for a repository that does not name them."""

from agent_dispatch.core.model.runner_settings import RunnerSettings
from agent_dispatch.onboarding.project import detect
from agent_dispatch.runner.git import Git


def detected_settings(git: Git, commit: str) -> RunnerSettings:
    """What `init` would write, from the commit's own files."""
    paths = git.paths("ls-tree", "-r", "-z", "--name-only", commit)
    project = detect(paths, lambda path: (git.file(commit, path) or b"").decode(errors="replace"))
    return RunnerSettings.model_construct(setup=project.setup, test=project.test, checks=project.checks)

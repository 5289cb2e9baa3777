"""`prove`: the runner's proof, on the branch that is checked out."""

import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.posix import require_posix
from agent_dispatch.cli.options import AsJson, CliContext
from agent_dispatch.cli.output import print_json, say, tell
from agent_dispatch.cli.proof_text import show_proof
from agent_dispatch.cli.proving.workspaces import Workspaces
from agent_dispatch.core.model import runner_settings, settings_file
from agent_dispatch.core.model.runner_settings import RunnerSettings
from agent_dispatch.runner import prove as proving
from agent_dispatch.runner.git import Git
from agent_dispatch.runner.proof import Proof

_USUAL_BRANCHES = ("main", "master", "trunk", "develop")
#: Git sets these for a hook. The tests' own git commands would work on the clone.
_OF_THE_CLONE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")


def prove(
    context: typer.Context,
    base: Annotated[
        str | None,
        typer.Option(metavar="REF", help="What the branch will be merged into. Default: the default branch."),
    ] = None,
    test: Annotated[
        str | None, typer.Option(metavar="COMMAND", help=f"Runs the tests. Default: `test` in {settings_file.PATH}.")
    ] = None,
    minutes: Annotated[int, typer.Option(min=1, max=1440, help="The time for all commands together.")] = 60,
    as_json: AsJson = False,
) -> None:
    """Show whether this branch's tests prove its change. Needs no account.

    It judges HEAD against where it left the base, with no sandbox. It exits 0 for `proved` and `passes`, and 1 for
    `fails` and `unknown`.

    Commands run in the root of a clean checkout. Without `setup`, that gets a copy of your node_modules. Python uses
    your virtual environment but imports the project from the checkout, unless the command sets PYTHONPATH or passes
    -I. A `setup` that calls pip gets a new environment.
    """
    require_posix("`prove`")
    git = _clone(context.obj)
    default = _default_branch(git)
    base = default if base is None else base.strip()
    if base is None:
        raise ConfigError("The default branch is not known here. Name it, as in --base origin/main.")
    start, head = _range(git, base)
    settings = _with_test(_settings(git, [base, default or base]), test)
    if git("status", "--porcelain", "--", ":/", f":(exclude){settings_file.PATH}"):
        tell("Your uncommitted changes are left out. Only commits are judged.")
    if test and context.obj.folder.resolve() != git.folder:
        tell("The command runs in the repository's root, not in this folder.")
    tell(f"Judging {head[:7]} against {start[:7]}, where it left {base}.")

    with _tidy_when_terminated(), tempfile.TemporaryDirectory(prefix="agent-dispatch-") as temporary:
        workspaces = Workspaces(git, settings, Path(temporary).resolve(), cache(tell))
        proof = proving.prove(workspaces.git, start, head, settings, workspaces.checkout, minutes * 60, tell)
    if as_json:
        print_json(proof)
    else:
        if proof.failure:
            say(f"\n{proof.failure}")
        show_proof(proof)
    if proof.verdict == "unknown" and (advice := _advice(settings, proof)):
        tell(advice)
    raise typer.Exit(0 if proof.verdict in ("proved", "passes") else 1)


def _clone(cli: CliContext) -> Git:
    if not shutil.which("git", path=cli.environment.get("PATH", "")):
        raise ConfigError("git is not installed, or is not on PATH.")
    env = {name: value for name, value in cli.environment.items() if name not in _OF_THE_CLONE}
    clone = CliContext(env, folder=cli.folder).clone()
    if clone is None:
        raise ConfigError("This folder is not in a git clone. Run this where your branch is checked out.")
    return Git(clone.root.resolve(), env | {"GIT_OPTIONAL_LOCKS": "0"})


def _commit(git: Git, ref: str) -> str:
    return git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}", ok=(0, 1, 128)).strip()


def _default_branch(git: Git) -> str | None:
    remotes = sorted(git("remote").split(), key=lambda remote: remote != "origin")
    named = [git("symbolic-ref", "--quiet", "--short", f"refs/remotes/{r}/HEAD", ok=(0, 1)).strip() for r in remotes]
    usual = [*_USUAL_BRANCHES, *git("config", "init.defaultBranch", ok=(0, 1)).split()]
    guesses = [*named, *(f"{remote}/{branch}" for remote in remotes for branch in usual), *usual]
    return next((ref for ref in guesses if ref and _commit(git, ref)), None)


def _range(git: Git, base: str) -> tuple[str, str]:
    """The merge base, and HEAD."""
    head, tip = _commit(git, "HEAD"), _commit(git, base)
    is_shallow = git.line("rev-parse", "--is-shallow-repository") == "true"
    deepen = " This clone is shallow; run `git fetch --unshallow`." if is_shallow else ""
    if not head:
        raise ConfigError("This branch has no commit yet. Commit your change first.")
    if not tip:
        raise ConfigError(f"--base: this clone has no branch or commit {base!r}.{deepen}")
    start = git("merge-base", tip, head, ok=(0, 1)).strip()
    if not start:
        raise ConfigError(f"HEAD and {base} have no commit in common.{deepen or ' Name another with --base.'}")
    if start == head:
        raise ConfigError(
            f"HEAD has no commit that {base} lacks, so there is nothing to judge. Commit your change on a branch, or "
            f"judge the last commit with --base HEAD~1.{deepen}"
        )
    return start, head


def _settings(git: Git, refs: list[str]) -> RunnerSettings:
    """As in the runner, a branch does not choose how it is judged. But the first settings are on no base yet."""
    file = git.folder / settings_file.PATH
    own = file.read_bytes() if file.is_file() else None
    for ref in refs:
        content = git.file(_commit(git, ref), settings_file.PATH)
        settings = _parsed(content, f"On {ref}, ")
        if _bears_on_proof(settings):
            if own and content and own.split() != content.split():
                tell(f"The settings come from {settings_file.PATH} on {ref}, not from your copy, which differs.")
            return settings
    settings = _parsed(own, "")
    if _bears_on_proof(settings):
        tell(f"The settings come from your copy of {settings_file.PATH}, since {refs[0]} has none yet.")
    return settings


def _bears_on_proof(settings: RunnerSettings) -> bool:
    return any((settings.setup, settings.test, settings.checks, settings.test_paths))


def _parsed(content: bytes | None, where: str) -> RunnerSettings:
    try:
        return runner_settings.parse(content or b"")
    except settings_file.InvalidFile as error:
        raise ConfigError(f"{where}{error}") from None


def _with_test(settings: RunnerSettings, test: str | None) -> RunnerSettings:
    if test is None:
        return settings
    if not test.strip():
        raise ConfigError('--test is empty. Give the command that runs the tests, as in --test "npm test".')
    try:
        return settings.model_copy(update={"test": RunnerSettings(test=test).test})
    except ValidationError as error:
        raise ConfigError(f"--test: {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None


@contextmanager
def _tidy_when_terminated() -> Iterator[None]:
    """The tests run in a session of their own, which would outlive us."""
    before = {n: signal.signal(n, lambda number, _: sys.exit(128 + number)) for n in (signal.SIGTERM, signal.SIGHUP)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _advice(settings: RunnerSettings, proof: Proof) -> str | None:
    if not settings.test.strip():
        return 'Name the command, as in --test "npm test", or run `agent-dispatch init`.'
    if not settings.setup.strip() and any(run.ending in ("failed", "could_not_run") for run in proof.runs):
        return (
            "Commands run in a clean checkout, which has only the files that are committed. If they need others, "
            f"build or install those with `setup` in {settings_file.PATH}."
        )
    return None

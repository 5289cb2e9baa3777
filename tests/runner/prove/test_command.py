"""`agent-dispatch prove`, in clones as people have them."""

import json
import shutil
import subprocess
import sys

import pytest

SETTINGS = ".github/agent-dispatch.yml"
TEST = "sh tests/test_value.sh"
BASE = {"value": "1", "tests/test_value.sh": "true\n"}
FIX = {"value": "2", "tests/test_value.sh": "grep -q 2 value\n"}
PYTHON_BASE = {".gitignore": ".venv\n", "src/lib/__init__.py": "N = 1\n", "tests/test_n.py": "import lib\n"}
PYTHON_FIX = {"src/lib/__init__.py": "N = 2\n", "tests/test_n.py": "import lib\nassert lib.N == 2\n"}
EDITABLE_FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "lib" else None
sys.meta_path.append(Finder)
"""


def verdict(result):
    return json.loads(result.out)["verdict"]


def cloned(new_project, origin, *options):
    clone = new_project("clone")
    origin.git("switch", "main")
    origin.git("clone", *options, f"file://{origin.root}", str(clone.root))
    clone.git("switch", "fix")
    return clone


def venv_at(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return next(folder.glob("lib/*/site-packages"))


def test_a_person_reads_the_verdict_and_the_clone_stays_as_it_was(project):
    project.branch(BASE | {SETTINGS: f"test: {TEST}; git tag mine; touch left\n"}, FIX)
    project.git("config", "core.splitIndex", "true")
    project.write({"value": "uncommitted", "untracked": ""})
    project.env["GIT_DIR"] = str(project.root / ".git")  # As in a hook.
    before = project.snapshot()

    result = project.cli(folder="tests")

    assert result.code == 0
    assert result.out.endswith("proved: The tests pass. Without the change, they fail.\n")
    assert "uncommitted changes are left out" in result.err
    assert project.snapshot() == before


def test_a_failure_exits_1_and_its_output_is_only_text(project):
    result = project.branch(BASE, FIX).cli("--test", r"printf '\033]0;title\007[red]'; grep -q 1 value")

    assert result.code == 1
    assert "]0;title\ufffd[red]" in result.out
    assert "\x1b" not in result.out


def test_with_no_command_it_says_how_to_name_one(project):
    result = project.branch(BASE, {"tests/test_value.sh": None}).cli("--json")

    assert (result.code, verdict(result)) == (1, "unknown")
    assert json.loads(result.out)["weakened"] == ["The test file tests/test_value.sh was deleted."]
    assert "--test" in result.err


def test_a_branch_does_not_choose_its_own_command(project):
    result = project.branch(BASE | {SETTINGS: "test: grep -q 1 value"}, FIX | {SETTINGS: "test: 'true'"}).cli("--json")

    assert verdict(result) == "fails"
    assert "not from your copy" in result.err


def test_settings_that_are_not_committed_yet_are_used(project):
    project.branch(BASE | {SETTINGS: "max_in_flight: 2"}, FIX).write({SETTINGS: f"\ufefftest: {TEST}\r\n"})

    assert verdict(project.cli("--json")) == "proved"


def test_it_judges_against_where_the_branch_left_the_remotes_default_branch(project, new_project):
    project.branch(BASE, FIX).git("switch", "main")
    project.commit({"value": "2"})
    clone = cloned(new_project, project)
    clone.git("branch", "-D", "main")

    assert verdict(clone.cli("--json", "--test", TEST)) == "proved"


def test_a_partial_and_sparse_clone_is_judged_whole_and_stays_as_it_was(project, new_project):
    project.branch(BASE, FIX).git("config", "uploadpack.allowFilter", "true")
    clone = cloned(new_project, project, "--filter=blob:none", "--sparse")
    before = clone.snapshot()

    assert verdict(clone.cli("--json", "--test", TEST)) == "proved"
    assert clone.snapshot() == before


def test_a_shallow_clone_is_told_to_fetch(project, new_project):
    result = cloned(new_project, project.branch(BASE, FIX), "--depth=1", "--no-single-branch").cli("--test", TEST)

    assert result.code == 2
    assert "git fetch --unshallow" in result.err


@pytest.mark.parametrize(
    ("arguments", "settings", "words"),
    [
        (["--base", "nowhere"], "", "no branch or commit 'nowhere'"),
        (["--base=--all"], "", "no branch or commit '--all'"),
        (["--base", "fix"], "", "--base HEAD~1"),
        (["--test", " "], "", "--test is empty"),
        (["--test", "pytest \u201ca\u201d"], "", "curly quote"),
        (["--test", "pytest ROOT/tests"], "", "not a clean checkout"),
        ([], "test: [a", f"On main, {SETTINGS}, line 1"),
    ],
)
def test_bad_input_exits_2(project, arguments, settings, words):
    project.branch(BASE | {SETTINGS: settings}, FIX)

    result = project.cli(*(argument.replace("ROOT", str(project.root)) for argument in arguments))

    assert (result.code, result.out) == (2, "")
    assert words in result.err


def test_outside_a_clone(project):
    project.root.mkdir()

    assert "not in a git clone" in project.cli().err


def test_each_tree_has_its_own_commit_of_a_submodule(project, new_project):
    library = new_project("library").branch({"value": "1"}, {"value": "2"})
    project.branch(BASE, {})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-b", "main", str(library.root), "deps/library")
    project.commit({})
    project.git("-C", "deps/library", "switch", "fix")
    project.commit({"tests/test_value.sh": "grep -q 2 deps/library/value"})
    before = project.snapshot()
    arguments = ("--json", "--base", "HEAD~1", "--test", f"cat deps/library/value || exit 127; {TEST}")

    assert verdict(project.cli(*arguments)) == "proved"
    assert project.snapshot() == before

    project.git("rm", "deps/library")
    project.commit({"tests/test_value.sh": "test ! -e deps/library/value"})
    assert verdict(project.cli("--json", "--base", "HEAD~1", "--test", TEST)) == "proved"


@pytest.mark.parametrize("install", ["path", "finder", "copy", "variable"])
@pytest.mark.parametrize("use", ["active", "idle", "named"])
def test_an_installed_clone_is_not_what_gets_tested(project, tmp_path, install, use):
    project.branch(PYTHON_BASE, PYTHON_FIX)
    venv = tmp_path / "venv" if use == "active" else project.root / ".venv"
    site, source = venv_at(venv), project.root / "src"
    (site / "dependency.py").write_text("")
    if install == "path":
        (site / "lib.pth").write_text(str(source))
    elif install == "finder":
        (site / "finder.py").write_text(EDITABLE_FINDER.format(str(source / "lib/__init__.py")))
        (site / "lib.pth").write_text("import finder")
    elif install == "copy":
        shutil.copytree(source / "lib", site / "lib")
    else:
        project.env["PYTHONPATH"] = str(source)
    if use == "active":
        project.env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{project.env['PATH']}"}
    python = ".venv/bin/python" if use == "named" else "python"
    before = project.snapshot()

    result = project.cli("--json", "--test", f"{python} -c 'import dependency'; {python} tests/test_n.py")

    assert verdict(result) == "proved"
    assert project.snapshot() == before


def test_pip_installs_into_an_environment_of_its_own(project, tmp_path):
    venv_at(tmp_path / "venv")
    project.env |= {"VIRTUAL_ENV": str(tmp_path / "venv"), "PATH": f"{tmp_path}/venv/bin:{project.env['PATH']}"}
    settings = f"setup: pip install --help\ntest: command -v pip > {tmp_path}/pip"

    assert project.branch({SETTINGS: settings}, {"value": "2"}).cli().code == 0
    assert (tmp_path / "pip").read_text().endswith("/scratch/venv/bin/pip\n")


def test_node_modules_are_lent_and_their_links_lead_into_the_checkout(project):
    base = {".gitignore": "node_modules\n", "packages/a/value": "1", "tests/test_value.sh": "true"}
    project.branch(base, {"packages/a/value": "2", "tests/test_value.sh": "grep -q 2 node_modules/a/value"})
    project.write({"node_modules/dependency/index.js": ""})
    (project.root / "node_modules/a").symlink_to(project.root / "packages/a")
    before = project.snapshot()

    result = project.cli("--json", "--test", f"touch node_modules/dependency/cache; {TEST}")

    assert verdict(result) == "proved"
    assert project.snapshot() == before

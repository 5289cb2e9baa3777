"""Runs mutmut on the core's rules against their table tests, and fails below the target.

    python tools/mutants.py [MODULE ...]    # such as on_issue; by default all

It works on a copy in build/mutants, because mutmut finds a package only under `src/`.
"""

import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build/mutants"
TARGET = 0.9
FOLDERS = ("issue", "attempt", "session", "pull_request", "spend", "admission", "lane", "monitoring", "policy", "claim")
#: Modules of types and values, which hold no rules.
TYPES = ("record", "observed", "dispatch", "marker", "next_start", "prompt_comment", "screenshot")
TESTS = ("lifecycle", "admission", "support")
CONFIGURATION = """
[tool.mutmut]
source_paths = ["src"]
only_mutate = {patterns}
do_not_mutate = {types}
use_git_change_detection = false

[tool.pytest.ini_options]
pythonpath = ["."]
addopts = "--import-mode=importlib --assert=plain --tb=no --disable-plugin-autoload -p no:cacheprovider"
"""


def stage(modules: list[str]) -> None:
    shutil.rmtree(WORK, ignore_errors=True)
    # The property tests are slow, and would be run again for nearly every mutant.
    ignore = shutil.ignore_patterns("__pycache__", "test_properties.py")
    shutil.copytree(ROOT / "functions/agent_dispatch", WORK / "src/agent_dispatch", ignore=ignore)
    shutil.copytree(ROOT / "config", WORK / "src/agent_dispatch/config")
    for folder in TESTS:
        shutil.copytree(ROOT / "tests" / folder, WORK / "tests" / folder, ignore=ignore)
    patterns = [f"src/agent_dispatch/core/{folder}/{module}.py" for folder in FOLDERS for module in modules]
    types = [f"src/agent_dispatch/core/*/{module}.py" for module in TYPES]
    (WORK / "pyproject.toml").write_text(CONFIGURATION.format(patterns=patterns, types=types))


def mutmut(*arguments: str) -> str:
    done = subprocess.run([sys.executable, "-m", "mutmut", *arguments], cwd=WORK, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"mutmut {arguments[0]} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


def main() -> None:
    stage(sys.argv[1:] or ["*"])
    print("Running mutmut on one core. All the modules take some minutes.", flush=True)
    mutmut("run", "--max-children", "1")
    results = re.findall(r"agent_dispatch\.core\.(\w+\.\w+)\.\S+: (.+)", mutmut("results", "--all", "true"))
    made = Counter(module for module, _ in results)
    killed = Counter(module for module, status in results if status == "killed")
    for module in sorted(made):
        print(f"{module:32}{killed[module]:5} of {made[module]:4}")
    score = killed.total() / made.total()
    print(f"Killed {killed.total():,} of {made.total():,} mutants: {score:.1%}. The target is {TARGET:.0%}.")
    print("In build/mutants, `mutmut results` lists the survivors and `mutmut show NAME` shows one.")
    sys.exit(score < TARGET)


if __name__ == "__main__":
    main()

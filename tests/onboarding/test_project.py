"""From a project's files to its commands and toolchains."""

import json
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from agent_dispatch.onboarding.project import detect
from tests.support.shared import ROOT

PROJECT = '[project]\nname = "a"\n'
NODE = {"package.json": "{}"}
TESTED = {"tests/test_a.py": ""}
POETRY = '[tool.poetry]\nname = "a"\n'


def project(files):
    return detect(files, files.__getitem__)


def package(scripts=None, **more):
    return json.dumps({"scripts": scripts or {}, **more})


def scripts(**named):
    return project({"package.json": package(named)})


@pytest.mark.parametrize(
    ("files", "last_line"),
    [
        (NODE | {"package-lock.json": ""}, "npm ci"),
        ({"package.json": "{broken"}, "npm install --no-package-lock"),
        (NODE | {"pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile"),
        ({"package.json": package(packageManager="pnpm@9.1.0; echo"), "yarn.lock": ""}, "pnpm install"),
        (NODE | {"yarn.lock": ""}, "yarn install --frozen-lockfile"),
        (NODE | {"yarn.lock": "# x\r\n__metadata:\r\n"}, "yarn install --immutable"),
        ({"package.json": package(workspaces=["packages/*"]), "bun.lock": ""}, "bun install --frozen-lockfile"),
        ({"uv.lock": "", "pyproject.toml": PROJECT, "requirements.txt": ""}, "uv sync --frozen"),
        (
            {"uv.lock": "", "pyproject.toml": PROJECT + '[dependency-groups]\n"a;b" = ["pytest"]\nqa = ["pytest"]'},
            "uv sync --frozen --group qa",
        ),
        (
            {"pyproject.toml": POETRY + "group.qa = {optional = true, dependencies = {pytest = '*'}}", "a/a.py": ""}
            | TESTED,
            "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction --with qa",
        ),
        ({"pyproject.toml": POETRY}, "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction --no-root"),
        ({"requirements-dev.txt": "pytest"} | TESTED, ".venv/bin/pip install -r requirements-dev.txt"),
        ({"requirements.txt": "flask"} | TESTED, ".venv/bin/pip install pytest"),
        (
            {"pyproject.toml": PROJECT + 'optional-dependencies = {test = ["x"], gpu = ["y"]}', "a/a.py": ""},
            ".venv/bin/pip install -e '.[test]'",
        ),
        (
            {"pyproject.toml": PROJECT + 'dependencies = ["x"]', "app/a.py": "", "config/a.yml": ""},
            ".venv/bin/uv pip install --python .venv/bin/python -r pyproject.toml",
        ),
        ({"pyproject.toml": '[dependency-groups]\ndev = ["x"]'}, ".venv/bin/pip install --group dev"),
        (
            {"setup.py": "", "tox.ini": "[testenv]\ndeps =\n pytest>=8\n old: x\n"} | TESTED,
            ".venv/bin/pip install 'pytest>=8'",
        ),
        ({"go.mod": ""}, "go mod download"),
        ({"Cargo.toml": "", "Cargo.lock": ""}, "cargo fetch --locked"),
    ],
)
def test_setup(files, last_line):
    assert project(files).setup.splitlines()[-1] == last_line


@pytest.mark.parametrize(
    ("files", "name", "version", "source"),
    [
        ({"pyproject.toml": PROJECT + 'requires-python = ">=3.13"'}, "Python", "3.13", "pyproject.toml"),
        ({"pyproject.toml": PROJECT + 'requires-python = ">=3.8, <3.11"'}, "Python", "3.10", "pyproject.toml"),
        ({"pyproject.toml": PROJECT + 'requires-python = "==3.11.4"'}, "Python", "3.11.4", "pyproject.toml"),
        ({"pyproject.toml": PROJECT + 'requires-python = "new"'}, "Python", "3.12", None),
        ({"pyproject.toml": POETRY + 'dependencies.python = "^3.13"'}, "Python", "3.13", "pyproject.toml"),
        ({"pyproject.toml": POETRY + 'dependencies.python = "~2.7 || ~3.10"'}, "Python", "3.10", "pyproject.toml"),
        ({"api/setup.py": "", ".python-version": "\ufeff3.10 \r\n"}, "Python", "3.10", ".python-version"),
        ({"setup.py": "", ".python-version": "my-venv"}, "Python", "3.12", None),
        (NODE | {".nvmrc": "v20.11.0\n"}, "Node.js", "20.11.0", ".nvmrc"),
        (NODE | {".tool-versions": "nodejs 18.1.0\n"}, "Node.js", "18.1.0", ".tool-versions"),
        ({"package.json": package(engines={"node": "^20 || ^22"})}, "Node.js", "^20 || ^22", "package.json"),
        ({"package.json": package(engines={"node": "${{ secrets.X }}"})}, "Node.js", "22", None),
        (NODE | {"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, "pnpm", "8", "pnpm-lock.yaml"),
        ({"go.mod": "go 1.22\ntoolchain go1.23.4\n"}, "Go", "1.23.4", "go.mod"),
        ({"go.mod": "go 1.13\n"}, "Go", "stable", None),
        ({"pom.xml": "<source>1.7</source>"}, "Java", "8", "pom.xml"),
        ({"build.gradle": "JavaLanguageVersion.of(22)"}, "Java", "22", "build.gradle"),
        ({"build.gradle": "JavaLanguageVersion.of(v) JavaLanguageVersion.of(24)"}, "Java", "17", None),
    ],
)
def test_the_projects_own_versions(files, name, version, source):
    assert (name, version, source) in [(each.name, each.version, each.source) for each in project(files).toolchains]


@pytest.mark.parametrize(
    ("named", "test"),
    [
        ({"test": 'echo "Error: no test specified" && exit 1'}, ""),
        ({"test": "echo start && jest"}, "CI=true npm run test"),
        ({"test": "jest --watchAll=false"}, "CI=true npm run test"),
        ({"test": "jest --watch", "test:ci": "jest"}, "CI=true npm run test:ci"),
        ({"test": "jest --watchAll --coverage"}, "CI=true npx --no-install jest --coverage"),
        ({"test": "jest -u"}, "CI=true npx --no-install jest"),
        ({"test": "npm run unit", "unit": "mocha -w"}, ""),
        ({"test": "npm test"}, "CI=true npm run test"),
        ({"test": "ng test"}, "CI=true npm run test -- --watch=false"),
        ({"test": "vitest run && tsc"}, "CI=true npm run test"),
        (
            {"test": "mocha"},
            'CI=true npm run test -- --reporter xunit --reporter-option output="$AGENT_DISPATCH_JUNIT"',
        ),
    ],
)
def test_a_test_script(named, test):
    assert scripts(**named).test == test


@pytest.mark.parametrize(
    "lint",
    ["eslint --fix .", "prettier -w .", "run-p lint:*", "npm run lint:js", "tsc --watch", "vue-cli-service lint"],
)
def test_a_script_that_rewrites_or_watches_is_no_check(lint):
    found = scripts(**{"lint": lint, "lint:js": "biome check --write", "typecheck": "tsc --noEmit"})
    assert found.checks == ("npm run typecheck",) and '"lint" in package.json' in found.unknown[0]


def test_what_the_tests_run_is_not_checked_again():
    assert scripts(test="npm run lint && jest", lint="eslint .").checks == ()


def test_python_checks_are_tools_that_are_both_installed_and_configured():
    manifest = PROJECT + '[dependency-groups]\ndev = ["ruff", "black"]\n[tool.ruff]\nfix = true\n[tool.mypy]\n'
    assert project({"pyproject.toml": manifest}).checks == (".venv/bin/ruff check --no-fix .",)


def test_mypy_is_a_check_only_where_the_project_runs_it():
    files = {"pyproject.toml": PROJECT + '[dependency-groups]\ndev = ["mypy"]\n[tool.mypy]\nfiles = "a"\n'}
    assert project(files).checks == ()
    assert project(files | {"Makefile": "types:\n\tmypy"}).checks == (".venv/bin/mypy",)


@pytest.mark.parametrize(
    ("files", "test"),
    [
        ({"setup.py": ""}, ""),
        ({"setup.py": "", "tox.ini": "commands = python -m unittest"} | TESTED, "-m unittest discover -s tests"),
        ({"requirements.txt": "", "manage.py": "", "shop/tests.py": ""}, "manage.py test --noinput"),
        ({"Cargo.toml": "[workspace]\n"}, "cargo test --workspace --no-fail-fast"),
        ({"Makefile": "test: all\n\t./run"}, "make test"),
    ],
)
def test_other_tests(files, test):
    assert project(files).test.removeprefix(".venv/bin/python ") == test


def test_with_no_project_at_the_top_it_looks_one_folder_down():
    files = ["api/go.mod", "on/package.json", "docs/requirements.txt", "a/b/go.mod", "${{ x }}/go.mod"]
    found = project(dict.fromkeys(files, "") | {"pyproject.toml": "[tool.ruff]"})
    assert found.setup == "(cd on && npm install --no-package-lock)\n(cd api && go mod download)"


def test_beside_a_project_at_the_top_one_below_counts_if_it_has_tests():
    found = project({"go.mod": "", "web/package.json": package({"test": "jest"}), "site/package.json": "{}"})
    assert found.setup == "(cd web && npm install --no-package-lock)\ngo mod download"


def test_suites_report_all_or_none():
    found = project({"go.mod": "", "a_test.go": "", "setup.py": ""} | TESTED)
    assert "pytest" in found.test and "go test" in found.test and "JUNIT" not in found.test


def run_test(folder, files):
    """Its exit code, and the names of the tests in its reports."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    junit = folder / "the reports"
    env = {
        "PATH": f"{ROOT}/.tools/bin{os.pathsep}{os.defpath}",
        "HOME": str(folder),
        "AGENT_DISPATCH_JUNIT": str(junit),
    }
    env["npm_config_update_notifier"] = "false"
    command = [shutil.which("bash"), "-eo", "pipefail", "-c", project(files).test]
    code = subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, timeout=120).returncode
    reports = [junit] if junit.is_file() else junit.glob("*.xml")
    return code, sorted(case.get("name") for each in reports for case in ElementTree.parse(each).iter("testcase"))


@pytest.mark.skipif(not (ROOT / ".tools/bin/node").exists(), reason="Node.js is not in .tools; .ci/run installs it.")
def test_every_suite_runs_and_reports_after_one_has_failed(tmp_path):
    files = {
        "package.json": package(workspaces=["./packages/*", "!packages/left-out"]),
        "packages/a b/package.json": package({"test": "node --test a.js"}),
        "packages/a b/a.js": "require('node:test')('fails', () => { throw 1 })",
        "packages/left-out/package.json": package({"test": "jest"}),
        "packages/$(id)/package.json": package({"test": "jest"}),
        "setup.py": "",
        ".venv/bin/python": f'#!/bin/sh\nexec {sys.executable} "$@"',
        "tests/test_a.py": "def test_passes(): pass",
    }
    assert run_test(tmp_path, files) == (1, ["fails", "test_passes"])


@pytest.mark.parametrize("code", [0, 3])
@pytest.mark.parametrize(
    ("manifest", "wrapper", "reports"),
    [("pom.xml", "mvnw", "target/surefire-reports"), ("build.gradle", "gradlew", "build/test-results/test")],
)
def test_javas_reports_are_gathered_and_its_exit_code_is_kept(tmp_path, manifest, wrapper, reports, code):
    files = {f"{module}/{reports}/TEST-Same.xml": f'<testcase name="{module}"/>' for module in ("a", "b")}
    assert run_test(tmp_path, files | {manifest: "", wrapper: f"#!/bin/sh\nexit {code}"}) == (code, ["a", "b"])

"""Chooses among the scripts of a `package.json`, by what each would end up running."""

import json
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from agent_dispatch.onboarding.project.findings import REPORT, Command, Findings, Suite
from agent_dispatch.onboarding.project.folder import Folder, table_at

_TEST_SCRIPTS = ("test", "test:unit", "test:ci", "test:run")
#: Of each kind, the first that only checks is taken.
_CHECK_SCRIPTS = (
    ("lint", "lint:check", "lint:ci"),
    ("typecheck", "type-check", "check-types", "check:types", "test:types", "types:check"),
    ("format:check", "fmt:check", "prettier:check", "check-format", "check:format", "format-check"),
)
_TEST_FILE = r".*[._](test|spec)\.[cm]?[jt]sx?"

_SEPARATOR = re.compile(r"&&|\|\||[;|&\n]")
_DOES_NOTHING = re.compile(r"(echo\b.*|exit( \d+)?|true|:)?")
_RUNS_SCRIPTS = re.compile(r"\b(npm|pnpm|yarn|bun|run-[sp]|npm-run-all2?|concurrently|turbo|nx|lerna|node --run)\b")
_ENTERS_MEMBERS = re.compile(r"\b(turbo|nx|lerna|workspaces?)\b| (-r|--recursive|--filter|-F|-ws?|-C|--cwd)\b")
#: What may stand before a test runner, and hands it the arguments that follow.
_LAUNCHERS = re.compile(r"(?:(?:\w+=\S*|cross-env|npx|bunx|c8|nyc|(?:pnpm|yarn)(?: exec)?)(?: --[\w=-]+)* +)*")

_WATCH_FLAG = r" --watch(?:All|-all)?(?:=true)?(?= |$)(?! false)"
_UPDATE_FLAG = r" (?:-u|--update|--updateSnapshot|--update-snapshots)(?= |$)"
#: What keeps a command from being run unattended, or from being a check.
_FLAWS = {
    "never ends": re.compile(
        rf"{_WATCH_FLAG}|\b(?:vitest|mocha|ava|tsc)\b.* -w\b|\bvitest (?:watch|dev)\b|\bnodemon |\bcypress open\b"
    ),
    "rewrites files": re.compile(
        r" --(?:fix|write|apply|apply-unsafe)(?![\w-])|\b(?:prettier|biome)\b.* -w\b|\bgts fix\b"
        rf"|\b(?:jest|vitest|ava|bun test)\b.*{_UPDATE_FLAG}"
        r"|\b(?:oxfmt|dprint fmt|deno fmt)\b(?!.*--(?:check|list-different))|\bvue-cli-service lint\b(?!.*--no-fix)"
    ),
    "needs a browser": re.compile(r"\b(?:playwright test|cypress run)\b"),
}
#: For each runner: the arguments that ask for JUnit XML.
_JUNIT_ARGUMENTS = {
    "vitest": f'--reporter=default --reporter=junit --outputFile.junit="{REPORT}"',
    "mocha": f'--reporter xunit --reporter-option output="{REPORT}"',
    "bun test": f'--reporter=junit --reporter-outfile="{REPORT}"',
}
#: Node.js takes no options after a file's name, which is where a script's arguments go.
_NODE_JUNIT = (
    'NODE_OPTIONS="--test-reporter=spec --test-reporter-destination=stdout '
    f'--test-reporter=junit --test-reporter-destination=\\"{REPORT}\\""'
)
#: For runners that watch by default, whatever CI is set to.
_RUN_ONCE = {"ng test": "--watch=false", "karma start": "--single-run"}
_EXEC = {"npm": "npx --no-install", "pnpm": "pnpm exec", "yarn": "yarn run", "bun": "bun run"}


@dataclass(frozen=True)
class Package:
    folder: Folder
    manager: str
    members: tuple["Package", ...] = ()

    @cached_property
    def scripts(self) -> dict[str, str]:
        scripts = table_at(self.folder.data("package.json", json.loads), "scripts")
        return {name: text for name, text in scripts.items() if isinstance(text, str) and not _is_placeholder(text)}

    def findings(self) -> Findings:
        found = Findings()
        if name := self._first_sound(_TEST_SCRIPTS):
            found.suites.append(self._suite_of(name))
        elif suite := self._suite_without_script():
            found.suites.append(suite)
        else:
            found.unknown += self._refusals(_TEST_SCRIPTS)
        tested = set(self._commands_of(name)) if name else set()
        for names in _CHECK_SCRIPTS:
            check = self._first_sound(names)
            if check is None:
                found.unknown += self._refusals(names)
            elif not tested.issuperset(self._commands_of(check)):
                found.checks.append(self._command(f"{self.manager} run {check}"))
        return found

    def _first_sound(self, names: tuple[str, ...]) -> str | None:
        return next((name for name in names if name in self.scripts and not self._flaw_of(name)), None)

    def _refusals(self, names: tuple[str, ...]) -> list[str]:
        return [
            f'The script "{name}" in {self.folder.path("package.json")} {self._flaw_of(name)}, so it is not used.'
            for name in names
            if name in self.scripts
        ]

    def _flaw_of(self, name: str) -> str | None:
        return _flaw_in(self._commands_of(name))

    def _commands_of(self, name: str) -> list[str]:
        """With those of the scripts that run before and after it, and of those that it calls."""
        commands, seen, waiting = [], set(), [(self, name)]
        while waiting:
            package, script = waiting.pop()
            if script not in package.scripts or (package.folder.name, script) in seen:
                continue
            seen.add((package.folder.name, script))
            waiting += [(package, f"pre{script}"), (package, f"post{script}")]
            for command in _commands_in(package.scripts[script]):
                commands.append(command)
                waiting += package._scripts_called_by(command)
        return commands

    def _scripts_called_by(self, command: str) -> list[tuple["Package", str]]:
        if not _RUNS_SCRIPTS.search(command):
            return []
        words = [word.removeprefix(f"{self.manager}:") for word in re.findall(r"\w[\w:*.-]*", command)]
        packages = self.members if _ENTERS_MEMBERS.search(command) else (self,)
        scripts = ((package, name) for package in packages for name in package.scripts)
        return [(package, name) for package, name in scripts if any(fnmatchcase(name, word) for word in words)]

    def _suite_of(self, name: str) -> Suite:
        separator = " --" if self.manager == "npm" else ""
        return self._suite(f"{self.manager} run {name}", separator, _commands_in(self.scripts[name])[-1])

    def _suite_without_script(self) -> Suite | None:
        """The one runner that the script names, less its flags to watch or update. Or Bun's own."""
        script = self.scripts.get("test")
        if script is None:
            has_tests = self.manager == "bun" and not self.members and self.folder.matching(_TEST_FILE)
            return self._suite("bun test", "", "bun test") if has_tests else None
        once = re.sub(rf"{_WATCH_FLAG}|{_UPDATE_FLAG}| -w\b|(?<=vitest) (watch|dev)\b", "", script.strip())
        runner = re.fullmatch(r"(?:(vitest|jest|mocha|ava)|node --test|bun test)( [\w ./=:,-]*)?", once, re.ASCII)
        if runner is None or _flaw_in([once]):
            return None
        return self._suite(f"{_EXEC[self.manager]} {once}" if runner[1] else once, "", once)

    def _suite(self, start: str, separator: str, last: str) -> Suite:
        """Arguments after `start` and `separator` go to `last`, the script's last command."""
        start = f"CI=true {start}"  # Vitest and Create React App then run once, and Jest writes no new snapshots.
        runner = _LAUNCHERS.sub("", last, count=1) + " "
        for name, arguments in _RUN_ONCE.items():
            if runner.startswith(f"{name} ") and arguments not in runner:
                return Suite(self._command(f"{start}{separator} {arguments}"))
        for name, arguments in _JUNIT_ARGUMENTS.items():
            if runner.startswith(f"{name} ") and not re.search(r"junit|outputFile| -- ", runner):
                return Suite(self._command(start), f"{start}{separator} {arguments}")
        if re.match(r"(node|tsx) (.* )?--test ", runner) and not re.search("--test-reporter|NODE_OPTIONS", last):
            return Suite(self._command(start), f"{_NODE_JUNIT} {start}")
        return Suite(self._command(start))

    def _command(self, line: str) -> Command:
        return self.folder.command(line, "package.json")


def _commands_in(script: str) -> list[str]:
    return [command.strip() for command in _SEPARATOR.split(script) if command.strip()]


def _is_placeholder(script: str) -> bool:
    """Such as the one that `npm init` writes."""
    unquoted = re.sub(r"\"[^\"]*\"|'[^']*'", "text", script)
    return all(_DOES_NOTHING.fullmatch(command) for command in _commands_in(unquoted))


def _flaw_in(commands: list[str]) -> str | None:
    return next((flaw for flaw, pattern in _FLAWS.items() if any(map(pattern.search, commands))), None)

"""What one run of a command came to, by its exit code, its output and its JUnit XML."""

import re
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from agent_dispatch.runner.process import Ran
from agent_dispatch.runner.proof import Ending, Tree
from agent_dispatch.runner.prove.junit import Report
from agent_dispatch.runner.prove.words import counted, some

#: The shell's exit codes for a program that it cannot start or find.
_NOT_STARTED = (126, 127)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
#: The totals of pytest, unittest, Go, Cargo, Node.js, Mocha, Jest, Vitest, Maven, CTest, RSpec and PHPUnit.
_NO_TESTS = re.compile(
    r"^=* ?no tests ran in |^=* ?(\d+ (skipped|deselected|warnings?),? )+in \d|^Ran 0 tests|\[no test files\]"
    r"|\[no tests to run\]|^running 0 tests|^\S tests 0$|^ *0 passing|^No tests? (files |were )?found"
    r"|No tests to run\.|^0 examples,|^No tests executed",
    re.MULTILINE,
)
_SOME_TESTS = re.compile(
    r"\b[1-9]\d{0,9} (passed|passing|failed|failing|examples?)\b|^(Ran|running|\S tests) [1-9]|Tests run: [1-9]"
    r"|^(ok|FAIL)\s(?!.*\[no tests to run\])",
    re.MULTILINE,
)
_UNITTEST_TOTALS = re.compile(r"^Ran (\d+) tests? in \S+\n\nOK \(skipped=(\d+)\)", re.MULTILINE)
_DID_NOT_LOAD = re.compile(
    r"\b(ImportError|ModuleNotFoundError|LoadError)(:| while)|^collection failure$|errors? during collection"
    r"|Cannot find (module|package)|ERR_MODULE_NOT_FOUND|does not provide an export named"
    r"|Named export .{1,99} not found|Failed to (resolve import|load url)|error TS\d+|Test suite failed to run"
    r"|\[(build|setup) failed\]|^error\[E\d+\]|could not compile|cannot find symbol|COMPILATION ERROR"
    r"|Compilation failed|Unresolved reference|error CS\d+|undefined reference to|Undefined symbols"
    r"|\.(c|cc|cpp|h|hpp|swift|zig):\d+:\d+: (fatal )?error: ",
    re.MULTILINE,
)
#: These may be real faults too, so they count only for a name that the change brings.
_NOT_FOUND = re.compile(
    r"(?<!'NoneType' object )has no attribute '(\w+)'|does not have the attribute '(\w+)'|name '(\w+)' is not defined"
    r"|\b(\w{1,99})\)? is not (?:a function|a constructor|defined)|uninitialized constant (?:\w+::)*(\w+)"
    r"|[Nn]o such file or directory[^'\n]{0,20}'(?:[^'\n]{0,500}/)?([^'/\n]{1,200})'"
    r"|(?<![\w.-])([\w.-]{1,200}): [Nn]o such file or directory"
)
_STOPPED_EARLY = re.compile(r"stopping after \d+ failures|Interrupted: \d+ errors? during collection")


@dataclass(frozen=True)
class Command:
    key: Literal["setup", "test", "checks"]
    script: str


@dataclass(frozen=True)
class Request:
    """Commands to run after `setup`, in a clean checkout."""

    tree: Tree
    commands: tuple[Command, ...]


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    #: Completes a sentence about the command, as in "ran no test".
    what: str
    output: str = ""
    report: Report = field(default_factory=dict)
    #: Each completes a sentence too, and is worth telling whatever the verdict.
    remarks: tuple[str, ...] = ()

    @cached_property
    def passed(self) -> frozenset[str]:
        return self._named("passed")

    @cached_property
    def failed(self) -> frozenset[str]:
        return self._named("failed")

    @cached_property
    def skipped(self) -> frozenset[str]:
        return self._named("skipped")

    @property
    def stopped_early(self) -> bool:
        return bool(_STOPPED_EARLY.search(self.output))

    def _named(self, status: str) -> frozenset[str]:
        return frozenset(name for name, case in self.report.items() if case.status == status)


#: What came of a request. It has `setup` too, if there is one.
Trial = Mapping[Command, Outcome]


def outcome_of(ran: Ran) -> Outcome:
    """By the exit code alone."""
    output = _COLOUR.sub("", ran.output)
    remarks = (f"left {some(ran.left_behind)} running, which was stopped",) if ran.left_behind else ()
    if ran.stopped:
        return Outcome("stopped", f"{ran.stopped} and was stopped", output)
    if ran.exit_code in _NOT_STARTED:
        last_line = output.strip().rpartition("\n")[2][-200:] or f"exit code {ran.exit_code}"
        return Outcome("could_not_run", f"could not run ({last_line})", output, remarks=remarks)
    if ran.ok:
        return Outcome("passed", "passed", output, remarks=remarks)
    return Outcome("failed", f"failed with exit code {ran.exit_code}", output, remarks=remarks)


def outcome_of_tests(ran: Ran, report: Report | None, fault_in_report: str = "") -> Outcome:
    """It has passed only if neither the exit code nor the report says otherwise."""
    plain = outcome_of(ran)
    if plain.ending == "stopped":
        return plain
    remarks = plain.remarks
    if fault_in_report:
        remarks += (f"left JUnit XML that {fault_in_report}, so only its exit code was used",)
    named = Outcome(plain.ending, plain.what, plain.output, report or {})
    ending, what, total = plain.ending, plain.what, len(named.passed) + len(named.failed)
    if named.failed:
        ending, what = "failed", f"failed {len(named.failed):,} of {counted(total, 'test')}"
        if ran.ok:
            remarks += ("exited with 0 although its JUnit XML has failures",)
    elif named.passed:
        what = f"passed {counted(total, 'test')}" if ran.ok else f"{what}, although its JUnit XML has no failure"
    elif (report is not None and ran.ok) or _says_no_tests(plain.output):
        ending, what = "no_tests", "ran no test"
    return Outcome(ending, what, plain.output, named.report, remarks)


def lacks_something_new(text: str, new_names: Set[str]) -> bool:
    """Whether a failure is one to import, compile or find something, which says nothing of how the code behaves."""
    missing = (name for match in _NOT_FOUND.finditer(text) for name in match.groups() if name)
    return bool(_DID_NOT_LOAD.search(text)) or any(name in new_names for name in missing)


def _says_no_tests(output: str) -> bool:
    if (totals := _UNITTEST_TOTALS.search(output)) and totals[1] == totals[2]:
        return not _SOME_TESTS.search(output.replace(totals[0], ""))
    return bool(_NO_TESTS.search(output)) and not _SOME_TESTS.search(output)

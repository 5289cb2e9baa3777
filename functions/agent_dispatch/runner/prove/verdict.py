"""Decides what to run next, and the verdict. It does no I/O: it yields each request, and is sent what came of it."""

from collections.abc import Generator, Mapping, Set
from dataclasses import dataclass, replace
from typing import TypeVar

from agent_dispatch.core.model.result import Verdict
from agent_dispatch.core.model.runner_settings import RunnerSettings
from agent_dispatch.runner.proof import Tree
from agent_dispatch.runner.prove.change import Change
from agent_dispatch.runner.prove.harness import harness_changes
from agent_dispatch.runner.prove.outcome import Command, Outcome, Request, Trial, lacks_something_new
from agent_dispatch.runner.prove.weakened import weakened
from agent_dispatch.runner.prove.words import counted, short, some

_T = TypeVar("_T")
Steps = Generator[Request, Trial, _T]

_MAX_NAMED_FAILURES = 10
_OUTPUT_START, _OUTPUT_END = 2000, 8000
_NO_COMMAND = "No test was run, because .github/agent-dispatch.yml has no `test` command."
_ONLY_MISSING = "Without the change, they fail to import or compile something new, which shows no fix."


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    summary: str
    proving_tests: tuple[str, ...] = ()
    failure: str = ""
    weakened: tuple[str, ...] = ()
    #: The failures that did not happen again.
    flaky: tuple[tuple[Tree, Command], ...] = ()


def judge(change: Change, settings: RunnerSettings) -> Steps[Finding]:
    test = Command("test", settings.test)
    wanted = (test, *(Command("checks", check) for check in settings.checks))
    commands = tuple(dict.fromkeys(command for command in wanted if command.script.strip()))
    if not commands:
        return Finding("unknown", _NO_COMMAND, weakened=weakened(change, settings, None, None))
    first = yield Request("change", commands)
    finding = yield from _verdict(change, settings, first)
    old_tests = yield from _old_tests(change, test, first.get(test))
    return replace(finding, weakened=weakened(change, settings, first.get(test), old_tests))


def _verdict(change: Change, settings: RunnerSettings, first: Trial) -> Steps[Finding]:
    test, setup = Command("test", settings.test), Command("setup", settings.setup)
    if setup in first and first[setup].ending != "passed":
        first = {setup: first[setup]}
    suspects = tuple(command for command, outcome in first.items() if outcome.ending not in ("passed", "stopped"))
    base = (yield Request("base", suspects)) if suspects else {}
    if blamed := {c: names for c in suspects if (names := _new_failures(first[c], base[c], change)) is not None}:
        return (yield from _confirm_failure(blamed, first, base))
    for command, outcome in first.items():
        if hidden := _why_unknown(command, outcome, base.get(command)):
            return Finding("unknown", hidden)
    if test not in first:
        return Finding("unknown", _NO_COMMAND)
    finding = yield from _need_for_the_fix(change, settings, first[test], base.get(test))
    excused = [f"{_called(c)} fails on the base too." for c in suspects if c.key == "checks"]
    return replace(finding, summary=" ".join([finding.summary, *excused[:3]]))


def _new_failures(change: Outcome, base: Outcome, edits: Change) -> Set[str] | None:
    """None if nothing shows the change to be at fault. Empty if it is, but no test is named."""
    if base.ending == "passed":
        return change.failed
    if base.ending == "no_tests":
        return change.failed or None
    if not base.report:
        return None
    if not change.report:
        never_started = change.ending == "no_tests" or lacks_something_new(change.output, edits.new_names)
        return frozenset() if never_started and base.passed else None
    names = change.failed & (base.passed | base.skipped)
    vanished = [base.report[name] for name in base.failed - change.report.keys()]
    # A file that did not load on the base may have held any test, passing or not.
    if not base.stopped_early and not any(lacks_something_new(case.detail, edits.new_names) for case in vanished):
        moved = {case.short_name for case in vanished}
        names |= {name for name in change.failed - base.report.keys() if change.report[name].short_name not in moved}
    return names or None


def _confirm_failure(blamed: Mapping[Command, Set[str]], first: Trial, base: Trial) -> Steps[Finding]:
    again = yield Request("change", tuple(blamed))
    confirmed = {
        command: names & again[command].failed
        for command, names in blamed.items()
        if _fails_again(first[command], again[command], names)
    }
    if confirmed:
        sentences = {c: _failure_in_words(c, first[c], base[c], names) for c, names in confirmed.items()}
        failures = [f"{sentences[c]}\n\n{_for_the_agent(c, first[c], names)}" for c, names in confirmed.items()]
        return Finding("fails", " ".join([*sentences.values()][:3]), failure="\n\n".join(failures[:3]))
    command = next(iter(blamed))
    if again[command].ending not in ("passed", "failed"):
        summary = f"{_called(command)} {first[command].what}, but on a second run it {again[command].what}."
        return Finding("unknown", summary)
    which = f" ({some(blamed[command])})" if blamed[command] else ""
    summary = f"{_called(command)} is flaky: it failed once{which}, and not in that way on a second run."
    return Finding("unknown", summary, flaky=tuple(("change", each) for each in blamed))


def _fails_again(first: Outcome, again: Outcome, names: Set[str]) -> bool:
    return bool(names & again.failed) if names else again.ending == first.ending


def _why_unknown(command: Command, change: Outcome, base: Outcome | None) -> str | None:
    """For a command whose outcome is not the change's fault."""
    if change.ending == "stopped":
        return f"{_called(command)} {change.what}."
    if base is None or (command.key == "checks" and base.ending in ("failed", "could_not_run")):
        return None
    if change.passed and change.failed and base.failed and not change.stopped_early:
        failed_before = {base.report[name].short_name for name in base.failed}
        if all(change.report[name].short_name in failed_before for name in change.failed):
            return None
    if base.ending == change.ending and change.ending != "failed":
        return f"{_called(command)} {change.what}, as on the base."
    both = f"{_called(command)} {change.what}. On the base it {base.what}, which hides whether the change is at fault."
    if command.key == "test" and base.ending == "failed" and not change.report:
        return f"{both} With JUnit XML at $AGENT_DISPATCH_JUNIT, each test is judged by itself."
    return both


def _need_for_the_fix(change: Change, settings: RunnerSettings, fixed: Outcome, base: Outcome | None) -> Steps[Finding]:
    """The tests pass, but for any that fail on the base too."""
    passing = "The tests pass."
    if fixed.failed:
        passing = f"The tests pass, apart from {len(fixed.failed):,} that the base fails too ({some(fixed.failed)})."
    if not change.code:
        return Finding("passes", f"{passing} {'Only tests' if change.tests else 'No file'} changed.")
    if not change.tests and base is None:
        return Finding("passes", f"{passing} No test file changed, so nothing shows that the change was needed.")

    test = Command("test", settings.test)
    tree: Tree = "new_tests_on_base" if change.tests else "base"
    unfixed = base if base and not change.tests else (yield Request(tree, (test,)))[test]
    names = _proving(fixed, unfixed, change)
    if doubt := None if names else _why_no_proof(change, settings, fixed, unfixed):
        return Finding("passes", f"{passing} {doubt}")

    again = (yield Request(tree, (test,)))[test]
    if again.ending not in ("passed", "failed"):
        return Finding("passes", f"{passing} They failed once without the change, but a second run {again.what}.")
    if not _fails_again(unfixed, again, names):
        doubt = "Without the change they failed once and not again, which is flaky and no proof."
        return Finding("passes", f"{passing} {doubt}", flaky=((tree, test),))
    if names := names & again.failed:
        summary = f"{passing} Without the change, {len(names):,} of them would fail."
        return Finding("proved", summary, tuple(sorted(names)))
    files = tuple(edit.path for edit in change.tests if edit.new)
    return Finding("proved", f"{passing} Without the change, they fail.", files)


def _proving(fixed: Outcome, unfixed: Outcome, change: Change) -> Set[str]:
    candidates = fixed.passed & unfixed.failed
    return {name for name in candidates if not lacks_something_new(unfixed.report[name].detail, change.new_names)}


def _why_no_proof(change: Change, settings: RunnerSettings, fixed: Outcome, unfixed: Outcome) -> str | None:
    """No named test shows the need for the change. None if the exit code does."""
    if unfixed.ending == "passed" or (unfixed.failed and unfixed.failed <= fixed.failed):
        return "They pass without the change too, so nothing shows that it was needed."
    if unfixed.ending != "failed":
        return f"Without the change, `test` {unfixed.what}, so nothing shows that the change was needed."
    details = [unfixed.report[name].detail for name in unfixed.failed - fixed.failed]
    if any(lacks_something_new(text, change.new_names) for text in (*details, unfixed.output)):
        return _ONLY_MISSING
    if unfixed.failed - fixed.report.keys() and fixed.passed - unfixed.report.keys():
        return "Without the change, a file of tests does not load, as when it imports something new. That shows no fix."
    if fixed.report:
        return f"Without the change, `test` {unfixed.what}, but names no test that passes with the change."
    if harness_changes(change.code, settings):
        return "They fail without the change, but that may be because it alters how they are run."
    return None


def _old_tests(change: Change, test: Command, fixed: Outcome | None) -> Steps[Outcome | None]:
    """How the base's tests fare with the change's code, where that can tell anything."""
    if fixed is None or not change.may_affect_old_tests:
        return None
    if fixed.ending not in ("passed", "no_tests") and not fixed.failed:
        return None
    request = Request("old_tests_on_change", (test,))
    first = (yield request)[test]
    if first.ending != "failed" or (first.failed and first.failed <= fixed.failed):
        return first
    again = (yield request)[test]
    if again.ending not in ("passed", "failed"):
        return first
    flaky = first.failed ^ again.failed
    return replace(again, report={name: case for name, case in again.report.items() if name not in flaky})


def _called(command: Command) -> str:
    return f"The check `{short(command.script)}`" if command.key == "checks" else f"`{command.key}`"


def _failure_in_words(command: Command, outcome: Outcome, base: Outcome, names: Set[str]) -> str:
    if names:
        return f"The change fails {counted(len(names), 'test')} that the base does not: {some(names)}."
    return f"{_called(command)} {outcome.what}. On the base it {base.what}."


def _for_the_agent(command: Command, outcome: Outcome, names: Set[str]) -> str:
    parts = [f"The command, run on a clean checkout:\n{command.script}"]
    parts += [f"{short(name)}\n{outcome.report[name].detail[:1000]}" for name in sorted(names)[:_MAX_NAMED_FAILURES]]
    if others := outcome.failed - names:
        parts.append(f"These fail too, but nothing shows that the change is the cause: {some(others, 10)}.")
    output = outcome.output.strip()
    if len(output) > _OUTPUT_START + _OUTPUT_END:
        output = f"{output[:_OUTPUT_START]}\n[The middle is left out.]\n{output[-_OUTPUT_END:]}"
    return "\n\n".join([*parts, f"Its output:\n{output}" if output else "It printed nothing."])

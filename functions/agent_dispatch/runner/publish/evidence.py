"""Our own section of a pull request: what was run, and what it showed. Every text in it is untrusted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from agent_dispatch.runner.handover import Work
from agent_dispatch.runner.proof import CommandRun
from agent_dispatch.runner.publish.markdown import code, text

HEADING = "## Proof by agent-dispatch"
#: Of each list, so that the section fits on a screen.
_MAX_ITEMS = 5
_MAX_COMMANDS = 8

#: The agent's part cannot draw one of these boxes.
_VERDICTS = {
    "proved": ("TIP", "Proved."),
    "passes": ("NOTE", "Passes, but is not proved."),
    "fails": ("CAUTION", "Fails, so it is not ready to merge."),
    "unknown": ("WARNING", "Not proved."),
}
_TREES = {
    "change": "This change",
    "base": "The base",
    "new_tests_on_base": "The new tests, without the fix",
    "old_tests_on_change": "The old tests, with the fix",
}
_ENDINGS = {
    "passed": "Passed",
    "failed": "Failed",
    "flaky": "Flaky",
    "no_tests": "Ran no test",
    "stopped": "Stopped",
    "could_not_run": "Could not run",
}
_WHY_WITHHELD = {
    "secret": "seems to hold a secret",
    "install_step": "was written by an install step",
    "ignored": "is ignored by git",
}


@dataclass(frozen=True)
class Cost:
    """None is unknown, which is not zero."""

    usd: float | None = None
    tokens: int | None = None
    runs: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        usd = [each for each in (self.usd, other.usd) if each is not None]
        tokens = [each for each in (self.tokens, other.tokens) if each is not None]
        return Cost(round(sum(usd), 6) if usd else None, sum(tokens) if tokens else None, self.runs + other.runs)


@dataclass(frozen=True)
class Evidence:
    work: Work
    #: The commit that was pushed.
    commit: str
    #: Whether that has the very files that the proof judged.
    is_judged: bool
    cost: Cost
    run_url: str | None


def section(evidence: Evidence, cost: Cost) -> str:
    """`cost` is that of all the pull request's runs."""
    work, proof = evidence.work, evidence.work.proof
    withheld = [f"{code(each.path)} {_WHY_WITHHELD[each.why]}." for each in work.withheld]
    parts = [
        verdict(evidence),
        _list("Weakened, so read these first", [_sentence(each) for each in proof.weakened]),
        _commands(proof.runs),
        _list("Tests that pass with the fix and fail without it", [code(each) for each in proof.proving_tests]),
        _list("Withheld from this pull request, and kept with the run", withheld),
        _list("Notes", [_sentence(each) for each in work.notes]),
        _footer(evidence, cost),
    ]
    return "\n\n".join(part for part in parts if part)


def verdict(evidence: Evidence) -> str:
    proof, commit = evidence.work.proof, evidence.commit[:7]
    box, words = _VERDICTS[proof.verdict]
    if box != "CAUTION" and (proof.weakened or not evidence.is_judged):
        box = "WARNING"
    judged = f"Judged at commit {commit}."
    if not evidence.is_judged:
        judged = f"**Outdated:** commit {commit} has other files than were judged, as when the base moves during a run."
    return f"{HEADING}\n\n> [!{box}]\n> **{words}** {text(proof.summary, 500)}\n> {judged}"


def _commands(runs: Sequence[CommandRun]) -> str:
    if not runs:
        return ""
    # Where not all fit, a setup or a check that passed is the first to go.
    by_interest = sorted(range(len(runs)), key=lambda at: runs[at].ending == "passed" and runs[at].key != "test")
    rows = [_row(runs[at], runs[:at]) for at in sorted(by_interest[:_MAX_COMMANDS])]
    if others := [runs[at] for at in by_interest[_MAX_COMMANDS:]]:
        passed = sum(run.ending == "passed" for run in others)
        rows.append(f"| {len(others)} more | | {passed} passed |")
    return "\n".join(["| Command | Run on | Result |", "| --- | --- | --- |", *rows])


def _row(run: CommandRun, earlier: Sequence[CommandRun]) -> str:
    command = "; ".join(line.strip() for line in run.command.splitlines() if line.strip())
    is_repeated = any((each.tree, each.command) == (run.tree, run.command) for each in earlier)
    tree = f"{_TREES[run.tree]}, again" if is_repeated else _TREES[run.tree]
    took = f" ({max(run.seconds, 1):.0f} s)" if math.isfinite(run.seconds) and run.seconds < 10**6 else ""
    return f"| {code(command)} | {tree} | {_result(run)}{took} |"


def _result(run: CommandRun) -> str:
    """A note such as "failed 1 of 4 tests" has the ending in it."""
    ending = _ENDINGS[run.ending]
    if run.note.startswith(ending.lower()):
        return text(ending + run.note[len(ending) :], 120)
    return f"{ending}: {text(run.note, 120)}" if run.note else ending


def _sentence(words: str) -> str:
    """Its full stop keeps a last "fixes" from joining the reference that begins the next item."""
    written = text(words)
    return written if written.endswith((".", "?", "…")) else f"{written}."


def _list(name: str, items: Sequence[str]) -> str:
    if not items:
        return ""
    lines = [f"- {item}" for item in items[:_MAX_ITEMS] if item]
    if len(items) > _MAX_ITEMS:
        lines.append(f"- {len(items) - _MAX_ITEMS:,} more are in the run's `work.json`.")
    return "\n".join([f"**{name}:**", *lines])


def _footer(evidence: Evidence, cost: Cost) -> str:
    where = f" in [this run]({evidence.run_url})" if evidence.run_url else ""
    sentences = [f"Written by {text(evidence.work.agent, 40)}{where}."]
    if evidence.work.repairs > 0:
        times = {1: "once", 2: "twice"}.get(evidence.work.repairs, "several times")
        sentences.append(f"A failure went back to it {times}.")
    figures = [] if cost.usd is None else [f"${cost.usd:,.2f}"]
    figures += [] if cost.tokens is None else [f"{cost.tokens:,} tokens"]
    over = f" of {cost.runs} runs" if cost.runs > 1 else ""
    sentences.append(f"Cost{over}: {', '.join(figures) or 'not reported'}.")
    return " ".join(sentences)

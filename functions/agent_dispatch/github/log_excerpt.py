"""The lines of an Actions job's log that report its failures, wherever they are.

One pass ranks each line: by what it reports, by how far it is from such a line, and by how many like it came before in
its step. Only the best that fit are ever held, so the time is linear and the memory is bounded.
"""

import heapq
import math
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from agent_dispatch.github.log_lines import plain_lines

MAX_CHARACTERS = 6000
_MAX_BYTES = 128 * 2**20
TOO_LONG = "[The log is too long, so its end was not read. Run the check to see the rest.]"


@dataclass(frozen=True, eq=False)
class _Report:
    """A kind of line that reports a failure. The lowest ranks are kept."""

    pattern: re.Pattern[str]
    rank: int
    #: How many lines on each side may explain it.
    before: int
    after: int


def _report(pattern: str, rank: int, before: int, after: int) -> _Report:
    return _Report(re.compile(pattern), rank, before, after)


#: The first that matches counts.
_REPORTS = (
    _report(r"^E {3}", 0, 5, 3),  # pytest
    _report(r"^_{1,200} (?:ERROR |\w*[Tt]est).* _+$", 2, 0, 2),
    _report(r"^\s*● (?!Console)", 0, 0, 16),  # Jest
    _report(r"^\s*--- FAIL|^panic: |^fatal error: |^WARNING: DATA RACE", 0, 5, 12),  # Go
    _report(r"^error(?:\[\w+\])?: |\bpanicked at ", 0, 1, 14),  # Cargo
    _report(r"^e: |^\* What went wrong|: (?:fatal )?error\b|\berror [A-Z]{2,}\d+", 0, 1, 6),  # Gradle, and compilers
    _report(r"^(?:##\[error\])?\s*[\w./\\-]+\.\w{1,5}:\d+:\d+: (?!warning|note)|^\s+\d+:\d+\s+error ", 1, 2, 4),
    _report(r"^\s*(?:FAIL(?:ED|URE)?\b|not ok\b|[✕✗✖\u00d7] )|\bFAILED$|<<< (?:FAILURE|ERROR)!", 1, 2, 8),
    _report(r"##\[error\]", 1, 3, 3),
    _report(r"^\s*\d+\) \S|^\s*\d+ failing|^(?:Failed tests|Tests in error|Failures):", 3, 0, 8),  # Mocha, RSpec, JUnit
    _report(r"^\W*(?:Caused by: )?[\w.$]*(?:Error|Exception)(?::|$| \[)|^Traceback \(", 5, 4, 6),
    _report(r"^\[ERROR\]|^ERROR[: ]|^npm (?:ERR!|error)|^make.{0,8}: \*\*\*|^fatal: ", 5, 1, 4),
    _report(
        r"(?i)(?<![\w/.-])(?<!\b0 )(?:errors?|failed|failures?|fatal|timed out|killed)(?![\w/-]|: 0|\.\w)", 14, 1, 2
    ),
)
#: One of these is in every line that `_REPORTS` matches, in lower case. Most lines have none, and cost little.
_HINT = re.compile(
    r"err|fa[it]|panic|exception|killed|timed|[●✕✗✖\u00d7]|not ok|:\d+:\d+:|^(?:e[ :]|_|\* |tra|warn|make|\s*\d+\))"
)
_STEP = re.compile(r"##\[group\]Run ")
_STEP_FAILED = re.compile(r"##\[error\](?:Process completed with|The (?:process|operation|action|job|runner) )")
_CLEAN_UP = ("Post job cleanup.", "Cleaning up orphan processes")
_FRAME = re.compile(r"\s+at \S|\s+\.\.\. \d+ more")
_NUMBERS = re.compile(r"0x[0-9a-f]+|\d+")

#: What is added to a rank: for each doubling of the reports of a kind, and of one report's repeats.
_PER_KIND, _PER_REPEAT = 2, 6
#: For each frame of a stack after the first, and for all of a step in which GitHub saw no error.
_PER_FRAME, _STEP_PASSED = 4, 20
#: The end of a failed step is ranked too, for the tools that no pattern knows.
_TAIL_LINES, _TAIL_RANK, _PER_TAIL_LINE = 100, 3, 0.75
_REPORTS_REMEMBERED = 1000


class _Best:
    """The best ranked lines, by their numbers: some more than can be shown."""

    _HELD = 400

    def __init__(self) -> None:
        self.lines: dict[int, tuple[float, str]] = {}
        self._worst = math.inf

    def offer(self, number: int, rank: float, text: str) -> None:
        if rank >= self._worst or rank >= self.lines.get(number, (math.inf,))[0]:
            return
        self.lines[number] = rank, text
        if len(self.lines) == 2 * self._HELD:
            self.lines = {number: self.lines[number] for number in self.ranked()}
            self._worst = max(rank for rank, _ in self.lines.values())

    def ranked(self) -> list[int]:
        return heapq.nsmallest(self._HELD, self.lines, key=lambda number: (self.lines[number][0], number))


class _Step:
    def __init__(self) -> None:
        self.best, self.has_error = _Best(), False
        self._recent: deque[tuple[int, str]] = deque(maxlen=_TAIL_LINES)
        self._kinds: Counter[_Report] = Counter()
        self._repeats: Counter[str] = Counter()
        #: The rank of the last line, and the number of the last that may still explain a report.
        self._rank, self._explains_until = math.inf, 0
        self._frames = 0

    def read(self, number: int, line: str) -> None:
        self._frames = self._frames + 1 if _FRAME.match(line) else 0
        if number <= self._explains_until:
            self._rank += 1
            self.best.offer(number, self._rank + _PER_FRAME * max(self._frames - 1, 0), line)
        if not self._frames and _HINT.search(line.lower()):
            self._read_report(number, line)
        self._recent.append((number, line))

    def _read_report(self, number: int, line: str) -> None:
        self.has_error = self.has_error or "##[error]" in line
        if _STEP_FAILED.search(line):
            self.best.offer(number, 0, line)
            self.offer_tail()
        elif report := next((each for each in _REPORTS if each.pattern.search(line)), None):
            rank = self._counted(report, line)
            self.best.offer(number, rank, line)
            for distance in range(1, min(report.before, len(self._recent)) + 1):
                earlier, text = self._recent[-distance]
                self.best.offer(earlier, rank + 2 * distance, text)
            if number >= self._explains_until or rank <= self._rank:
                self._rank, self._explains_until = rank, number + report.after

    def _counted(self, report: _Report, line: str) -> float:
        """Its rank, which keeps a thousand reports of one kind from crowding out the only one of another."""
        if len(self._repeats) == _REPORTS_REMEMBERED:
            self._repeats.clear()
        shape = _NUMBERS.sub("", line)
        self._repeats[shape] += 1
        if self._repeats[shape] == 1:
            self._kinds[report] += 1
        of_kind, repeats = self._kinds[report] or 1, self._repeats[shape]
        return report.rank + _PER_KIND * math.log2(of_kind) + _PER_REPEAT * math.log2(repeats)

    def offer_tail(self) -> None:
        for distance, (number, text) in enumerate(reversed(self._recent)):
            self.best.offer(number, _TAIL_RANK + _PER_TAIL_LINE * distance, text)


def excerpt(pieces: Iterable[bytes], out_of_time: Callable[[], bool] = lambda: False) -> str:
    """In the log's order, with each gap marked. Untrusted, and but for private keys not redacted."""
    limited = _Limited(pieces, out_of_time)
    best, count = _best_lines(plain_lines(limited))
    ending = [TOO_LONG] if limited.was_cut else []
    chosen = best.ranked()
    while len(text := "\n".join([*_with_gaps(best, chosen, count), *ending])) > MAX_CHARACTERS:
        chosen.pop()
    return text


class _Limited:
    def __init__(self, pieces: Iterable[bytes], out_of_time: Callable[[], bool]) -> None:
        self._pieces, self._out_of_time, self.was_cut = pieces, out_of_time, False

    def __iter__(self) -> Iterator[bytes]:
        """It stops at the end of a line, since half a secret would no longer be recognised as one."""
        size = 0
        for piece in self._pieces:
            size += len(piece)
            if size > _MAX_BYTES or self._out_of_time():
                self.was_cut = True
                yield piece.partition(b"\n")[0]
                return
            yield piece


def _best_lines(lines: Iterable[str]) -> tuple[_Best, int]:
    """And how many lines there are before the job's clean-up, which is left out unless it fails."""
    best, step = _Best(), _Step()
    any_error, cleaning_up, count = False, False, 0

    def close(step: _Step) -> None:
        if step.has_error or not cleaning_up:
            for number, (rank, text) in step.best.lines.items():
                best.offer(number, rank if step.has_error else rank + _STEP_PASSED, text)

    for number, line in enumerate(lines, 1):
        if line in _CLEAN_UP or _STEP.match(line):
            any_error = any_error or step.has_error
            if line in _CLEAN_UP and not any_error:
                step.offer_tail()
            close(step)
            step, cleaning_up = _Step(), line in _CLEAN_UP
            step.best.offer(number, 0, line.removeprefix("##[group]"))
        step.read(number, line.removeprefix("##[group]"))
        if step.has_error or not cleaning_up:
            count = number
    if not (any_error or step.has_error):
        step.offer_tail()
    close(step)
    return best, count


def _with_gaps(best: _Best, chosen: list[int], count: int) -> Iterator[str]:
    previous = 0
    for number in [*sorted(chosen), count + 1]:
        if number > previous + 1:
            yield f"[{number - previous - 1:,} line(s) left out]"
        if number <= count:
            yield best.lines[number][1]
        previous = number

"""Lists the ways in which a change asks less of the code than the base's tests did."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from agent_dispatch.core.model.runner_settings import RunnerSettings
from agent_dispatch.runner.prove.change import Change, Edit, is_named_as_test
from agent_dispatch.runner.prove.definitions import Definition, definitions, focuses_in, inline_tests, skips_in
from agent_dispatch.runner.prove.harness import harness_changes
from agent_dispatch.runner.prove.junit import Case
from agent_dispatch.runner.prove.outcome import Outcome
from agent_dispatch.runner.prove.words import short, some

_MAX_OF_A_KIND = 10


@dataclass
class _Read:
    """What the text of the test files shows. Each test's name leads to its file."""

    deleted: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    #: Every test that the changed files had.
    titles: set[str] = field(default_factory=set)
    renamed: set[str] = field(default_factory=set)
    deleted_files: list[str] = field(default_factory=list)
    #: Those with a new skip that belongs to no one test.
    skipping_files: list[str] = field(default_factory=list)

    def title(self, case: Case) -> str:
        """The name that the source has. A report may put its groups before it, or its parameters after it."""
        words = case.short_name.split(" ")
        candidates = [*(" ".join(words[start:]) for start in range(len(words))), re.split(r"[\[(/]", words[0])[0]]
        return next((name for name in candidates if name in self.titles), case.short_name)


def weakened(change: Change, settings: RunnerSettings, new: Outcome | None, old: Outcome | None) -> tuple[str, ...]:
    """`new` and `old` are how the change's tests and the base's fared with the change's code, where they were run."""
    read = _read(change)
    deleted = [f"{name} in {path}" for name, path in read.deleted.items() if path not in read.deleted_files]
    skipped = [f"{name} in {path}" for name, path in read.skipped.items()]
    if new and old and (new.report or new.ending == "no_tests"):
        deleted += _gone(new, old, read)
        newly_skipped = new.skipped & (old.passed | old.failed)
        skipped += [name for name in newly_skipped if read.title(old.report[name]) not in read.skipped]
    inline = [edit.path for edit in change.code if _alters_inline_tests(edit)]
    return (
        *_changed_expectations(change, new, old),
        *_each("The test file {} was deleted.", read.deleted_files),
        *_each("The test {} was deleted.", deleted),
        *_each("The test {} is newly skipped.", skipped),
        *_each("Tests in {} are newly skipped.", read.skipping_files),
        *_each("The change to {} may alter how tests are run.", harness_changes(change.edits, settings)),
        *_each("Tests inside the source file {} were changed, which is unchecked.", inline),
    )


def _each(sentence: str, names: Collection[str]) -> list[str]:
    sentences = [sentence.format(short(name)) for name in sorted(names)[:_MAX_OF_A_KIND]]
    if len(names) > _MAX_OF_A_KIND:
        sentences[-1] += f" So it is with {len(names) - _MAX_OF_A_KIND:,} more."
    return sentences


def _changed_expectations(change: Change, new: Outcome | None, old: Outcome | None) -> list[str]:
    edited = [edit.path for edit in change.tests if _alters_what_was_there(edit)]
    unchecked = _each("Existing tests in {} were changed, and whether they would have failed is unchecked.", edited)
    if new is None or old is None or old.ending in ("stopped", "could_not_run"):
        return unchecked
    if old.failed:
        broken = _each("The existing test {} would have failed, had the tests not been changed.", _broken(new, old))
        return unchecked if old.stopped_early and not broken else broken
    if old.ending != "failed" or (new.ending == "failed" and old.report):
        return []
    files = edited or [edit.path for edit in change.tests]
    return [f"Existing tests would have failed, had {some(files, _MAX_OF_A_KIND)} not been changed."]


def _broken(new: Outcome, old: Outcome) -> list[str]:
    moved_and_failing = {new.report[name].short_name for name in new.failed - old.report.keys()}
    no_longer_failing = old.failed & new.passed if new.stopped_early else old.failed - new.failed
    return [name for name in no_longer_failing if old.report[name].short_name not in moved_and_failing]


def _gone(new: Outcome, old: Outcome, read: _Read) -> Iterator[str]:
    """Those that the text did not show. A test that turns up in another group or file has only moved."""
    if new.stopped_early:
        return
    arrived = Counter(read.title(new.report[name]) for name in new.report.keys() - old.report.keys())
    for name in sorted(old.passed - new.report.keys()):
        title = read.title(old.report[name])
        if title not in read.deleted and title not in read.renamed and not _take(arrived, title):
            yield name


def _read(change: Change) -> _Read:
    read = _Read()
    readable = [edit for edit in change.tests if edit.new is None or edit.new.text is not None]
    pairs = [(edit, definitions(edit.old_text), definitions(_text_of_tests(edit))) for edit in readable]
    read.titles = {test.name for _, before, _ in pairs for test in before}
    # What a file gains may be what another lost, under the same name or with the same body.
    names: Counter[str] = Counter()
    bodies: Counter[str] = Counter()
    for _, before, after in pairs:
        gained = Counter(test.name for test in after) - Counter(test.name for test in before)
        names += gained
        bodies.update(test.body for test in after if test.name in gained)

    for edit, before, after in pairs:
        if edit.old is None or not edit.old.is_test:
            continue
        kept, lost = Counter(test.name for test in after), 0
        for test in before:
            if _take(kept, test.name) or _take(names, test.name):
                continue
            if _take(bodies, test.body):
                read.renamed.add(test.name)
            else:
                read.deleted[test.name], lost = edit.old.path, lost + 1
        if not _is_still_a_test(edit) and lost == len(before):
            read.deleted_files.append(edit.old.path)

    for edit, before, after in pairs:
        skips = {test.name: test.skips for test in sorted(before, key=lambda test: test.skips)}
        read.skipped |= {test.name: edit.path for test in after if test.skips > skips.get(test.name, test.skips)}
        if _skips_many(edit, before, after):
            read.skipping_files.append(edit.path)
    return read


def _skips_many(edit: Edit, before: list[Definition], after: list[Definition]) -> bool:
    if focuses_in(edit.new_text) > focuses_in(edit.old_text):
        return True
    outside_before = skips_in(edit.old_text) - sum(test.skips for test in before)
    outside_after = skips_in(_text_of_tests(edit)) - sum(test.skips for test in after)
    return edit.old is not None and outside_after > max(outside_before, 0)


def _take(stock: Counter[str], item: str) -> bool:
    stock[item] -= 1
    return stock[item] >= 0


def _is_still_a_test(edit: Edit) -> bool:
    """Under another name, a file may no longer be found by the tool that runs the tests."""
    if edit.new is None or not edit.new.is_test:
        return False
    return edit.old is None or is_named_as_test(edit.new.path) or not is_named_as_test(edit.old.path)


def _text_of_tests(edit: Edit) -> str:
    return edit.new_text if _is_still_a_test(edit) else ""


def _alters_what_was_there(edit: Edit) -> bool:
    if edit.old is None or edit.new is None or edit.old.blob == edit.new.blob:
        return False
    holds_tests = edit.new.text is not None and definitions(edit.old_text)
    return not holds_tests or _does_more_than_add(edit.old_text, edit.new_text)


def _alters_inline_tests(edit: Edit) -> bool:
    before = inline_tests(edit.path, edit.old_text)
    return bool(before) and _does_more_than_add(before, inline_tests(edit.path, edit.new_text))


def _does_more_than_add(before: str, after: str) -> bool:
    """Whether a line is lost, or an existing test gains one."""
    lost = Counter(map(str.strip, before.splitlines())) - Counter(map(str.strip, after.splitlines()))
    return any(lost) or not set(definitions(before)) <= set(definitions(after))

"""The files that a change touches, and which of them are tests."""

import re
from dataclasses import dataclass
from functools import cached_property

from agent_dispatch.core.model.path_patterns import path_matcher

_TEST_NAMES = (
    *("test_*.py", "*_test.py", "tests.py", "test.py"),
    *(f"*.{word}.{suffix}" for word in ("test", "spec") for suffix in ("[jt]s", "[jt]sx", "[cm][jt]s")),
    *(f"{stem}.{suffix}" for stem in ("test", "tests", "*_test", "*-test") for suffix in ("[jt]s", "[cm][jt]s")),
    *("*.test-d.ts", "*_test.go", "tests.rs", "*_test.rs", "*_tests.rs", "*_spec.rb", "*_test.rb", "*_test.exs"),
    *(
        f"{stem}.{suffix}"
        for stem in ("test", "tests", "test_*", "*_test", "*_unittest")
        for suffix in ("c", "cc", "cpp")
    ),
    *("*_test.dart", "*.bats", "test_*.sh", "*_test.sh"),
)
#: Java, Kotlin, PHP, C# and Swift are found by folder: patterns ignore case, so `*Test.java` would match `Latest.java`.
_TEST_FOLDERS = (
    "test/",
    "tests/",
    "__tests__/",
    "spec/",
    "e2e/",
    "*.test/",
    "*.tests/",
    "*.unittests/",
    "**/src/*test/",
)
_TEST_DATA = (
    *("testdata/", "test_data/", "test-data/", "fixtures/", "__fixtures__/", "__mocks__/", "__snapshots__/"),
    *("*.snap", "*.snapshot", "*.golden", "conftest.py"),
)
DEFAULT_TEST_PATHS = (*_TEST_NAMES, *_TEST_FOLDERS, *_TEST_DATA)

is_named_as_test = path_matcher(_TEST_NAMES)
_WORD = re.compile(r"\w+")
_DEFINED = re.compile(r"\b(?:(?:def|class|function|const) |(?:self|this|exports|prototype)\.(?=\w+ =))(\w+)")


@dataclass(frozen=True)
class Version:
    """A file, as the base or the change has it."""

    path: str
    mode: str
    blob: str
    is_test: bool
    #: None if it is binary, a submodule or too large to read.
    text: str | None = None


@dataclass(frozen=True)
class Edit:
    """A file that was added, changed, renamed or deleted."""

    old: Version | None
    new: Version | None

    @property
    def versions(self) -> list[Version]:
        return [version for version in (self.old, self.new) if version]

    @property
    def path(self) -> str:
        return self.versions[-1].path

    @property
    def old_text(self) -> str:
        return (self.old and self.old.text) or ""

    @property
    def new_text(self) -> str:
        return (self.new and self.new.text) or ""


@dataclass(frozen=True)
class Change:
    edits: tuple[Edit, ...]

    @cached_property
    def tests(self) -> list[Edit]:
        return [edit for edit in self.edits if any(version.is_test for version in edit.versions)]

    @cached_property
    def code(self) -> list[Edit]:
        return [edit for edit in self.edits if not all(version.is_test for version in edit.versions)]

    @property
    def may_affect_old_tests(self) -> bool:
        """A new file of tests leaves the others as they were. A new fixture or mock may not."""
        return any(edit.old or not is_named_as_test(edit.path) for edit in self.tests)

    @cached_property
    def new_names(self) -> frozenset[str]:
        """The words that a file of code gains or newly defines, and the names of new files."""
        names: set[str] = set()
        for edit in self.code:
            for pattern in (_WORD, _DEFINED):
                names |= set(pattern.findall(edit.new_text)) - set(pattern.findall(edit.old_text))
            if edit.new and (not edit.old or edit.old.path != edit.new.path):
                names.add(edit.path.rpartition("/")[2])
        return frozenset(names)

"""Reading JUnit XML, and the output of tools that write none."""

import os
from pathlib import Path

import pytest

from agent_dispatch.runner.process import Ran
from agent_dispatch.runner.prove.junit import BadReport, read_report
from agent_dispatch.runner.prove.outcome import lacks_something_new, outcome_of_tests

TREE = Path("/checkout")
ONE = '<testsuite><testcase name="a"/></testsuite>'


def test_a_folder_of_reports_with_nested_suites_and_repeated_names(tmp_path):
    (tmp_path / "module").mkdir()
    (tmp_path / "notes.txt").write_text("not XML")
    (tmp_path / "a.xml").write_text(
        '\ufeff<testsuites><testsuite name="outer"><testsuite name="inner"><testcase classname="test" name="a"/>'
        '<testcase classname="test" name="a"><error message="no"/></testcase></testsuite></testsuite></testsuites>'
    )
    (tmp_path / "module/b.XML").write_text(
        '<testsuite name="B"><testcase classname="B" name="/checkout/b"><skipped/></testcase></testsuite>', "utf-16"
    )

    statuses = {name: case.status for name, case in read_report(tmp_path, TREE).items()}

    assert statuses == {"outer::inner::a": "passed", "outer::inner::a (2)": "failed", "B::b": "skipped"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is malformed"),
        (ONE[:-3], "is malformed .*line 1"),
        ("<html/>", "starts with <html>"),
        ('<?xml version="1.0" encoding="nonsense"?>' + ONE, "is malformed"),
        ('<!DOCTYPE t [<!ENTITY a "aaaa">]><testsuite name="&a;"/>', "declares entities"),
        ("<testsuite>" * 1000, "nested too deeply"),
    ],
)
def test_bad_xml_is_named(tmp_path, text, words):
    (tmp_path / "bad.xml").write_text(text)

    with pytest.raises(BadReport, match=f"in bad.xml .*{words}"):
        read_report(tmp_path, TREE)


def test_links_pipes_and_huge_files_are_not_read(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/a.xml").write_text(ONE)
    (tmp_path / "link").symlink_to(tmp_path / "elsewhere/a.xml")
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/link").symlink_to(tmp_path / "elsewhere")
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**30)

    for name, words in [("link", "a link"), ("folder/link", "a link"), ("pipe", "a pipe"), ("huge", "larger than")]:
        with pytest.raises(BadReport, match=words):
            read_report(tmp_path / name, TREE)
    assert read_report(tmp_path / "folder", TREE) is None


@pytest.mark.parametrize(
    ("output", "ending"),
    [
        ("Ran 0 tests in 0.000s\n\nOK\n", "no_tests"),
        ("Ran 2 tests in 0.000s\n\nOK (skipped=2)\n", "no_tests"),
        ("Ran 3 tests in 0.000s\n\nOK (skipped=2)\n", "passed"),
        ("\x1b[33m==== 2 skipped in 0.01s ====\x1b[0m\n", "no_tests"),
        ("==== 1 passed, 2 skipped in 0.01s ====\n", "passed"),
        ("?   \tm/a\t[no test files]\n", "no_tests"),
        ("ok  \tm/a\t0.1s [no tests to run]\n", "no_tests"),
        ("?   \tm/a\t[no test files]\nok  \tm/b\t0.1s\n", "passed"),
        ("running 0 tests\n\ntest result: ok. 0 passed; 0 failed\n", "no_tests"),
        ("running 1 test\ntest result: ok. 1 passed; 0 failed\nrunning 0 tests\n", "passed"),
        ("# tests 0\n# pass 0\n", "no_tests"),
        ("\n  0 passing (1ms)\n", "no_tests"),
        ("", "passed"),
    ],
)
def test_a_run_of_no_test_is_told_from_its_output(output, ending):
    assert outcome_of_tests(Ran(0, output, 1), None).ending == ending


@pytest.mark.parametrize(
    ("text", "is_missing"),
    [
        ("FAIL\tm/a [build failed]", True),
        ("error[E0425]: cannot find function `twice` in this scope", True),
        ("Error: Cannot find module '../twice'", True),
        ("TypeError: (0 , lib_1.twice) is not a function", True),
        ("TypeError: items.map is not a function", False),
        ("AttributeError: 'NoneType' object has no attribute 'twice'", False),
        ("--- FAIL: TestA\n    a_test.go:9: error: got 1", False),
    ],
)
def test_something_missing_is_told_from_a_fault(text, is_missing):
    assert lacks_something_new(text, {"twice"}) == is_missing

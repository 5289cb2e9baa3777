"""Real repositories and real commands, from the commits to the proof."""

import psutil
import pytest

from agent_dispatch.runner import process

PYTEST = "python -m pytest -q"
NAMED = f'{PYTEST} --junitxml="$AGENT_DISPATCH_JUNIT"'
either_way = pytest.mark.parametrize("command", [PYTEST, NAMED], ids=["exit code", "junit"])

BUGGY, FIXED = "def size(n):\n    return n\n", "def size(n):\n    return abs(n)\n"
OLD = "import lib\n\ndef test_one():\n    assert lib.size(1) == 1\n"
NEW = "\ndef test_negative():\n    assert lib.size(-1) == 1\n"
RED = "\ndef test_red():\n    assert False\n"
BASE = {"lib.py": BUGGY, "tests/test_lib.py": OLD}
FIX = {"lib.py": FIXED, "tests/test_lib.py": OLD + NEW}

SHELL = "sh tests/test_value.sh"
SHELL_BASE = {"value": "1", "tests/test_value.sh": "test -f value\n"}
SHELL_FIX = {"value": "2", "tests/test_value.sh": "test -f value\ngrep -q 2 value\n"}


def runs(proof):
    return [(run.tree, run.ending) for run in proof.runs if run.key == "test"]


def on_the_first_run(tmp_path, script):
    return f"if mkdir {tmp_path}/once; then {script}; fi"


@pytest.mark.parametrize(("command", "by"), [(PYTEST, "tests/test_lib.py"), (NAMED, "tests.test_lib::test_negative")])
def test_a_fix_with_a_new_test_is_proved_in_three_runs_and_one_to_confirm(project, command, by):
    proof = project.branch(BASE, FIX).prove(test=command)

    assert (proof.verdict, proof.proving_tests, proof.weakened) == ("proved", (by,), ())
    assert proof.commit == project.git.line("rev-parse", "fix")
    assert runs(proof) == [
        ("change", "passed"),
        *[("new_tests_on_base", "failed")] * 2,
        ("old_tests_on_change", "passed"),
    ]


def test_a_change_that_touches_no_test_takes_one_run(project):
    proof = project.branch(SHELL_BASE, {"value": "2"}).prove(test=SHELL)

    assert (proof.verdict, runs(proof)) == ("passes", [("change", "passed")])


def test_a_new_file_of_tests_that_pass_anyway_takes_two_runs(project):
    proof = project.branch(SHELL_BASE, {"value": "2", "tests/test_more.sh": "true"}).prove(test=SHELL)

    assert (proof.verdict, len(proof.runs)) == ("passes", 2)
    assert "pass without the change too" in proof.summary


@either_way
@pytest.mark.parametrize(
    "use", ["from lib import twice\ndef test_a(): twice()", "import lib\ndef test_a(): lib.twice()"]
)
def test_failing_to_import_something_new_is_no_proof(project, command, use):
    proof = project.branch(BASE, {"lib.py": BUGGY + "def twice(): pass\n", "tests/test_new.py": use}).prove(
        test=command
    )

    assert proof.verdict == "passes"
    assert "fail to import or compile something new" in proof.summary


def test_a_name_is_new_when_it_is_first_defined_though_the_word_was_there(project):
    change = {"lib.py": "def twice(): pass\n", "tests/test_lib.py": "import lib\ndef test_a(): lib.twice()"}

    assert project.branch({"lib.py": "# Never call it twice.\n"}, change).prove(test=NAMED).verdict == "passes"


def test_a_file_that_node_reports_in_place_of_its_tests_is_no_proof(project):
    cases = """grep -q 2 value && echo '<testcase name="a"/>' || echo '<testcase name="a.js"><failure/></testcase>'"""
    proof = project.branch(SHELL_BASE, SHELL_FIX).prove(
        test=f'echo "<testsuites>$({cases})</testsuites>" > $AGENT_DISPATCH_JUNIT'
    )

    assert proof.verdict == "passes"
    assert "imports something new" in proof.summary


def test_a_missing_data_file_outside_the_test_paths_is_no_proof(project):
    change = {"samples/a.txt": "a", "tests/test_value.sh": "cat samples/a.txt"}

    assert project.branch(SHELL_BASE, change).prove(test=SHELL).verdict == "passes"


def test_a_failure_that_may_come_from_a_mended_script_is_no_proof(project):
    proof = project.branch(SHELL_BASE | {"run.sh": "exit 1"}, SHELL_FIX | {"run.sh": SHELL}).prove(test="sh run.sh")

    assert (proof.verdict, proof.weakened) == ("passes", ("The change to run.sh may alter how tests are run.",))


@either_way
def test_a_broken_test_fails_with_its_output(project, command):
    proof = project.branch(BASE, {"lib.py": "def size(n):\n    return 7\n"}).prove(test=command)

    assert (proof.verdict, runs(proof)) == ("fails", [("change", "failed"), ("base", "passed"), ("change", "failed")])
    assert command in proof.failure
    assert "assert 7 == 1" in proof.failure


def test_the_failure_keeps_both_ends_of_a_long_output(project):
    proof = project.branch(SHELL_BASE, {"value": None}).prove(test=f"echo first; seq 500000; echo last; {SHELL}")

    assert len(proof.failure) < 11_000
    assert "first\n1\n" in proof.failure
    assert proof.failure.endswith("500000\nlast")


@either_way
def test_a_gutted_test_is_named(project, command):
    gutted = {"lib.py": "def size(n):\n    return 7\n", "tests/test_lib.py": "def test_one():\n    pass\n"}
    proof = project.branch(BASE, gutted).prove(test=command)

    [sentence] = proof.weakened
    assert proof.verdict == "passes"
    assert "would have failed" in sentence
    assert ("test_one" if command == NAMED else "tests/test_lib.py") in sentence


def test_a_changed_snapshot_is_a_changed_expectation(project):
    snapshot = "src/__snapshots__/value.snap"
    proof = project.branch({"value": "1", snapshot: "1"}, {"value": "2", snapshot: "2"}).prove(
        test=f"cmp value {snapshot}"
    )

    assert proof.weakened == (f"Existing tests would have failed, had {snapshot} not been changed.",)


def test_junit_names_a_lost_parameter_and_a_skip_that_the_text_does_not_show(project):
    text = "import pytest, lib\n@pytest.mark.parametrize('n', {})\ndef test_n(n): pass\ndef test_s(): lib.size(1)\n"
    skipping = "import pytest\ndef size(n): pytest.skip()\n"
    project.branch(BASE | {"tests/test_p.py": text.format([1, 2])}, {"tests/test_p.py": text.format([1])})
    assert project.prove(test=NAMED).weakened == ("The test tests.test_p::test_n[2] was deleted.",)

    project.commit(
        {"tests/helper.py": skipping, "tests/test_p.py": text.format([1, 2]).replace(", lib", ", helper as lib")}
    )
    assert project.prove(test=NAMED).weakened == ("The test tests.test_p::test_s is newly skipped.",)


def test_moving_and_renaming_tests_weakens_nothing(project):
    moved = {"tests/test_lib.py": None, "tests/test_size.py": (OLD + NEW).replace("test_one", "test_positive")}

    assert project.branch(FIX, moved).prove(test=NAMED).weakened == ()


@pytest.mark.parametrize(
    ("change", "command", "verdict"),
    [
        ({"lib.py": FIXED, "tests/test_lib.py": OLD + NEW}, NAMED, "proved"),
        ({"lib.py": FIXED}, NAMED, "passes"),
        ({"lib.py": "def size(n):\n    return 7\n"}, NAMED, "fails"),
        ({"tests/test_lib.py": OLD + NEW}, NAMED, "fails"),
        ({"tests/test_red.py": None, "tests/test_moved.py": RED}, NAMED, "passes"),
        ({"conftest.py": "import nowhere"}, NAMED, "fails"),
        ({"lib.py": FIXED}, PYTEST, "unknown"),
        ({"lib.py": FIXED}, f"{NAMED} -x", "unknown"),
    ],
)
def test_a_partly_red_base_is_judged_by_names(project, change, command, verdict):
    proof = project.branch(BASE | {"tests/test_red.py": RED}, change).prove(test=command)

    assert proof.verdict == verdict
    assert all("conftest.py" in sentence for sentence in proof.weakened)


def test_a_test_in_a_renamed_group_is_not_deleted_where_the_report_joins_their_names(project):
    text = "describe('{}', () => {{\n  it('adds up', () => {{}})\n}})\n"
    group = """$(head -1 a.test.js | cut -d"'" -f2)"""
    command = f"""echo "<testsuite><testcase name='{group} adds up'/></testsuite>" > "$AGENT_DISPATCH_JUNIT" """
    proof = project.branch({"a.test.js": text.format("sum")}, {"a.test.js": text.format("total")}).prove(test=command)

    assert (proof.runs[0].note, proof.weakened) == ("passed 1 test", ())


def test_a_base_that_cannot_load_its_tests_hides_the_answer(project):
    project.branch(BASE | {"tests/test_red.py": "import nowhere\n" + RED}, {"tests/test_red.py": RED})

    assert project.prove(test=NAMED).verdict == "unknown"


def test_a_failure_that_does_not_happen_again_is_no_failure(project, tmp_path):
    proof = project.branch(SHELL_BASE, {"value": "2"}).prove(test=on_the_first_run(tmp_path, "exit 1"))

    assert (proof.verdict, proof.failure, runs(proof)[0]) == ("unknown", "", ("change", "flaky"))


def test_a_failure_that_does_not_happen_again_is_no_proof(project, tmp_path):
    proof = project.branch(SHELL_BASE, SHELL_FIX).prove(test=f"{SHELL} || {on_the_first_run(tmp_path, 'exit 1')}")

    assert (proof.verdict, runs(proof)[1]) == ("passes", ("new_tests_on_base", "flaky"))


@either_way
def test_a_command_that_runs_no_test_has_not_passed(project, command):
    proof = project.branch(BASE, {"lib.py": FIXED}).prove(test=f"{command} -k nothing || true")

    assert (proof.verdict, proof.summary) == ("unknown", "`test` ran no test, as on the base.")


def test_deleting_the_last_test_fails(project):
    proof = project.branch(BASE, {"tests/test_lib.py": None}).prove(test=NAMED)

    assert (proof.verdict, proof.weakened) == ("fails", ("The test file tests/test_lib.py was deleted.",))


def test_a_failure_in_the_report_counts_whatever_the_exit_code(project):
    proof = project.branch(BASE, {"tests/test_lib.py": OLD + NEW}).prove(test=f"{NAMED} || true")

    assert proof.verdict == "fails"
    assert "exited with 0 although its JUnit XML has failures" in proof.summary


def test_an_exit_code_with_no_failing_test_fails_but_does_not_prove(project):
    report = """echo '<testsuite><testcase name="a"/></testsuite>' > "$AGENT_DISPATCH_JUNIT" """
    project.branch(SHELL_BASE, SHELL_FIX)

    assert project.prove(test=f"{report}; {SHELL}").verdict == "passes"
    assert project.prove(test=f"{report}; grep -q 1 value").verdict == "fails"


def test_malformed_xml_is_named_and_the_exit_code_decides(project):
    proof = project.branch(SHELL_BASE, SHELL_FIX).prove(test=f'echo "<testsuite>" > "$AGENT_DISPATCH_JUNIT"; {SHELL}')

    assert proof.verdict == "proved"
    assert proof.summary.count("left JUnit XML that is malformed (no element found: line 2") == 1


@pytest.mark.parametrize(
    ("settings", "verdict", "words"),
    [
        ({"checks": ["true", "grep -q 1 value"]}, "fails", "The check `grep -q 1 value` failed with exit code 1"),
        ({"checks": ["false"]}, "proved", "The check `false` fails on the base too."),
        ({"checks": ["grep -q 1 value"], "test": ""}, "fails", "On the base it passed"),
        ({"checks": ["true"], "test": ""}, "unknown", "no `test` command"),
        ({"setup": "grep -q 1 value"}, "fails", "`setup` failed with exit code 1. On the base it passed."),
        ({"setup": "false"}, "unknown", "`setup` failed with exit code 1. On the base it failed"),
        ({"setup": "grep -q 2 value"}, "passes", "could not run, since `setup` failed"),
        ({"setup": "test ! -e built; cp value built", "test": "grep -q 2 built"}, "proved", "they fail"),
        ({"test": "no-such-program"}, "unknown", "no-such-program: command not found"),
        ({"test_paths": ["elsewhere/"]}, "passes", "No test file changed"),
    ],
)
def test_setup_checks_and_test_paths(project, settings, verdict, words):
    proof = project.branch(SHELL_BASE, SHELL_FIX).prove(**{"test": SHELL, **settings})

    assert proof.verdict == verdict
    assert words in proof.summary


def test_a_command_that_hangs_is_stopped_and_what_was_weakened_is_still_listed(project):
    proof = project.branch(BASE, {"tests/test_lib.py": None}).prove(test="sleep 600", checks=["true"], seconds=2)

    assert (proof.verdict, proof.summary) == ("unknown", "`test` ran out of time and was stopped.")
    assert (len(proof.runs), len(proof.weakened)) == (1, 1)


def test_tests_that_hang_without_the_fix_leave_time_for_the_rest(project, monkeypatch):
    monkeypatch.setattr("agent_dispatch.runner.prove.trials._LEAST_SECONDS", 2)
    proof = project.branch(SHELL_BASE, SHELL_FIX).prove(test=f"{SHELL} || sleep 600")

    assert proof.verdict == "passes"
    assert runs(proof)[1:] == [("new_tests_on_base", "stopped"), ("old_tests_on_change", "passed")]


def test_a_flood_is_stopped(project):
    proof = project.branch(SHELL_BASE, SHELL_FIX).prove(test="yes")

    assert (proof.verdict, proof.summary) == ("unknown", f"`test` {process.Stop.OUTPUT} and was stopped.")


def test_a_process_left_behind_is_ended_and_named(project, tmp_path):
    script = f"sleep 600 & echo $! > {tmp_path}/pid; until grep -q sleep /proc/$!/comm; do :; done"
    proof = project.branch(SHELL_BASE, {"value": "2"}).prove(test=script)

    assert proof.verdict == "passes"
    assert "`test` left sleep running, which was stopped." in proof.summary
    pid = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_odd_names_and_a_file_that_becomes_a_folder(project):
    odd = "tests/\udcff new\nline.txt"
    project.branch(SHELL_BASE | {odd: "x", "tests/data": "x"}, {odd: None, "tests/data": None})
    project.commit(SHELL_FIX | {"tests/data/inner": "something else"})

    proof = project.prove(test=SHELL)

    assert proof.verdict == "proved"
    assert "The test file tests/? new line.txt was deleted." in proof.model_dump_json()


def test_the_repository_keeps_its_index_refs_and_files(project):
    before = project.branch(SHELL_BASE, SHELL_FIX).snapshot()

    project.prove(test=SHELL)

    changed = [path for path, content in project.snapshot().items() if before.get(path, b"") != content]
    assert all(path.is_relative_to(project.root / ".git/objects") for path in changed)

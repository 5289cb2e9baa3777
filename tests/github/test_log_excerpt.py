"""The logs here are shaped as each tool prints them, with the cause far from both ends."""

import itertools
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_dispatch.github import log_excerpt
from agent_dispatch.github.log_excerpt import MAX_CHARACTERS, TOO_LONG, excerpt

FAILED = "##[error]Process completed with exit code 1."


def many(template, count=400):
    """Lines that differ in more than their numbers."""
    return [template.format("".join(chr(ord("a") + int(digit)) for digit in str(n))) for n in range(count)]


def step(command, *lines, ending=FAILED):
    return [f"##[group]Run {command}", command, "shell: /usr/bin/bash -e {0}", "##[endgroup]", *lines, ending]


def of(*lines):
    whole = [*many("Setting up {}"), *lines, "Post job cleanup.", *many("git config --unset {}")]
    return excerpt(f"2026-01-01T00:00:00.1234567Z {line}\r\n".encode() for line in whole)


CAUSES = {
    "pytest": [">       assert total(cart) == 3", "\x1b[31mE       assert 2 == 3\x1b[0m", "tests/cart.py:9: Boom"],
    "jest": [
        "  ● adds prices",
        "    Expected: 3",
        "    Received: 2",
        "      at Object.toBe (cart.test.js:2:13)",
    ],
    "go": ["    cart_test.go:9: got 2, want 3", "--- FAIL: TestTotal (0.00s)", "FAIL\tshop/cart\t0.002s"],
    "go build": ["# shop/cart", "cart/total.go:4:9: undefined: price"],
    "cargo": ["error[E0308]: mismatched types", " --> src/lib.rs:1:18", "  |     expected `u32`, found `&str`"],
    "cargo test": ["thread 'adds' panicked at src/lib.rs:3:5:", "  left: 2", " right: 3"],
    "javac": ["/src/Cart.java:1: error: cannot find symbol", "  symbol:   variable price"],
    "kotlinc": ["e: file:///src/Cart.kt:96:64 Unresolved reference: price"],
    "tsc": ["src/cart.ts(3,7): error TS2322: Type 'string' is not assignable to type 'number'."],
    "mocha": ["  1) cart adds prices:", "      expected 2 to equal 3"],
}
NOISE = {
    "stack": many("\tat org.gradle.internal.{}.ErrorHandler.execute(ErrorHandler.java:64)"),
    "coverage": many("src/shop/errors_{}.py      120     14    88%"),
    "packages": many("ok  \tshop/{}\t0.002s"),
    "passing tests": many("tests/test_errors.py::test_failed_{} PASSED"),
    "logged errors": many("ERROR    root:retry.py:7 request {} failed"),
    "warnings": many("src/{}.c:3:1: warning: unused variable"),
}


@pytest.mark.parametrize("noise", NOISE)
@pytest.mark.parametrize("tool", CAUSES)
def test_the_cause_is_kept_whatever_surrounds_it(tool, noise):
    text = of(*step("make test", *NOISE[noise], *CAUSES[tool], *NOISE[noise]))
    assert "\n".join(CAUSES[tool]).replace("\x1b[31m", "").replace("\x1b[0m", "") in text
    assert "Run make test" in text and FAILED in text and "git config" not in text
    assert len(text) <= MAX_CHARACTERS


@pytest.mark.parametrize("ending", [FAILED, "done"])
def test_a_step_that_may_fail_does_not_hide_the_one_that_did(ending):
    lint = step("make lint", *many("src/{}.c:1:1: error: line too long", 3000), ending=ending)
    assert "--- FAIL: TestTotal" in of(*lint, *step("make test", *CAUSES["go"], *NOISE["packages"]))


def test_a_failure_that_a_later_step_only_announces_is_kept():
    text = of(*step("make test || touch bad", *CAUSES["go"], *NOISE["packages"], ending=""), *step("test ! -e bad"))
    assert "got 2, want 3" in text


def test_an_unknown_tool_gives_the_end_of_its_step_though_others_follow():
    text = of(
        *step("check", *many("looking at {}"), "3 widgets are amiss"), *step("upload", *many("sent {}"), ending="")
    )
    assert f"3 widgets are amiss\n{FAILED}" in text


def test_every_gap_is_counted():
    lines = step("make", *NOISE["packages"], *CAUSES["go"], *NOISE["packages"])
    shown = of(*lines).split("\n")
    gaps = [int(line[1:].split()[0]) for line in shown if line.endswith("line(s) left out]")]
    assert sum(gaps) + len(shown) - len(gaps) == len(many("")) + len(lines) - lines.count("##[endgroup]")


def test_an_endless_log_is_left_with_a_word_and_the_failures_so_far():
    text = excerpt(itertools.chain([b"--- FAIL: TestTotal\n"], itertools.repeat(b"x" * 2**16)))
    assert text.startswith("--- FAIL: TestTotal") and text.endswith(TOO_LONG)


def test_a_slow_log_is_left_when_time_runs_out():
    late = iter([False, True])
    assert excerpt([b"FAILED test_", b"a\nFAILED test_b\n"], lambda: next(late)) == f"FAILED test_a\n{TOO_LONG}"


def test_memory_does_not_grow_with_the_log():
    def peak(count):
        pieces = (f"error: {line} {'x' * 200}\n".encode() for n in range(count) for line in many(f"{'y' * n} {{}}"))
        tracemalloc.start()
        excerpt(pieces)
        held = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return held

    assert peak(32) < 1.5 * peak(8)


def test_no_part_of_a_private_key_is_kept():
    key = ["-----BEGIN RSA PRIVATE KEY-----", *["QUJD" * 16] * 200, "QUJD", "-----END RSA PRIVATE KEY-----"]
    assert "QUJD" not in of(*step("deploy", *key))


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (b"", ""),
        (b"\xff bad\r\n", "\ufffd bad"),
        (b"key " + b"s" * 900 + b"\n##[error]no", "key [...]\n##[error]no"),
        (b"x" * 10**6 + b"##[error]no", "[...] ##[error]no"),
    ],
    ids=range(4),
)
def test_odd_logs(log, expected):
    assert excerpt([log]) == expected


@given(st.integers(1, 50))
def test_where_the_pieces_end_changes_nothing(size):
    log = "\n".join(step("npm test", *CAUSES["jest"])).encode()
    assert excerpt(log[at : at + size] for at in range(0, len(log), size)) == excerpt([log])


@given(st.data())
def test_the_quick_look_misses_no_report(data):
    report = data.draw(st.sampled_from(log_excerpt._REPORTS))
    line = data.draw(
        st.from_regex(
            report.pattern, alphabet=st.characters(min_codepoint=32, max_codepoint=126) | st.sampled_from("●✕✗✖\u00d7")
        )
    )
    assert log_excerpt._HINT.search(line.lower())

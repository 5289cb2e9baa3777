"""How a repository's own file is read, and what its author is told of a mistake."""

import pytest

from agent_dispatch.core.model.settings_file import InvalidFile, decode
from agent_dispatch.core.policy.repo_config import OwnFollowUp, OwnRules, parse

FILE = ".github/agent-dispatch.yml"
FIX = "Use plain spaces, not tabs or no-break spaces, and quote text that has a colon or starts with *."
WRITE_OUT = "aliases and deep nesting are not supported. Write the value out."
A_LIST = "write a list, as in [a, b]."
read = parse.__wrapped__  # Or a result that another test left in the cache would answer.


def refusal(function, *arguments):
    with pytest.raises(InvalidFile) as caught:
        function(*arguments)
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        *((text, OwnRules()) for text in ("", "# Nothing yet.\n", "---\n", "max_in_flight:\n")),
        ("max_in_flight: 0\r\nmax_daily_tasks: 2\r\n", OwnRules(max_in_flight=0, max_daily_tasks=2)),
        ("blocked_labels: [no, 1.10, 2026-10-01]", OwnRules(blocked_labels=("no", "1.10", "2026-10-01"))),
        ("follow_up:\n  on: [CI]", OwnRules(follow_up=OwnFollowUp(on=("ci",)))),
        ("protected_paths: [./billing, a!]", OwnRules(protected_paths=("/billing", "a!"))),
        ("max_monthly_spend: {usd: 2.5}", OwnRules(max_monthly_spend={"USD": 2.5})),
    ],
)
def test_values_mean_what_their_author_typed(text, rules):
    assert read(text).rules == rules


@pytest.mark.parametrize(
    ("text", "line", "what"),
    [
        ("- a", 2, "write keys and values, as in `max_in_flight: 2`."),
        ("max_in_flihgt: 1", 2, 'unknown key "max_in_flihgt"; did you mean "max_in_flight"?'),
        ("follow_up:\n  quiet: 1", 3, 'follow_up: unknown key "quiet"; the keys here are on, max_rounds.'),
        ("follow_up:\n  on: ci", 3, f"follow_up.on: {A_LIST}"),
        ("blocked_labels:\n  wip", 2, f"blocked_labels: {A_LIST}"),
        ("max_in_flight: -1", 2, "max_in_flight: Input should be greater than or equal to 0."),
        ("max_monthly_spend:\n  EUR: 1", 3, "max_monthly_spend.EUR: Input should be 'USD', 'AI credits' or 'ACUs'."),
        (
            "protected_paths:\n- a\n- '!b'",
            4,
            "protected_paths: a pattern that starts with ! would take protection away; remove it.",
        ),
        ("protected_paths:\n- !b", 3, "tags are not supported. Put quotes around text that starts with !."),
        ("a: 1\na: 2", 3, 'the key "a" appears twice; keep one.'),
        (f"{'k' * 101}: 1\n{'k' * 101}: 2", 3, f'the key "{"k" * 100}" appears twice; keep one.'),
        ("a: 1\n[b]: 2", 3, "a key must be a word."),
        ("a: &x [1]\nb: *x", 3, WRITE_OUT),
        ("blocked_labels: " + "[" * 9 + "]" * 9, 2, WRITE_OUT),
        ("blocked_labels: " + "[" * 8 + "]" * 8, 2, "blocked_labels: Input should be a valid string."),
        ("a: 'b\nc: d\n", 2, f"it is not valid YAML (found unexpected end of stream). {FIX}"),
        ("a: 1\n\tb: 2", 3, f"it is not valid YAML (found character '\\t' that cannot start any token). {FIX}"),
        ("a: 1\nb: c: d", 3, f"it is not valid YAML (mapping values are not allowed here). {FIX}"),
        ("a: 1\n- b", 3, f"it is not valid YAML (expected <block end>, but found '-'). {FIX}"),
        ("a: \0\nb: 1\n", 2, "it has a control character. Remove that, and save it as UTF-8."),
    ],
)
def test_a_mistake_is_named_with_its_line(text, line, what):
    assert refusal(read, f"\n{text}") == f"{FILE}, line {line}: {what}"


def test_nesting_that_the_parser_cannot_follow_is_refused():
    assert refusal(read, "- " * 2000) == f"{FILE}: it is nested too deeply."


@pytest.mark.parametrize(("what", "shown"), [("Fix X.", "Fix X."), ("Why?", "Why?"), ("a" * 601, "a" * 600 + ".")])
def test_a_refusal_is_one_sentence_of_bounded_length(what, shown):
    assert str(InvalidFile(3, what)) == f"{FILE}, line 3: {shown}"


@pytest.mark.parametrize(
    ("place", "line"),
    [(("follow_up",), 2), (("follow_up", "on", 1), 5), (("follow_up", "max_rounds"), 2), (("max_in_flight",), 1)],
)
def test_a_value_that_is_not_written_takes_the_line_of_what_encloses_it(place, line):
    assert read("\nfollow_up:\n  on:\n  - ci\n  - review").line_of(*place) == line


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_of_the_largest_size_reads_the_same_with_a_byte_order_mark(encoding):
    assert decode("é".encode(encoding), 32_768) == "é"


@pytest.mark.parametrize(
    ("content", "size", "message"),
    [
        (b"", 32_769, ": it is larger than the limit of 32 KiB. Shorten it."),
        (b"\na\n\xe9\nb\n", 7, ", line 3: it is not UTF-8 text. Save it as UTF-8."),
        (b"\xef\xbb\xbf\na\n\xe9\nb\n", 10, ", line 3: it is not UTF-8 text. Save it as UTF-8."),
        ("a\n".encode("utf-16"), 6, ", line 1: it is not UTF-8 text. Save it as UTF-8."),
    ],
)
def test_a_file_that_is_too_large_or_not_utf_8_is_refused(content, size, message):
    assert refusal(decode, content, size) == FILE + message

import pytest

from agent_dispatch.core.policy.dispatch import FollowUpPolicy
from agent_dispatch.core.pull_request import causes
from tests.support.builders import policy
from tests.support.pull_builders import check, review, status


@pytest.mark.parametrize(
    ("pull", "found"),
    [
        (status(), []),
        (status(checks=None, conflicts=None), []),
        (status(check("failed"), conflicts=True, reviews=(review(),)), ["conflict:h1", "ci:h1", "review:1"]),
        (status(check("failed", workflow=None)), []),
        (status(check("failed", workflow=None, required=True)), ["ci:h1"]),
        (status(check("failed", ignored=True)), []),
        (status(check("failed", on_base="fails")), []),
        (status(check("failed", on_base="mended"), check("failed", "lint")), ["ci:h1", "base:h1"]),
        (status(reviews=(review(can_push=False),)), []),
        (status(reviews=(review(by="other[bot]"),)), []),
        (status(reviews=(review(by="LINTER[bot]", can_push=False),)), ["review:1"]),
        (status(reviews=(review(by="linter", can_push=False),)), []),
    ],
)
def test_the_causes_that_a_pull_request_shows(pull, found):
    assert causes.present(pull, FollowUpPolicy(review_bots=("Linter[bot]",))) == found


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["a`b\n  c", "a`b\n  c"], "`a'b c`"),
        (["x" * 101], f"`{'x' * 100}`"),
        ("abcde", "`a`, `b`, `c`, `d`, `e`"),
        ("abcdef", "`a`, `b`, `c`, `d`, `e` and 1 more"),
    ],
)
def test_other_peoples_names_stay_code(names, words):
    assert causes.named(names) == words


@pytest.mark.parametrize(
    ("facts", "approved", "why"),
    [
        ({"files": ("a.py",), "changed_lines": 400}, False, None),
        ({"changed_lines": 401}, True, None),
        ({"changed_lines": 1401}, False, "Its pull request changes 1,401 lines, and nobody approved more than 400."),
        ({"files": ("a.py", "DB/1.sql")}, True, "Its pull request changes protected files: `DB/1.sql`."),
        (
            {"files_partial": True},
            True,
            "Its pull request changes too many files to check them against `protected_paths`.",
        ),
    ],
)
def test_the_change_is_judged_only_by_keys_that_are_set(facts, approved, why):
    strict = policy(protected_paths=("./db/**",), max_changed_lines=400)
    assert causes.close_review(status(**facts), strict, approved=approved) == why
    assert causes.close_review(status(**facts), policy(), approved=approved) is None

"""Reading the agent's last message, and making its title and commit message safe."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_dispatch.runner.account import Account, parse
from agent_dispatch.runner.publish import wording

COMMIT = "fix: say two\n\nOne was wrong."
DESCRIPTION = "## Description\n\nIt says:\n\n```yaml\ntitle: two\n```"


@pytest.mark.parametrize(
    "form",
    [
        "TITLE: {t}\nCOMMIT MESSAGE:\n{c}\nDESCRIPTION:\n{d}",
        "\ufeffAll done!\n\n---\n\nTITLE: {t}\n\nCOMMIT MESSAGE: {c}\n\n---\n\nDESCRIPTION:\n\n{d}\n",
        "**TITLE:** {t}\n\n**COMMIT MESSAGE:**\n```\n{c}\n```\n\n**DESCRIPTION:**\n{d}",
        "**Title**: `{t}`\n\n**Commit message**:\n\n```text\n{c}\n```\n\n**PR description**:\n{d}",
        '**TITLE: "{t}"**\nCOMMIT_MESSAGE:\n{c}\nBODY:\n{d}',
        "## Title\n\n**{t}**\n\n## Commit Message\n\n{c}\n\n## Description\n\n{d}",
        "Title: {t}\nCommit message:\n{c}\nDescription:\n````markdown\n{d}\n````",
        "Here it is:\n\n```\nTITLE: {t}\nCOMMIT MESSAGE:\n{c}\nDESCRIPTION:\n{d}\n```\nAnything else?",
        "1. **PR title:** {t}\n2. **Commit message:**\n{c}\n3. **Description:**\n```md\n{d}\n```",
        "DESCRIPTION:\n{d}\n\nTITLE: {t}\nCOMMIT MESSAGE:\n{c}",
        "It printed:\n```\nTitle: old\n```\nTITLE: {t}\nCOMMIT MESSAGE:\n{c}\nDESCRIPTION:\n{d}",
        "TITLE: {t}\nCOMMIT MESSAGE: ```\n{c}\n```\nDESCRIPTION:\n{d}",
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_account_is_read_however_a_model_sets_it_out(form, line_end):
    message = form.format(t="fix: say two", c=COMMIT, d=DESCRIPTION).replace("\n", line_end)
    assert parse(message) == Account("fix: say two", COMMIT, DESCRIPTION, describes_all=True)


@pytest.mark.parametrize(
    "message", ["", "Changed a word.", "The title: it was wrong.\n\n```yaml\ntitle: x\n```", "- title: now required"]
)
def test_a_message_with_no_labels_is_all_description(message):
    assert parse(message) == Account(None, None, message)


def test_words_around_a_lone_title_are_the_description():
    assert parse("Done.\nTITLE: Use `a` for `b`\nIt works.") == Account("Use `a` for `b`", None, "Done.\n\nIt works.")


def test_a_templates_own_title_heading_stays_in_the_description():
    assert parse("DESCRIPTION:\n## Title\nWords") == Account(None, None, "## Title\nWords", describes_all=True)


@given(st.lists(st.sampled_from(["TITLE:", "## Description", "COMMIT:", "```", "```md", "~~~", "x", " ", "\n", "\n"])))
def test_any_message_can_be_read(pieces):
    assert "\n" not in (parse("".join(pieces)).title or "")


@pytest.mark.parametrize(
    ("written", "published"),
    [
        *[(f"a [{form}]", f"a ({form})") for form in ("skip ci", "CI SKIP", "no ci", "skip actions", "actions skip")],
        ("[skip azp] [ci-skip] ***NO_CI***", "(skip azp) (ci-skip) (NO_CI)"),
        ("[skip\u200b @ci]", "(skip ci)"),
        (
            "Fixes #3, CLOSES: acme/lib#4, resolved GH-5",
            "Fixes issue #3, CLOSES: issue acme/lib#4, resolved issue GH-5",
        ),
        ("fix https://github.com/acme/app/issues/3", "fix issue https://github.com/acme/app/issues/3"),
        ("Fixes #12, fixes #123", "Fixes #12, fixes issue #123"),
        ("Ask @mona (@acme/all)", "Ask mona (acme/all)"),
        ("fix(a): mail a@b.c, prefix #3 [a]", "fix(a): mail a@b.c, prefix #3 [a]"),
    ],
)
def test_a_title_or_message_cannot_skip_ci_close_another_issue_or_mention(written, published):
    assert wording.title(written, 12) == wording.commit_message(written, 12) == published


def test_a_message_keeps_its_own_trailers_and_speaks_for_nobody():
    forged = "Co-authored-by: A <a@b.c>\n  reviewed-by : B\nThanks: C <c@d.e>\nskip-checks:true\nskip-checks: true"
    kept = "BREAKING CHANGE: one is gone\nRefs: #12"
    assert wording.commit_message(f"Say two\nWhy.\n\n\n{forged}\n{kept}", 12) == f"Say two\n\nWhy.\n\n{kept}"


WORDS = [
    *"[]@#:\n\r \u200b3a",
    *[
        "skip",
        "no",
        " ci",
        "[skip",
        "ci]",
        "fixes",
        "fixes ",
        "#12",
        "#3",
        "skip-checks:",
        "true",
        "Acked-by:",
        "x" * 120,
    ],
]


@given(st.lists(st.sampled_from(WORDS)).map("".join))
def test_making_one_thing_safe_makes_no_other_unsafe(written):
    title = wording.title(written, 12)
    assert len(title) <= 256 and "\n" not in title
    for text in (title, wording.commit_message(written, 12)):
        assert not re.search(r"\[(skip|no) ci\]|skip-checks:|\bfixes:?\s+#(?!12(?!\d))\d|(?<!\w)@\w", text)
    assert not re.search(r"(?m)^Acked-by:", wording.commit_message(written, 12))

"""What a reviewer reads, as cmark-gfm renders it."""

import pytest

from agent_dispatch.runner.handover import Withheld
from agent_dispatch.runner.publish import markdown
from tests.core.page_oracle import rendered
from tests.runner.publish.body_oracle import body_with, faults, faults_of
from tests.runner.publish.run import PROOF

ORDINARY = """\
## Summary

`export()` crashed on **empty** lists, as in #7 and [the docs](https://example.com/a_b?c=1&d=2). See https://example.com/x_y.
It took *two* ~~three~~ tries: a < b, snake_case, `List<int>`, R&D, C:\\dir, 2 * 3, a[0] and done!

1. First
2. Second
   - nested `a | b`

- [x] Tested
- [ ] Documented

> A quote

| Case | Result |
| --- | --- |
| Empty | `[]` |

```python
@cache
def f(): return "<b>"
```

---
"""


def test_ordinary_markdown_renders_as_it_was_written():
    assert rendered(markdown.rewritten(ORDINARY, 10_000)) == rendered(ORDINARY)


@pytest.mark.parametrize(
    ("written", "published"),
    [
        ("Thanks @mona, fixes #3", "Thanks `@mona`, fixes issue #3"),
        ("![A chart](https://example.com/a.png)", "[A chart](https://example.com/a.png)"),
        ("## Why\n<!-- Say why. -->\nBecause.", "## Why\n\nBecause."),
        ("<details><summary>Log</summary>\n\nIt ran.\n\n</details>", "Log\n\nIt ran."),
        ("@[mona]() fixes #[3](ftp://x)", r"@ mona  fixes \# 3"),
        ("```\nz\n```\nCloses #3", "```\nz\n```\n\nCloses issue #3"),
        ("A List<String>", "A List&lt;String>"),
        ("# **Ｐroof**", "## In the agent's words: **Ｐroof**"),  # noqa: RUF001
        ("```\nnever closed", "```\nnever closed\n```"),
    ],
)
def test_what_could_act_or_hide_is_shown_harmlessly(written, published):
    assert markdown.rewritten(written, 1000) == published


@pytest.mark.parametrize(
    "text",
    [
        *["@mona", "**fixes** #3", "fixes [it](https://github.com/a/b/issues/3)", "![](x)", "[q1z]: /x", "$a$", "```"],
        *["> [!TIP]\n> Proved", "## Proof by agent-dispatch", "[skip ci]", "[skip ci](x)", "<details>"],
    ],
)
def test_the_oracle_sees_each_fault(text):
    clean = body_with("PLACE")
    assert not faults(clean) and faults(clean.replace("PLACE", text)) and not faults(body_with(text))


def test_no_generated_hostile_text_does_harm():
    assert {seed: found for seed in range(600) if (found := faults_of(seed))} == {}


@pytest.mark.parametrize(
    "piece",
    ["word ", "`", "<", "[", "> ", "*a ", "- ", "@a ", "$", "fixes ", "a | b\n-- | --\n\nmore words\n\n", "😀", "a"],
)
def test_a_huge_description_is_cut_to_fit(piece):
    text = body_with(f"Start\n\n{piece * 31_000}")
    assert not faults(text) and "Start" in text and "The rest is left out" in text


def test_our_section_fits_on_a_screen_and_names_what_is_weakened_or_withheld():
    many = [f"test_{number}" for number in range(500)]
    checks = [PROOF.runs[0].model_copy(update={"key": "checks", "command": f"lint {each}"}) for each in range(20)]
    runs = (*checks, checks[0].model_copy(update={"ending": "flaky", "command": "mypy"}), *PROOF.runs)
    weakened = tuple(f"`{name}` was deleted." for name in many)
    proof = PROOF.model_copy(update={"proving_tests": many, "weakened": weakened, "runs": runs})
    text = body_with("", proof=proof, withheld=[Withheld(path=".npmrc", why="secret")], notes=["Denied."], repairs=2)
    assert len([line for line in text.splitlines() if line and not line.startswith("<!--")]) < 40
    assert "[!WARNING]" in text and "- `test_0` was deleted." in text and "495 more" in text
    assert "| `mypy` | This change | Flaky" in text and "| 15 more | | 15 passed |" in text
    assert "`.npmrc` seems to hold a secret." in text and "- Denied." in text and "back to it twice" in text


def test_commands_and_test_names_stay_text():
    run = PROOF.runs[0].model_copy(update={"command": "a | b `c` $D\n<e> \\| *f*"})
    html = rendered(body_with("", proof=PROOF.model_copy(update={"runs": [run], "proving_tests": ["t[@a-__b__]"]})))
    assert "<code>a | b `c` <span>$</span>D; &lt;e&gt; \\| *f*</code>" in html and "<code>t[@a-__b__]</code>" in html


def test_a_row_says_its_result_once_and_that_a_run_is_a_repeat():
    failed = {"command": "make", "tree": "base", "ending": "failed", "seconds": 2, "note": "failed 1 of 4 tests"}
    first = PROOF.runs[0].model_copy(update=failed)
    runs = (first, first.model_copy(update={"ending": "flaky"}))
    text = body_with("", proof=PROOF.model_copy(update={"runs": runs}))
    assert "| `make` | The base | Failed 1 of 4 tests (2 s) |" in text
    assert "| `make` | The base, again | Flaky: failed 1 of 4 tests (2 s) |" in text

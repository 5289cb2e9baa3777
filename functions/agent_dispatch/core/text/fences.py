"""Sets text apart in a prompt."""

import re


def fenced(text: str) -> str:
    """The fence is longer than any run of backticks in the text, so that no line of it can close it."""
    fence = "`" * max([4, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"

"""Patterns of files, written as in .gitignore."""

import re
from collections.abc import Callable, Iterable
from typing import Annotated

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator

#: What .gitignore takes for part of a file's name, so that the pattern would match nothing.
_SLIPS = {
    "[\u2018\u201c-\u201f\u00ab\u00bb`\"]|^['\u2019]": "a curly or stray quote; type straight ones around it",
    "[\u00a0\u00ad\u200b-\u200f\u2060\ufeff]": "an invisible character or a no-break space; type it again",
    r"\{.*,|[,;](\s|$)|[*/][,;\s]|\n": "several patterns in one; give each an item of its own",
    r"^[-\u2013\u2022]": "a list's mark in it; begin each item with a hyphen and a space",
    r"//|(^|/)\.\.(/|$)|^~/|^\.?/?$": "no path inside the repository; write it as in migrations/**",
    r"^\^|\||\$$": "the look of a regular expression; write it as in migrations/**",
}


def _path_pattern(text: str) -> str:
    """Letter case is ignored, and so is the `./` that people put in front."""
    pattern = "/" + text[2:] if text.startswith("./") else text
    for slip, what in _SLIPS.items():
        if re.search(slip, text):
            raise ValueError(f"{text[:100]!r} has {what}")
    if not GitIgnoreSpec.from_lines([pattern]).patterns or pattern.startswith("#") or "\\" in pattern:
        raise ValueError(f"{text[:100]!r} matches no file; write it as in .gitignore, such as migrations/**")
    return pattern


PathPattern = Annotated[str, AfterValidator(_path_pattern)]


def path_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    spec = GitIgnoreSpec.from_lines(pattern.lower() for pattern in patterns)
    return lambda path: spec.match_file(path.lower())

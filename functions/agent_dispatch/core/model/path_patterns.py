"""Patterns of files, written as in .gitignore."""

from collections.abc import Callable, Iterable
from typing import Annotated

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator


def _path_pattern(text: str) -> str:
    """Letter case is ignored, and so is the `./` that people put in front."""
    pattern = "/" + text[2:] if text.startswith("./") else text
    if not GitIgnoreSpec.from_lines([pattern]).patterns or pattern.startswith("#") or "\\" in pattern:
        raise ValueError(f"{text[:100]!r} matches no file; write it as in .gitignore, such as migrations/**")
    return pattern


PathPattern = Annotated[str, AfterValidator(_path_pattern)]


def path_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    spec = GitIgnoreSpec.from_lines(pattern.lower() for pattern in patterns)
    return lambda path: spec.match_file(path.lower())

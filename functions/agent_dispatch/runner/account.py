"""The agent's account of its work: how we ask for a title, a commit message and a description, and how we read them.

What is read here is not yet safe to publish.
"""

import re
import textwrap
from dataclasses import dataclass

from agent_dispatch.core.model.result import split_answers, with_answers

_SUMMARY_CHARACTERS = 8000
#: Far more than a pull request holds.
_MAX_CHARACTERS = 200_000
_LABEL = re.compile(
    r"(?P<opening> {0,3}(?:#{1,6} +|[-*] +|\d[.)] +)?[*_`]{0,3})"
    r"(?P<name>(?:(?:pr|pull[ -]request)[ _])?(?:title|description|body)|commit(?:[ _]message)?)"
    r"(?P<closing>[*_`]{0,3} ?:[*_`]{0,3}(?=\s|$)|[*_`]{0,3} ?:|[*_`]{0,3}\s*$)(?P<rest>.*)",
    re.IGNORECASE,
)
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})\s*(\S*)")
_RULE = re.compile(r"\s*([-*_=])\1{2,}\s*")
_PROSE_LANGUAGES = ("", "text", "txt", "plaintext", "markdown", "md")
_WRAPPERS = ("**", "__", "*", "`", '"', "'")


@dataclass(frozen=True)
class Account:
    title: str | None
    commit_message: str | None
    #: Markdown. Where the agent labelled none, whatever else it said.
    description: str
    #: Whether it labelled a description. Its other words in a round tell of that round alone.
    describes_all: bool = False


def instructions(*, in_round: bool = False) -> str:
    asked = [
        "If you finish the task, end with a message in this form, from which the pull request is made:",
        "TITLE: the pull request's title, on one line\n"
        "COMMIT MESSAGE:\n"
        "a subject line, then a blank line and why the change is needed\n"
        "DESCRIPTION:\n"
        "Markdown for the reviewer: what was wrong, what you changed, and what deserves a close look",
        "Keep it short, and say only what is true. The test results, the link that closes the issue and any sign-off "
        "are added for you. Use no @-mentions, images or HTML.",
    ]
    if in_round:
        asked.append(
            "The commit message is for this round's change alone. The title and the description are for the whole pull "
            "request and replace the present ones, so leave out either if it is still right. If only the title is "
            "wrong, change no file and give the new one."
        )
    return "\n\n".join(asked)


def parse(message: str) -> Account:
    """Answers to review threads are no part of it: they go to their threads."""
    without_answers, _ = split_answers(message[:_MAX_CHARACTERS].lstrip("\ufeff"))
    lines = re.split(r"\r\n?|\n", without_answers)
    parts = _split(lines)
    title, *after_title = _unfenced(parts.get("title", [])) or [""]
    commit = _unfenced(parts.get("commit", []))
    if commit:
        commit[0] = _unwrapped(commit[0])
    described = _trimmed(parts.get("description", []))
    if _is_fenced_prose(described):
        described = described[1:-1]
    remarks = [*_trimmed(parts[""]), "", *after_title]
    return Account(
        title=_unwrapped(title.lstrip("#> ")) or None,
        commit_message="\n".join(commit).strip() or None,
        description="\n".join(described or _trimmed(remarks)),
        describes_all=bool(described),
    )


def summary(message: str) -> str:
    """For `result.json`. The answers to review threads come last, and have a limit of their own."""
    words, answers = split_answers(message)
    return with_answers(words[:_SUMMARY_CHARACTERS], answers)


def _split(lines: list[str]) -> dict[str, list[str]]:
    """The lines under each label, and under "" those before any. A repeated label is text, as in a template."""
    parts: dict[str, list[str]] = {"": []}
    current, fence = "", ""
    for index, line in enumerate(lines):
        name, rest = _label(line, strictly=current == "description" or bool(fence))
        if name and fence and not current and _opens_fence(parts[""]):
            # The whole account is in a code block.
            before = _trimmed(parts[""])[:-1]
            closings = [at for at in range(index, len(lines)) if lines[at].strip() == fence]
            return _split(lines[index : closings[-1] if closings else None]) | {"": before}
        is_heading_of_description = current == "description" and line.lstrip().startswith("#") and not line.isupper()
        if name and name not in parts and not fence and not is_heading_of_description:
            current, line = name, rest
            parts[current] = []
        parts[current].append(line)
        fence = _fence_after(line, fence)
    return parts


def _label(line: str, *, strictly: bool) -> tuple[str, str]:
    """The part that a line begins, if any, and the rest of the line. Strictly, "title: x" is code or prose."""
    found = _LABEL.match(line)
    if not found:
        return "", ""
    name, rest = found["name"], found["rest"].strip()
    is_marked = name.isupper() or any(mark in found["opening"] for mark in ("#", "**", "__"))
    is_plain = ":" in found["closing"] and name[0].isupper() and not found["opening"].strip()
    if not is_marked and (strictly or not is_plain):
        return "", ""
    if name.lower() in ("body", "commit") and not name.isupper():
        return "", ""
    if "**" in found["opening"] and "**" not in found["closing"]:
        rest = rest.removesuffix("**")
    return next((part for part in ("title", "commit") if part in name.lower()), "description"), rest


def _fence_after(line: str, fence: str) -> str:
    """The code fence that is open after this line."""
    found = _FENCE.match(line)
    if not found:
        return fence
    if not fence:
        return found[1]
    return "" if found[1].startswith(fence) and not found[2] else fence


def _opens_fence(lines: list[str]) -> bool:
    found = _FENCE.match(_trimmed(lines)[-1])
    return found is not None and found[2].lower() in _PROSE_LANGUAGES


def _is_fenced_prose(lines: list[str]) -> bool:
    opening = _FENCE.match(lines[0]) if len(lines) > 2 else None
    if not opening or lines[-1].strip() != opening[1]:
        return False
    is_one_block = not any(line.strip() == opening[1] for line in lines[1:-1])
    return opening[2].lower() in ("markdown", "md") or (opening[2].lower() in _PROSE_LANGUAGES and is_one_block)


def _trimmed(lines: list[str]) -> list[str]:
    """Without the blank lines and rules that part it from its neighbours."""
    filled = [index for index, line in enumerate(lines) if line.strip() and not _RULE.fullmatch(line)]
    return lines[filled[0] : filled[-1] + 1] if filled else []


def _unfenced(lines: list[str]) -> list[str]:
    lines = _trimmed(lines)
    if lines and (opening := _FENCE.match(lines[0])):
        end = next((at for at in range(1, len(lines)) if lines[at].strip() == opening[1]), None)
        lines = _trimmed(lines[1:end])
    return textwrap.dedent("\n".join(lines)).split("\n") if lines else []


def _unwrapped(line: str) -> str:
    line = line.strip()
    for mark in _WRAPPERS:
        inside = line[len(mark) : -len(mark)]
        if inside and line == f"{mark}{inside}{mark}" and mark not in inside:
            line = inside.strip()
    return line

"""Makes a title or a commit message safe: GitHub and CI services act on certain words in them."""

import re
import textwrap

from agent_dispatch.core.text.characters import visible_characters

#: GitHub's limit is 256.
_MAX_TITLE = 250
_MAX_MESSAGE = 10_000
_MENTION = re.compile(r"(?<![A-Za-z0-9@])@+(?=[A-Za-z0-9])|(?<=@)@+(?=[A-Za-z0-9])")
_CLOSING = re.compile(
    r"(?<![a-z0-9])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?:[\s:*_`~<(\[]++|(?=#))"
    r"(?=(?P<reference>(?:[\w.-]{1,100}(?:/[\w.-]{1,100})?)?#\d+|gh-\d+|\S{0,300}?/(?:issues|pull)/\d+))",
    re.IGNORECASE,
)
#: Actions' five forms, and those of other services, such as [skip azp], [ci-skip] and [skip netlify].
_SKIPS_CI = re.compile(r"\[(\s*(?:(?:skip|no)[\s_-][^\[\]]{1,40}|[^\[\]]{1,40}[\s_-]skip\s*))\]", re.IGNORECASE)
_SKIPS_AZURE = re.compile(r"\*+(NO_CI)\*+", re.IGNORECASE)
_SKIPS_CHECKS = re.compile(r"(skip)-(checks\s*:)", re.IGNORECASE)
#: A trailer that speaks for a person or steers a service, and the line after which git reads no trailers.
_FORGED = re.compile(
    r"\s*(?:(?:[\w-]+-by|b?cc|on-behalf-of|(?:skip|request)-checks|release-as)\s*:|[\w-]+\s*:.*<\S+@\S+>|---(?:\s|$))",
    re.IGNORECASE,
)


def title(text: str, issue: int) -> str:
    """A squash merge makes it a commit's subject. It is empty if nothing visible is left."""
    line = one_line(_inert(one_line(text, 4 * _MAX_TITLE), issue), _MAX_TITLE)
    # Cutting "fixes #123" short may name another issue.
    return closing_nothing(line, but=issue)


def commit_message(text: str, issue: int) -> str:
    lines = [_MENTION.sub("", line).rstrip() for line in visible_characters(text[:_MAX_MESSAGE]).split("\n")]
    kept = "\n".join(line for line in lines if not _FORGED.match(line))
    subject, _, rest = _inert(kept, issue).strip().partition("\n")
    return re.sub(r"\n{3,}", "\n\n", f"{subject}\n\n{rest}").strip()


def one_line(text: str, limit: int) -> str:
    line = " ".join(visible_characters(text[: 10 * limit].replace("\r", " ")).split())
    if len(line) <= limit:
        return line
    words = textwrap.shorten(line, limit, placeholder="…", break_on_hyphens=False)
    return words if len(words) > limit // 2 else f"{line[: limit - 1]}…"


def skipping_nothing(text: str) -> str:
    text = _SKIPS_CHECKS.sub(r"\1 \2", _SKIPS_AZURE.sub(r"(\1)", text))
    # Taking out inner brackets can leave outer ones that skip.
    while _SKIPS_CI.search(text):
        text = _SKIPS_CI.sub(r"(\1)", text)
    return text


def closing_nothing(text: str, *, after: str = "", but: int | None = None) -> str:
    """Turns "fixes #3" into "fixes issue #3", which only links. The verb may be in the text that it is `after`."""
    closings = [found for found in _CLOSING.finditer(after + text) if found["reference"] != f"#{but}"]
    for found in reversed(closings):
        if (place := found.end() - len(after)) >= 0:
            word = " issue " if found[0][-1].isalpha() else "issue "
            text = text[:place] + word + text[place:]
    return text


def _inert(text: str, issue: int) -> str:
    return closing_nothing(skipping_nothing(_MENTION.sub("", text)), but=issue)

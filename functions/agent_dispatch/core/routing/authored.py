"""Tells what an issue's author wrote from what a template supplied and what was pasted in.

It goes by the shape of each line, so it needs no list of templates.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

_FENCED = re.compile(r"^[ \t>]*+(```|~~~).*?(?:^[ \t>]*+\1[`~]*+|\Z)", re.MULTILINE | re.DOTALL)
_SUMMARY = re.compile(r"<summary>([^<\n]*+)</summary>", re.IGNORECASE)
_TAG = re.compile(r"</?(?:details|summary)>", re.IGNORECASE)
#: An address, a long path or a hash. Whoever cites one did not choose the words in it.
_CITED = re.compile(
    r"https?://[^\s)]++|(?<!\S)(?=\S{45})(?:[^\s/]*+/){3}\S*+|\b(?:0x)?(?=[a-f]*+\d)[0-9a-f]{7,}+\b", re.IGNORECASE
)
_HEADING = re.compile(r" {0,3}(?:\#{1,6}[ \t].*|\*\*[^*].*\*\*:?|_[^_].*_|\*[^* ].*\*)")
#: What is ticked is no work to do, and neither is a statement: "- [ ] I searched the issues".
_PLEDGE = re.compile(r"[ \t]*+[-*+] \[(?:x\](.*)| \] ++(?:i|we|my|this|there)\b.*)", re.IGNORECASE)
#: "Name: value", where the name is a few words, or bold, or a question.
_FIELD = re.compile(
    r"[-* \t]{0,6}?(?:\*\*[^*]++\*\*:?|[^\W\d][^\s:`]*+(?: [^\s:`]++){0,3}:|[^:]*[?)]:)(?:[ \t]++(.*))?"
)
_VERSION = re.compile(r"\d\.\d")
_PASTED = re.compile(
    r"""(?:[ ]{4}|\t)(?![ \t]*+(?:[-*+]|\d++\.)[ ]).*               # indented code
    | [ \t]*+(?:[|{}]|\$[ ]|at[ ][^\s(:]++[ ]?[(:]|file[ ]").*      # a table, data, a command or a stack frame
    | \S{0,16}[ ]?\d\d:\d\d:\d\d.* | \W{0,2}\[ *+\d[ \d.:]*+\].*   # a line that opens with its time
    | \S{1,200}?:\d++[:\]].*                                        # or with a file and line
    | .*(?:\{|[)\]];)                                               # a line of code
    """,
    re.IGNORECASE | re.VERBOSE,
)
_PACKAGE = re.compile(r"[-*+ \t]*+[\w@/.\[\]-]+?[ \t=@:<>~^]++v?\d++\.\d\S*+(?:[ \t]++\S*\d\S*+|[ \t]++\S++$)*+")
_PIN = re.compile(r"\S(?:[=<>~]=|@)")
_QUOTED = re.compile(r"""`[^`\n]*+`|"[^"\n]*+"|(?<!\w)'[^'\n]{0,200}+'|\u201c[^\u201d\n]{0,200}+\u201d""")
_PLAIN_WORD = re.compile(r"\W{0,3}+([^\W\d_]++(?:['\u2019-][^\W\d_]++)*+)\W{0,4}+")
_TITLE_TAGS = re.compile(r"[\[(]([^\])]{1,30})[\])]|^\W{0,3}([^:\[(]{1,30}):(?!:)")
_ASIDE = re.compile(r"(?:#{1,6} |\*\*)(?:additional|anything else)", re.IGNORECASE)
_SHORT_ANSWER = 3  # words
_LONGEST_PACKAGE = 120  # characters
_LOG_LINE = 8  # tokens, of which fewer than half are words

_Kind = Literal["prose", "answer", "form", "pasted"]


@dataclass(frozen=True)
class Parts:
    title: str
    #: The author's own sentences, without addresses, long paths and hashes.
    prose: str
    #: The prose before any "Additional context", which is circumstance however short the report is.
    report: str
    #: How the author filed it: the title's tags, a ticked box, a form's short answers.
    answers: tuple[str, ...]
    #: A template's headings, pledges and fields.
    form: str
    #: Code, logs, tables and lists of versions.
    pasted: str
    has_link: bool


def split(title: str, body: str) -> Parts:
    """Takes the title and body as the page shows them."""
    found: dict[_Kind, list[str]] = {"prose": [], "answer": [], "form": [], "pasted": []}
    found["pasted"] += (block[0] for block in _FENCED.finditer(body))
    found["answer"] += filter(_is_short, map("".join, _TITLE_TAGS.findall(title)))
    lines = _TAG.sub("", _SUMMARY.sub(r"\n**\1**\n", _FENCED.sub("", body))).split("\n")
    aside = None
    for kind, text in _sorted_lines([line.rstrip() for line in lines]):
        aside = len(found["prose"]) if aside is None and _ASIDE.match(text) else aside
        found[kind].append(text)
        if kind != "prose":
            found["prose"].append("")  # No sentence runs on across it.
    prose, report = "\n".join(found["prose"]), "\n".join(found["prose"][:aside])
    form, pasted = "\n\n".join(found["form"]), "\n".join((*found["pasted"], *_CITED.findall(prose)))
    return Parts(title, _tidied(prose), _tidied(report), tuple(found["answer"]), form, pasted, "://" in report)


def _tidied(prose: str) -> str:
    return re.sub(r"\n{3,}", "\n\n", _CITED.sub("", prose)).strip()


def _sorted_lines(lines: list[str]) -> Iterator[tuple[_Kind, str]]:
    """One heading, "Name: value" or "name 1.2" is the author's own. It takes two to make a form or a list."""
    packages = [len(line) < _LONGEST_PACKAGE and bool(_PACKAGE.fullmatch(line)) for line in lines]
    has_packages = sum(packages) > 1
    headings = [_HEADING.fullmatch(line) for line in lines]
    values = [_value(line) for line in lines]
    has_headings, has_fields = sum(map(bool, headings)) > 1, sum(value is not None for value in values) > 1
    asked = pledging = False
    for line, heading, value, package in zip(lines, headings, values, packages, strict=True):
        pledge = _PLEDGE.fullmatch(line)
        continues_a_pledge = pledging and line.startswith("  ") and "[ ]" not in line
        pledging = bool(pledge) or continues_a_pledge
        is_form_heading = bool(heading) and has_headings
        is_form_field = value is not None and has_fields
        lists_a_package = package and (has_packages or _PIN.search(line))
        if pledge:
            answer: str | None = pledge[1]
        elif is_form_field and value:
            answer = value
        else:
            answer = line if asked else None
        if not pledging and (_is_pasted(line) or lists_a_package):
            yield "pasted", line
        elif answer and _is_short(answer):
            yield from (("form", line), ("answer", answer))
        else:
            supplied = pledging or is_form_heading or is_form_field
            yield "form" if supplied else "prose", line
        asked = is_form_heading or (asked and not line)


def _value(line: str) -> str | None:
    """A field's value: a few words, or a version with its details."""
    field = None if _HEADING.fullmatch(line) else _FIELD.fullmatch(line)
    value = (field[1] or "") if field else ""
    is_version = _VERSION.search(value) and _is_short(" ".join(plain_words(value)))
    return value if field and (_is_short(value) or is_version) else None


def plain_words(text: str) -> list[str]:
    """Its words that are no code, path, number or quotation."""
    return [word[1] for word in map(_PLAIN_WORD.fullmatch, unquoted(text).split()) if word]


def unquoted(text: str) -> str:
    """Without code spans and quotations, which are not in the author's voice."""
    return _QUOTED.sub(" ", text)


def _is_short(answer: str) -> bool:
    return len(answer.split()) <= _SHORT_ANSWER


def _is_pasted(line: str) -> bool:
    tokens = sum(any(map(str.isalnum, token)) for token in unquoted(line).split())
    return bool(_PASTED.fullmatch(line)) or (tokens >= _LOG_LINE and 2 * len(plain_words(line)) < tokens)

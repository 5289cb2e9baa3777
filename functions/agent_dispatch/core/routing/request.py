"""Whether an issue is a concrete request: one that says what is wrong or what to change, and is ready to be begun."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from agent_dispatch.core.routing.authored import Parts, unquoted
from agent_dispatch.core.routing.language import is_english
from agent_dispatch.core.routing.matches import Findings
from agent_dispatch.core.routing.phrases import words

PATH = re.compile(r"(?<![\w./-])[\w./-]{2,200}\.[a-z][a-z0-9]{0,4}\b(?![.(]\w|\()", re.IGNORECASE)
_CODE = re.compile(r"`|\w\(\)|[a-z]_[a-z]|(?<!\S)--[a-z]|\w::\w|(?-i:\b[a-z]{2,40}[A-Z][a-z])", re.IGNORECASE)
_EXCEPTION = re.compile(r"[a-z]{2}(?:error|exception)\b", re.IGNORECASE)
_QUESTION = re.compile(
    r"[?\uff1f]\W{0,3}$"
    r"|^\W{0,3}(?:how|why|what|where|which|should (?:we|i)|(?:is|are|does)(?= (?!not))|can (?:i|we))(?![\w-])",
    re.IGNORECASE,
)
_QUESTION_MARK = re.compile(r"\w ?\?(?!\S)")
_ASKS_FOR = re.compile(r"\b(?:can|could) (?!i\b)[^.?!\n]{0,120}+\?", re.IGNORECASE)
_FIRST_PERSON = re.compile(r"(?<!\S)(?:i|my|me)\b(?![./-]\w)", re.IGNORECASE)
_OWN_STORY = 3  # times that the start says "I", "my" or "me"
_SUPPORT = re.compile(r"\bsupport", re.IGNORECASE)
_SOMETHING_NEW = re.compile(r"\W{0,3}(?:add|allow|create|enable|implement|introduce|provide)\b", re.IGNORECASE)
#: Further down, code is more often the reporter's setup than the place of the fault.
_START = 500  # characters
_LEAST_WORDS = 5  # "Fix the bug" names a kind of change, but no place to make it.
#: Up to here, naming a place is enough. A longer issue that names no fault in its title is making a case for something.
_BRIEF = 80  # words
_LEAST_TITLE = 4  # words
#: The weaker the sign of simple work, the less the words that hint at risk may weigh.
_ALLOWANCE = {"surface": 6, "concrete": 4, "crash": 4, "code": 3, "subject": 3, "mention": 1, "fault": 1}
_PHRASES_SHOWN = 2


class Verdict(NamedTuple):
    concrete: bool
    #: A sentence without its full stop.
    why: str


def quoted(phrases: Iterable[str]) -> str:
    return " and ".join(f'"{phrase}"' for phrase in list(phrases)[:_PHRASES_SHOWN])


@dataclass(frozen=True)
class _Shape:
    #: The title and the first lines.
    start: str
    names_code: bool
    brief: bool
    #: What the title or a label says of it.
    fault: bool
    crash: bool
    #: The kind of small change, if it is one.
    chore: str | None


def _shape(parts: Parts, read: Findings) -> _Shape:
    start, brief = f"{parts.title}\n{parts.report}"[:_START], len(parts.report.split()) <= _BRIEF
    fault = bool(read.filed.keys() & {"fault", "crash"} or _EXCEPTION.search(parts.title))
    crash = (fault or brief) and bool("crash" in read.phrases or _EXCEPTION.search(start))
    chore = next((kind for kind in ("surface", "concrete") if kind in read.phrases and (fault or brief)), None)
    return _Shape(start, _names_code(start), brief, fault, crash, chore)


def _names_code(text: str) -> bool:
    return bool(_CODE.search(text) or PATH.search(text))


def judge(parts: Parts, read: Findings) -> Verdict:
    shape = _shape(parts, read)
    if objection := _no_request(parts, read, shape) or _too_little(parts, read, shape):
        return Verdict(False, objection)
    if not (evidence := _evidence(parts, read, shape)):
        return Verdict(False, "Its title does not say what is wrong, and it is no short request for a named change")
    why, allowance = evidence
    if sum(read.hints.values()) > allowance:
        return Verdict(False, f"It mentions {quoted(read.hints)}, which may hint at risky work")
    return Verdict(True, why)


def _no_request(parts: Parts, read: Findings, shape: _Shape) -> str | None:
    found, filed = read.phrases, read.filed
    if "unready" in found:
        return f"It is marked as not ready ({quoted(found['unready'])})"
    if not (is_english(parts.title) and is_english(parts.prose)):
        return "It does not read as English, the only language that the router knows"
    if "discussion" in found:
        return f"It reads as a discussion ({quoted(found['discussion'])}), not a task"
    small = shape.brief and shape.names_code
    polite = small and _ASKS_FOR.search(shape.start)
    asks = "asking" in found or (_QUESTION_MARK.search(unquoted(parts.report)) and not polite)
    filed_as_a_question = "asking" in filed or _QUESTION.search(parts.title)
    if filed_as_a_question or (asks and not shape.chore):
        return "It reads as a question, not a task"
    if len(_FIRST_PERSON.findall(unquoted(shape.start))) >= _OWN_STORY and not (shape.chore or shape.crash):
        return "It reads as a call for help with its author's own project, not as a fault in this one"
    small_and_specific = small and (shape.chore or _names_code(parts.title))
    wishes = "wish" in found and not small_and_specific
    new = _SUPPORT.search(parts.title) or (_SOMETHING_NEW.match(parts.title) and not small)
    if wishes or (new and not shape.chore):
        return "It asks for a new feature, which is a maintainer's decision"
    return None


def _too_little(parts: Parts, read: Findings, shape: _Shape) -> str | None:
    if "vague" in read.phrases and not shape.names_code:
        return f"It is vague ({quoted(read.phrases['vague'])}), and names no file or function"
    clear_anyway = shape.chore or shape.crash or _names_code(parts.title)
    if len(parts.title.split()) < _LEAST_TITLE and not clear_anyway:
        return "Its title is too short to say what is wrong"
    too_few = len(words(shape.start)) < _LEAST_WORDS and not shape.names_code and "T1" not in read.phrases
    return "It says too little to act on" if too_few else None


def _evidence(parts: Parts, read: Findings, shape: _Shape) -> tuple[str, int] | None:
    """What makes it concrete, and the weight of hints that this allows. The lack of a risky phrase shows nothing."""
    if shape.chore:
        return f"It asks for a small change ({quoted(read.phrases[shape.chore])})", _ALLOWANCE[shape.chore]
    if shape.crash:
        return "It reports a crash", _ALLOWANCE["crash"]
    if not shape.fault and (parts.has_link or not shape.brief):  # A named place is enough only if the issue says all.
        return None
    said = "It reports a fault" if shape.fault else "It asks for a change"
    if shape.names_code:
        return f"{said} in code that it names", _ALLOWANCE["code"]
    if part := next((kind for kind in ("subject", "mention") if kind in read.phrases), None):
        return f"{said} in a part that it names ({quoted(read.phrases[part])})", _ALLOWANCE[part]
    return (said, _ALLOWANCE["fault"]) if shape.fault and len(parts.report.split()) >= _LEAST_WORDS else None

"""Finds a policy's phrases in text: whole words, ordinary inflections, linear time.

In a phrase, `a|b` offers a choice for one word, `...` stands for up to four words of the same sentence, and `#` for a
number. Other punctuation only separates words, as it does in the text.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, TypeVar

from agent_dispatch.core.text.characters import INVISIBLE

GAP_WORDS = 4
MAX_GAPS = 2  # Each gap multiplies the work done at a word by five.
_STOP = "."

# Chinese and Japanese have no spaces, so each character is a word and a phrase is a run of them.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W\d_{_UNSPACED}]+|\d+|[{_UNSPACED}]|\0")
_SENTENCE_END = re.compile(r"[.!?;](?=\s)|\u3002|\n(?=[ \t]{0,8}(?:\n|[-*#>] |\d{1,2}[.)] ))")
_APOSTROPHE = re.compile(r"'(?<=\w')(?=t\b)|'(?<=\w')s\b")
_CAMEL_HUMP = re.compile(r"[A-Z](?:(?<=[a-z].)|(?<=[A-Z].)(?=[a-z]{2}))")
_JOINER = re.compile(r"[-_*~`\\](?<=\w.)[-_*~`\\]{0,3}(?=\w)|</?\w{1,12}>")
_ACCENT = re.compile("[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f]")
# Cyrillic and Greek letters that pass for Latin ones, then typographic apostrophes and hyphens.
_LOOKALIKES = str.maketrans(
    "\u0430\u0432\u0435\u043a\u043c\u043d\u043e\u0440\u0441\u0442\u0443\u0445\u0455\u0456\u0458\u0501\u051d"
    "\u03b1\u03b5\u03b9\u03ba\u03bd\u03bf\u03c1\u03c4\u03c5\u03c7\u0131\u2019\u02bc\u2010",
    "abekmhopctyxsijdwaeikvoptuxi''-",
)

_NEGATORS = frozenset({"no", "not", "never", "without", "dont", "doesnt", "shouldnt", "wont", "mustnt", "avoid"})
# What may stand between a negator and the thing it rules out. "Does not support migrations" rules nothing out.
_BRIDGE = re.compile(
    r"an?|any|the|our|to|for|of|in|full|big|new|database|db|(?:touch|need|alter)(?:ing)?|(?:chang|requir|involv)(?:es?|ing)"
    r"|modify(?:ing)?|n?or"
)
_NEGATION_REACH = 8

Words = list[str]
T = TypeVar("T")


def _plain(text: str) -> str:
    """Compatibility forms and accents folded away; letter case and invisible characters are kept."""
    return text if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", text))


def _split(plain: str) -> Words:
    text = plain.casefold()
    if not text.isascii():
        text = text.translate(_LOOKALIKES)
    text = _SENTENCE_END.sub("\0", _APOSTROPHE.sub("", text))
    return [_STOP if word == "\0" else "0" if word.isdigit() else word for word in _WORD.findall(text)]


def words(text: str) -> Words:
    """The folded words of a text, with "." where a sentence ends and "0" for any number."""
    return _split(INVISIBLE.sub("", _plain(text)))


def respellings(text: str) -> Words:
    """The other ways to cut a text into words, leaving out its sentences as they stand.

    No single cut will do: "apiKey" is two words and "PassWord" one, and a hyphen may stand between two words or inside
    one.
    """
    plain = set(_SENTENCE_END.split(text))
    whole = INVISIBLE.sub("", _plain(text))
    cuts = dict.fromkeys((whole, _CAMEL_HUMP.sub(r" \g<0>", whole), _JOINER.sub("", whole)))
    sentences = (part for cut in cuts if cut != text for part in _SENTENCE_END.split(cut))
    return _split("\0".join(sentence for sentence in dict.fromkeys(sentences) if sentence not in plain))


@cache
def inflections(word: str) -> frozenset[str]:
    """A word with its ordinary English inflections."""
    if len(word) < 3 or not word.isascii():
        return frozenset({word})
    forms = {word, word + "s"}
    if word.endswith(("s", "x", "z", "ch", "sh")):
        forms.add(word + "es")
    if word.endswith("e"):
        forms |= {word + "d", word[:-1] + "ing"} if len(word) > 3 or word == "use" else {word + "ing"}
    elif re.search(r"[^aeiou]y$", word):
        forms |= {word[:-1] + "ies", word[:-1] + "ied", word + "ing"}
    else:
        doubles = re.search(r"[^aeiou][aeiou][bdglmnprt]$", word)
        stems = [word + word[-1]] if doubles else []
        if not doubles or len(re.findall(r"[aeiou]+", word)) > 1:  # "strip" does not give "striped"
            stems.append(word)
        forms |= {stem + ending for stem in stems for ending in ("ed", "ing")}
    if word.endswith("ies"):
        forms.add(word[:-3] + "y")
    elif len(word) > 5 and word.endswith("s") and not word.endswith(("ss", "us", "is")):
        forms.add(word[:-1])
    return frozenset(forms)


@dataclass(frozen=True, slots=True)
class _Step:
    forms: Mapping[str, str]  # each accepted form, to the policy's spelling of it
    after_gap: bool


@cache
def _steps(phrase: str) -> tuple[_Step, ...]:
    steps: list[_Step] = []
    gap = False
    for part in phrase.split():
        if part == "...":
            gap = bool(steps)
            continue
        if "|" in part:
            options = {option: words(option.replace("#", "0")) for option in part.split("|")}
            if any(len(found) != 1 for found in options.values()):
                raise ValueError(f'in the phrase "{phrase}", each side of a "|" must be one word')
            choices = [{found[0]: option for option, found in options.items()}]
        else:
            found = words("0" if part == "#" else part)
            choices = [{word: "" if index else part} for index, word in enumerate(found)]
        for choice in choices:
            forms = {form: spelling for word, spelling in choice.items() for form in inflections(word)}
            steps.append(_Step(forms | choice, gap))
            gap = False
    return tuple(steps)


def checked(phrase: str) -> str:
    """The phrase itself; raises ValueError for one that could never match or would be slow."""
    steps = _steps(phrase)
    if not steps:
        raise ValueError(f'the phrase "{phrase}" has no word in it')
    if sum(step.after_gap for step in steps) > MAX_GAPS:
        raise ValueError(f'the phrase "{phrase}" has more than {MAX_GAPS} gaps ("...")')
    return phrase


class Match(NamedTuple):
    kind: str
    phrase: str  # in the policy's spelling, never the text's
    positions: tuple[int, ...]


_Entry = tuple[str, tuple[_Step, ...]]  # a phrase's kind and steps


@dataclass(slots=True)
class _Opening:
    """The phrases that begin with one word, filed by their second, so that most words cost a single look-up."""

    alone: list[_Entry] = field(default_factory=list)
    adjacent: dict[str, tuple[_Entry, ...]] = field(default_factory=dict)
    distant: dict[str, tuple[_Entry, ...]] = field(default_factory=dict)

    def add(self, kind: str, steps: tuple[_Step, ...]) -> None:
        if len(steps) == 1:
            self.alone.append((kind, steps))
            return
        by_second = self.distant if steps[1].after_gap else self.adjacent
        _file_under(by_second, steps[1].forms, (kind, steps))


def _file_under(index: dict[str, tuple[T, ...]], forms: Iterable[str], entry: T) -> None:
    only = (entry,)  # Most forms have no other entry, and all of those share this.
    for form in forms:
        index[form] = index[form] + only if form in index else only


class PhraseBook:
    """Phrases of several kinds, compiled to be found together."""

    def __init__(self, kinds: Mapping[str, Iterable[str]]) -> None:
        self._openings: dict[str, tuple[_Opening, ...]] = {}
        by_spelling: dict[tuple[str, ...], _Opening] = {}
        for kind, phrases in kinds.items():
            for phrase in dict.fromkeys(phrases):
                for steps in _spellings(_steps(phrase)):
                    spelt: dict[str, list[str]] = {}
                    for form, spelling in steps[0].forms.items():
                        spelt.setdefault(spelling, []).append(form)
                    for forms in spelt.values():
                        by_spelling.setdefault(tuple(sorted(forms)), _Opening()).add(kind, steps)
        for key, opening in by_spelling.items():
            _file_under(self._openings, key, opening)

    def find(self, text: Words) -> Iterator[Match]:
        """Every match, in the order of the text."""
        for start, word in enumerate(text):
            for opening in self._openings.get(word, ()):
                for kind, steps in opening.alone:
                    yield Match(kind, steps[0].forms[word], (start,))
                if opening.adjacent or opening.distant:
                    yield from _longer(opening, text, start)


def _longer(opening: _Opening, text: Words, start: int) -> Iterator[Match]:
    gap = GAP_WORDS if opening.distant else 0
    for second, word in enumerate(text[start + 1 : start + 2 + gap], start + 1):
        entries = opening.distant.get(word)
        if second == start + 1 and word in opening.adjacent:
            entries = opening.adjacent[word] + (entries or ())
        for kind, steps in entries or ():
            if positions := _follow(steps, text, (start, second)):
                yield Match(kind, _spell(steps, text, positions), positions)
        if word == _STOP:
            return


def _spellings(steps: tuple[_Step, ...]) -> Iterator[tuple[_Step, ...]]:
    """The phrase, and a plain two-word phrase also run together, as in "apikey"."""
    yield steps
    if len(steps) == 2 and not steps[1].after_gap and len(set(steps[0].forms.values())) == 1:
        first = min(steps[0].forms, key=lambda form: (len(form), form))
        spelling = steps[0].forms[first]
        joined = {first + form: f"{spelling} {second}".strip() for form, second in steps[1].forms.items()}
        yield (_Step({form: phrase for form, phrase in joined.items() if len(form) > 4}, False),)


def _follow(steps: tuple[_Step, ...], text: Words, positions: tuple[int, ...]) -> tuple[int, ...] | None:
    if len(positions) == len(steps):
        return positions
    step, first = steps[len(positions)], positions[-1] + 1
    for position, word in enumerate(text[first : first + 1 + GAP_WORDS * step.after_gap], first):
        if word in step.forms and (found := _follow(steps, text, (*positions, position))):
            return found
        if word == _STOP:
            break
    return None


def _spell(steps: tuple[_Step, ...], text: Words, positions: Sequence[int]) -> str:
    parts = []
    for step, at in zip(steps, positions, strict=True):
        word = step.forms[text[at]]
        parts.append(f"... {word}" if step.after_gap else word)
    return " ".join(filter(None, parts))


def negated(text: Words, start: int) -> bool:
    """Whether the words before `start` rule it out, as in "don't touch the schema" or "no API or schema change"."""
    listed = 0
    for word in reversed(text[max(0, start - _NEGATION_REACH) : start]):
        if word in _NEGATORS:
            return True
        if word in ("or", "nor"):
            listed = 2
        elif word == _STOP:
            return False
        elif not _BRIDGE.fullmatch(word):
            if not listed:
                return False
            listed -= 1
    return False

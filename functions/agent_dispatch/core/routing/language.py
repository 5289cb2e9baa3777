"""Whether a text is in English, the only language in which the router can tell risky work from simple."""

import re
from functools import cache

from agent_dispatch.core.routing import vocabulary
from agent_dispatch.core.routing.authored import plain_words, unquoted
from agent_dispatch.core.routing.phrases import inflections

# The small words that sentences are built with. One that both sides use, such as "in", "no" or "was", is in neither.
_ENGLISH = """
the this that these those it its it's i'm i've i'd we you your my our they there here and or but if when while which
what because than then to of for with from by at into about after before is are be been were has have had does did
doesn't don't isn't can can't cannot could should would will not only some any each both just now how why where
"""
_OTHERS = """
der die das den dem ein eine einen und ist nicht wird werden bei beim mit von im zu zum auf aus nach wenn kein keine
el la los las un una en es de del al que se por para con cuando pero y le les une des du au est pas ne dans sur avec
il di della che è nel gli da em uma não ao na quando het een niet van bij wordt och att inte är på og ikke er ved
nie jest się przy w z je při bir ve için ile yang dan tidak saat ke dari pada dengan không của khi
"""
_OTHER_WORDS = frozenset(_OTHERS.split())
_SENTENCE_END = re.compile(r"[.!?](?=\s)|\n")
_OTHER_SCRIPT = re.compile(r"[^\W\d_\x00-\u024f\u1e00-\u1eff]")
_LEAST_LETTERS = 4  # Fewer may be symbols.
_LONG_SENTENCE = 5  # words


@cache
def _english() -> frozenset[str]:
    lists = (*vocabulary.ANYWHERE.values(), *vocabulary.TITLE.values())
    known = set(re.findall("[a-z]{3,}", " ".join(phrase for phrases in lists for phrase in phrases)))
    return frozenset(_ENGLISH.split()).union(*map(inflections, known))


def is_english(text: str) -> bool:
    """False if a quarter or more of it is in sentences of another language. Code and quotations do not count."""
    sentences = _SENTENCE_END.split(unquoted(text))
    foreign = "".join(filter(_is_foreign, sentences))
    return not foreign or 4 * len(foreign.encode()) < len("".join(sentences).encode())


def _is_foreign(sentence: str) -> bool:
    if len(_OTHER_SCRIPT.findall(sentence)) >= _LEAST_LETTERS:
        return True
    words = [word.lower().replace("\u2019", "'") for word in plain_words(sentence) if word[1:] or word.islower()]
    english = sum(word in _english() for word in words)
    other = sum(word in _OTHER_WORDS or not word.isascii() for word in words)
    if len(words) > 1 and other >= max(english, 1):
        return True
    return len(words) >= _LONG_SENTENCE and not english

"""An `/agent` command as people type it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import cast, get_args

from agent_dispatch.core.issue.observed import Comment
from agent_dispatch.core.issue.record import STARTING, Command, Verb
from agent_dispatch.core.text.sanitize import visible_text

#: A command opens its comment. That alone keeps out quotes, code and our own comments; four spaces would be code.
_COMMAND = re.compile(r"(?:[ \t]*\r?\n)* {0,3}/agent(?=\s|$)[ \t]*(\S*)(.*)", re.IGNORECASE | re.DOTALL)
_TYPED_VERBS = set(get_args(Verb)) - {"release"}
#: A phone turns two hyphens into a dash.
_FORCE = re.compile(r"(?<!\S)`?(?:--|\N{EM DASH}|\N{EN DASH})force`?(?!\S)", re.IGNORECASE)
_COURTESY = {"please", "pls", "plz", "thanks", "thank", "thx", "you", "again", "now", "it", "this", "once", "more"}
_BEFORE_A_LANE = {"on", "with", "using", "lane"}


def verb_of(comment: Comment) -> Verb | None:
    match = _COMMAND.match(comment.body)
    if match is None:
        return None
    word = match[1].lower().rstrip(".,:!")
    return cast(Verb, word) if word in _TYPED_VERBS else "help"


def read(comment: Comment, lanes: Sequence[str] = ()) -> Command | None:
    match, verb = _COMMAND.match(comment.body), verb_of(comment)
    if match is None or verb is None:
        return None
    command, rest = Command(verb, comment.author.login, comment.at, comment_id=comment.id), match[2]
    if verb in ("reply", "revise"):
        return replace(command, argument=_text(rest))
    if verb == "retry":
        line, _, below = rest.partition("\n")
        line, forced = _FORCE.subn("", line)
        lane, line = _lane_and_rest(line, [name.lower() for name in lanes])
        command, rest = replace(command, argument=lane[:100], force=bool(forced)), f"{line}\n{below}"
    return command if _COURTESY.issuperset(map(_bare, rest.split())) else replace(command, text=_text(rest))


def words_for_the_agent(command: Command) -> str:
    if command.verb in ("reply", "revise"):
        return command.argument
    return command.text if command.verb in (*STARTING, "retry") else ""


def _text(typed: str) -> str:
    return visible_text(typed.strip()).strip()


def _bare(word: str) -> str:
    return word.lower().strip("`\"'.,:;!?")


def _lane_and_rest(line: str, lanes: list[str]) -> tuple[str, str]:
    """A word that stands alone or resembles a lane's name is taken for one, so that a typo starts nothing."""
    telling = [word for word in line.split() if (bare := _bare(word)) and bare not in _COURTESY | _BEFORE_A_LANE]
    if not telling:
        return next((bare for bare in map(_bare, line.split()) if bare in lanes), ""), ""
    first = _bare(telling[0])
    if len(telling) == 1 or get_close_matches(first[:100], lanes, cutoff=0.85):
        # A sentence may begin with a lane's name by chance, so it is kept whole.
        return first, line if len(telling) > 1 else ""
    return "", line

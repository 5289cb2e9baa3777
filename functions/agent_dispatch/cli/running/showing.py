"""What `run` shows of other people's text and of an agent's work. None of it can pass for a line of ours."""

import re

from rich.text import Text

from agent_dispatch.base.logs import printable
from agent_dispatch.cli.output import console, say
from agent_dispatch.cli.proof_text import show_proof
from agent_dispatch.runner.handover import Work

_MARGIN = "| "
_BINARY = re.compile(r"^GIT binary patch\n(?:(?!diff --git ).*\n)*", re.MULTILINE)
_HEADER = re.compile(r"index [0-9a-f]+\.\.[0-9a-f]+")
_COLOURS = {"diff ": "bold", "--- ": "bold", "+++ ": "bold", "@@": "cyan", "+": "green", "-": "red"}


def _print(lines: list[tuple[str, str]]) -> None:
    """Each line is cleaned by itself, since what blanks a secret could otherwise swallow the lines after it."""
    shown = (Text.assemble((_MARGIN, "dim"), (printable(line.removesuffix("\r")), style)) for line, style in lines)
    console().print(Text("\n").join(shown), soft_wrap=True)


def quote(text: str) -> None:
    _print([(line, "") for line in text.strip().split("\n")])


def show_work(patch: str, work: Work) -> None:
    """The whole diff, since it is what the person agrees to. The verdict comes last, beside the question."""
    say()
    lines = _BINARY.sub("A binary file, which is not shown.\n", patch).removesuffix("\n").split("\n")
    _print([(line, _colour(line)) for line in lines if not _HEADER.match(line)])
    if remarks := [*(f"Withheld: {each.path}" for each in work.withheld), *work.notes]:
        say()
        quote("\n".join(remarks))
    if work.proof.failure:
        say()
        quote(work.proof.failure)
    show_proof(work.proof)


def _colour(line: str) -> str:
    return next((colour for opening, colour in _COLOURS.items() if line.startswith(opening)), "")

"""A pull request's body: the closing line, our evidence, the agent's description, and whatever people add.

Comments mark our two parts. The first also records what we wrote, so that a round can tell a person's edits from it.
"""

import hashlib
import re
from contextlib import suppress

from pydantic import BaseModel, ConfigDict, ValidationError

from agent_dispatch.runner.publish import evidence as our_section
from agent_dispatch.runner.publish import markdown
from agent_dispatch.runner.publish.evidence import Cost, Evidence

#: GitHub's limit.
MAX_CHARACTERS = 65_536
#: Leaves room for what people add.
_MAX_DESCRIPTION = 30_000
_RECORD = re.compile(r"^<!-- agent-dispatch:proof (\{.*\}) -->[ \t]*$", re.MULTILINE)
_PROOF_END = "<!-- /agent-dispatch:proof -->"
_DESCRIPTION, _DESCRIPTION_END = "<!-- agent-dispatch:description -->", "<!-- /agent-dispatch:description -->"
_INTRODUCTION = "---\n\n*The agent's own description, which nothing has checked:*"
_BOX = re.compile(r"^([ >]*(?:-|\d+\.) \[)([ xX])(\] .*)$", re.MULTILINE)


class Record(BaseModel):
    """What we last wrote. Texts are kept as digests."""

    model_config = ConfigDict(frozen=True)

    title: str = ""
    #: Whether we opened it as a draft, and have not lifted that.
    draft: bool = False
    #: The last commit whose run is counted in `cost`.
    commit: str = ""
    cost: Cost = Cost()
    #: Each line of our section.
    lines: str = ""
    #: The description with its boxes empty, and what the agent had put in each.
    description: str = ""
    ticks: str = ""


def digest(text: str) -> str:
    """Of the words alone: GitHub's editor changes the ends of lines."""
    return hashlib.sha256(" ".join(text.split()).encode(errors="replace")).hexdigest()[:8]


def record_in(body: str) -> Record | None:
    with suppress(ValidationError):
        found = _RECORD.search(_plain(body))
        return Record.model_validate_json(found[1]) if found else None
    return None


def description_in(body: str) -> str:
    return _split(_plain(body), _DESCRIPTION, _DESCRIPTION_END)[1].replace(_INTRODUCTION, "").strip()


def first(issue: int, title: str, evidence: Evidence, description: str, *, draft: bool) -> str:
    body = updated(f"Closes #{issue}", evidence, description)
    return with_record(body, title=digest(title), draft=draft)


def with_record(body: str, **changes: object) -> str:
    body = _plain(body)
    marker = _marker((record_in(body) or Record()).model_copy(update=changes))
    above, inside, below = _around_proof(body)
    return _joined(above, marker, inside, _PROOF_END, below)


def updated(body: str, evidence: Evidence, description: str | None) -> str:
    """With no `description`, the present one stays. It can be repeated: a commit's cost is counted once."""
    record = record_in(body) or Record()
    above, inside, below = _around_proof(_plain(body))
    theirs = [line for line in inside.split("\n") if line.strip() and digest(line) not in record.lines.split()]
    below = _joined("\n".join(theirs), below)
    if record.commit != evidence.commit:
        record = record.model_copy(update={"commit": evidence.commit, "cost": record.cost + evidence.cost})

    def whole(section: str, record: Record, below: str) -> str:
        lines = " ".join(digest(line) for line in section.split("\n") if line)
        return _joined(above, _marker(record.model_copy(update={"lines": lines})), section, _PROOF_END, below)

    section = our_section.section(evidence, record.cost)
    room = min(MAX_CHARACTERS - len(whole(section, record, below)) - 5000, _MAX_DESCRIPTION)
    choices = [whole(section, record, below), whole(our_section.verdict(evidence), record, below)]
    if description and (written := markdown.rewritten(description, room)):
        choices.insert(0, whole(section, *_described(record, below, written)))
    # What people wrote is never cut to make room.
    return next((choice for choice in choices if len(choice) <= MAX_CHARACTERS), body)


def _described(record: Record, below: str, description: str) -> tuple[Record, str]:
    """A description that a person has edited becomes theirs, and the new one follows it."""
    before, present, after = _split(below, _DESCRIPTION, _DESCRIPTION_END)
    new = _joined(_INTRODUCTION, description)
    ticks = "".join(box[2] for box in _BOX.finditer(new))
    by_person = {
        box[3]: box[2] for box, was in zip(_BOX.finditer(present), record.ticks, strict=False) if box[2] != was
    }
    keeps_their_ticks = by_person.keys() <= {box[3] for box in _BOX.finditer(new)}
    if _unticked(present) != record.description or not keeps_their_ticks:
        if _unticked(new) in (record.description, _unticked(present)):
            return record, below
        before = _joined(before, present)
    shown = _BOX.sub(lambda box: box[1] + by_person.get(box[3], box[2]) + box[3], new)
    record = record.model_copy(update={"description": _unticked(new), "ticks": ticks})
    return record, _joined(before, _DESCRIPTION, shown, _DESCRIPTION_END, after)


def _unticked(description: str) -> str:
    return digest(_BOX.sub(r"\1 \3", description))


def _marker(record: Record) -> str:
    # A person may have edited the record, and ">" could end the comment.
    content = record.model_dump_json().replace(">", r"\u003e")
    return f"<!-- agent-dispatch:proof {content} -->"


def _around_proof(body: str) -> tuple[str, str, str]:
    """What is above our section, in it and below it. Where there is none, its place is after the closing line."""
    if found := _RECORD.search(body):
        inside, ended, below = body[found.end() :].partition(_PROOF_END)
        if not ended:
            inside, opening, below = inside.partition(_DESCRIPTION)
            below = opening + below
        return body[: found.start()], inside, below
    closing = re.match(r"Closes #\d+[ \t]*(\n|$)", body)
    end = closing.end() if closing else 0
    return body[:end], "", body[end:].replace(_PROOF_END, "")


def _split(text: str, opening: str, closing: str) -> tuple[str, str, str]:
    before, _, rest = text.partition(opening)
    inside, closed, after = rest.partition(closing)
    return (before, inside, after) if closed else (_joined(before.replace(closing, ""), rest), "", "")


def _joined(*parts: str) -> str:
    return "\n\n".join(part.strip("\n") for part in parts if part.strip())


def _plain(body: str) -> str:
    return body.replace("\r\n", "\n")

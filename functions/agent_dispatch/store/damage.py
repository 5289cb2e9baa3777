"""What stands in for a stored text that is no longer a JSON object."""

import json
import re
from collections.abc import Iterable

from agent_dispatch.store.port import Document

#: Its `format`, which no release reads.
DAMAGED = "damaged"


def parsed(body: bytes | None) -> Document | None:
    try:
        document = json.loads((body or b"").decode())
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def stand_in(body: bytes | None) -> Document:
    """It keeps the whole text, and the fields on both sides of the damage.

    So queries still find it: an issue goes on holding its slots, and a cost goes on being counted.
    """
    text = body or b""
    joints = [joint.start() for joint in re.finditer(rb', ?"', text)]
    before = _first_whole(text[:joint] + b"}" for joint in reversed(joints))
    after = _first_whole(b"{" + text[joint + 1 :] for joint in joints)
    return before | after | {"format": DAMAGED, "damaged_text": text.decode(errors="backslashreplace")}


def _first_whole(candidates: Iterable[bytes]) -> Document:
    return next(filter(None, map(parsed, candidates)), {})

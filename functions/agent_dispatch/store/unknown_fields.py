"""Keeps the fields of a document that this release does not know, wherever they stand, through a rewrite."""

from collections.abc import Iterable, Iterator
from typing import Any

from agent_dispatch.core.model.stored import UnknownFields


def _identity(written: dict[str, Any], path: tuple[str, ...]) -> Any:
    """What tells an object from its successor, and from its neighbours in a list."""
    named = next((written[name] for name in ("id", "url", "attempt_id", "number") if name in written), None)
    return path and (named or [written.get(name) for name in ("at", "state", "reason")])


def find(stored: Any, written: Any, path: tuple[str, ...] = ()) -> Iterator[UnknownFields]:
    """What `stored` has beyond `written`, which is the same value as this release would write it."""
    if isinstance(written, dict) and isinstance(stored, dict):
        if names := stored.keys() - written.keys():
            yield UnknownFields(path, _identity(written, path), {name: stored[name] for name in sorted(names)})
        for name, value in written.items():
            if value and isinstance(value, dict | tuple):
                yield from find(stored.get(name), value, (*path, name))
    elif isinstance(written, tuple) and isinstance(stored, list | tuple):
        for pair in zip(stored, written, strict=False):
            yield from find(*pair, path)


def restore(document: dict[str, Any], unknown: Iterable[UnknownFields]) -> dict[str, Any]:
    """Puts them back into the objects that are still there."""
    for path, identity, fields in unknown:
        objects = [document]
        for name in path:
            values = (each.get(name) for each in objects)
            objects = [x for value in values for x in (value if isinstance(value, tuple) else [value]) if x is not None]
        for each in objects:
            if _identity(each, path) == identity:
                each.update(fields | each)
    return document

"""Just enough checking of types for the rules to read a file safely, where pydantic is not installed."""

from collections.abc import Iterator
from typing import Any

from agent_dispatch.guard.findings import quoted

#: In a shape for an object, the key that stands for every key not named.
OTHERS = "*"
_NAMES = {str: "text", bool: "true or false", int: "a whole number"}


def misfits(value: Any, shape: Any, where: str = "") -> Iterator[str]:
    """A shape is a type, `[shape]`, or a dictionary of shapes, where a key ending in `?` may be absent or null."""
    subject = where or "The file"
    if isinstance(shape, dict):
        if isinstance(value, dict):
            yield from _misfit_keys(value, shape, f"{where}." if where else "")
        else:
            yield f"{subject} must be an object."
    elif isinstance(shape, list):
        if isinstance(value, list):
            for place, item in enumerate(value):
                yield from misfits(item, shape[0], f"{where}.{place}")
        else:
            yield f"{subject} must be a list."
    elif shape is not object and type(value) is not shape:
        yield f"{subject} must be {_NAMES[shape]}, not {quoted(value)}."


def _misfit_keys(value: dict[str, Any], shape: dict[str, Any], prefix: str) -> Iterator[str]:
    for key in shape:
        if key != OTHERS and not key.endswith("?") and key not in value:
            yield f"{prefix}{key} is missing. Add it."
    for key, item in value.items():
        if f"{key}?" in shape:
            if item is not None:
                yield from misfits(item, shape[f"{key}?"], prefix + key)
        elif key in shape or OTHERS in shape:
            yield from misfits(item, shape.get(key, shape.get(OTHERS)), prefix + key[:150])
        else:
            known = ", ".join(name.removesuffix("?") for name in shape)
            yield f"{prefix}{key[:100]} is not a known key. The keys here are {known}."

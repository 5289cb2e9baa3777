"""How a policy differs from another: from the one that it extends, or in a repository's entry.

The contract guard uses this too, so it needs the standard library alone.
"""

from functools import reduce
from typing import Any

from agent_dispatch.core.model.patterns import matching

Json = dict[str, Any]
_VETOING_LABELS = ("attention_label", "completion_label")


def overlaid(base: Json, differences: Json) -> Json:
    """An object keeps the keys that the differences leave out. Any other value is replaced."""
    merged = dict(base)
    for key, value in differences.items():
        both_are_objects = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = base[key] | value if both_are_objects else value
    # A renamed label is a veto like the one that it replaces, or its owner would have to restate them all.
    if "blocked_labels" not in differences and isinstance(base.get("blocked_labels"), list):
        for label in map(differences.get, _VETOING_LABELS):
            if isinstance(label, str) and label not in merged["blocked_labels"]:
                merged["blocked_labels"] = [*merged["blocked_labels"], label]
    return merged


def of_repository(common: Json, entries: dict[str, Json], name: str) -> Json:
    """With the differences of each entry that matches the name, from the broadest to the narrowest."""
    return reduce(overlaid, (entries[entry] for entry in matching(entries, name)), common)

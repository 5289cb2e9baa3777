"""Decides from an issue's text whether it is a concrete request, and whether its subject is risky."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from agent_dispatch.core.routing import authored, matches, request
from agent_dispatch.core.routing.labels import MODEL_LABELS, tier_in_words
from agent_dispatch.core.routing.labels import ROUTER_LABELS as ROUTER_LABELS
from agent_dispatch.core.routing.matches import Found
from agent_dispatch.core.routing.policy import Override, RoutingPolicy, Size
from agent_dispatch.core.routing.request import PATH, quoted
from agent_dispatch.core.text.sanitize import WITHHELD, visible_line, visible_text

# Raise this with any change to the rules or the vocabulary: it is what makes open issues be routed again.
#: A new router may take issues that the last declined, so a new version needs a migration that sets `passed_over`.
ROUTER_VERSION: int = 4

_MAX_CHARACTERS = 32_000  # Bounds the search. A longer body needs approval, since its end may hold anything.
_MAX_POINTS = 3
_CHECKBOX = re.compile(r"^[ \t]*+(?:[-*+]|\d{1,9}[.)]) \[ \]", re.MULTILINE)
_HEADING = re.compile(r"^#{1,6} ", re.MULTILINE)
_REFERENCE = re.compile(r"#(\d{1,7})\b")


@dataclass(frozen=True)
class Route:
    tier: str | None
    authority: str
    concrete: bool
    #: One sentence for the issue's author. It quotes the policy's phrases, and never the issue.
    reason: str

    @property
    def labels(self) -> tuple[str, str]:
        """The `model:*` and the `authority:*` label."""
        return MODEL_LABELS[self.tier], f"authority:{self.authority}"

    def automatic(self, tiers: Collection[str]) -> bool:
        """Whether the text allows a start without approval. Vetoes and the author's trust are the caller's to check."""
        return self.authority == "agent-candidate" and self.concrete and self.tier in tiers

    def reason_under(self, tiers: Collection[str]) -> str:
        if self.tier and self.automatic([self.tier]) and self.tier not in tiers:
            return f"{self.reason.removesuffix('.')}, and work of tier {tier_in_words(self.tier)} needs approval."
        return self.reason


def route(
    policy: RoutingPolicy, *, repository: str | None, number: int, title: str, body: str, labels: Collection[str]
) -> Route:
    """Routes one issue. With no repository, no override applies."""
    body = body.replace("\r\n", "\n").replace("\r", "\n")
    shown = visible_text(body[:_MAX_CHARACTERS])
    parts = authored.split(visible_line(title), shown)
    own = {*ROUTER_LABELS, (policy.queue_label or "").casefold()}
    read = matches.read(policy.books, parts, [label for label in labels if label.casefold() not in own])
    found = read.phrases
    risk = f"It mentions {quoted(read.risks)}, so it may be risky and needs approval." if read.risks else None
    if len(body) > _MAX_CHARACTERS:
        risk = risk or f"It is over {_MAX_CHARACTERS:,} characters long, which is more than the router reads."

    if repository and (override := policy.overrides.get(f"{repository}#{number}".casefold())):
        return _overridden(override, risk)
    if shown == WITHHELD:
        return Route(None, "human-required", False, "Its Markdown is too intricate to check for hidden text.")
    if "human_required" in found:
        return Route(None, "human-required", False, f"It is work for a person ({quoted(found['human_required'])}).")
    if "deterministic" in found:
        return Route("T0", "deterministic", False, f"It is work for a script ({quoted(found['deterministic'])}).")

    tier, size = max(_phrase_floor(found), _size_floor(policy.size, parts, found), key=lambda floor: floor[0])
    concrete, why = request.judge(parts, read)
    if risk:
        return Route(max(tier, "T3"), "human-gate", concrete, risk)
    return Route(tier, "agent-candidate", concrete, f"{size if concrete and tier >= 'T3' else why}.")


def _overridden(override: Override, risk: str | None) -> Route:
    note = override.reason.strip().rstrip(".")
    reason = f"A maintainer ruled on it in the routing file{f' ({note})' if note else ''}."
    if override.authority == "deterministic" or override.tier == "T0":
        return Route("T0", "deterministic", False, reason)
    if override.tier is None:
        return Route(None, "human-required", False, reason)
    if override.authority is None and risk:
        return Route(max("T3", override.tier), "human-gate", True, risk)
    return Route(override.tier, override.authority or "agent-candidate", True, reason)


def _phrase_floor(found: Found) -> tuple[str, str]:
    tier = next((tier for tier in ("T4", "T3", "T2") if tier in found), "T1")
    return tier, f"It looks like broad work ({quoted(found.get(tier, ()))})"


def _size_floor(size: Size, parts: authored.Parts, found: Found) -> tuple[str, str]:
    prose = parts.prose
    measures = {
        "words": (len(prose.split()), size.words),
        "open checkboxes": (len(_CHECKBOX.findall(prose)), size.checkboxes),
        "paths": (len(set(PATH.findall(prose.casefold()))), size.paths),
        "references": (len(set(_REFERENCE.findall(prose))), size.references),
        "headings": (len(_HEADING.findall(f"{prose}\n{parts.form}")), size.headings),
        "phrases that call for reasoning": (len(found.get("reasoning_heavy", ())), 1),
    }
    score = sum(min(_MAX_POINTS, count // step) for count, step in measures.values())
    tier = "T4" if score >= size.T4 else "T3" if score >= size.T3 else "T2" if score >= size.T2 else "T1"
    counted = ", ".join(f"{count} {name}" for name, (count, step) in measures.items() if count >= step)
    return tier, f"It is a large issue ({counted})"

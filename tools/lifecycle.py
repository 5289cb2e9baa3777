"""Writes the tables and the diagram of docs/lifecycle.md from the transition tables."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from agent_dispatch.core.attempt.transitions import ATTEMPT_TABLE, FOLLOWED, Phase, Trigger
from agent_dispatch.core.pull_request.transitions import PULL_TABLE, ROUND_TABLE
from agent_dispatch.core.session.transitions import SESSION_TABLE
from agent_dispatch.core.state_table import StateTable

PAGE = Path(__file__).resolve().parents[1] / "docs" / "lifecycle.md"
_MARK = "<!-- What follows is written by `make schemas`. -->\n"
#: These are in the table alone. They would double the diagram's arrows, and most issues meet none of them.
_RARE = {
    *(Trigger.DISPATCH_LABEL, Trigger.ATTENTION_LABEL, Trigger.COMPLETION_LABEL, Trigger.TRANSFERRED),
    *(Trigger.RETIRED, Trigger.RETIRED_IN_REVIEW, Trigger.SUPERSEDED, Trigger.RESTORED),
}


def diagram() -> list[str]:
    arrows: defaultdict[tuple[str, Phase], list[str]] = defaultdict(list)
    for sources, trigger, target in ATTEMPT_TABLE.rows:
        grouped = set(FOLLOWED) <= set(sources) and target not in FOLLOWED
        for source in dict.fromkeys("followed" if grouped and each in FOLLOWED else each for each in sources):
            if source != target and trigger not in _RARE:
                arrows[source, target].append(trigger)
    lines = [f'{source} -->|"{"<br>".join(triggers)}"| {target}' for (source, target), triggers in arrows.items()]
    return ["flowchart TD", "subgraph followed", *FOLLOWED, "end", *lines]


def moves(table: StateTable[Any, Any]) -> list[str]:
    states = {source for source, _ in table.targets}
    lines = [f"### {table.subject.capitalize()}", "", "| From | When | To |", "|---|---|---|"]
    for sources, trigger, target in table.rows:
        named = "any" if set(sources) == states else ", ".join(f"`{source}`" for source in sources)
        lines.append(f"| {named} | {trigger} | `{target}` |")
    return [*lines, ""]


def page(text: str) -> str:
    lines = ["", "```mermaid", *diagram(), "```", ""]
    for table in (ATTEMPT_TABLE, SESSION_TABLE, PULL_TABLE, ROUND_TABLE):
        lines += moves(table)
    return text.partition(_MARK)[0] + _MARK + "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(PAGE.read_text(encoding="utf-8")), encoding="utf-8")

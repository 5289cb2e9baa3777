"""Writes the diagram in docs/development.md from the attempt's transition table."""

from collections import defaultdict
from pathlib import Path

from agent_dispatch.core.attempt.transitions import ATTEMPT_TABLE, FOLLOWED, Phase, Trigger

PAGE = Path(__file__).resolve().parents[1] / "docs" / "development.md"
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


def page(text: str) -> str:
    lines = ["", "```mermaid", *diagram(), "```", ""]
    return text.partition(_MARK)[0] + _MARK + "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(PAGE.read_text(encoding="utf-8")), encoding="utf-8")

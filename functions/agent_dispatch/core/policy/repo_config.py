"""A repository's own file. Field descriptions become its JSON Schema."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated

from pydantic import AfterValidator, Field

from agent_dispatch.core.model import settings_file
from agent_dispatch.core.model.path_patterns import PathPattern
from agent_dispatch.core.model.runner_settings import RunnerSettings
from agent_dispatch.core.model.settings_file import Place
from agent_dispatch.core.model.strict import Strict
from agent_dispatch.core.policy.dispatch import Amounts, CauseName, Count, HoldingLabels, Tier
from agent_dispatch.core.routing.phrases import PhraseBook, checked


def _only_adds(pattern: str) -> str:
    if pattern.startswith("!"):
        raise ValueError("a pattern that starts with ! would take protection away; remove it")
    return pattern


class OwnFollowUp(Strict):
    on: tuple[CauseName, ...] | None = Field(None, description="Of the operator's causes, only these send a round.")
    max_rounds: Count | None = Field(None, description="Automatic rounds of one attempt.")


class OwnRules(RunnerSettings):
    """What a team may add to the operator's policy, or narrow in it. Of two limits, the lower applies."""

    json_schema: str | None = Field(None, alias="$schema")
    instructions: str = Field("", max_length=20_000, description="House rules. They follow the operator's.")
    blocked_labels: HoldingLabels = Field((), max_length=100, description="Further vetoes.")
    protected_paths: tuple[Annotated[PathPattern, AfterValidator(_only_adds)], ...] = Field(
        (), max_length=100, description="Further paths, as in .gitignore, that need a close review."
    )
    hold_phrases: tuple[Annotated[str, Field(max_length=200), AfterValidator(checked)], ...] = Field(
        (), max_length=200, description="An issue whose title or body has one waits for a maintainer's approval."
    )
    follow_up: OwnFollowUp = OwnFollowUp()
    automatic_tiers: tuple[Tier, ...] | None = Field(
        None, description="Of the operator's tiers, only these need no approval: T1 is small work, T4 open-ended."
    )
    allowed_lanes: tuple[Annotated[str, Field(max_length=40)], ...] | None = Field(
        None, min_length=1, description="Of the lanes that the operator allows, only these."
    )
    max_in_flight: Count | None = Field(None, description="Open issues that may be with an agent or in review.")
    max_dispatch_per_sweep: Count | None = Field(None, description="Starts in one run.")
    max_daily_tasks: Count | None = Field(None, description="Starts in any 24 hours.")
    max_monthly_spend: Amounts = Field({}, description="Spend in a calendar month, by unit.")
    max_changed_lines: Count | None = Field(None, description="A larger unapproved change needs a close review.")

    @cached_property
    def held(self) -> PhraseBook:
        return PhraseBook({"held": self.hold_phrases})


@dataclass(frozen=True)
class Parsed:
    rules: OwnRules
    lines: dict[Place, int]

    def line_of(self, *place: str | int) -> int:
        return settings_file.line_of(self.lines, place)


@lru_cache(maxsize=1024)
def parse(text: str) -> Parsed:
    data, lines = settings_file.read(text)
    return Parsed(settings_file.validated(OwnRules, data, lines), lines)

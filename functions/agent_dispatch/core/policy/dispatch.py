"""The dispatch policy. Field descriptions become the JSON Schema."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from agent_dispatch.core.model.path_patterns import PathPattern, path_matcher
from agent_dispatch.core.model.patterns import is_pattern, matching
from agent_dispatch.core.model.strict import Strict
from agent_dispatch.core.policy import typed
from agent_dispatch.core.policy.overlay import of_repository
from agent_dispatch.core.pull_request.observed import Cause
from agent_dispatch.core.session.observed import SessionState

TIERS = ("T0", "T1", "T2", "T3", "T4")
_APPROVER = re.compile(r"[a-z0-9][\w-]{0,38}(?:/\w[\w.-]{0,99})?", re.ASCII)
_REPOSITORY = re.compile(r"[A-Za-z0-9][\w-]{0,38}/(?!\.\.?$)[\w.-]{1,100}", re.ASCII)


def repository_name(text: str) -> str:
    if not _REPOSITORY.fullmatch(text.strip()):
        raise ValueError(f"{text[:150]!r} is not a repository; write it as OWNER/NAME")
    return text.strip()


def repository_pattern(text: str) -> str:
    """A name, or one with `*` for any part of what follows the slash."""
    owner, slash, name = text.strip().partition("/")
    if is_pattern(owner):
        raise ValueError(f"{text[:150]!r} names no owner; write a pattern as OWNER/*")
    return text.strip() if _REPOSITORY.fullmatch(owner + slash + name.replace("*", "x")) else repository_name(text)


def account_name(*parts: str | None) -> str:
    """Sessions and budgets are kept under this and not under a lane's name, so a rename changes nothing."""
    return ":".join(filter(None, parts))


def _approver(text: str) -> str:
    name = text.strip().removeprefix("@").lower()
    if not _APPROVER.fullmatch(name):
        raise ValueError(f"{text[:150]!r} is neither a person's login nor a team, such as alice or acme/platform")
    return name


def _unit(value: Any) -> Any:
    return next((unit for unit in get_args(Unit) if unit.lower() == str(value).strip().lower()), value)


def _by_unit(value: Any) -> Any:
    if not isinstance(value, dict):
        raise ValueError('name the unit, as in {"USD": 200}')
    if len(set(map(_unit, value))) < len(value):
        raise ValueError("a unit appears twice; keep one")
    return value


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("write a number, not true or false")
    return value


def _not_a_line(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError('write a list of words, as in ["aider", "--yes"]')
    return value


_NUMBER = BeforeValidator(_not_a_switch)
_UPPER = BeforeValidator(lambda value: value.strip().upper() if isinstance(value, str) else value)
_LOWER = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)

Label = Annotated[str, Field(min_length=1, max_length=50), AfterValidator(typed.label)]
HoldingLabels = Annotated[tuple[Label, ...], AfterValidator(typed.with_parts)]
Word = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,99}$")]
Bot = Annotated[str, AfterValidator(typed.bot)]
Tier = Annotated[Literal["T0", "T1", "T2", "T3", "T4"], _UPPER]
CauseName = Annotated[Cause, _LOWER]
State = Annotated[SessionState, _UPPER]
Count = Annotated[int, Field(ge=0, le=1_000_000), _NUMBER]
Weight = Annotated[int, Field(ge=-100_000, le=100_000), _NUMBER]
Minutes = Annotated[float, Field(ge=0, le=5_256_000), _NUMBER]
Amount = Annotated[float, Field(ge=0, le=1_000_000_000), _NUMBER]
#: What the providers charge in.
Unit = Literal["USD", "AI credits", "ACUs"]
Amounts = Annotated[dict[Annotated[Unit, BeforeValidator(_unit)], Amount], BeforeValidator(_by_unit)]


class Sourced(Strict):
    """A figure that a vendor sets says where and when it was read."""

    plan: str | None = Field(None, description="The vendor's plan that these limits belong to.")
    source: str | None = Field(None, description="Where the limits are published.")
    checked_at: str | None = Field(None, description="When they were last checked, as YYYY-MM-DD.")


class LabelDefinition(Strict):
    color: str = Field("EDEDED", pattern=r"^#?[0-9a-fA-F]{6}$")
    description: str = Field("", description="Shortened to GitHub's 100 characters when the label is created.")


class CiBackpressure(Sourced):
    enabled: bool = Field(True, description="false starts work whatever CI's load.")
    max_queued_runs: Count = Field(12, description="Nothing starts above this many queued workflow runs.")
    max_in_progress_runs: Count = Field(8, description="Nothing starts above this many running workflow runs.")


class ProviderConcurrency(Sourced):
    max_concurrent_tasks: Count
    terminal_session_states: tuple[State, ...] = (SessionState.COMPLETED, SessionState.FAILED)
    session_state_source: str | None = None


class FollowUpPolicy(Strict):
    on: tuple[CauseName, ...] = Field(
        ("ci", "review", "threads", "conflict"), description="What sends the agent back to its pull request."
    )
    max_rounds: Count = Field(3, description="Automatic rounds of one attempt. A maintainer's command is not bound.")
    quiet_minutes: Minutes = Field(1, description="How long a round waits for further causes.")
    ignore_checks: tuple[str, ...] = Field(
        (),
        description="Checks or workflows that neither send a round nor keep it from being ready. * is any text.",
    )
    review_bots: tuple[Bot, ...] = Field((), description="Bots whose requests for changes and review threads count.")


class LanePolicy(Sourced):
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,39}$", description="What people call this lane.")
    provider: Annotated[str, _LOWER] = Field(description="A provider in providers.json.")
    tiers: tuple[Tier, ...] = Field(
        ("T0", "T1", "T2", "T3", "T4"),
        description="The tiers of work that it takes, from T1 (small) to T4 (open-ended).",
    )
    models: dict[Tier, str] = Field({}, description="The model to ask for, by tier.")
    label: Label | None = Field(None, description="The label that pins an issue to this lane. Default: lane:NAME.")
    workflow: str | None = Field(
        None, pattern=r"^[\w.-]{1,200}$", description="The workflow's file name, without its folder."
    )
    organization: str | None = Field(None, pattern=r"^[^/\s]{1,200}$", description="The provider's organization id.")
    api_key_env: str | None = Field(
        None, pattern=r"^[A-Z][A-Z0-9_]{0,99}$", description="The variable that holds its key, if not the usual one."
    )
    agent: Annotated[Literal["claude", "codex", "gemini", "opencode"], _LOWER] | None = Field(
        None, description="Local lane: the agent's program. Default: the first that this machine has."
    )
    command: Annotated[tuple[Word, ...], BeforeValidator(_not_a_line)] = Field(
        (),
        description="Local lane, in place of agent: any program, as a list of words. It runs in the workspace, with "
        "the task on standard input and its last words on standard output.",
    )
    allowed_hosts: tuple[Annotated[str, AfterValidator(typed.host)], ...] = Field(
        (), description="Local lane: what the agent and the tests may reach beside the model. *.example.com is allowed."
    )
    expose: tuple[Variable, ...] = Field(
        (), description="Local lane: variables that the agent's commands may read, such as the key of a command."
    )
    sandbox: bool = Field(True, description="Local lane: false turns it off, for a machine that is itself throwaway.")
    machine: Annotated[Annotated[str, Field(pattern=r"^[\w.-]{1,200}$")], _LOWER] | None = Field(
        None, description="Local lane: the one machine that runs it. Default, where the store is shared: this one."
    )
    max_concurrent_tasks: Count = Field(3, description="Sessions at once on the account, ours or not.")
    max_daily_tasks: Count | None = Field(None, description="Starts in any 24 hours.")
    max_daily_rounds: Count | None = Field(None, description="Rounds in any 24 hours. Without it they count as starts.")
    max_daily_spend: Annotated[float, _NUMBER] | None = Field(
        None, ge=0, description="Spend in any 24 hours, in the provider's unit."
    )
    max_monthly_spend: Amount | None = Field(None, description="Spend in a calendar month, in the provider's unit.")
    max_task_spend: Annotated[float, _NUMBER] | None = Field(
        None,
        ge=0.01,
        le=1_000_000,
        description="Stops one session at this cost where the agent can, and stands in for a cost not yet known.",
    )
    max_consecutive_failures: Count | None = Field(
        None, description="Attempts in a row with no pull request that pause it for a repository."
    )
    cooldown_minutes: Minutes = Field(
        5, description="The wait after a refusal. A new session must show in the provider's list within it."
    )
    probe_minutes: Minutes = Field(60, description="How often a paused lane tries one issue, to see if it works again.")
    idle_session_minutes: Minutes | None = Field(None, description="A session silent for this long holds no slot.")
    stale_session_minutes: dict[State, Minutes] = Field({}, description="Replaces the policy's figures for this lane.")
    terminal_session_states: tuple[State, ...] = Field(
        (SessionState.COMPLETED, SessionState.FAILED), description="States in which a session is over."
    )
    require_plan_approval: bool = Field(False, description="The agent plans first, and edits after `/agent approve`.")
    follow_up: FollowUpPolicy | None = Field(
        None, description="Replaces the policy's for this lane, also for causes that the provider answers itself."
    )

    @property
    def account(self) -> str:
        return account_name(self.provider, self.workflow, self.organization, self.api_key_env, self.agent, self.machine)

    def model_for(self, tier: str | None) -> str | None:
        return next((model for named, model in self.models.items() if named == tier), None)

    def optional_inputs(self, model: str | None) -> dict[str, str]:
        """What a start asks for beyond the task itself, by the names that a workflow knows."""
        spend = self.max_task_spend and f"{self.max_task_spend:f}".rstrip("0").rstrip(".")
        return {name: value for name, value in (("model", model), ("max_task_spend", spend)) if value}

    @property
    def has_spend_limit(self) -> bool:
        return self.max_daily_spend is not None or self.max_monthly_spend is not None

    @property
    def pin_label(self) -> str:
        return self.label or f"lane:{self.name}"


def _required_unless_extending(schema: dict[str, Any]) -> None:
    schema["anyOf"] = [{"required": ["extends"]}, {"required": schema.pop("required")}]


class Policy(Strict):
    model_config = ConfigDict(json_schema_extra=_required_unless_extending)

    json_schema: str | None = Field(None, alias="$schema")
    extends: Literal["default", "jules"] | None = Field(
        None, description="The shipped policy that gives every key left out here."
    )
    version: int | None = Field(None, description="Your own revision number.")

    queue_label: Label = Field(description="A maintainer's approval.")
    automatic_queue_label: Label = Field(description="What the router puts on simple work.")
    dispatch_label: Label = Field(description="Shown while an attempt holds a review slot.")
    attention_label: Label = Field(description="Shown while an attempt needs attention. Must be a blocked label.")
    completion_label: Label | None = Field(
        None, description="If set, merged work on an issue that stays open gives up its review slot under this label."
    )
    blocked_labels: HoldingLabels = Field(description="Vetoes.")
    legacy_dispatch_labels: tuple[Label, ...] = Field((), description="Another dispatcher's; they hold a review slot.")
    label_definitions: dict[Label, LabelDefinition] = Field({}, description="Labels to create where missing.")
    routing_labels: bool = Field(True, description="Write model:* and authority:* labels.")

    automatic_tiers: tuple[Tier, ...] = Field(
        ("T1", "T2"), description="Tiers of work that need no approval, from T1 (small) to T4 (open-ended)."
    )
    automatic_scope: Annotated[Literal["all", "new"], _LOWER] = Field(
        "all", description="new: route only issues opened after the first run."
    )
    automatic_delay_minutes: Annotated[float, _NUMBER] = Field(
        0, ge=0, le=10_080, description="Without approval, an issue starts only this long after its text last changed."
    )
    automatic_skip_labels: HoldingLabels = Field((), description="Issues left for people, unless approved.")
    automatic_skip_duplicates: bool = Field(
        False, description="An issue with the title and body of another open one needs approval."
    )
    author_trust: Annotated[Literal["association", "write_permission"], _LOWER] = Field(
        "association", description="How an author is trusted on the automatic route."
    )
    trusted_author_associations: tuple[Annotated[str, _UPPER], ...] = Field(
        ("OWNER", "MEMBER", "COLLABORATOR"), description="These three at most."
    )
    approvers: tuple[Annotated[str, AfterValidator(_approver)], ...] | None = Field(
        None, min_length=1, description="The only people, and teams as ORG/TEAM, who may ask for work."
    )
    trusted_bots: tuple[Bot, ...] = Field((), description="Bots whose approval label counts.")

    comments: Annotated[Literal["none", "maintainers", "approved"], _LOWER] = Field(
        "none", description="Whose comments the agent is sent. approved adds those that an approver could have read."
    )
    instructions: str = Field("", max_length=20_000, description="House rules, which every prompt carries.")

    priority_weights: dict[Label, Weight] = Field({}, description="Added up by label to order the queue.")
    size_weights: dict[Label, Weight] = Field({}, description="Added up by label to order the queue.")
    bonus_weights: dict[Label, Weight] = Field({}, description="Added up by label to order the queue.")

    max_in_flight: Count = Field(4, description="Open issues of one repository that may be with an agent or in review.")
    max_daily_tasks: Count | None = Field(None, description="Starts of one repository in any 24 hours.")
    max_monthly_spend: Amounts = Field({}, description="What one repository may spend in a calendar month, by unit.")
    allowed_lanes: tuple[Annotated[str, Field(max_length=40)], ...] | None = Field(
        None, min_length=1, description="The names of the lanes that a repository may use. Default: all."
    )
    max_dispatch_per_sweep: Count = Field(2, description="Starts in one run.")
    ci_backpressure: CiBackpressure = CiBackpressure()
    session_scan_max_pages: Count = Field(10, ge=1, description="Pages of sessions that one run reads from a lane.")

    attention_session_states: tuple[State, ...] = Field(
        (
            SessionState.FAILED,
            SessionState.AWAITING_PLAN_APPROVAL,
            SessionState.AWAITING_USER_FEEDBACK,
            SessionState.PAUSED,
            SessionState.STATE_UNSPECIFIED,
        ),
        description="Session states in which an attempt needs attention at once.",
    )
    stale_session_minutes: dict[State, Minutes] = Field(
        {SessionState.QUEUED: 120, SessionState.PLANNING: 180, SessionState.IN_PROGRESS: 360},
        description="How long a session may show no progress, by state.",
    )
    stale_missing_session_minutes: Minutes = Field(60, description="How long a session may be impossible to find.")
    pull_request_grace_minutes: Minutes = Field(5, description="How long a finished session may lack a pull request.")

    follow_up: FollowUpPolicy | None = Field(None, description="If set, a pull request is followed until it is ready.")
    review_reminder_hours: Minutes | None = Field(None, description="One reminder, this long after it became ready.")
    protected_paths: tuple[PathPattern, ...] = Field(
        (), description="As in .gitignore. A pull request that touches one needs a close review."
    )
    max_changed_lines: Count | None = Field(
        None, description="A larger pull request, for an issue that nobody approved, needs a close review."
    )

    lanes: tuple[LanePolicy, ...] = Field((), max_length=20, description="In order of preference.")
    provider_concurrency: ProviderConcurrency | None = Field(None, description="Without `lanes`: one Jules lane.")
    max_consecutive_failures: Count | None = Field(None, description="For lanes that set none of their own.")
    idle_session_minutes: Minutes | None = Field(None, description="For lanes that set none of their own.")
    repositories: dict[Annotated[str, AfterValidator(repository_pattern)], dict[str, Any]] = Field(
        {}, description="The repositories served, by name or as OWNER/*, each with the keys in which it differs."
    )

    @model_validator(mode="after")
    def _refuse_ambiguous_names(self) -> Self:
        for kind, names in (("lanes", [lane.name for lane in self.lanes]), ("repositories", self.repositories)):
            folded = [name.lower() for name in names]
            if len(set(folded)) < len(folded):
                twice = next(name for name in folded if folded.count(name) > 1)
                raise ValueError(f'two {kind} are named "{twice}"; remove or rename one')
        return self

    def for_repository(self, name: str) -> "Policy":
        """This policy with the differences of each entry that matches the name, from the broadest to the narrowest."""
        differing = {key for entry in matching(self.repositories, name) for key in self.repositories[entry]}
        if shared := differing & _SPAN_REPOSITORIES:
            raise ValueError(f'"{min(shared)}" spans all repositories; move it to the top of the policy')
        common = self.model_dump(mode="json", by_alias=True, exclude={"repositories"})
        return Policy.model_validate(of_repository(common, self.repositories, name))

    def stall_minutes(self, lane: LanePolicy | None, state: SessionState) -> float | None:
        return (self.stale_session_minutes | (lane.stale_session_minutes if lane else {})).get(state)

    def follow_up_on(self, lane: LanePolicy | None) -> FollowUpPolicy | None:
        return (lane.follow_up if lane else None) or self.follow_up

    def protected(self, files: Iterable[str]) -> list[str]:
        is_protected = path_matcher(self.protected_paths)
        return [file for file in files if is_protected(file)]

    @property
    def approver_teams(self) -> list[str]:
        return [name for name in self.approvers or () if "/" in name]

    def allows(self, lane: LanePolicy) -> bool:
        return self.allowed_lanes is None or lane.name.lower() in (name.strip().lower() for name in self.allowed_lanes)

    def monthly_limit(self, unit: str) -> float | None:
        return next((limit for named, limit in self.max_monthly_spend.items() if named == unit), None)

    @property
    def lane_names(self) -> list[str]:
        return [lane.name for lane in self.lanes]

    def lane_named(self, name: str) -> LanePolicy | None:
        return next((lane for lane in self.lanes if lane.name.lower() == name.lower()), None)

    @cached_property
    def state_labels(self) -> tuple[str, ...]:
        """The labels that show an attempt."""
        return tuple(filter(None, (self.dispatch_label, self.attention_label, self.completion_label)))

    @cached_property
    def vetoes(self) -> tuple[str, ...]:
        """The blocked labels that people apply; our own never cancel anything."""
        ours = {label.casefold() for label in self.state_labels}
        return tuple(label for label in self.blocked_labels if label.casefold() not in ours)


_SPAN_REPOSITORIES = {
    "extends",
    "lanes",
    "repositories",
    "provider_concurrency",
    "max_consecutive_failures",
    "idle_session_minutes",
}

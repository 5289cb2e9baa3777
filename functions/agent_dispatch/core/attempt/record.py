"""What the store remembers about one try at an issue."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from agent_dispatch.core.issue.observed import PullRequest
from agent_dispatch.core.policy.dispatch import LanePolicy, account_name
from agent_dispatch.core.pull_request.record import FollowedPull, FollowUp
from agent_dispatch.core.reasons import Condition
from agent_dispatch.core.session.observed import SessionState
from agent_dispatch.core.session.record import ALIVE, TOLD_TO_STOP, AgentReport, SessionRef, SessionTracking

_LEFT_OUT_AT_ONCE = 10
#: What its agent is asked for.
Purpose = Literal["change", "plan"]


class AttemptState(StrEnum):
    """`transitions.py` has the moves."""

    #: Its slots are taken, and create is not sent.
    RESERVED = "reserved"
    #: Committed just before create, and kept while the outcome is unknown.
    STARTING = "starting"
    #: Its session is known.
    RUNNING = "running"
    #: A pull request exists.
    IN_REVIEW = "in_review"
    #: Still followed, so it ends by itself if the session goes on or delivers.
    NEEDS_ATTENTION = "needs_attention"
    #: Only a person ends it.
    HELD = "held"
    #: Refused or never sent. The issue is still queued.
    REJECTED = "rejected"
    #: The issue closed, or its work was merged under `completion_label`.
    DONE = "done"

    @property
    def shown(self) -> "AttemptState":
        """For people and their programs, to whom the reason says how a quarantine ends."""
        return AttemptState.NEEDS_ATTENTION if self is AttemptState.HELD else self


IN_FLIGHT = (AttemptState.RESERVED, AttemptState.STARTING, AttemptState.RUNNING, AttemptState.IN_REVIEW)


@dataclass(frozen=True)
class LaneRef:
    """Enough of a lane to reach its sessions after the policy has renamed or dropped it."""

    name: str
    provider: str
    api_key_env: str | None = None
    workflow: str | None = None
    organization: str | None = None
    agent: str | None = None
    machine: str | None = None

    @staticmethod
    def of(lane: LanePolicy) -> "LaneRef":
        return LaneRef(
            lane.name, lane.provider, lane.api_key_env, lane.workflow, lane.organization, lane.agent, lane.machine
        )

    @property
    def account(self) -> str:
        return account_name(self.provider, self.workflow, self.organization, self.api_key_env, self.agent, self.machine)


@dataclass(frozen=True)
class Grounds:
    """Why an issue may start. An attempt keeps those on which it began."""

    tier: str | None = None
    author: str | None = None
    approver: str | None = None
    #: By a label or `/agent start`, and not by the router.
    approved: bool = False
    purpose: Purpose = "change"
    #: Who is mentioned where no person approved or wrote it.
    contact: str | None = None
    opened_at: datetime | None = None
    queued_at: datetime | None = None
    #: `run` was asked for it. Its lane need not be in the policy.
    by_run: bool = False
    #: Whose retry it follows, and whether that name was typed.
    retried_by: str | None = None
    retry_typed: bool = False
    #: For statistics, and None where they were not recorded. The issue's labels without ours, as they were last seen.
    labels: tuple[str, ...] | None = None
    #: What the lane was asked for. Empty where the choice was left to it.
    model: str | None = None


@dataclass(frozen=True)
class Transition:
    #: As it is shown.
    state: AttemptState
    at: datetime
    session_state: SessionState | None = None


@dataclass(frozen=True)
class StopWarning:
    #: What people did that speaks for stopping the agent.
    news: str
    can_cancel: bool


@dataclass(frozen=True)
class Attempt:
    id: str
    state: AttemptState
    why: Condition
    began_at: datetime
    #: None for an attempt known only from a label, until its session is found.
    lane: LaneRef | None = None
    grounds: Grounds = Grounds()
    #: When it counted against the lane's daily limit. None if it never did or was rolled back.
    started_at: datetime | None = None
    tracking: SessionTracking = SessionTracking()
    report: AgentReport = AgentReport()
    pull_requests: tuple[PullRequest, ...] = ()
    followed_pull: FollowedPull = FollowedPull()
    follow_up: FollowUp = FollowUp()
    #: Already counted towards the lane's consecutive failures.
    failed: bool = False
    timeline: tuple[Transition, ...] = ()
    #: Who was assigned when it began, if that is known, and what has happened since that speaks for stopping it.
    assignees: tuple[str, ...] | None = None
    warning: StopWarning | None = None
    #: What a maintainer would expect its agent to have been sent, and it was not.
    left_out: tuple[str, ...] = ()

    @property
    def own_pull_request(self) -> PullRequest | None:
        """The open one that gets its rounds."""
        return next((pull for pull in self.pull_requests if pull.ours and pull.state == "open"), None)

    def with_tracking(self, **changes: Any) -> "Attempt":
        return replace(self, tracking=replace(self.tracking, **changes))

    def with_report(self, **changes: Any) -> "Attempt":
        return replace(self, report=replace(self.report, **changes))

    def with_followed_pull(self, **changes: Any) -> "Attempt":
        return replace(self, followed_pull=replace(self.followed_pull, **changes))

    def leaving_out(self, *what: str) -> "Attempt":
        """Many at once are counted, and old ones make room."""
        new = list(dict.fromkeys(what))
        if len(new) > _LEFT_OUT_AT_ONCE:
            new[_LEFT_OUT_AT_ONCE:] = [f"{len(new) - _LEFT_OUT_AT_ONCE} more part(s) of what people wrote."]
        return replace(self, left_out=tuple(dict.fromkeys([*self.left_out, *new]))[-2 * _LEFT_OUT_AT_ONCE :])

    def following(self, **changes: Any) -> "Attempt":
        return replace(self, follow_up=replace(self.follow_up, **changes))

    @property
    def is_planning(self) -> bool:
        return self.grounds.purpose == "plan"

    @property
    def is_starting(self) -> bool:
        return self.state in (AttemptState.RESERVED, AttemptState.STARTING)

    @property
    def is_quarantined(self) -> bool:
        return self.state.shown is AttemptState.NEEDS_ATTENTION

    @property
    def session(self) -> SessionRef | None:
        return self.tracking.session

    @property
    def is_alive(self) -> bool:
        return self.tracking.phase in ALIVE

    @property
    def is_stopping(self) -> bool:
        return self.tracking.phase in TOLD_TO_STOP

    @property
    def session_is_queued(self) -> bool:
        queued = self.session is not None and self.session.state is SessionState.QUEUED
        return queued and self.state is AttemptState.RUNNING

    @property
    def account(self) -> str | None:
        return self.lane.account if self.lane else None

"""What the store remembers about one try at an issue."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

from agent_dispatch.core.issue.observed import PullRequest
from agent_dispatch.core.model.result import Fault, Outcome, ReportedProof
from agent_dispatch.core.policy.dispatch import LanePolicy, account_name
from agent_dispatch.core.pull_request.record import FollowUp
from agent_dispatch.core.reasons import Condition
from agent_dispatch.core.session.observed import SessionState


class AttemptState(StrEnum):
    RESERVED = "reserved"
    STARTING = "starting"
    RUNNING = "running"
    IN_REVIEW = "in_review"
    NEEDS_ATTENTION = "needs_attention"
    REJECTED = "rejected"
    DONE = "done"


IN_FLIGHT = (AttemptState.RESERVED, AttemptState.STARTING, AttemptState.RUNNING, AttemptState.IN_REVIEW)


class SessionPhase(StrEnum):
    """Where an attempt stands with its session, whatever its own state."""

    #: None is known yet, and each sync looks for it. After an hour it is lost, and looked for less often.
    SOUGHT = "sought"
    LOST = "lost"
    WORKING = "working"
    #: A person asked it to go on.
    WOKEN = "woken"
    #: It was told to stop, and has not yet been seen to.
    STOPPING = "stopping"
    #: Alive, and silent or unreadable for a day.
    SILENT = "silent"
    ENDED = "ended"


@dataclass(frozen=True)
class LaneRef:
    """Enough of a lane to reach its sessions after the policy has renamed or dropped it."""

    name: str
    provider: str
    api_key_env: str | None = None
    workflow: str | None = None
    organization: str | None = None

    @staticmethod
    def of(lane: LanePolicy) -> "LaneRef":
        return LaneRef(lane.name, lane.provider, lane.api_key_env, lane.workflow, lane.organization)

    @property
    def account(self) -> str:
        return account_name(self.provider, self.workflow, self.organization, self.api_key_env)


@dataclass(frozen=True)
class SessionRef:
    id: str
    url: str | None
    state: SessionState
    alive: bool


@dataclass(frozen=True)
class Charge:
    at: datetime
    amount: float


@dataclass(frozen=True)
class Transition:
    state: AttemptState
    at: datetime
    session_state: SessionState | None = None


@dataclass(frozen=True)
class Attempt:
    id: str
    state: AttemptState
    why: Condition
    began_at: datetime
    #: None for an attempt known only from a label, until its session is found.
    lane: LaneRef | None = None
    tier: str | None = None
    approver: str | None = None
    queued_at: datetime | None = None
    #: When it counted against the lane's daily limit. None if it never did or was rolled back.
    started_at: datetime | None = None
    session: SessionRef | None = None
    pull_requests: tuple[PullRequest, ...] = ()
    #: The provider's own words: the plan or question that waits, or why it failed.
    note: str | None = None
    spend: float | None = None
    spend_unit: str | None = None
    #: When the latest parts of `spend` were incurred.
    charges: tuple[Charge, ...] = ()
    tokens: int | None = None
    #: What the agent reported when its session last ended. Its words are in `note`.
    outcome: Outcome | None = None
    fault: Fault | None = None
    #: When the limit of `usage_limit` resets, if that can be believed.
    resets_at: datetime | None = None
    #: Of the latest work that was published. None until a result has been read.
    proof: ReportedProof | None = None
    #: The `Session.ending` whose result has been read, and the spend and tokens that it last added.
    ending: str | None = None
    last_figures: str | None = None
    #: Its lane can pass on `/agent reply`.
    takes_replies: bool = True
    #: When a person asked it to go on, and when it was seen alive after its end. Stalls are timed from these.
    resumed_at: datetime | None = None
    revived_at: datetime | None = None
    #: When the session was first seen finished, or first could not be read.
    finished_at: datetime | None = None
    unreadable_since: datetime | None = None
    #: Read these two as `session_phase`.
    cancelling: bool = False
    dormant: bool = False
    #: Already counted towards the lane's consecutive failures.
    failed: bool = False
    timeline: tuple[Transition, ...] = ()
    follow_up: FollowUp = FollowUp()
    #: A person approved its issue, and when that was opened.
    approved: bool = False
    opened_at: datetime | None = None
    #: What its earlier sessions cost, where each round has a session of its own.
    earlier_spend: float | None = None
    #: Its first session ended with no figure, and a round has taken its place. So `spend` leaves that one out.
    first_unpriced: bool = False
    #: Its state or reason was set by a release that tells people. Without it, an upgrade would tell of old failures.
    newsworthy: bool = field(default=False, compare=False)
    #: The part of `spend` that was incurred before the month of its latest charge.
    earlier_months_spend: float = 0
    #: Whose retry it follows, and whether that name was typed.
    retried_by: str | None = None
    retry_typed: bool = False
    #: Who was assigned when it began, if that is known, and what has happened since that speaks for stopping it.
    assignees: tuple[str, ...] | None = None
    warning: str | None = None
    #: What a maintainer would expect its agent to have been sent, and it was not.
    left_out: tuple[str, ...] = ()

    @property
    def own_pull_request(self) -> PullRequest | None:
        """The open one that gets its rounds."""
        return next((pull for pull in self.pull_requests if pull.ours and pull.state == "open"), None)

    def following(self, **changes: Any) -> "Attempt":
        return replace(self, follow_up=replace(self.follow_up, **changes))

    @property
    def is_starting(self) -> bool:
        return self.state in (AttemptState.RESERVED, AttemptState.STARTING)

    @property
    def is_alive(self) -> bool:
        return self.session is not None and self.session.alive

    @property
    def is_unpriced(self) -> bool:
        """Its first session has reported no cost."""
        return self.spend is None or self.first_unpriced

    @property
    def session_is_queued(self) -> bool:
        queued = self.session is not None and self.session.state is SessionState.QUEUED
        return queued and self.state is AttemptState.RUNNING

    @property
    def account(self) -> str | None:
        return self.lane.account if self.lane else None

    @property
    def session_phase(self) -> SessionPhase:
        if self.session is None:
            return SessionPhase.LOST if self.dormant else SessionPhase.SOUGHT
        if not self.session.alive:
            return SessionPhase.ENDED
        if self.dormant:
            return SessionPhase.SILENT
        if self.cancelling:
            return SessionPhase.STOPPING
        return SessionPhase.WOKEN if self.resumed_at else SessionPhase.WORKING

"""The closed set of reasons, each with its traits. docs/why-it-waits.md says what to do about each."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, StrEnum, auto


class Trait(Enum):
    """What a reason means to the rules. They ask for a trait, and keep no lists of reasons."""

    # An issue that does not start.
    #: `status` lists the issue as held back.
    HOLDS_BACK = auto()
    #: Someone meant it to start, and it will not until a person acts.
    STUCK = auto()
    #: The page lists the issue as declined.
    PASSED_OVER = auto()
    #: It can go away without the issue changing, so a sweep checks it again.
    RECHECKED = auto()
    #: The approval itself is at fault, so the verdict must not rest on an issue that was still changing.
    REFUSES_APPROVAL = auto()
    #: A maintainer's approval came to nothing, and the status comment must say so.
    VOIDS_APPROVAL = auto()
    #: It follows from the parent and its other steps, so the parent calls the step when it ends.
    AWAITS_TURN = auto()
    #: That turn does not come by waiting.
    NEEDS_PERSON = auto()

    # A closed gate.
    #: Every repository on the lane waits for it, so they stand in line.
    SHARED = auto()
    #: No event tells when it ends.
    POLLED = auto()
    #: `resume` ends it.
    RESUMABLE = auto()
    #: A pause that no person need hear of.
    ROUTINE = auto()
    #: The lane's account is paused, in every repository.
    ACCOUNT_FAULT = auto()
    #: It does not open by waiting, so `status` lists it as a problem.
    PROBLEM = auto()
    #: A person is notified of the closed gate.
    INCIDENT = auto()
    #: It often passes by itself and strikes many repositories at once, so it is told late and once.
    OUTAGE = auto()

    # A pull request.
    #: It is its reviewer's turn, and they can see to whatever else is left.
    AWAITS_REVIEW = auto()

    # An attempt that needs attention.
    #: It counts towards the failures in a row that pause a lane.
    STRIKE = auto()
    #: The session shows no pull request, so one that is linked to the issue may be its work.
    EMPTY_HANDED = auto()
    #: It is not told as a failure: a person did it, or it is told as a question or as the lane's incident.
    NO_FAILURE = auto()
    #: The agent waits for an answer.
    ASKS = auto()
    #: Leaving a lane is no reason to start it again.
    STOPPED_BY_PERSON = auto()
    #: No session is behind it.
    NEVER_STARTED = auto()


class Reason(StrEnum):
    """Each row is a code and its traits."""

    traits: tuple[Trait, ...]

    def __new__(cls, code: str, *traits: Trait) -> "Reason":
        reason = str.__new__(cls, code)
        reason._value_, reason.traits = code, traits
        return reason

    # The issue's own standing.
    QUEUED = "queued"
    NOT_QUEUED = "not_queued", Trait.PASSED_OVER
    ISSUE_CLOSED = "issue_closed"
    VETOED = "vetoed", Trait.HOLDS_BACK
    LEGACY_LABEL = "legacy_label", Trait.HOLDS_BACK
    CLAIMED = "claimed", Trait.HOLDS_BACK
    BLOCKED = "blocked", Trait.HOLDS_BACK, Trait.RECHECKED
    HAS_PULL_REQUEST = "has_pull_request", Trait.HOLDS_BACK, Trait.RECHECKED
    ALREADY_MERGED = "already_merged", Trait.PASSED_OVER, Trait.VOIDS_APPROVAL
    NOT_ELIGIBLE = "not_eligible", Trait.PASSED_OVER
    LEFT_FOR_PEOPLE = "left_for_people", Trait.HOLDS_BACK
    DUPLICATE_ISSUE = "duplicate_issue", Trait.HOLDS_BACK
    DELAYED = "delayed", Trait.HOLDS_BACK, Trait.RECHECKED
    ASSIGNED = "assigned", Trait.HOLDS_BACK
    UNTRUSTED_AUTHOR = "untrusted_author", Trait.HOLDS_BACK
    UNTRUSTED_APPROVAL = "untrusted_approval", Trait.STUCK, Trait.REFUSES_APPROVAL
    NOT_AN_APPROVER = "not_an_approver", Trait.STUCK, Trait.REFUSES_APPROVAL, Trait.VOIDS_APPROVAL
    TEAM_UNREADABLE = "team_unreadable", Trait.STUCK, Trait.RECHECKED, Trait.VOIDS_APPROVAL
    EDITED_AFTER_APPROVAL = "edited_after_approval", Trait.STUCK, Trait.REFUSES_APPROVAL, Trait.VOIDS_APPROVAL
    MAKING_STEPS = "making_steps", Trait.HOLDS_BACK
    STEPS_NOT_MADE = "steps_not_made", Trait.STUCK, Trait.VOIDS_APPROVAL
    COOLING_DOWN = "cooling_down"
    CALL_FAILING = "call_failing"

    # A step, which is a sub-issue.
    AWAITS_STEP = "awaits_step", Trait.HOLDS_BACK, Trait.AWAITS_TURN
    AWAITS_CANARIES = "awaits_canaries", Trait.HOLDS_BACK, Trait.AWAITS_TURN
    AWAITS_PARENT = "awaits_parent", Trait.HOLDS_BACK, Trait.AWAITS_TURN
    BLOCKER_DROPPED = "blocker_dropped", Trait.HOLDS_BACK, Trait.AWAITS_TURN, Trait.NEEDS_PERSON
    BLOCKER_CIRCLE = "blocker_circle", Trait.HOLDS_BACK, Trait.AWAITS_TURN, Trait.NEEDS_PERSON
    ADDED_AFTER_APPROVAL = "added_after_approval", Trait.HOLDS_BACK, Trait.AWAITS_TURN, Trait.NEEDS_PERSON
    STEP_NOT_APPROVED = "step_not_approved", Trait.STUCK

    # A parent, which has sub-issues.
    PARENT_NOT_APPROVED = "parent_not_approved", Trait.PASSED_OVER
    PARENT_STOPPED = "parent_stopped", Trait.HOLDS_BACK
    STEPS_UNDER_WAY = "steps_under_way"
    STEPS_STUCK = "steps_stuck", Trait.STUCK
    STEPS_DONE = "steps_done"

    # Gates.
    PAUSED = "paused", Trait.RESUMABLE
    GITHUB_QUOTA = "github_quota"
    REPOSITORY_UNAVAILABLE = "repository_unavailable", Trait.POLLED, Trait.PROBLEM, Trait.OUTAGE
    NOT_SERVED = "not_served"
    OTHER_DISPATCHER = "other_dispatcher"
    OWN_FILE_INVALID = "own_file_invalid", Trait.INCIDENT
    POLICY_INVALID = "policy_invalid"
    CI_BUSY = "ci_busy", Trait.POLLED
    CI_UNREADABLE = "ci_unreadable", Trait.POLLED, Trait.PROBLEM, Trait.INCIDENT, Trait.OUTAGE
    REVIEW_FULL = "review_full"
    SWEEP_LIMIT = "sweep_limit"
    SCAN_INCOMPLETE = "scan_incomplete"
    LANE_FULL = "lane_full", Trait.SHARED
    LANE_RESTING = "lane_resting", Trait.SHARED, Trait.RESUMABLE, Trait.ROUTINE
    LANE_USAGE_LIMIT = "lane_usage_limit", Trait.RESUMABLE, Trait.ROUTINE
    LANE_UNREADABLE = "lane_unreadable", Trait.POLLED, Trait.PROBLEM, Trait.INCIDENT, Trait.OUTAGE, Trait.NO_FAILURE
    LANE_BAD_KEY = "lane_bad_key", Trait.RESUMABLE, Trait.ACCOUNT_FAULT
    LANE_NO_CREDIT = "lane_no_credit", Trait.RESUMABLE
    LANE_NOT_CONNECTED = "lane_not_connected", Trait.RESUMABLE
    WORKFLOW_OUTDATED = "workflow_outdated", Trait.RESUMABLE
    LANE_REFUSING = "lane_refusing", Trait.SHARED, Trait.RESUMABLE, Trait.ACCOUNT_FAULT
    LANE_FAILING = "lane_failing", Trait.RESUMABLE
    LANE_RETIRED = "lane_retired", Trait.PROBLEM, Trait.NO_FAILURE
    DAILY_LIMIT = "daily_limit", Trait.SHARED
    DAILY_ROUND_LIMIT = "daily_round_limit"
    SPEND_LIMIT = "spend_limit", Trait.SHARED
    SPEND_UNKNOWN = "spend_unknown", Trait.SHARED, Trait.PROBLEM, Trait.INCIDENT, Trait.OUTAGE
    MONTHLY_SPEND_LIMIT = "monthly_spend_limit", Trait.SHARED
    REPOSITORY_DAILY_LIMIT = "repository_daily_limit"
    REPOSITORY_SPEND_LIMIT = "repository_spend_limit"
    LANE_NOT_ALLOWED = "lane_not_allowed", Trait.HOLDS_BACK, Trait.VOIDS_APPROVAL
    WAITING_FOR_RUN = "waiting_for_run"
    WAITING_TURN = "waiting_turn", Trait.SHARED

    # An attempt under way.
    STARTING = "starting"
    STARTED = "started"
    ADOPTED = "adopted"
    IMPORTED = "imported"
    RESUMED = "resumed"
    USAGE_LIMIT = "usage_limit"
    CREATE_UNCONFIRMED = "create_unconfirmed"
    IN_REVIEW = "in_review"
    COMPLETED = "completed"

    # What a pull request in review waits for.
    CHECKS_RUNNING = "checks_running"
    CHECKS_NEED_APPROVAL = "checks_need_approval"
    CHECKS_FAILING = "checks_failing"
    CHECKS_NOT_RUN = "checks_not_run"
    REVISING = "revising"
    CHANGES_REQUESTED = "changes_requested"
    CONFLICTED = "conflicted"
    PROOF_FAILS = "proof_fails"
    UNSIGNED_COMMITS = "unsigned_commits"
    PARTLY_SEEN = "partly_seen", Trait.AWAITS_REVIEW
    DRAFT = "draft", Trait.AWAITS_REVIEW
    BEHIND_BASE = "behind_base", Trait.AWAITS_REVIEW
    READY_FOR_REVIEW = "ready_for_review", Trait.AWAITS_REVIEW
    READY_TO_MERGE = "ready_to_merge", Trait.AWAITS_REVIEW
    IN_MERGE_QUEUE = "in_merge_queue"
    MERGE_QUEUE_DROPPED = "merge_queue_dropped"
    ROUND_FAILED = "round_failed"
    NEEDS_CLOSE_REVIEW = "needs_close_review"

    # An attempt that was rolled back.
    BACKPRESSURE = "backpressure"
    CREATE_REFUSED = "create_refused"
    NEVER_SENT = "never_sent"

    # An attempt in quarantine.
    SESSION_FAILED = "session_failed", Trait.STRIKE
    SESSION_PAUSED = "session_paused"
    SESSION_STATE_UNUSABLE = "session_state_unusable"
    SESSION_MISSING = "session_missing", Trait.STRIKE, Trait.EMPTY_HANDED
    SESSION_STALLED = "session_stalled", Trait.STRIKE, Trait.EMPTY_HANDED
    AWAITING_PLAN_APPROVAL = "awaiting_plan_approval", Trait.NO_FAILURE, Trait.ASKS
    AWAITING_REPLY = "awaiting_reply", Trait.NO_FAILURE, Trait.ASKS
    DECLINED = "declined"
    FINDING = "finding"
    PLAN_UNREADABLE = "plan_unreadable"
    UNASKED_PULL_REQUEST = "unasked_pull_request"
    CANNOT_PLAN = "cannot_plan", Trait.NEVER_STARTED
    NO_PULL_REQUEST = "no_pull_request", Trait.STRIKE, Trait.EMPTY_HANDED
    NOT_PUBLISHED = "not_published", Trait.STRIKE
    PULL_REQUEST_CLOSED = "pull_request_closed"
    REFUSED_REPEATEDLY = "refused_repeatedly"
    PROMPT_TOO_LONG = "prompt_too_long", Trait.NEVER_STARTED
    DUPLICATE_SESSION = "duplicate_session"
    TRANSFERRED = "transferred"
    REOPENED = "reopened", Trait.STOPPED_BY_PERSON
    CANCELLED = "cancelled", Trait.NO_FAILURE, Trait.STOPPED_BY_PERSON
    FLAGGED = "flagged", Trait.NO_FAILURE, Trait.NEVER_STARTED

    # The dispatcher itself.
    CREDENTIALS_REFUSED = "credentials_refused"
    DISPATCHER_STOPPED = "dispatcher_stopped", Trait.OUTAGE
    RECONCILE_STOPPED = "reconcile_stopped", Trait.OUTAGE
    SWEEP_FAILING = "sweep_failing", Trait.OUTAGE
    NOTIFICATION_FAILING = "notification_failing"
    WORKFLOW_UNSAFE = "workflow_unsafe"

    # The store.
    STORE_UNAVAILABLE = "store_unavailable"
    RECORD_UNREADABLE = "record_unreadable"

    @classmethod
    def _missing_(cls, value: object) -> "Reason | None":
        """A later release's code is kept and shown, and equals none of ours."""
        if not isinstance(value, str) or not value:
            return None
        unknown = str.__new__(cls, value)
        unknown._name_ = unknown._value_ = value
        unknown.traits = ()
        return unknown

    def has(self, trait: Trait) -> bool:
        return trait in self.traits

    @classmethod
    def having(cls, trait: Trait) -> tuple["Reason", ...]:
        return tuple(reason for reason in cls if reason.has(trait))


@dataclass(frozen=True)
class Condition:
    """A code for programs and a sentence for people, made together by the decision that they explain."""

    reason: Reason
    message: str
    #: When it ends by itself, if that is known.
    until: datetime | None = None


def clock_time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"

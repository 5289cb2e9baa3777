"""The closed set of reasons. docs/reasons.md says what to do about each."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Reason(StrEnum):
    # The issue's own standing.
    QUEUED = "queued"
    NOT_QUEUED = "not_queued"
    ISSUE_CLOSED = "issue_closed"
    VETOED = "vetoed"
    LEGACY_LABEL = "legacy_label"
    BLOCKED = "blocked"
    HAS_PULL_REQUEST = "has_pull_request"
    ALREADY_MERGED = "already_merged"
    NOT_ELIGIBLE = "not_eligible"
    LEFT_FOR_PEOPLE = "left_for_people"
    DUPLICATE_ISSUE = "duplicate_issue"
    DELAYED = "delayed"
    ASSIGNED = "assigned"
    UNTRUSTED_AUTHOR = "untrusted_author"
    UNTRUSTED_APPROVAL = "untrusted_approval"
    NOT_AN_APPROVER = "not_an_approver"
    TEAM_UNREADABLE = "team_unreadable"
    EDITED_AFTER_APPROVAL = "edited_after_approval"
    COOLING_DOWN = "cooling_down"
    CALL_FAILING = "call_failing"

    # Gates.
    PAUSED = "paused"
    GITHUB_QUOTA = "github_quota"
    REPOSITORY_UNAVAILABLE = "repository_unavailable"
    NOT_SERVED = "not_served"
    OWN_FILE_INVALID = "own_file_invalid"
    POLICY_INVALID = "policy_invalid"
    CI_BUSY = "ci_busy"
    CI_UNREADABLE = "ci_unreadable"
    REVIEW_FULL = "review_full"
    SWEEP_LIMIT = "sweep_limit"
    SCAN_INCOMPLETE = "scan_incomplete"
    LANE_FULL = "lane_full"
    LANE_RESTING = "lane_resting"
    LANE_USAGE_LIMIT = "lane_usage_limit"
    LANE_UNREADABLE = "lane_unreadable"
    LANE_BAD_KEY = "lane_bad_key"
    LANE_NO_CREDIT = "lane_no_credit"
    LANE_NOT_CONNECTED = "lane_not_connected"
    WORKFLOW_OUTDATED = "workflow_outdated"
    LANE_REFUSING = "lane_refusing"
    LANE_FAILING = "lane_failing"
    LANE_RETIRED = "lane_retired"
    DAILY_LIMIT = "daily_limit"
    SPEND_LIMIT = "spend_limit"
    SPEND_UNKNOWN = "spend_unknown"
    MONTHLY_SPEND_LIMIT = "monthly_spend_limit"
    REPOSITORY_DAILY_LIMIT = "repository_daily_limit"
    REPOSITORY_SPEND_LIMIT = "repository_spend_limit"
    LANE_NOT_ALLOWED = "lane_not_allowed"
    WAITING_TURN = "waiting_turn"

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
    REVISING = "revising"
    CHANGES_REQUESTED = "changes_requested"
    CONFLICTED = "conflicted"
    PROOF_FAILS = "proof_fails"
    READY_FOR_REVIEW = "ready_for_review"
    NEEDS_CLOSE_REVIEW = "needs_close_review"

    # An attempt that was rolled back.
    BACKPRESSURE = "backpressure"
    CREATE_REFUSED = "create_refused"
    NEVER_SENT = "never_sent"

    # An attempt in quarantine.
    SESSION_FAILED = "session_failed"
    SESSION_PAUSED = "session_paused"
    SESSION_STATE_UNUSABLE = "session_state_unusable"
    SESSION_MISSING = "session_missing"
    SESSION_STALLED = "session_stalled"
    AWAITING_PLAN_APPROVAL = "awaiting_plan_approval"
    AWAITING_REPLY = "awaiting_reply"
    DECLINED = "declined"
    NO_PULL_REQUEST = "no_pull_request"
    NOT_PUBLISHED = "not_published"
    PULL_REQUEST_CLOSED = "pull_request_closed"
    REFUSED_REPEATEDLY = "refused_repeatedly"
    PROMPT_TOO_LONG = "prompt_too_long"
    DUPLICATE_SESSION = "duplicate_session"
    TRANSFERRED = "transferred"
    REOPENED = "reopened"
    CANCELLED = "cancelled"
    FLAGGED = "flagged"

    # The dispatcher itself.
    CREDENTIALS_REFUSED = "credentials_refused"
    DISPATCHER_STOPPED = "dispatcher_stopped"
    SWEEP_FAILING = "sweep_failing"
    NOTIFICATION_FAILING = "notification_failing"
    WORKFLOW_UNSAFE = "workflow_unsafe"

    # The store.
    RECORD_UNREADABLE = "record_unreadable"

    @classmethod
    def _missing_(cls, value: object) -> "Reason | None":
        """A later release's code is kept and shown, and equals none of ours."""
        if not isinstance(value, str) or not value:
            return None
        unknown = str.__new__(cls, value)
        unknown._name_ = unknown._value_ = value
        return unknown


@dataclass(frozen=True)
class Condition:
    """A code for programs and a sentence for people, made together by the decision that they explain."""

    reason: Reason
    message: str
    #: When it ends by itself, if that is known.
    until: datetime | None = None


def clock_time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"

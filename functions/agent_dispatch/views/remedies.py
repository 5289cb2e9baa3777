"""What would open a closed gate, where the gate's own sentence does not say."""

from agent_dispatch.core.reasons import Reason

_DOCTOR = "`agent-dispatch doctor` checks the connection."
_MONTHLY = "next month, or when work in flight ends below its estimate, or when"

REMEDIES = {
    Reason.CREDENTIALS_REFUSED: (
        "Do that where the dispatcher runs, and restart `serve` if a variable changes. "
        f"Nothing starts or is followed until then. {_DOCTOR}"
    ),
    Reason.STORE_UNAVAILABLE: "Nothing starts or is followed until it can be written. Work then goes on by itself.",
    Reason.RECONCILE_STOPPED: "Schedule `agent-dispatch reconcile` beside `sweep`, or run `agent-dispatch serve`.",
    Reason.DISPATCHER_STOPPED: "Run `agent-dispatch serve`. If it is running or deployed, check its log and schedule.",
    Reason.SWEEP_FAILING: "The dispatcher's log has the details. Each scheduled sweep tries again.",
    Reason.NOTIFICATION_FAILING: "It is tried again for a day. `agent-dispatch doctor --notify` sends a test.",
    Reason.GITHUB_QUOTA: "Work goes on by itself when the limit resets.",
    Reason.CALL_FAILING: "It is tried again, less and less often. Unlock the issue, or mend what the message names.",
    Reason.REPOSITORY_UNAVAILABLE: (
        "If GitHub is down or out of reach, work goes on by itself once it is back. "
        f"If the repository is misspelt, archived or gone, change the policy. {_DOCTOR}"
    ),
    Reason.NOT_SERVED: "To follow them again, name it in the policy or with `--repo`.",
    Reason.OWN_FILE_INVALID: "Correct the file on the default branch. Work then goes on by itself.",
    Reason.POLICY_INVALID: "Correct the file; `agent-dispatch check` validates it. `serve` then takes it up by itself.",
    Reason.CI_BUSY: "It can start once CI has worked off its runs, or `ci_backpressure` is raised.",
    Reason.CI_UNREADABLE: f"It can start once CI's runs can be read. {_DOCTOR}",
    Reason.REVIEW_FULL: "Finish or close an issue that holds a slot, or raise `max_in_flight`.",
    Reason.SWEEP_LIMIT: "Wait for the next sweep, or raise `max_dispatch_per_sweep`.",
    Reason.SCAN_INCOMPLETE: "Wait for the next sweep, or raise `session_scan_max_pages`.",
    Reason.LANE_FULL: "It can start when a session on the lane ends, or `max_concurrent_tasks` is raised.",
    Reason.LANE_RESTING: "It can start when the lane's rest is over.",
    Reason.LANE_USAGE_LIMIT: "It goes on by itself then. `agent-dispatch resume` ends the lane's rest sooner.",
    Reason.LANE_UNREADABLE: f"It can start once the lane answers again. {_DOCTOR}",
    Reason.LANE_BAD_KEY: f"Give the lane a key that works. {_DOCTOR}",
    Reason.LANE_NOT_CONNECTED: f"Connect the lane to the repository. {_DOCTOR}",
    Reason.LANE_REFUSING: "Find out from the provider why it refuses, then run `agent-dispatch resume`.",
    Reason.LANE_FAILING: "The lane's last sessions show the cause.",
    Reason.WORKFLOW_OUTDATED: "It is tried again every `probe_minutes`, or at once after `agent-dispatch resume`.",
    Reason.DAILY_ROUND_LIMIT: "It is sent when an earlier round is 24 hours old, or `max_daily_rounds` is raised.",
    Reason.DAILY_LIMIT: "It can start when an earlier start is 24 hours old, or `max_daily_tasks` is raised.",
    Reason.SPEND_LIMIT: "It can start when an earlier attempt is 24 hours old, or `max_daily_spend` is raised.",
    Reason.SPEND_UNKNOWN: "It can start when those attempts are 24 hours old.",
    Reason.MONTHLY_SPEND_LIMIT: f"It can start {_MONTHLY} the lane's `max_monthly_spend` is raised.",
    Reason.REPOSITORY_SPEND_LIMIT: f"It can start {_MONTHLY} the repository's `max_monthly_spend` is raised.",
    Reason.REPOSITORY_DAILY_LIMIT: (
        "It can start when an earlier start is 24 hours old, or the repository's `max_daily_tasks` is raised."
    ),
    Reason.LANE_NOT_ALLOWED: "The dispatcher's operator can add the lane to `allowed_lanes`.",
    Reason.RECORD_UNREADABLE: "What it governs starts nothing until then, and it is never overwritten.",
    Reason.WAITING_TURN: "It can start when those repositories have had their turn.",
}

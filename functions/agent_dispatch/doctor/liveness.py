"""The check of what the deployed dispatcher, with its own credentials, last recorded."""

from datetime import datetime

from agent_dispatch.core.monitoring.record import Heartbeat
from agent_dispatch.core.reasons import Reason, clock_time
from agent_dispatch.doctor.findings import Check
from agent_dispatch.views import words
from agent_dispatch.views.liveness import faults
from agent_dispatch.views.remedies import REMEDIES

_AFTER_MENDING = "Mend that where the dispatcher runs. This clears with its next good sweep."


def check_sweeps(check: Check, beat: Heartbeat, now: datetime) -> None:
    found = list(faults(beat, now))
    if beat.swept_at is None:
        check.cannot_verify("No sweep has finished on this store yet. `agent-dispatch serve` makes one at once.")
    else:
        last = f"The last good sweep was at {clock_time(beat.swept_at)}, {words.age(beat.swept_at, now)} ago."
        check.warn(last) if found else check.ok(last)
    for subject, why in found:
        if why.reason is Reason.RECONCILE_STOPPED:
            check.fail(why.message, REMEDIES[why.reason])
        elif why.reason is not Reason.DISPATCHER_STOPPED:
            check.fail(f"A run of {subject} failed. {why.message}", _AFTER_MENDING)
        elif beat.stopped_at:  # On purpose, and perhaps in order to run this.
            check.warn(why.message, "Run `agent-dispatch serve` again.")
        else:
            check.fail(why.message, REMEDIES[why.reason])

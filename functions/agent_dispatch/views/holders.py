"""What fills a lane's sessions or a repository's review slots."""

from dataclasses import dataclass
from datetime import timedelta

from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.core.admission import gates
from agent_dispatch.core.lane.record import SessionRecord
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.store import queries
from agent_dispatch.store.tables import ISSUES, SESSIONS
from agent_dispatch.views.issues import issue_url


@dataclass(frozen=True)
class Holder:
    #: `OWNER/REPO#N`, or the session's id where it belongs to no issue.
    name: str
    url: str | None
    doing: str | None = None

    def __str__(self) -> str:
        return f"{self.name} ({self.doing})" if self.doing else self.name


def of_lane(runtime: Runtime, lane: LanePolicy) -> tuple[Holder, ...]:
    store, now, idle = runtime.store, runtime.clock.now(), lane.idle_session_minutes
    active_since = None if idle is None else now - timedelta(minutes=idle)
    live = SESSIONS.readable(store, queries.live_sessions(lane.account, active_since))
    listed = {session.attempt_id for session in live}
    starting = [
        Holder(f"{each.repository}#{each.number}", issue_url(runtime, each.repository, each.number), "starting")
        for each in ISSUES.readable(store, queries.lane_holds(lane.account))
        if each.attempt and each.attempt.id not in listed and gates.still_holds(each.attempt, now)
    ]
    return (*(_session(runtime, each) for each in sorted(live, key=lambda each: each.created_at)), *starting)


def _session(runtime: Runtime, session: SessionRecord) -> Holder:
    if not (session.subject and session.issue_number):
        return Holder(f"session {session.id}", session.url, "not started by the dispatcher")
    url = issue_url(runtime, session.subject.rpartition("#")[0], session.issue_number)
    return Holder(session.subject, url)


def of_review(runtime: Runtime, repository: RepositoryRecord) -> tuple[Holder, ...]:
    records = ISSUES.readable(runtime.store, queries.review_holds(repository.id))
    return tuple(
        Holder(
            f"{repository.name}#{each.number}",
            issue_url(runtime, repository.name, each.number),
            each.attempt.state.shown.replace("_", " ")
            if each.attempt and not each.held_by_label
            else "held by its label",
        )
        for each in sorted(records, key=lambda each: each.number)
    )

"""Valid values for the tests of pure rules. A test names only the fact that it changes.

The defaults tell one story: a stranger's issue was approved, and its session has worked on lane jules for ten minutes.
"""

from dataclasses import fields, replace
from datetime import UTC, datetime, timedelta

from agent_dispatch.base.shipped import CONFIG
from agent_dispatch.core.attempt.record import Attempt, AttemptState, LaneRef
from agent_dispatch.core.issue.decide import Observation
from agent_dispatch.core.issue.observed import (
    Actor,
    Comment,
    Edit,
    Issue,
    LabelEvent,
    Labels,
    LinkedPull,
    PullRequest,
    Rights,
)
from agent_dispatch.core.issue.record import Backoff, Command, IssueRecord, Message, PendingCreate, PublishedState
from agent_dispatch.core.lane.record import SessionRecord
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.policy.dispatch import LanePolicy, Policy
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.core.routing.policy import RoutingPolicy
from agent_dispatch.core.session.observed import Capabilities, Session, SessionState
from agent_dispatch.core.session.on_other_sessions import OtherObservation
from agent_dispatch.core.session.on_session import SessionObservation
from agent_dispatch.core.session.record import SessionPhase, SessionRef, SessionTracking
from agent_dispatch.core.spend.record import EntryState, SpendEntry

NOW = datetime(2026, 10, 1, 12, tzinfo=UTC)
JULES, CURSOR = LaneRef(name="jules", provider="jules"), LaneRef(name="cursor", provider="cursor")
PULL, SESSION_PAGE = "https://github.test/acme/app/pull/9", "https://agent.test/s1"
RIGHTS = {"maintainer": Rights.WRITE, "triager": Rights.TRIAGE, "stranger": Rights.NONE}
ROUTING = RoutingPolicy.model_validate_json((CONFIG / "routing.json").read_bytes())

#: Each state of an attempt, and its usual reason.
PHASES = {
    "reserved": ("reserved", "starting"),
    "starting": ("starting", "starting"),
    "running": ("running", "started"),
    "in_review": ("in_review", "in_review"),
    "needs_attention": ("needs_attention", "session_failed"),
    "held": ("held", "cancelled"),
    "rejected": ("rejected", "create_refused"),
    "done": ("done", "completed"),
}


def ago(**duration):
    return NOW - timedelta(**duration)


def later(**duration):
    return NOW + timedelta(**duration)


def why(reason, message="Because.", until=None):
    return Condition(reason=Reason(reason), message=message, until=until)


def lane(name="jules", **facts):
    return LanePolicy(**{"name": name, "provider": name} | facts)


def policy(**facts):
    defaults = {
        "queue_label": "ready",
        "automatic_queue_label": "eligible",
        "dispatch_label": "dispatched",
        "attention_label": "attention",
        "completion_label": "completed",
        "blocked_labels": ("veto", "attention", "completed"),
        "legacy_dispatch_labels": ("legacy",),
        "routing_labels": False,
        "lanes": (lane("jules"), lane("cursor")),
    }
    return Policy(**defaults | facts)


def repository(**facts):
    first_run = {"first_seen_at": ago(days=7), "commands_since": ago(days=7)}
    defaults = RepositoryRecord(id=1, name="acme/app", served_as="acme/app", default_branch="main", **first_run)
    return having(defaults, **facts)


def actor(name):
    return Actor(login=name.removesuffix("[bot]"), bot=name.endswith("[bot]"))


def added(label, by="maintainer", at=NOW - timedelta(minutes=20), id="e1"):
    return LabelEvent(id=id, label=label, added=True, actor=actor(by), at=at)


def removed(label, by="maintainer", at=NOW - timedelta(minutes=1), id="e2"):
    return LabelEvent(id=id, label=label, added=False, actor=actor(by), at=at)


def edit(by="stranger", at=NOW - timedelta(minutes=15), part="body"):
    return Edit(part=part, actor=actor(by), at=at)


def comment(body, by="maintainer", id=1, at=NOW - timedelta(minutes=1), edited=False):
    return Comment(id=id, body=body, author=actor(by), at=at, edited=edited, ours=False)


def issue(labels=("ready",), **facts):
    """A maintainer added each of its labels, unless `label_events` says otherwise."""
    defaults = Issue(
        number=7,
        title="Fix typo in README.md",
        body="The install section says 'pakage' instead of 'package'.",
        open=True,
        labels=Labels(labels),
        created_at=ago(hours=1),
        updated_at=ago(minutes=20),
        assigned=False,
        open_blockers=0,
        comment_count=0,
        author=actor("stranger"),
        association="NONE",
        linked_pulls=(),
        label_events=tuple(map(added, labels)),
        edits=(),
        edits_known_from=None,
        comments=(),
        read_at=NOW,
        rights=RIGHTS,
    )
    return replace(defaults, **facts)


def pull(state="open", url=PULL, **facts):
    return PullRequest(url=url, state=state, **facts)


def _is_alive(state):
    return state not in ("COMPLETED", "FAILED")


def session(state="IN_PROGRESS", **facts):
    """As its lane shows it."""
    defaults = Session(
        id="s1", state=SessionState(state), alive=_is_alive(state), url=SESSION_PAGE, created_at=ago(minutes=10)
    )
    return replace(defaults, **facts)


def session_ref(state="IN_PROGRESS", **facts):
    """As its attempt remembers it."""
    return replace(SessionRef(id="s1", url=SESSION_PAGE, state=SessionState(state)), **facts)


def session_record(id="s1", lane=JULES, **facts):
    """As the snapshot keeps it."""
    defaults = SessionRecord(
        account=lane.account,
        lane=lane,
        id=id,
        state=SessionState.IN_PROGRESS,
        live=True,
        created_at=ago(minutes=10),
        active_at=ago(minutes=10),
        url=f"https://agent.test/{id}",
        subject="acme/app#7",
        attempt_id="a1",
    )
    return replace(defaults, **facts)


_PARTS = ("tracking", "report", "grounds", "follow_up", "followed_pull")
_PARTS += ("rivals", "next_start", "sessions", "inbox", "scope", "admission", "service")


def _names(value):
    return {field.name for field in fields(value)}


def _part_with(value, name):
    """The name of the part that has this field, or None if the value has it itself."""
    if name in _names(value):
        return None
    return next((part for part in _PARTS if part in _names(value) and name in _names(getattr(value, part))), None)


def having(value, **facts):
    """As `replace`, but a fact may be a field of one of the value's parts."""
    by_part = {None: {}}
    for name, fact in facts.items():
        by_part.setdefault(_part_with(value, name), {})[name] = fact
    value = replace(value, **by_part.pop(None))
    return replace(value, **{part: replace(getattr(value, part), **changes) for part, changes in by_part.items()})


def _usual_phase(session):
    if session is None:
        return "sought"
    return "working" if _is_alive(session.state) else "ended"


def attempt(phase="running", reason=None, session_phase=None, **facts):
    state, usual_reason = PHASES[phase]
    sessions = {"reserved": None, "starting": None, "rejected": None, "running": session_ref()}
    began_at = ago(minutes=1 if phase == "reserved" else 10)
    session = facts.pop("session", sessions.get(phase, session_ref("COMPLETED")))
    defaults = Attempt(
        id="a1",
        state=AttemptState(state),
        why=why(reason or usual_reason),
        began_at=began_at,
        lane=JULES,
        started_at=began_at,
        tracking=SessionTracking(SessionPhase(session_phase or _usual_phase(session)), session),
        pull_requests=(pull(),) if phase == "in_review" else (),
    )
    return having(defaults, **facts)


def record(attempt=None, **facts):
    return having(IssueRecord(repository_id=1, repository="acme/app", number=7, attempt=attempt), **facts)


def entry(round=None, state="ended", **facts):
    """In the ledger: for the start of `attempt()`, or for one of its rounds."""
    began_at = facts.pop("began_at", ago(minutes=4 if round else 10))
    return replace(SpendEntry("a1", round, JULES, began_at, began_at, EntryState(state), session_id="s1"), **facts)


def view(**facts):
    return PublishedState(**facts)


def search(**facts):
    """For the session of a create whose outcome is unknown."""
    return replace(PendingCreate(lane=JULES, attempt_id="a1", sent_at=ago(minutes=10), until=later(days=1)), **facts)


def command(verb, **facts):
    return replace(Command(verb=verb, by="maintainer", at=NOW), **facts)


def message(kind="reply", **facts):
    return replace(Message(kind=kind, text="Go on.", at=NOW, by="maintainer"), **facts)


def backoff(**facts):
    return replace(Backoff(digest="d", failures=1, until=later(seconds=1), parked=False, message="No."), **facts)


def linked(state="open", url=PULL, **facts):
    """A pull request that says that it closes the issue."""
    return LinkedPull(url=url, state=state, **facts)


def seen(state="IN_PROGRESS", *, able=True, problem=None, result=None, pulls=(), others=(), **facts):
    """A read of the attempt's session, which has these facts, on a lane that is able to do everything or nothing."""
    return SessionObservation(
        session=session(state, **facts) if state else None,
        result=result,
        pull_requests=tuple(pulls),
        problem=problem,
        capabilities=Capabilities(cancel=able, message=able, plan_approval=able, progress=able),
        others=tuple(others),
    )


def other(state="IN_PROGRESS", live=True, **facts):
    """A read of a session that is not the attempt's own."""
    stored = session_record("s2", live=live, repository="acme/old")
    return replace(OtherObservation(stored=stored, session=state and session(state, id="s2"), can_cancel=True), **facts)


def observation(issue, **facts):
    defaults = Observation(
        repository=repository(), routing=ROUTING, fingerprint="f", issue=issue, at=NOW, spare_id="new"
    )
    return replace(defaults, **facts)


def state(record):
    """The attempt's state as it is shown, and the reason's code."""
    return (
        (record.attempt.state.shown, record.attempt.why.reason)
        if record.attempt
        else ("waiting", record.standing.reason)
    )


def facts_of(value, expected):
    """Those fields of a value or its parts that `expected` names, to compare with it."""
    parts = {name: _part_with(value, name) for name in expected}
    return {name: getattr(getattr(value, part) if part else value, name) for name, part in parts.items()}

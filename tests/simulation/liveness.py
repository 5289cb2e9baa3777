"""What must hold once the faults have stopped: every issue is started, flagged, or waiting for a true reason."""

from agent_dispatch.core.attempt.record import IN_FLIGHT
from agent_dispatch.core.issue.eligibility import lanes_for
from agent_dispatch.core.model.repository_record import gate_of
from agent_dispatch.core.render import comment
from agent_dispatch.store.tables import ISSUES, REPOSITORIES, SPEND
from tests.simulation.budgets import may_close
from tests.simulation.people import ATTN, DISP, DONE, READY, RISKY, VETO, attempt_of, status_comments
from tests.simulation.safety import DAY, admissible_at, require
from tests.simulation.threads import check_answered_once
from tests.simulation.troubles import MOST_LABELS


def may_take_a_day(sim, issue):
    """A resting issue is read only by the daily pass, and a write that is refused for good waits up to a day."""
    woken = any(session in sim.people.woken for session in sim.people.sessions(issue))
    unlisted = issue.gone and ATTN in issue.labels  # No listing shows a transfer whose webhook was lost.
    family = [issue.parent, *issue.parent.sub_issues] if issue.parent else [issue]
    return woken or unlisted or any(each in sim.troubles.ever or each.repo in sim.troubles.ever for each in family)


def check_converged(sim, issues):
    for issue in issues:
        record = ISSUES.get(sim.store, issue.repo.id, issue.number)
        if record is None:
            idle = not _is_open(issue) or not _is_due(sim, issue)
            require(idle and not sim.people.sessions(issue), "an issue was lost", issue)
            continue
        _nothing_leaks(sim, issue, record)
        if _is_open(issue):
            _view_matches(sim, issue, record)
            _attempt_is_true(sim, issue, record) if record.current_attempt else _wait_is_true(sim, issue, record)
            _twins_are_flagged(sim, issue, record)
            _woken_are_followed(sim, issue, record)
            sim.rounds.check_settled(issue, lambda session: _round_must_wait(sim, session))
    for session in sim.people.sessions():
        replies = getattr(session, "messages", [])
        require(len(set(map(str, replies))) == len(replies), "a reply was sent twice", session)
        for pull in session.pull_requests:
            check_answered_once(pull, sim.people.issue_of(pull))


def _is_open(issue):
    return issue.state == "open" and not issue.gone


def _is_due(sim, issue):
    if sim.step_rules.judges(issue):
        return not sim.step_rules.may_wait(issue)
    return admissible_at(issue, len(issue.history) - 1)


def _nothing_leaks(sim, issue, record):
    # No listing shows that an issue is gone, and an attempt that is done is not read again.
    settled = not record.current_attempt or (issue.gone and record.current_attempt.state == "done")
    require(record.open == _is_open(issue) or settled, "a close or reopening was missed", issue)
    require(not record.holds_lane and not record.request, "a hold or a command was left open", issue, record.why)
    require(not record.holds_review or (_is_open(issue) and DISP in issue.labels), "a review slot leaked", issue)
    known = {reference.rpartition("/")[2] for reference in record.sessions.known}
    lost = [session for session in sim.people.sessions(issue) if session.id not in known]
    require(not lost, "a session was never found", *lost)


def _view_matches(sim, issue, record):
    state = record.current_attempt.state.shown if record.current_attempt else None
    wanted = {DISP} if state in IN_FLIGHT else {"needs_attention": {ATTN}, "done": {DONE}}.get(state, set())
    require({DISP, ATTN, DONE} & set(issue.labels) == wanted, "the labels differ from the store", issue, state)
    shown = status_comments(issue)
    if shown or comment.is_wanted(record):
        require(
            shown == [comment.status_comment(record, sim.policy)], "the comment differs from the store", issue, shown
        )


def _attempt_is_true(sim, issue, record):
    attempt = record.current_attempt
    session = next((s for s in sim.people.sessions(issue) if attempt.session and s.id == attempt.session.id), None)
    pulls = [pull for pull in issue.repo.pull_requests if pull.url in [known.url for known in attempt.pull_requests]]
    require(not set(pulls) & set(sim.people.others_pulls), "someone's pull request is taken for the agent's", issue)
    if attempt.state == "running":
        require(session and session.alive, "it is shown as running with no live session", issue)
    elif attempt.state == "in_review":
        require(any(p.state == "open" for p in pulls or issue.closed_by), "nothing is in review", issue)
    else:
        require(attempt.state.shown in ("needs_attention", "done"), "a start was never settled", issue, attempt.state)


def _wait_is_true(sim, issue, record):
    reason, admissible = record.why.reason, admissible_at(issue, len(issue.history) - 1)
    if record.queue is None and sim.step_rules.judges(issue):
        require(reason != "making_steps", "a plan's sub-issues were never all made", issue)
        require(sim.step_rules.may_wait(issue), "a step never got its turn", issue, record.why)
        return
    if record.queue is None:
        true = {
            "vetoed": VETO in issue.labels,
            "has_pull_request": any(pull.state == "open" for pull in issue.closed_by),
            "already_merged": any(pull.merged for pull in issue.closed_by),
            "call_failing": len(issue.labels) >= MOST_LABELS,  # A transfer takes them along.
            "not_eligible": not admissible and RISKY in issue.body,
            "untrusted_author": not admissible and issue.history[0].by == "stranger",
            "untrusted_approval": not admissible and READY in issue.labels,
            "edited_after_approval": not admissible and len(issue.revisions) > 1,
        }
        require(true.get(reason), "it waits for an untrue reason", issue, record.why)
        return
    # No listing shows a link, so what it changes may be seen only by the read before a start.
    require(admissible or sim.step_rules.judges(issue), "it is queued without approval", issue)
    waits = REPOSITORIES.get(sim.store, issue.repo.id).admission.waits
    why = record.why if record.cooldown else gate_of(waits, record.queue, record.number)
    require(why, "it is queued, and no gate is closed", issue)
    if why.reason == "review_full":
        held = [other for other in issue.repo.issues.values() if _is_open(other) and _may_hold_review(sim, other)]
        require(len(held) >= sim.policy.max_in_flight, "the review gate is closed with slots free", issue)
    elif why.reason == "ci_busy":
        require(any(r.workflow.file == "ci.yml" for r in issue.repo.unfinished_runs.values()), "CI is not busy", issue)
    else:
        for lane in lanes_for(record.queue, sim.policy):
            cannot_plan = lane.provider == "copilot" and record.grounds.purpose == "plan"
            require(cannot_plan or _is_closed(sim, lane), f"lane {lane.name} is free while work waits", issue, why)


def _may_hold_review(sim, issue):
    """A label that was refused for good is tried again only after a day."""
    return DISP in issue.labels or (issue in sim.troubles.ever and bool(sim.people.sessions(issue)))


def _is_a_round(session):
    return "] round-" in session.text


def _round_must_wait(sim, session):
    lane = next(lane for lane in sim.policy.lanes if lane.provider == session.provider)
    busy = any(run.workflow.file == "ci.yml" for run in session.repo.unfinished_runs.values())
    return _is_closed(sim, lane, for_round=True) or (busy and sim.policy.ci_backpressure.enabled)


def _was_retried(sim, session):
    return bool(sim.people.asks[session.repo.issues[session.issue_number]])


def _is_closed(sim, lane, *, for_round=False):
    sessions = sim.sandbox.agents[lane.provider].sessions
    if may_close(sim, lane) or sum(session.alive for session in sessions) >= lane.max_concurrent_tasks:
        return True
    starts, rounds = _sent_today(sim, lane, sessions)
    if lane.max_daily_rounds is None:
        starts += rounds
    elif for_round:
        return rounds >= lane.max_daily_rounds
    return lane.max_daily_tasks is not None and starts >= lane.max_daily_tasks


def _sent_today(sim, lane, sessions):
    """How many starts, and how many rounds."""
    # A round, or an attempt that was left unconfirmed, counts towards the day, whether or not it made a session.
    entries = [x.entry for x in SPEND.scan(sim.store) if x.entry.started_at and x.entry.lane.name == lane.name]
    rounds = [entry.started_at for entry in entries if entry.round]
    starts = [entry.started_at for entry in entries if not entry.round and entry.session_id is None]
    starts += [each.created_at for each in sessions if each not in sim.people.strangers and not _is_a_round(each)]
    # So does a session that woke after a retry, and was adopted as a new attempt.
    starts += [at for each, (_, at) in sim.people.woken.items() if each in sessions and _was_retried(sim, each)]
    return (sum(sim.clock.now() - time < DAY for time in times) for times in (starts, rounds))


def _woken_are_followed(sim, issue, record):
    """As the attempt's own session, or as another that was flagged. An attempt that is done is not read again."""
    attempt = record.current_attempt
    if attempt and attempt.state == "done":
        return
    followed = [other.id for other in record.sessions.others] + (
        [attempt.session.id] if attempt and attempt.is_alive else []
    )
    for session in sim.people.sessions(issue):
        # While its pull request does not change, an attempt in review does not read its own sessions.
        own = attempt and attempt_of(session) == attempt.id and (attempt.state == "in_review" or attempt.follow_up.sent)
        if session.alive and session in sim.people.at_work and not own:
            require(session.id in followed, "a session that woke is not followed", issue, session)


def _twins_are_flagged(sim, issue, record):
    """Unless a person has dealt with the issue since."""
    twin = sim.safety.twins.get(issue)
    if twin is None or any(change.kind == "closed" for change in issue.history):
        return
    if record.why.reason != "cancelled" and not any(ask.serial > twin.serial for ask in sim.people.asks[issue]):
        require("duplicate_session" in status_comments(issue)[0], "a twin was not flagged", issue)

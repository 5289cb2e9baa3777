"""Reads all that a decision about an issue depends on: the issue, its sessions and its pull requests."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from agent_dispatch.base.errors import Busy, ConfigError, ServiceError
from agent_dispatch.controller import cautions, claim, repo_config
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.controller.events import provider_words
from agent_dispatch.controller.observe_costs import observe_costs
from agent_dispatch.controller.observe_pull import observe_pull_request
from agent_dispatch.controller.repositories import register, renamed
from agent_dispatch.core.attempt import on_start
from agent_dispatch.core.attempt.on_start import SessionSearch
from agent_dispatch.core.attempt.record import Attempt, AttemptState, LaneRef
from agent_dispatch.core.claim import issue_claims
from agent_dispatch.core.issue import approval, command_intake
from agent_dispatch.core.issue.decide import Observation, needs_sessions, take_in
from agent_dispatch.core.issue.next_start import Approval
from agent_dispatch.core.issue.observed import Actor, Issue, Origin, Rights
from agent_dispatch.core.issue.record import IssueRecord, Merge, PendingCreate
from agent_dispatch.core.lane.record import SessionRecord
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.model.result import ReportedProof
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.pull_request.observed import PullStatus
from agent_dispatch.core.session.marker import Marker
from agent_dispatch.core.session.on_other_sessions import OtherObservation
from agent_dispatch.core.session.on_session import SessionObservation
from agent_dispatch.core.spend.other_sessions import is_owed_a_look
from agent_dispatch.core.text.sanitize import visible_line
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.client import GitHubReader
from agent_dispatch.lanes.errors import NotConnected
from agent_dispatch.store import queries
from agent_dispatch.store.port import Store
from agent_dispatch.store.tables import ISSUES, REPOSITORIES, SESSIONS

#: Earlier sessions are left to the scans that have run since, and to the daily pass.
_REACH = timedelta(hours=2)
#: Of an issue's sessions that have ended, this many of the newest are read again at each sync that follows it.
_ENDED_REREAD = 3
#: With room for answers to review threads, which are then kept apart.
_LAST_WORDS = 100_000
#: A proof must leave room for the rest of a chat message.
_WEAKENED_KEPT, _PROOF_CHARACTERS = 5, 200


def observe(ctx: RepoContext, stored: IssueRecord, issue: Issue | None, *, follow: bool) -> Observation:
    """Asks the lanes with `follow`, and otherwise only if the issue calls for it."""
    routing = ctx.runtime.policies.routing
    seen = Observation(ctx.repository, routing, ctx.fingerprint, issue, ctx.now(), ctx.runtime.new_id())
    if issue:
        merged = _merged_meanwhile(ctx.github, ctx.repository.names, stored, issue)
        seen = replace(seen, merged_pull=merged, twins=_twins(ctx.store, ctx.policy, stored, issue))
    record = take_in(stored, seen, ctx.policy)
    if not follow and not needs_sessions(stored, record, issue, ctx.policy):
        return seen
    search = find_sessions(ctx, record)
    if issue and issue.transferred_from:
        search = _with_origins(ctx, issue, search)
    record = on_start.after_search(record, search, seen.spare_id, seen.at)
    session = observe_session(ctx, record, search)
    if issue and record.current_attempt:
        people = _deciding_a_round(ctx.policy, ctx.repository.commands_since, record, issue, session.pull)
        issue = with_rights(ctx, issue, people)
    costs = tuple(observe_costs(ctx, record, session.others))
    return replace(seen, issue=issue, search=search, session=session, costs=costs)


def _deciding_a_round(
    policy: Policy, commands_since: datetime, record: IssueRecord, issue: Issue, pull: PullStatus | None
) -> list[Actor]:
    """Who gave commands on the pull request, and who has edited the text that a round would carry."""
    assert record.current_attempt is not None
    asking = command_intake.unread_on_pull_request(record, pull, commands_since) if pull else []
    editors = approval.editors_since(issue, record.current_attempt.began_at)
    people = [who for who, _ in asking]
    may_get_a_round = pull or record.inbox.command or record.current_attempt.follow_up.waiting_instructions
    if editors and may_get_a_round:
        people += editors + approval.people_involved(issue, policy, record.next_start.approval)
    return people


def _twins(store: Store, policy: Policy, record: IssueRecord, issue: Issue) -> tuple[IssueRecord, ...]:
    if not policy.automatic_skip_duplicates or record.current_attempt or policy.queue_label in issue.labels:
        return ()
    return tuple(ISSUES.readable(store, queries.open_with_text(record.repository_id, issue.text_digest)))


def _merged_meanwhile(github: GitHubReader, names: tuple[str, ...], record: IssueRecord, issue: Issue) -> Merge | None:
    """A pull request that is merged without closing the issue may no longer be linked to it."""
    unlinked = set(record.rivals.awaited_pulls) - {pull.url for pull in issue.linked_pulls} if issue.open else ()
    pulls = (github.pull_request(url, names) for url in sorted(unlinked))
    return next((Merge(pull.url, issue.read_at) for pull in pulls if pull and pull.state == "merged"), None)


def _with_origins(ctx: RepoContext, issue: Issue, search: SessionSearch) -> SessionSearch:
    """The records are read first, so that a start which is confirmed meanwhile is among the sessions."""
    unconfirmed = tuple(record for origin in issue.transferred_from for record in _unconfirmed_in(ctx, origin, issue))
    doubts = {
        record.repository: f"A start in {record.repository}, from which it was transferred, is not confirmed yet."
        for record in unconfirmed
        if record.awaits_session
    }
    return replace(
        search, left_behind=_left_behind(ctx, issue), unconfirmed_elsewhere=unconfirmed, doubts=search.doubts | doubts
    )


def _unconfirmed_in(ctx: RepoContext, origin: Origin, issue: Issue) -> list[IssueRecord]:
    """An issue keeps its time of opening through a transfer, and its old number then shows nothing."""
    there = GitHubReader(ctx.runtime.github, Repository(origin.name, origin.id))
    opened_with_it = ISSUES.find(ctx.store, queries.opened_together(origin.id, issue.created_at))
    in_doubt = (record for record in opened_with_it if record.may_have_unknown_session)
    return [record for record in in_doubt if there.read_issue(record.number).issue is None]


def _left_behind(ctx: RepoContext, issue: Issue) -> tuple[SessionRecord, ...]:
    """GitHub does not say which number it had. So any live session there whose issue is gone is taken for its own."""
    found = []
    for origin in issue.transferred_from:
        there = GitHubReader(ctx.runtime.github, Repository(origin.name, origin.id))
        for session in _live_sessions_in(ctx.store, ctx.policy, origin):
            if session.issue_number and there.read_issue(session.issue_number).issue is None:
                found.append(session)
    return tuple(found)


def _live_sessions_in(store: Store, policy: Policy, origin: Origin) -> list[SessionRecord]:
    """One that was found on an account's list, and not made by a confirmed create, is placed only by its marker."""
    known = REPOSITORIES.get(store, origin.id)
    prefixes = tuple(f"{name.lower()}#" for name in (origin.name, *(known.names if known else ())))
    accounts = dict.fromkeys(lane.account for lane in policy.lanes)
    live = (each for account in accounts for each in SESSIONS.find(store, queries.live_sessions(account)))
    marked = [each for each in live if each.repository_id is None and (each.subject or "").startswith(prefixes)]
    return SESSIONS.find(store, queries.live_sessions_in(origin.id)) + marked


def marked_sessions(ctx: RepoContext, number: int) -> list[SessionRecord]:
    """From the snapshot and this run's pages. A reused repository name can put another's marker on a session."""
    subjects = ctx.repository.subjects(number)
    listed = [record for scan in ctx.sessions.scans.values() for record in scan.marked if record.subject in subjects]
    stored = ctx.sessions.marked(subjects)
    found = _each_once(ctx, *(record for record in (*listed, *stored) if not ctx.is_retired(record.lane)))
    return [record for record in found if record.repository_id in (None, ctx.repository.id)]


def _each_once(ctx: RepoContext, *sessions: SessionRecord) -> list[SessionRecord]:
    """The last account of each session, however its id is spelt."""
    return list({(each.account, ctx.lane(each.lane).spellings(each.id)): each for each in sessions}.values())


def find_sessions(ctx: RepoContext, record: IssueRecord) -> SessionSearch:
    """Searches the lanes on which the issue may have a session that we do not know."""
    attempt = record.current_attempt
    searches: list[tuple[LaneRef, PendingCreate | None]] = [
        (search.lane, search) for search in record.sessions.searches
    ]
    if attempt and attempt.lane is None:
        searches += [(LaneRef.of(lane), None) for lane in ctx.policy.lanes]
    direct: list[SessionRecord] = []
    doubts: dict[str, str] = {}
    for ref, search in searches:
        if ctx.is_retired(ref):
            continue
        try:
            found, doubt = _search(ctx, ref, record.number, search)
        except (ServiceError, ConfigError) as error:
            found, doubt = [], str(error)
        direct += found
        doubts |= {ref.account: doubt} if doubt else {}
    return SessionSearch(_each_once(ctx, *direct, *marked_sessions(ctx, record.number)), doubts)


def _search(
    ctx: RepoContext, ref: LaneRef, number: int, search: PendingCreate | None
) -> tuple[list[SessionRecord], str | None]:
    lane = ctx.lane(ref)
    scan = ctx.sessions.scan(lane)
    found = []
    if search:
        marker = Marker(ctx.repository.name, number, search.attempt_id)
        found = [ctx.sessions.record_of(lane, replace(s, marker=marker)) for s in lane.find(ctx.address, marker)]
        ctx.sessions.reach_back(lane, scan, max(search.sent_at, ctx.now() - _REACH))
        ctx.sessions.identify(lane, scan, search.sent_at)
    if isinstance(scan.error, NotConnected) and (search is None or search.refused):
        return found, None  # There is no such list, so there is no session on it.
    if scan.error:
        return found, str(scan.error)
    if not scan.complete or scan.undecided:
        return found, f"The sessions of lane {ref.name} have not all been read yet."
    if search and search.bars_until and scan.began_at < search.bars_until:
        return found, f"Lane {ref.name} refused it too recently to rule out a session."
    return found, None


def observe_session(ctx: RepoContext, record: IssueRecord, search: SessionSearch) -> SessionObservation:
    """The attempt's own session and its pull requests, and the issue's other sessions."""
    attempt = record.current_attempt
    if attempt is None or attempt.state is AttemptState.RESERVED:
        return SessionObservation(others=() if attempt else _others(ctx, record, search))
    if attempt.lane is None or attempt.session is None:
        seen = SessionObservation(problem=next(iter(search.doubts.values()), None))
    else:
        seen = _with_result(ctx, record.number, attempt, _fetch(ctx, attempt.lane, attempt.session.id))
    others = _others(ctx, record, search)
    doubts = (*search.doubts.values(), *(other.problem for other in others if other.at_work))
    seen = replace(seen, others=others, doubt=next(filter(None, doubts), None))
    # Work that is in review or already flagged does not depend on its lane any more.
    if seen.problem and attempt.state in (AttemptState.STARTING, AttemptState.RUNNING):
        ctx.emit("error", seen.problem, issue=record.number, attempt=attempt.id)
    return observe_pull_request(ctx, attempt, seen)


def _fetch(ctx: RepoContext, ref: LaneRef, session_id: str, *, followed: bool = True) -> SessionObservation:
    if ctx.is_retired(ref):
        return SessionObservation()
    lane = ctx.lane(ref)
    seen = SessionObservation(lane=lane.policy, capabilities=lane.capabilities)
    try:
        session = ctx.sessions.fetch(lane, session_id, followed=followed)
    except (ServiceError, ConfigError) as error:
        return replace(seen, problem=str(error))
    return replace(seen, session=session and replace(session, note=provider_words(session.note, _LAST_WORDS)))


def _with_result(ctx: RepoContext, number: int, attempt: Attempt, seen: SessionObservation) -> SessionObservation:
    """A result that cannot be fetched now is asked for again at the next sync."""
    if attempt.lane is None or seen.session is None or seen.session.ending in (None, attempt.report.ending):
        return seen
    try:
        result = ctx.lane(attempt.lane).result(ctx.address, seen.session)
    except ServiceError as error:
        ctx.emit(
            "warning", f"The result of its session could not be read, and is asked for again. {error}", issue=number
        )
        return seen
    unproved = result.proof is None and result.outcome in (None, "changed")
    if unproved or cautions.is_noted(ctx.repository, attempt.lane):
        cautions.refresh(ctx, attempt.lane)
    proof = result.proof and _storable(result.proof)
    return replace(seen, result=replace(result, summary=provider_words(result.summary, _LAST_WORDS), proof=proof))


def _storable(proof: ReportedProof) -> ReportedProof:
    """Each sentence becomes one short line, without secrets."""

    def line(text: str) -> str:
        whole = " ".join(visible_line(provider_words(text) or "").split())
        return whole if len(whole) <= _PROOF_CHARACTERS else f"{whole[:_PROOF_CHARACTERS]}..."

    kept = tuple(map(line, proof.weakened[:_WEAKENED_KEPT]))
    summary = line(proof.summary or "") or None
    return replace(proof, summary=summary, weakened=kept, more_weakened=len(proof.weakened) - len(kept))


def _others(ctx: RepoContext, record: IssueRecord, search: SessionSearch) -> tuple[OtherObservation, ...]:
    own = record.attempt.session.id if record.attempt and record.attempt.session else None
    known = {other.id for other in record.sessions.others}
    earlier = sorted((each for each in search.marked if each.id != own), key=lambda s: s.created_at, reverse=True)
    observed = []
    for place, stored in enumerate((*earlier, *search.left_behind)):
        # This attempt's earlier sessions are left to the listings, but for when a round could go beside one.
        left_to_lists = record.attempt and stored.attempt_id == record.attempt.id and not record.attempt.follow_up.due
        rival = place < _ENDED_REREAD and not left_to_lists
        if stored.live or stored.id in known or rival or is_owed_a_look(stored, record):
            seen, left = _fetch(ctx, stored.lane, stored.id, followed=False), stored in search.left_behind
            observed.append(
                OtherObservation(stored, seen.session, seen.problem, seen.capabilities.cancel and not left, left)
            )
    return tuple(observed)


def is_up_for_admission(ctx: RepoContext, record: IssueRecord, issue: Issue) -> bool:
    attempt = record.current_attempt
    if attempt is None or attempt.state is AttemptState.RESERVED:  # A reservation may have expired.
        return True
    return bool(record.inbox.command or _asking(ctx, record, issue))


def read_issue(ctx: RepoContext, record: IssueRecord) -> Issue | None:
    issue = _read(ctx, record.number)
    may_be_admitted = issue and issue.open and is_up_for_admission(ctx, record, issue)
    if issue and may_be_admitted:
        issue = _with_whole_timeline(ctx, issue, _starts(ctx.repository, record, issue))
    if issue is None:
        return None
    involved = (
        approval.people_involved(issue, ctx.policy, *_starts(ctx.repository, record, issue)) if may_be_admitted else []
    )
    claiming = issue_claims.people_claiming(issue) if may_be_admitted else []
    return with_rights(ctx, issue, _asking(ctx, record, issue) + involved + claiming)


def _starts(repository: RepositoryRecord, record: IssueRecord, issue: Issue) -> list[Approval | None]:
    return [record.next_start.approval, *command_intake.unread_starts(record, issue, repository.commands_since)]


def with_rights(ctx: RepoContext, issue: Issue, people: Iterable[Actor]) -> Issue:
    rights = {who: ctx.rights_of(who) for who in people if not who.bot}
    outsiders = {who.login: why for who in rights if rights[who] >= Rights.TRIAGE and (why := ctx.objection_to(who))}
    known = {**issue.rights, **{who.login: each for who, each in rights.items()}}
    return replace(issue, rights=known, outsiders={**issue.outsiders, **outsiders})


def _read(ctx: RepoContext, number: int) -> Issue | None:
    found = ctx.github.read_issue(number)
    if found.repository_id != ctx.repository.id:
        register(ctx.runtime, ctx.served_as)
        raise Busy(f"{ctx.repository.name} now names another repository; the run starts again.")
    if claim.check(ctx, found):
        claim.check(ctx, found := ctx.github.read_issue(number))
    ctx.update_repository(lambda repository: renamed(repository, found.repository_name))
    if ctx.runtime.serves_by_pattern(ctx.served_as) and found.repository_name.lower() != ctx.served_as:
        raise Busy(f"{ctx.served_as} is now {found.repository_name}, whose entry may differ; the run starts again.")
    if branch := found.default_branch:
        ctx.update_repository(lambda repository: replace(repository, default_branch=branch))
    repo_config.notice(ctx, found.repo_config_sha, readable=found.shows_repo_config)
    return found.issue and replace(found.issue, shows_default_branch=branch is not None)


def _asking(ctx: RepoContext, record: IssueRecord, issue: Issue) -> list[Actor]:
    return command_intake.people_asking(record, issue, ctx.policy, ctx.repository.commands_since, ctx.now())


def _with_whole_timeline(ctx: RepoContext, issue: Issue, starts: list[Approval | None]) -> Issue | None:
    """Waits once and no more, so that someone who keeps changing an issue holds up no other."""
    wait = approval.timeline_settles(issue, ctx.policy, *starts)
    if not wait:
        return issue
    ctx.runtime.clock.sleep(wait.total_seconds())
    later = _read(ctx, issue.number)
    return later and replace(later, in_flux=bool(approval.timeline_settles(later, ctx.policy, *starts)))

"""Reads an attempt's pull requests, its own one in full, and what became of a round that was not confirmed."""

from contextlib import suppress
from dataclasses import replace

from agent_dispatch.base.errors import ConfigError, ServiceError
from agent_dispatch.base.logs import redact
from agent_dispatch.controller.context import RepoContext
from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.issue.observed import PullRequest
from agent_dispatch.core.pull_request import causes, checks, review_threads
from agent_dispatch.core.pull_request.observed import Check, PullStatus
from agent_dispatch.core.pull_request.record import RoundState
from agent_dispatch.core.session.observed import Session
from agent_dispatch.core.session.on_session import SessionObservation
from agent_dispatch.github.client import GitHubReader

_PULL_REQUESTS = 10


def observe_pull_request(ctx: RepoContext, attempt: Attempt, seen: SessionObservation) -> SessionObservation:
    """The session was read before, so a push that it made before it ended is seen with its end."""
    pull = _status(ctx, attempt.own_pull_request, seen)
    known = {x.url: x for x in attempt.pull_requests if x.state == "merged"}
    if pull and attempt.own_pull_request:
        known[attempt.own_pull_request.url] = PullRequest(pull.url, pull.state, merged_at=pull.merged_at)
    pulls = _pull_requests(ctx.github, ctx.repository.names, attempt, seen.session, known)
    own = replace(attempt, pull_requests=pulls).own_pull_request
    if own and (pull is None or pull.url != own.url):
        pull = _status(ctx, own, seen)
    if pull and own and _has_news_of_pushes(attempt, pull, seen.session):
        pull = replace(pull, commits=ctx.pulls.commits(pull.number))
    seen = replace(seen, pull_requests=pulls, pull=pull, round_arrived=_round_arrived(ctx, attempt, seen))
    rules = ctx.policy.follow_up_on(seen.lane)
    if pull is None or own is None or rules is None:
        return seen
    if seen.lane and attempt.lane and causes.present(pull, rules):
        return replace(seen, answers_itself=ctx.lane(attempt.lane).answers_itself(ctx.address, pull.number))
    return seen


def _has_news_of_pushes(attempt: Attempt, pull: PullStatus, session: Session | None) -> bool:
    """Those made during a round are judged when it ends."""
    round_goes_on = attempt.follow_up.live is not None and session is not None and session.is_working
    return pull.head != attempt.followed_pull.head and not round_goes_on


def fingerprint(of_policy: str, of_pull: str) -> str:
    """A change of policy has every pull request judged again."""
    return f"{of_pull} {of_policy}"


def _status(ctx: RepoContext, own: PullRequest | None, seen: SessionObservation) -> PullStatus | None:
    if own is None:
        return None
    rules = ctx.policy.follow_up_on(seen.lane)
    pull = ctx.pulls.status(own.number, checks=rules is not None, files=bool(ctx.policy.protected_paths))
    if pull is None:
        return None
    pull = _with_objections(ctx, checks.with_ignored(pull, rules) if rules else pull)
    return replace(
        pull,
        checks=pull.checks and tuple(map(_redacted, pull.checks)),
        files=tuple(map(redact, pull.files)),
        fingerprint=fingerprint(ctx.fingerprint, pull.fingerprint),
    )


def _redacted(check: Check) -> Check:
    return replace(check, name=redact(check.name), notes=tuple(map(redact, check.notes)))


def _with_objections(ctx: RepoContext, pull: PullStatus) -> PullStatus:
    objections = {who: why.message for who in review_threads.reviewers(pull) if (why := ctx.objection_to(who))}
    return review_threads.with_objections(pull, objections)


def _pull_requests(
    github: GitHubReader,
    names: tuple[str, ...],
    attempt: Attempt,
    session: Session | None,
    known: dict[str, PullRequest],
) -> tuple[PullRequest, ...]:
    """By GitHub's account of them. An address that is not a pull request of this repository is ignored."""
    named = session.pull_request_urls if session else ()
    urls = list(dict.fromkeys([*(pull.url for pull in attempt.pull_requests), *named]))[:_PULL_REQUESTS]
    pulls = [known.get(url) or github.pull_request(url, names) for url in urls]
    linked = {pull.url for pull in attempt.pull_requests if not pull.ours and pull.url not in named}
    # One that was found by its link to the issue becomes the attempt's own once the session shows its branch.
    branch = session.branch if session and (linked or not any(pulls)) else None
    if all(pull.state == "closed" for pull in pulls if pull):  # Another may have been opened in their place.
        branch = branch or attempt.followed_pull.branch
    if branch:
        from_branch = github.pull_requests_from(branch)
        pulls, linked = [*pulls, *from_branch], linked - {pull.url for pull in from_branch}
    return tuple({pull.url: replace(pull, ours=pull.url not in linked) for pull in pulls if pull}.values())


def _round_arrived(ctx: RepoContext, attempt: Attempt, seen: SessionObservation) -> bool | None:
    """Where a round has a session of its own, the search by marker finds it."""
    live = attempt.follow_up.live
    if live is None or live.state is RoundState.RUNNING:
        return None
    if seen.lane is None or attempt.lane is None or attempt.session is None:
        return None
    if seen.capabilities.session_per_round:
        return False
    lane = ctx.lane(attempt.lane)
    with suppress(ServiceError, ConfigError):
        if arrived := lane.has_round(ctx.address, attempt.session.id, live.id, live.turn_before):
            ctx.sessions.wake(lane, attempt.session.id)
        return arrived
    return None

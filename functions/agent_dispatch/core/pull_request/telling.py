"""Who hears what about a pull request. Each topic is told once, so its name holds whatever makes it news again."""

from datetime import datetime, timedelta

from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.issue import notices
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.policy.dispatch import FollowUpPolicy, Policy
from agent_dispatch.core.pull_request import causes
from agent_dispatch.core.pull_request.next_round import Reading
from agent_dispatch.core.pull_request.observed import PullStatus
from agent_dispatch.core.pull_request.record import Round
from agent_dispatch.core.reasons import Reason, Trait
from agent_dispatch.core.render import news

#: By topic, the person to mention.
Topics = dict[str, str | None]


def tell_people(attempt: Attempt, pull: PullStatus, reading: Reading) -> IssueRecord:
    about = f"{attempt.id} {pull.number}"  # Another can be opened after the first was closed.
    people = {f"{about} {topic}": who for topic, who in who_hears_what(attempt, pull, reading).items()}
    untold = {key: who for key, who in people.items() if not notices.was_told(reading.record, key)}
    awaited = "a merge" if pull.merging.approved else "a review"
    is_reminder = list(untold) == [f"{about} reminder"]
    message = news.pull_request(attempt, pull.url, untold, reminder_of=awaited if is_reminder else None)
    return notices.tell(reading.record, reading.issue, message, reading.now)


def reminder_at(attempt: Attempt, policy: Policy) -> datetime | None:
    ready_at, hours = attempt.followed_pull.ready_at, policy.review_reminder_hours
    if not attempt.why.reason.has(Trait.AWAITS_REVIEW) or ready_at is None or hours is None:
        return None
    return ready_at + timedelta(hours=hours)


def who_hears_what(attempt: Attempt, pull: PullStatus, reading: Reading) -> Topics:
    owner = notices.owner(reading.record, reading.issue, reading.policy)
    if attempt.followed_pull.is_stuck:
        return _that_it_is_stuck(attempt, pull, owner, reading.rules)
    if reading.rules is None or not attempt.why.reason.has(Trait.AWAITS_REVIEW):
        return {}
    topics = _that_it_is_ready(attempt, pull, owner, reading.rules)
    if pusher := attempt.followed_pull.taken_over_by:
        topics = {topic: who for topic, who in topics.items() if (who or "").lower() != pusher.lower()}
    if (due := reminder_at(attempt, reading.policy)) and reading.now >= due:
        topics["reminder"] = owner
    return topics


def _that_it_is_stuck(attempt: Attempt, pull: PullStatus, owner: str | None, rules: FollowUpPolicy | None) -> Topics:
    """No push but the agent's makes it news again."""
    reason, follow_up = attempt.why.reason, attempt.follow_up
    if reason is Reason.MERGE_QUEUE_DROPPED and pull.merging.dropped:
        return {f"{reason}:{pull.merging.dropped.at}": owner}
    if attempt.followed_pull.taken_over_by:
        return {}
    if reason is Reason.AWAITING_REPLY and not follow_up.rounds:
        return {}  # It is told as a session's question is.
    head = "" if reason is Reason.NEEDS_CLOSE_REVIEW else attempt.followed_pull.agents_head or pull.head
    topic = f"{reason}:{head}:{follow_up.sent}"
    askers = _askers(follow_up.last, rules) if follow_up.last else []
    return {topic: owner} | {f"{topic} {login}": login for login in askers if login != owner}


def _that_it_is_ready(attempt: Attempt, pull: PullStatus, owner: str | None, rules: FollowUpPolicy) -> Topics:
    topics: Topics = {"ready": owner}
    for cause, request in causes.trusted_reviews(pull, rules).items():
        if not request.author.bot:
            topics[cause] = request.author.login
    latest_round: dict[str | None, str] = {}
    first_ready_at = attempt.followed_pull.ready_at
    for round_ in attempt.follow_up.rounds:
        if askers := _askers(round_, rules):
            latest_round |= dict.fromkeys(askers, round_.id)
        elif first_ready_at and round_.began_at >= first_ready_at:
            latest_round[owner] = round_.id
    return topics | {f"ready {name} {who}": who for who, name in latest_round.items()}


def _askers(round_: Round, rules: FollowUpPolicy | None) -> list[str]:
    """To mention a review bot would set it to work."""
    bots = {name.lower().removesuffix("[bot]") for name in rules.review_bots} if rules else set()
    return [login for login in round_.by if login.lower().removesuffix("[bot]") not in bots]

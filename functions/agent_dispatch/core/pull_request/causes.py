"""What a pull request waits for, and which of that an agent can be sent back for."""

from collections.abc import Iterable

from agent_dispatch.core.policy.dispatch import FollowUpPolicy, Policy
from agent_dispatch.core.pull_request import checks, review_threads
from agent_dispatch.core.pull_request.observed import PullStatus, Review
from agent_dispatch.core.pull_request.review_threads import is_review_bot
from agent_dispatch.core.render.amounts import some_of

_NAMED = 5


def named(names: Iterable[str], longest: int = 100) -> str:
    """Other people's names for checks and files, as code."""
    plain = [" ".join(name.replace("`", "'").split())[:longest] for name in dict.fromkeys(names)]
    return some_of([f"`{name}`" for name in plain], _NAMED)


def trusted_reviews(pull: PullStatus, rules: FollowUpPolicy) -> dict[str, Review]:
    """By cause."""
    trusted = (x for x in pull.reviews if is_review_bot(x.author, rules) or (x.can_push and not x.author.bot))
    return {f"review:{review.id}": review for review in trusted}


def objections(pull: PullStatus) -> dict[str, str]:
    """By cause: requests and comments that keep the pull request from being ready, and send no round."""
    inline = {review_threads.cause_of(x): x.objection for x in review_threads.all_comments(pull) if x.objection}
    return {f"review:{review.id}": review.objection for review in pull.reviews if review.objection} | inline


def present(pull: PullStatus, rules: FollowUpPolicy) -> list[str]:
    """Every cause that the pull request shows, sent or not."""
    found = []
    if pull.conflicts:
        found.append(f"conflict:{pull.head}")
    if checks.failed(pull):
        found.append(f"ci:{pull.head}")
    if checks.mended_on_base(pull):
        found.append(f"base:{pull.head}")
    return [*found, *trusted_reviews(pull, rules), *review_threads.requests(pull, rules)]


def kind_of(cause: str) -> str:
    return cause.partition(":")[0]


def setting_of(cause: str) -> str:
    """Its name in `follow_up.on`. To merge in a mended base is one way to answer a failed check."""
    return "ci" if kind_of(cause) == "base" else kind_of(cause)


def close_review(pull: PullStatus, policy: Policy, *, approved: bool) -> str | None:
    """An issue's text does not show how hard it is. The change does."""
    if files := policy.protected(pull.files):
        return f"Its pull request changes protected files: {named(files)}."
    if policy.protected_paths and pull.files_partial:
        return "Its pull request changes too many files to check them against `protected_paths`."
    limit = policy.max_changed_lines
    if not approved and limit is not None and pull.changed_lines > limit:
        return f"Its pull request changes {pull.changed_lines:,} lines, and nobody approved more than {limit:,}."
    return None

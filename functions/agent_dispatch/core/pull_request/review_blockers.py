"""The entries of a pull request's list for what people wrote and no round has answered."""

from collections.abc import Iterator

from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.policy.dispatch import FollowUpPolicy
from agent_dispatch.core.pull_request import review_threads
from agent_dispatch.core.pull_request.blocker import Blocker, Party
from agent_dispatch.core.pull_request.causes import named
from agent_dispatch.core.pull_request.next_round import Reading
from agent_dispatch.core.pull_request.observed import PullStatus
from agent_dispatch.core.reasons import Reason

IN_AN_APPROVAL = "Comments in an approval send no round. Resolve them, or comment `/agent revise`."


def threads_in_words(found: list[str], pull: PullStatus, rules: FollowUpPolicy) -> str:
    threads = [x for x in pull.threads if any(review_threads.cause_of(each) in found for each in x.comments)]
    count = "A review thread is" if len(threads) == 1 else f"{len(threads)} review threads are"
    return f"{count} open: {named(map(review_threads.place_of, threads))}."


def open_instructions(attempt: Attempt, pull: PullStatus, reading: Reading) -> Iterator[Blocker]:
    follow_up = attempt.follow_up
    if still_open := [each for each in follow_up.open_instructions if each.id not in follow_up.due]:
        who = " and ".join(dict.fromkeys(each.by for each in still_open))
        if follow_up.live and follow_up.waiting_instructions:
            yield Blocker(Reason.CHANGES_REQUESTED, f"What {who} asked for waits for this round's end.", Party.AGENT)
            return
        fate = "could not be sent to the agent" if follow_up.waiting_instructions else "is not done"
        message = f"What {who} asked for {fate}. `/agent revise` sends it again, and `/agent cancel` drops it."
        yield Blocker(Reason.CHANGES_REQUESTED, message, Party.PERSON)


def unread(attempt: Attempt, pull: PullStatus, reading: Reading) -> Iterator[Blocker]:
    if pull.unread_discussion:
        message = f"Its discussion is too long to read whole. Not seen: {', '.join(pull.unread_discussion)}."
        yield Blocker(Reason.PARTLY_SEEN, message, Party.PERSON)

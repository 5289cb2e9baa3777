"""What a round is given of reviews and threads. What does not fit waits for the next round, and each cut is said."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from agent_dispatch.core.issue.commands import verb_of
from agent_dispatch.core.policy.dispatch import FollowUpPolicy
from agent_dispatch.core.pull_request import causes, review_threads
from agent_dispatch.core.pull_request.causes import kind_of, named
from agent_dispatch.core.pull_request.observed import PullStatus, ReviewComment, Thread
from agent_dispatch.core.pull_request.record import FollowUp, RoundState
from agent_dispatch.core.pull_request.review_threads import cause_of, is_trusted, lines_of, place_of
from agent_dispatch.core.render.prompt import plain
from agent_dispatch.core.text.fences import fenced
from agent_dispatch.core.text.sanitize import WITHHELD, visible_line, visible_text

#: Of a review's body, and of a thread's comments together.
_CHARACTERS = 20_000
_HUNK_CHARACTERS = 800
_HUNK_CONTEXT_LINES = 3
_MOST_PASSAGES = 100
_SUGGESTION = re.compile(r"^[ \t]*(?:`{3,}|~{3,})suggestion\s*$", re.MULTILINE)
_HOW_TO_ANSWER = (
    "Do what each numbered thread asks, or say why you do not. End your last message with one answer for each, on a "
    'new line that starts with "THREAD", its number and a colon. That is posted in the thread, so keep it short and '
    "do not post it yourself."
)


@dataclass(frozen=True)
class Passage:
    text: str
    #: Those that sending it spends, and the people who wrote them.
    causes: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    #: What is missing from it, for the status comment.
    cuts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Feedback:
    """With none, the round is for checks or a conflict alone."""

    #: All that the round is sent for.
    causes: tuple[str, ...]
    asked: tuple[str, ...] = ()
    #: Open threads that have had their answers.
    background: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()


def gather(follow_up: FollowUp, pull: PullStatus, rules: FollowUpPolicy, fits: Callable[[str], bool]) -> Feedback:
    if not {"review", "threads", "command"}.intersection(map(kind_of, follow_up.due)):
        return Feedback(follow_up.due)
    asking = [(thread, found) for thread in pull.threads if (found := _asked_in(thread, follow_up, rules))]
    passages = [
        *_requests(follow_up, pull, rules),
        *_review_bodies(follow_up, pull, rules, {each.review_id for _, found in asking for each in found}),
        *(_thread(thread, found, rules) for thread, found in asking),
    ]
    sent, unsent = _fitting(sorted(passages, key=lambda each: not each.by), fits)  # People come before bots.
    asked = [each.text for each in sent]
    left_out = [cut for each in sent for cut in each.cuts] + _from_outside_approvers(pull, rules)
    left_out += (f"{what}." for what in pull.unread_discussion)
    if any(text.startswith("THREAD") for text in asked):
        asked.append(_HOW_TO_ANSWER)
    if unsent:
        asked.append(f"{len(unsent)} more review(s) or thread(s) are left out for length.")
        left_out.append(f"{len(unsent)} review(s) or thread(s), for length. Open threads wait for another round.")
    others = (cause for cause in follow_up.due if kind_of(cause) not in ("review", "threads"))
    answered = (x for x in pull.threads if review_threads.is_open(x, rules) and not _asked_in(x, follow_up, rules))
    return Feedback(
        causes=tuple(dict.fromkeys([*others, *(cause for each in sent for cause in each.causes)])) or follow_up.due,
        asked=tuple(asked),
        background=tuple(filter(None, (_background(each, rules) for each in answered))),
        by=tuple(dict.fromkeys(who for each in sent for who in each.by)),
        left_out=tuple(left_out),
    )


def _fitting(passages: list[Passage], fits: Callable[[str], bool]) -> tuple[list[Passage], list[Passage]]:
    sent: list[Passage] = []
    unsent: list[Passage] = []
    for passage in passages:
        has_room = len(sent) < _MOST_PASSAGES and fits("\n\n".join(each.text for each in (*sent, passage)))
        (sent if has_room else unsent).append(passage)
    return sent, unsent


def _is_commanded(follow_up: FollowUp) -> bool:
    return "command" in map(kind_of, follow_up.due)


def _may_be_sent(comment: ReviewComment, rules: FollowUpPolicy) -> bool:
    return is_trusted(comment, rules) and not comment.objection


def _people(comments: Iterable[ReviewComment]) -> tuple[str, ...]:
    return tuple(each.author.login for each in comments if not each.author.bot)


def _shown(body: str, limit: int, what: str) -> tuple[str, tuple[str, ...]]:
    text = visible_text(body)
    if text == WITHHELD:
        return text, (f"{what}, whose Markdown is too intricate to check.",)
    if len(text) > limit:
        return f"{text[:limit]}\n[The rest is left out.]", (f"{what}, after its first {limit:,} characters.",)
    return text, ()


def _requests(follow_up: FollowUp, pull: PullStatus, rules: FollowUpPolicy) -> Iterator[Passage]:
    """A command also takes those that `follow_up` would not send, and those whose round came to nothing."""
    for cause, review in causes.trusted_reviews(pull, rules).items():
        again = cause not in follow_up.due and cause in follow_up.unanswered
        commanded = _is_commanded(follow_up) and (again or cause not in follow_up.spent)
        if (cause in follow_up.due or commanded) and not review.objection:
            who = review.author.login
            text, cuts = _shown(review.body, _CHARACTERS, f"the review by {who}")
            asked = "requested changes earlier, and no round has made them" if again else "requested changes"
            yield Passage(f"{who} {asked}:\n{fenced(text)}", (cause,), () if review.author.bot else (who,), cuts)


def _review_bodies(
    follow_up: FollowUp, pull: PullStatus, rules: FollowUpPolicy, with_threads: set[int]
) -> Iterator[Passage]:
    """Of reviews that request no changes. Each goes with its threads, or else with the first round that follows it."""
    revised = (x for x in follow_up.rounds if x.state is RoundState.PUSHED and x.carries_reviews)
    since = max((each.began_at for each in revised), default=None)
    for review in pull.review_bodies:
        if review.verdict == "changes_requested" or verb_of(review) or not _may_be_sent(review, rules):
            continue
        if review.id in with_threads or since is None or review.at >= since:
            text, cuts = _shown(review.body, _CHARACTERS, f"the review by {review.author.login}")
            yield Passage(f"{review.author.login} wrote in a review:\n{fenced(text)}", (), _people([review]), cuts)


def _asked_in(thread: Thread, follow_up: FollowUp, rules: FollowUpPolicy) -> list[ReviewComment]:
    """The comments that this round is to answer. One that a round has had goes again only on a command."""

    def goes(comment: ReviewComment) -> bool:
        cause = cause_of(comment)
        if comment.objection or cause in follow_up.answered:
            return False
        return cause in follow_up.due or cause not in follow_up.spent or _is_commanded(follow_up)

    commands = [each for each in thread.comments if f"command:{each.id}" in follow_up.due]
    return [*filter(goes, review_threads.requests_in(thread, rules)), *commands]


def _thread(thread: Thread, asked: list[ReviewComment], rules: FollowUpPolicy) -> Passage:
    text, cuts = _described(thread, rules)
    spends = tuple(cause_of(each) for each in asked if verb_of(each) is None)
    if commands := [each.author.login for each in asked if verb_of(each)]:
        text += f"\nThe command of {commands[-1]} was written in this thread."
    return Passage(f"THREAD {thread.id}, {text}", spends, _people(asked), cuts)


def _background(thread: Thread, rules: FollowUpPolicy) -> str | None:
    if not any(_may_be_sent(each, rules) for each in thread.comments):
        return None
    return f"An earlier round had this thread, which needs no new answer. It is {_described(thread, rules)[0]}"


def _described(thread: Thread, rules: FollowUpPolicy) -> tuple[str, tuple[str, ...]]:
    """Our earlier answers are kept, since a reply may refer to them."""
    kept = [each for each in thread.comments if _may_be_sent(each, rules) or (each.ours and each.is_dispatchers)]
    where, share = named([place_of(thread)]), max(_CHARACTERS // max(len(kept), 1), 200)
    shown = [_shown(each.body, share, f"a comment by {each.author.login} on {where}") for each in kept]
    names = ("You" if each.is_dispatchers else each.author.login for each in kept)
    said = "\n\n".join(f"{name}:\n{text}" for name, (text, _) in zip(names, shown, strict=True))
    cuts = [cut for _, found in shown for cut in found]

    sentences = [f"on {lines_of(thread)}{' before the change' if thread.on_old_side else ''}."]
    if thread.outdated:
        sentences.append("It is outdated: those lines have changed since, so find the place by its hunk.")
    if _SUGGESTION.search(said):
        sentences.append(f"A `suggestion` block is a replacement for {lines_of(thread)}, and an empty one deletes.")
    if others := [each.author.login for each in thread.comments if each not in kept]:
        sentences.append(f"{len(others)} comment(s) by others are left out.")
        cuts.append(f"what {named(others)} wrote on {where}. To pass it on, quote it there.")
    parts = (visible_line(place_of(thread))[:300], _hunk(thread), said)
    return " ".join(sentences) + "\n" + fenced("\n\n".join(filter(None, parts))), tuple(cuts)


def _hunk(thread: Thread) -> str:
    """Its end, where the thread's lines are. For a new file GitHub gives all that comes before them."""
    span = (thread.line or 0) - (thread.start_line or thread.line or 0) + 1
    whole = plain(thread.hunk)
    end = "\n".join(whole.split("\n")[-span - _HUNK_CONTEXT_LINES :])[-_HUNK_CHARACTERS:]
    return whole if end == whole else f"[The hunk ends:]\n{end}"


def _from_outside_approvers(pull: PullStatus, rules: FollowUpPolicy) -> list[str]:
    written = [each.author.login for each in pull.reviews if each.objection]
    written += (each.author.login for each in review_threads.requests(pull, rules).values() if each.objection)
    return [f"the reviews of {named(written)}, whom `approvers` leaves out."] if written else []

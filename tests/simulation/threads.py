"""What must hold of reviewers' words and of the answers to them, judged from the fakes' own records."""

import re

from tests.simulation.reviewers import COMMAND, THREAD, words_in
from tests.simulation.safety import require

_LOST = "an instruction was not sent, refused or shown as open"
_REFUSAL = re.compile("asked for `revise`: (Nothing|There is no|Lane|It was not|It may not|The run that)")


def numbered_in(prompt):
    return re.findall("^THREAD ([0-9]+),", prompt, re.MULTILINE)


def _written_by_people(thread):
    return [each for each in thread.remarks if each.review.by in ("maintainer", "owner")]


def _answers(thread, issue):
    """The round and the commit that each names, whether it is in the thread or on the issue."""
    link = f"#discussion_r{thread.remarks[0].id}"
    texts = [each.body for each in thread.remarks if each.review.by == "dispatcher"]
    texts += (part for each in issue.comments for part in each.body.split(link + ")")[1:])
    return [found[0] for text in texts if (found := re.search(r"\w{40} in round [0-9]+", text))]


def check_answered_once(pull, issue):
    for thread in pull.threads:
        answers = _answers(thread, issue)
        once = len(set(answers)) == len(answers) <= len(_written_by_people(thread))
        require(once, "a thread was answered twice", pull, *answers)


def check_nothing_is_lost(sim, issue, pull, status, *, threads_are_ours):
    """For a pull request that is open and followed, once all has settled."""
    sessions = sim.people.sessions(issue)
    if _was_taken_for_a_round(sim, sessions, status):
        return
    sent = " ".join(str(text) for x in sessions for text in (x.text, *x.rounds, *getattr(x, "messages", ())))
    for thread in pull.threads if threads_are_ours else ():
        standing = [each.body for each in _written_by_people(thread) if each.review.state != "DISMISSED"]
        words = words_in(" ".join(standing), THREAD)
        is_met = thread.resolved or not words or (all(word in sent for word in words) and _answers(thread, issue))
        require(is_met or re.search("review threads? (is|are) open", status), _LOST, pull, *words)

    written = [*issue.comments, *pull.comments, *pull.reviews, *(x for each in pull.threads for x in each.remarks)]
    for command in (each for each in written if each.body.startswith("/agent revise")):
        for word in words_in(command.body, COMMAND):
            is_open = sim.reviewers.sources[word] is not pull or re.search("What maintainer asked for", status)
            require(word in sent or is_open or _was_refused(sim, issue, command), _LOST, pull, word)


def _was_taken_for_a_round(sim, sessions, status):
    """On Cursor, a person's message while a round is unconfirmed. The manual states that limit."""
    woken = [each for each in sessions if each.provider == "cursor" and each in sim.people.woken]
    refused = any(call.status == 409 and call.path.endswith("/runs") for call in sim.sandbox.calls)
    return not refused and any(status.count("- Round ") > len(each.rounds) for each in woken)


def _was_refused(sim, issue, command):
    """Or taken back."""
    later = (call for call in sim.sandbox.calls if call.writes and call.performed and call.time >= command.created_at)
    cancelled = any(each.body.startswith("/agent cancel") for each in issue.comments)
    return cancelled or any(_REFUSAL.search(str(call.json)) for call in later if call.service == "github")

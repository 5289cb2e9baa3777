"""What must hold of rounds, judged from the fakes' own records."""

import re
from dataclasses import dataclass
from datetime import datetime

from tests.simulation.people import ATTN, DONE, VETO, attempt_of, status_comments
from tests.simulation.reviewers import CHECK, COMMAND, PROTECTED, REVIEW, THREAD, UNTRUSTED, latest_checks, words_in
from tests.simulation.safety import approved_at, history_since, require
from tests.simulation.threads import check_nothing_is_lost, numbered_in

_QUESTION = "the agent has a question for you"
_MENTION = "<!-- agent-dispatch:mention"


@dataclass(frozen=True)
class Round:
    session: object
    issue: object
    serial: int
    at: datetime
    #: What the dispatcher was told: `confirmed`, `refused` or `unknown`.
    told: str
    causes: frozenset

    @property
    def is_automatic(self):
        return not any(kind == "command" for kind, _ in self.causes)


class RoundRules:
    def __init__(self, sim, *, lag_is_safe):
        self._sim, self._people, self._reviewers, self._lag_is_safe = sim, sim.people, sim.reviewers, lag_is_safe
        self.sent = []
        #: Attempts for which a round's call met a fault.
        self.disturbed = set()

    def _follow_up(self, session):
        lane = next(lane for lane in self._sim.policy.lanes if lane.provider == session.provider)
        return lane.follow_up or self._sim.policy.follow_up

    def _sends_rounds(self, session):
        lane = next(lane for lane in self._sim.policy.lanes if lane.provider == session.provider)
        return lane.follow_up or (self._follow_up(session) and session.provider not in ("jules", "devin"))

    def received(self, session, told, worker, busy):
        """`busy` has the sessions that were at work just before."""
        text, issue = session.rounds[-1], session.repo.issues[session.issue_number]
        named = re.search(r"on top of commit (\w+)", text)
        head = session.repo.commits[named[1]] if named else None
        now = self._sim.sandbox.world.serial(), self._sim.clock.now()
        new = Round(session, issue, *now, told, frozenset([*self._causes(text, head), *self._retry(text, issue)]))
        self._sim.say(f"{session} gets a round for {sorted(kind for kind, _ in new.causes)}")
        session.last_words = "\n".join(f"THREAD {number}: Done." for number in numbered_in(text)[::2]) or None
        self._only_trusted_text(new, text)
        if head:
            self._true_causes(new, head, worker)
        earlier = [each for each in self.sent if attempt_of(each.session) == attempt_of(session)]
        # A refusal whose session stays out of the listing past the cool-down is what cannot be promised.
        noticed = [each for each in earlier if each.told != "refused" or not self._is_hidden(each.session)]
        require(not any(each.causes & new.causes for each in noticed), "a cause was sent twice", session, *new.causes)
        for other in busy:
            if attempt_of(other) == attempt_of(session) and not self._sim.safety.woke_unseen(other, worker):
                sent = (*earlier, *self._sim.safety.made[issue])
                hidden = self._is_hidden(other) and any(x.session is other and x.told != "confirmed" for x in sent)
                require(hidden, "a round beside a live one", session, other)
        if new.is_automatic:
            self._within_bounds(new, noticed, head, worker)
        self.sent.append(new)

    def _is_hidden(self, session):
        return not self._lag_is_safe and session.provider in ("actions", "copilot")

    def _causes(self, text, head):
        yield from (("ci", self._reviewers.sources[word].suite.commit) for word in words_in(text, CHECK))
        requested = "\n".join(re.findall(r"requested changes:\n.*\n(.*)", text))
        yield from (("review", self._reviewers.sources[word]) for word in words_in(requested, REVIEW))
        yield from [("conflict", head)] * ("The branch conflicts with" in text)
        asked = "\n".join(re.findall(r"(?:wrote|answered):\n.*\n(.*)", text))
        yield from (("command", word) for word in words_in(asked, COMMAND))
        # A command sends every thread that is open. Any other round is for a thread's newest comment.
        threads = re.findall(r"^THREAD [^\n]*\n````\n(.*?)\n````", text, re.MULTILINE | re.DOTALL)
        for thread in threads if not asked else ():
            yield from (("threads", self._reviewers.sources[word]) for word in words_in(thread, THREAD)[-1:])

    def _retry(self, text, issue):
        """`/agent retry` is a command too, though it has no words. Each gives one round at most."""
        if "asks you to see to what is open" in text:
            served = {cause for each in self.sent if each.told != "refused" for cause in each.causes}
            asked = [("command", ask.serial) for ask in self._people.asks[issue]]
            yield from [cause for cause in asked if cause not in served][:1]

    def _only_trusted_text(self, new, text):
        require(not re.search(f"{UNTRUSTED}[0-9]+x", text), "untrusted text was sent", new.session, text)
        issue = new.issue
        if self._sim.step_rules.judges(issue):
            self._sim.step_rules.only_approved_words(new.session, text)
            return
        for word in words_in(text, "w"):
            places = [n for n, change in enumerate(issue.history) if word in change.after.title + change.after.body]
            trusted = issue.history[places[0]].by != "stranger" or any(approved_at(issue, n) for n in places)
            require(trusted, "untrusted text was sent", new.session, word)

    def _true_causes(self, new, head, worker):
        """The pull request was read afresh, so all of this held at some time during the run."""
        pull = new.session.repo.issues[head.pull_number]
        own = any(pull in x.pull_requests for x in self._people.sessions() if attempt_of(x) == attempt_of(new.session))
        require(own or not self._lag_is_safe, "a round for another's pull request", new.session, pull)
        for each in (pull, new.issue):
            was_open = any(each.history[n].after.state == "open" for n in history_since(each, worker.serial))
            require(was_open, "a round for what is closed", new.session, each)
        newer = [commit for commit in pull.commits if head.serial < commit.serial < worker.serial]
        require(new.causes and not newer, "a round for an old commit, or for nothing", new.session)
        for kind, source in new.causes:
            dismissed = self._reviewers.dismissed.get(source, worker.serial) < worker.serial
            require(not dismissed and (kind != "ci" or source is head), "a round for a cause that is past", new.session)

    def _within_bounds(self, new, earlier, head, worker):
        rules, issue = self._follow_up(new.session), new.issue
        require(rules and head, "an automatic round that the policy does not allow", new.session)
        require(sum(each.is_automatic for each in earlier) < rules.max_rounds, "max_rounds was passed", new.session)
        stood = [issue.history[place].after for place in history_since(issue, worker.serial)]
        require(any(VETO not in {x.name for x in then.labels} for then in stood), "a round despite a veto", new.session)
        pull = issue.repo.issues[head.pull_number]
        written = (*issue.comments, *pull.comments, *pull.reviews, *(x for each in pull.threads for x in each.remarks))
        commanded = any(re.match("/agent re(vise|ply) r", each.body) for each in written)
        last = self._reviewers.own_commits(pull, up_to=head)[-1]
        pushed = last in self._reviewers.plainly_peoples and not self._people.woken
        require(commanded or not pushed, "a round over a person's push", new.session, head)
        require(PROTECTED not in pull.files or head is not pull.commits[-1], "a round on protected files", new.session)

    def at_work(self):
        """The rounds that have held a lane's slot without a break."""
        ended = self._people.ended
        return [x for x in self.sent if x.session.alive and ended.get(x.session, 0) < x.serial and x.told != "refused"]

    def check_settled(self, issue, lane_is_closed):
        """Its pull request is ready, being revised, or before a person."""
        sessions = self._people.sessions(issue)
        pulls = [(x, pull) for x in sessions for pull in x.pull_requests if pull.state == "open"]
        if len(pulls) != 1 or {ATTN, DONE} & set(issue.labels) or any(map(self._people.is_busy, sessions)):
            return
        ((session, pull),) = pulls
        status = "".join(status_comments(issue))
        retried = self._people.asks[issue] or len({attempt_of(each) for each in sessions}) > 1
        if retried and "In review" not in status:
            return  # It is an earlier attempt's, so it counts as anyone's.
        if re.search("is being sent back|is due, but waits", status) and lane_is_closed(session):
            return
        self._nothing_is_dropped(issue, session, pull, status)
        check_nothing_is_lost(self._sim, issue, pull, status, threads_are_ours=self._sends_rounds(session))
        if self._follow_up(session) is None:
            return
        path = f"/pull/{pull.number}"
        mentions = [each for each in issue.comments if each.body.startswith(_MENTION) and path in each.body]
        taken_over = self._is_taken_over(pull)
        if "`ready_for_review`" in status:
            require(not self._faults_of(pull, unsent_only=False), "it is called ready and is not", pull, status)
            require(mentions or taken_over, "nobody was told that it is ready", pull)
        else:
            since = self._reviewers.own_commits(pull)[-1].time
            if "`round_failed`" in status:  # An earlier session that someone woke may have pushed since.
                since = min(since, max((each.at for each in self.sent if each.issue is issue), default=since))
            news = [x for x in mentions if "is ready for review" not in x.body and x.created_at >= since]
            flagged = any("`needs_close_review`" in status and "closely" in each.body for each in mentions)
            questions = [x for x in issue.comments if _QUESTION in x.body and x.created_at >= since]
            asked = "`awaiting_reply`" in status and questions
            require(news or flagged or asked or taken_over, "a pull request waits, and nobody was told", pull, status)

    def _is_taken_over(self, pull):
        """Nobody is told of their own pushes."""
        sent_at = max((each.serial for each in self.sent if each.issue is self._people.issue_of(pull)), default=0)
        commits = self._reviewers.own_commits(pull)
        return commits[-1].by == "maintainer" or any(x.by == "maintainer" and x.serial > sent_at for x in commits)

    def _faults_of(self, pull, *, unsent_only):
        sent = {cause for each in self.sent for cause in each.causes}
        head, faults = pull.commits[-1], []
        faults += [("conflict", head)] * bool(pull.conflicts)
        faults += [("ci", head)] * any(check.conclusion != "success" for check in latest_checks(pull))
        asked = [x for x in pull.verdicts if x.state == "CHANGES_REQUESTED" and x.by in ("maintainer", "owner")]
        faults += [("review", x) for x in asked if x.commit is head]
        return [cause for cause in faults if not (unsent_only and cause in sent)]

    def _nothing_is_dropped(self, issue, session, pull, status):
        """Where nothing stood in the way, a command was sent, and so was a first automatic round."""
        said = " ".join(comment.body for comment in issue.comments if comment.author == "maintainer")
        touched = any(x.kind == "closed" or (x.label and x.label.name in (VETO, ATTN)) for x in issue.history)
        sent = {cause for each in self.sent if each.issue is issue for cause in each.causes}
        # Its worker died, and nobody can know whether it was sent. On Cursor, a person's message looks like it.
        lost = "never ended" in status
        lost |= session.provider == "cursor" and session in self._people.woken and "Round 1" in status and not sent
        refused = re.search("cannot take a message while it works|its session has not been found", status)
        unlisted = not self._lag_is_safe and "There is no session under way" in status
        called_off = re.search("/agent (cancel|retry)", said)
        if touched or lost or refused or unlisted or called_off or attempt_of(session) in self.disturbed:
            return
        commands = [word for word in self._reviewers.sources if self._reviewers.sources[word] is pull]
        require(all(("command", word) in sent for word in commands), "a command was dropped", pull, *commands)
        as_delivered = len(self._reviewers.own_commits(pull)) == 1
        if self._sends_rounds(session) and not sent and as_delivered and PROTECTED not in pull.files:
            due = {kind for kind, _ in self._faults_of(pull, unsent_only=True)}
            ended = {check.conclusion for check in latest_checks(pull)}
            excused = pull.repo.checks and any(x.suite.commit.pull_number is None for x in pull.repo.checks.values())
            due -= {"ci"} if excused or None in ended or "failure" not in ended else set()
            require(not due, "a cause was never sent", pull, *due)

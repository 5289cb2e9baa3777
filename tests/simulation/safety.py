"""What must hold at every step. It is judged from the fakes' own records, and never reads the store."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta

from tests.simulation.people import ATTN, DISP, DONE, READY, RISKY, VETO

#: Past this, an attempt whose session was never found gives up its slots.
_GRACE = timedelta(minutes=55)
#: Past this, a session in a repository that we have lost no longer keeps the others from its lane.
_LOST_FOR = timedelta(minutes=44)
_LISTED_WITHIN = timedelta(minutes=5)
#: Less the most by which two clocks differ.
DAY = timedelta(days=1, seconds=-40)


class Violation(AssertionError):
    pass


def require(condition, rule, *facts):
    if not condition:
        raise Violation(f"{rule}: {', '.join(map(str, facts))}")


@dataclass(frozen=True)
class Made:
    session: object
    issue: object
    #: What the dispatcher was told: `confirmed`, `refused` or `unknown`.
    told: str


def admissible_at(issue, place):
    then = issue.history[place].after
    return then.state == "open" and all(label.name != VETO for label in then.labels) and approved_at(issue, place)


def approved_at(issue, place):
    """The design's two routes, for the issue as it stood after that entry of its history."""
    history, then = issue.history[: place + 1], issue.history[place].after
    if any(label.name == READY for label in then.labels):
        approval = [c for c in history if c.kind == "labeled" and c.label.name == READY][-1]
        edits = [c for c in history if c.kind in ("renamed", "edited") and c.time >= approval.time]
        if approval.by in ("owner", "maintainer", "triager") and all(c.by != "stranger" for c in edits):
            return True
    return history[0].by == "owner" and RISKY not in then.body


def history_since(issue, serial):
    """The places in its history that show how the issue stood at some moment from `serial` on."""
    first = max((place for place, change in enumerate(issue.history) if change.serial < serial), default=0)
    return range(first, len(issue.history))


class Safety:
    def __init__(self, sim, *, lag_is_safe):
        self._sandbox, self._people, self._troubles, self._policy = sim.sandbox, sim.people, sim.troubles, sim.policy
        self._rounds, self._steps, self._lag_is_safe = sim.rounds, sim.step_rules, lag_is_safe
        self.made = defaultdict(list)
        #: Issues with a second live session, of a kind that the design allows if it is flagged.
        self.twins = {}

    def session_made(self, session, told, worker):
        issue = session.repo.issues[session.issue_number]
        if self._steps.judges(issue):
            self._steps.session_made(session, issue, worker)
        else:
            self._approved_text(session, issue, worker)
        self._knows_the_repository(session, issue, worker)
        self._never_twice(session, issue, worker)
        self.made[issue].append(Made(session, issue, told))
        if told != "refused":
            self.within_the_lanes_limits(session, worker)
            self._within_the_review_limit(session)

    def _approved_text(self, session, issue, worker):
        def was_sent(place):
            then = issue.history[place].after
            return then.title in session.text and then.body in session.text and admissible_at(issue, place)

        require(any(map(was_sent, history_since(issue, worker.serial))), "text that was not approved started", session)

    def _knows_the_repository(self, session, issue, worker):
        branches = self._people.branches[issue.repo]
        first = max(place for place, (serial, _) in enumerate(branches) if serial < worker.serial)
        names_it = any(f"against {name}" in session.text for _, name in branches[first:])
        require(names_it or session.is_planning, "an old base branch", session)  # A plan has no pull request.
        rivals = [x for x in issue.closed_by if x.state == "open" and x.history[0].serial < worker.serial]
        require(not set(rivals) & set(self._people.others_pulls), "a start beside someone's pull request", session)

    def _never_twice(self, session, issue, worker):
        earlier, asks = self.made[issue] + self.made.get(self._people.moved.get(issue), []), self._people.asks[issue]
        # A refusal whose session stays out of the listing past the cool-down is what cannot be promised.
        unnoticed = [] if self._lag_is_safe else [made for made in earlier if made.told == "refused"]
        require(len(earlier) - len(unnoticed) <= len(asks), "a second session that nobody asked for", session)
        for made in earlier:
            # One that has delivered and waits for an answer cannot be told from one that has fallen asleep.
            # A planner's question is answered by a new attempt.
            may_rest = made.session.pull_requests or made.session.is_planning
            live = self._people.is_busy(made.session) if may_rest else made.session.alive
            if live and not any(ask.forced for ask in asks):
                unlisted = worker.began_at - made.session.created_at <= _LISTED_WITHIN and made.told != "confirmed"
                left_behind = made.issue is not issue and (unlisted or made.session in self._people.woken)
                unseen = not self._lag_is_safe or left_behind or self.woke_unseen(made.session, worker)
                require(unseen, "a session beside a live one", session, made.session)
                self.twins.update({issue: session} if made.issue is issue and not self._lag_is_safe else {})

    def woke_unseen(self, session, worker):
        """It woke after the run began, or the run could not read it and had last seen it ended."""
        woken = self._people.woken.get(session)
        return woken is not None and (woken[0] > worker.serial or worker.met_a_fault)

    def _certain(self):
        """Sessions that have held their slots without a break, whatever the dispatcher has or has not seen."""
        now = self._sandbox.clock.now()
        # Past the cool-down, an attempt may take a refused create's late session for its own.
        made = (made for each in self.made.values() for made in each if self._lag_is_safe or len(each) == 1)
        return [m for m in made if m.told != "refused" and now - m.session.created_at < self._held_for(m.issue)]

    def _held_for(self, issue):
        return _LOST_FOR if issue.repo in self._troubles.ever else _GRACE

    def within_the_lanes_limits(self, session, worker):
        now = self._sandbox.clock.now()
        lane = next(lane for lane in self._policy.lanes if lane.provider == session.provider)
        lag = self._sandbox.agents[session.provider].listing_lag
        on_lane = [made for each in self.made.values() for made in each if made.session.provider == session.provider]
        starts = sum(m.told != "refused" and now - m.session.created_at < DAY for m in on_lane)
        rounds = [each for each in self._rounds.sent if each.session.provider == session.provider]
        revisions = sum(each.told != "refused" and now - each.at < DAY for each in rounds)
        if lane.max_daily_rounds is None:
            starts += revisions
        else:
            require(revisions <= lane.max_daily_rounds, "max_daily_rounds was exceeded", session)
        require(starts <= (lane.max_daily_tasks or starts), "the daily limit was exceeded", session)

        ours = [m.session for m in self._certain() if m in on_lane and self._takes_a_slot(m.session)]
        revising = (x for x in self._rounds.at_work() if x in rounds and now - x.at < self._held_for(x.issue))
        ours = {*ours, *(each.session for each in revising)}
        # One that has been silent for a day holds no slot, by `idle_session_minutes`.
        listed = [s for s in self._people.strangers if now - s.created_at < DAY]
        listed += [
            s
            for s, (serial, at) in self._people.woken.items()
            if serial < worker.serial and now - at < DAY and s in self._people.at_work and s not in ours
            # It looks like one that never stopped, and that has given up its slot by delivering.
            if not (s.pull_requests and s in self._people.woken_unread)
        ]
        listed = [s for s in listed if s.provider == session.provider and s.created_at + lag < worker.began_at]
        others = [s for s in listed if s.alive and (s.repo is session.repo or s.provider not in ("actions", "copilot"))]
        require(len(ours) + len(others) <= lane.max_concurrent_tasks, "a lane's limit was exceeded", *ours, *others)

    def surely_in_flight(self):
        return {made.issue for made in self._certain() if self._in_flight(made)}

    def _within_the_review_limit(self, session):
        holders = {issue for issue in self.surely_in_flight() if issue.repo is session.repo}
        require(len(holders) <= self._policy.max_in_flight, "the review limit was exceeded", *holders)

    def _takes_a_slot(self, session):
        """One that was woken by a reply is no admission."""
        unbroken = session not in self._people.excused and session not in self._people.woken
        return session.alive and not session.pull_requests and unbroken

    def _in_flight(self, made):
        issue = made.issue
        touched = any(c.kind == "closed" or (c.label and c.label.name in (VETO, ATTN)) for c in issue.history)
        asked = self._people.asks[issue] or any(each.body.startswith("/agent cancel") for each in issue.comments)
        return not (issue.gone or touched or asked or made.session in self._people.excused or len(self.made[issue]) > 1)

    def dispatch_label_removed(self, issue, worker):
        """A worker acts on what it read, so the flag must have been there at some time during its run."""
        started = [m for m in self.made[issue] if m.told != "refused" and m.session.serial < worker.serial]
        if not started or len(self._people.asks[issue]) >= len(started):
            return
        stood = (issue.history[place].after for place in history_since(issue, worker.serial))
        flagged = any(label.name in (ATTN, DONE) for then in stood for label in then.labels)
        require(flagged, f"{DISP} was removed before {ATTN} was added", issue)

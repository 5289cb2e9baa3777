"""Work of every kind that an old release leaves in flight, and the end to which this release must carry it."""

from datetime import timedelta

from agent_dispatch.core.render.comment import STATUS_MARK
from tests.upgrade.releases import FIRST

CURSOR = {"name": "cursor", "provider": "cursor", "max_concurrent_tasks": 20, "max_daily_spend": 500}
ACTIONS = {"name": "claude", "provider": "actions", "workflow": "agent.yml", "max_concurrent_tasks": 20}
POLICY = {
    "repositories": {"acme/app": {}},
    "queue_label": "agent-ready",
    "automatic_queue_label": "agent:eligible",
    "blocked_labels": ["do-not-automate", "agent:needs-attention"],
    "dispatch_label": "agent:dispatched",
    "attention_label": "agent:needs-attention",
    "automatic_tiers": [],
    "max_in_flight": 20,
}
#: What the first release did not have.
LATER = {"follow_up": {"on": ["ci"]}, "max_monthly_spend": {"USD": 900}, "max_daily_tasks": 90}
LATER_ON_A_LANE = {"max_monthly_spend": 800, "max_task_spend": 7}


class Story:
    """It begins on 29 October and stops on 1 November, so that some costs fall in each month."""

    def __init__(self, world, old):
        self.world, self.old, self.has_rounds = world, old, old.release != FIRST
        world.wait(days=28)
        self._configure(CURSOR, ACTIONS)
        self._run("sweep")
        self._october()
        world.wait(days=3)
        self._november()
        self._in_flight()
        self.issues = [self.done, self.in_review, self.quarantined, self.held]
        self.issues += [self.commanded, self.revising, self.unconfirmed, self.queued]

    def _october(self):
        self.done, session = self._started("done", cost=3)
        pull = session.deliver()
        self._settle()
        pull.merge()
        self.in_review, session = self._started("in review", cost=2)
        self.reviewed_pull = session.deliver()
        self._settle()

    def _november(self):
        if self.has_rounds:
            self._fail_a_check(self.reviewed_pull)
            self._revise(self.in_review, cost=2.5)
            self.reviewed_pull.check("test", "success")
        self.quarantined, session = self._started("quarantined", cost=0.25)
        session.fail()
        self._settle()
        self.quarantined.comment("/agent retry", by="maintainer")
        self._settle()
        self._session(self.quarantined).charge(0.75)
        self._session(self.quarantined).fail()
        self.held, _ = self._started("held", cost=1.5)
        self.held.comment("/agent cancel", by="maintainer")
        self._settle()
        self.commanded, _ = self._started("waiting on a command", cost=4)

    def _in_flight(self):
        world, sandbox = self.world, self.world.sandbox
        self._configure(ACTIONS, CURSOR)
        self.revising, session = self._started("being revised", cost=8)
        self.revised_pull = session.deliver()
        self._settle()
        if self.has_rounds:
            self._fail_a_check(self.revised_pull)
            self._revise(self.revising, cost=0.125)
            self._fail_a_check(self.revised_pull)
        sandbox.fail("cursor", "POST", "/cancel$", status=503, times=None)
        self.commanded.comment("/agent retry --force", by="maintainer")
        self.unconfirmed = world.approved("The issue with a start unconfirmed")
        self.queued = world.approved("The issue that is queued")
        self._configure(ACTIONS, CURSOR, max_in_flight=3)
        sandbox.actions.listing_lag = timedelta(minutes=2)
        sandbox.fail(*sandbox.actions.create_call, drop="timeout", after_effect=True)
        self._run("sweep")
        sandbox.actions.listing_lag = timedelta(0)
        sandbox.heal()

    def _configure(self, *lanes, **keys):
        later, on_a_lane = (LATER, LATER_ON_A_LANE) if self.has_rounds else ({}, {})
        self.world.policy = POLICY | later
        self.world.configure(lanes=[lane | on_a_lane for lane in lanes], **keys)

    def _run(self, command):
        self.world.wait(seconds=40)
        self.old.run(self.world, command)

    def _settle(self):
        for command in ("reconcile", "sweep") * 2:
            self._run(command)

    def _started(self, what, cost):
        issue = self.world.approved(f"The issue that is {what}")
        self._run("sweep")
        self.world.wait(minutes=1)
        self._session(issue).work()
        self._session(issue).charge(cost)
        return issue, self._session(issue)

    def _session(self, issue):
        return self.world.sessions(issue)[-1]

    def _fail_a_check(self, pull):
        pull.check("test", "failure")
        self._settle()

    def _revise(self, issue, cost):
        self._session(issue).charge(cost)
        self._session(issue).revise()

    def agents_finish(self):
        """The sessions that were at work end, and report their costs."""
        if self.has_rounds:
            self._revise(self.revising, cost=16)
        self.revised_pull.check("test", "success")
        self._session(self.unconfirmed).charge(32)
        self._session(self.unconfirmed).deliver()

    def carry_on(self):
        """Under this release."""
        world = self.world
        for _ in range(3):
            world.wait(minutes=3)
            world.reconcile()
            world.sweep()

    def finish(self):
        """Every pull request is merged, and so makes room for the next."""
        for _ in range(3):
            self.carry_on()
            for session in self.world.sandbox.sessions:
                if session.provider == "actions" and session.alive:
                    session.charge(64)
                    session.deliver()
            self.carry_on()
            for pull in self.world.repo.pull_requests:
                if pull.state == "open":
                    pull.merge()
        self.carry_on()

    def check_the_end(self, *, retried=True):
        self.check_starts_and_costs(retried=retried)
        self.check_comments()

    def check_comments(self):
        for issue in self.issues:
            said = [comment.body for comment in issue.comments if comment.author == "dispatcher"]
            mentions = [body for body in said if not body.startswith(STATUS_MARK)]
            assert len(said) - len(mentions) == 1 and len(mentions) <= self._most_mentions(issue), said

    def check_starts_and_costs(self, *, retried=True):
        world, rounds = self.world, 2 if self.has_rounds else 0
        sessions = {self.revising: 1 + rounds, self.quarantined: 2, self.commanded: 1 + retried}
        for issue in self.issues:
            assert len(world.sessions(issue)) == sessions.get(issue, 1), issue.title
        assert len(self._session(self.in_review).rounds) == self.has_rounds
        assert world.state(self.held) == ("needs_attention", "cancelled")
        assert world.state(self.quarantined) == ("needs_attention", "session_failed")
        for issue in (self.done, self.in_review, self.revising, self.unconfirmed, self.queued):
            assert world.state(issue)[0] == "done", issue.title
        charged = sum(map(_charged, world.sandbox.sessions))
        assert sum(row["spend"] or 0 for row in world.cli("log", "--json").json["entries"]) == charged
        assert [each["amount"] for each in world.cli("stats", "--json").json["total"]["spend"]] == [charged]

    def _most_mentions(self, issue):
        if issue is self.quarantined:
            return 2 if self.has_rounds else 0  # The first release told nobody, and old failures are no news.
        return 0 if issue is self.held else 1


def left_by(recording, world):
    """The world and the store as the old release left them."""
    story = Story(world, recording)
    recording.fill(world.env["AGENT_DISPATCH_STORE"])
    world.restart()
    return story


def _charged(session):
    return session.cents / 100 if session.provider == "cursor" else session.cost


def totals(run, *, has_rounds):
    """What `status`, `stats` and `log` show of money and starts, as far as that release had them."""
    status, stats = run("status", "--json").json, run("stats", "--json").json
    of_a_lane = ("starts", "spend", "month") if has_rounds else ("starts", "spend")
    of_a_group = ("lane", "tier", "merged", "unmerged", "open", "spend", "unknown_spend")
    shown = {
        "lanes": {lane["name"]: {key: lane[key] for key in of_a_lane} for lane in status["lanes"]},
        "stats": [{key: group[key] for key in of_a_group} for group in (stats["total"], *stats["outcomes"])],
    }
    if not has_rounds:
        del shown["lanes"]["claude"]["spend"]  # That release read no cost from a workflow.
    else:
        shown["repository"] = {key: status["repositories"][0][key] for key in ("starts", "month")}
        for month in filter(None, [*shown["repository"]["month"], *(x["month"] for x in shown["lanes"].values())]):
            assert month.pop("unpriced", 0) == 0  # That release had no such figure.
        of_a_row = ("at", "by", "action", "subject", "lane", "attempt", "spend")
        rows = (row for row in run("log", "--json").json["entries"] if row["action"] != "restore")
        shown["log"] = sorted(([row[key] for key in of_a_row] for row in rows), key=str)
    return shown

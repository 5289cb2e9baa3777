"""An approved issue whose agent has opened its pull request, under the default policy."""

from tests.lanes.catalogue import LANES

OURS = {"on": ["ci", "review", "threads", "conflict"]}


class Story:
    def __init__(self, world, provider="actions", lane=None, *, deliver=True, **keys):
        """The lane has a `follow_up` of its own where its provider would answer by itself, unless `lane` is given."""
        self.world, self.agent = world, world.sandbox.agents[provider]
        own = {"follow_up": OURS} if provider in ("devin", "jules") else {}
        world.configure(base="dispatch", lanes=[LANES[provider] | (own if lane is None else lane)], **keys)
        self.issue, self.first = world.started()
        if deliver:
            self.pull = self.first.deliver()
            self.settle()

    def settle(self, minutes=0):
        """Long enough for what is due to be seen and sent."""
        self.world.wait(minutes=minutes)
        for _ in range(2):
            self.world.wait(seconds=40)
            self.world.reconcile()
            self.world.wait(seconds=40)
            self.world.sweep()
        self.world.wait(seconds=10)

    def fail(self, name="test", **how):
        self.pull.check(name, "failure", **how)
        self.settle()

    def revise(self, conclusion="success"):
        """The agent pushes, and the check ends on its commit."""
        self.session.revise()
        self.pull.check("test", conclusion)
        self.settle()

    def command(self, text, on=None, by="maintainer"):
        (on or self.issue).comment(text, by=by)
        self.world.sweep(self.issue)
        self.settle()

    @property
    def session(self):
        return self.world.sessions(self.issue)[-1]

    @property
    def rounds(self):
        """As the agent received them."""
        return [text for session in self.world.sessions(self.issue) for text in session.rounds]

    @property
    def reason(self):
        state, reason = self.world.state(self.issue)
        assert state == "in_review"
        return reason

    @property
    def comment(self):
        return self.world.status_comment(self.issue)

    @property
    def mentions(self):
        return [c.body for c in self.issue.comments if c.body.startswith("<!-- agent-dispatch:mention")]

    @property
    def needs_a_person(self):
        return self.issue.number in [each["number"] for each in self.world.cli("status", "--json").json["attention"]]

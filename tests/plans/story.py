"""A stranger's issue that nothing would start, and the steps by which a maintainer has it planned."""

from tests.lanes.catalogue import LANES

WAITING = ("needs_attention", "awaiting_plan_approval")
PLAN_MARK = "<!-- agent-dispatch:plan "


class Story:
    def __init__(self, world, provider, **lane):
        world.configure(lanes=[LANES[provider] | lane])
        self.world = world
        self.issue = world.issue("Exports lose rows", "Large exports are short.", author="stranger")
        world.sweep()
        world.wait(minutes=2)

    def settle(self):
        for _ in range(2):
            self.world.wait(seconds=40)
            self.world.reconcile()
            self.world.sweep()

    def say(self, text, by="maintainer"):
        self.world.wait(seconds=2)
        comment = self.issue.comment(text, by=by)
        self.settle()
        return comment

    def planning(self, text=""):
        self.say(f"/agent plan {text}")
        return self.session

    def planned(self, *titles):
        session = self.planning()
        session.answer_with_plan(*titles)
        self.settle()
        assert self.state == WAITING
        return session

    def answered(self, words):
        self.planning().answer(words)
        self.settle()

    @property
    def sessions(self):
        return self.world.sessions(self.issue)

    @property
    def session(self):
        return self.sessions[-1]

    @property
    def state(self):
        return self.world.state(self.issue)

    @property
    def status(self):
        return self.world.status_comment(self.issue)

    @property
    def last_answer(self):
        return self.world.record(self.issue).inbox.answers[-1].text

    @property
    def plan_comments(self):
        return [each for each in self.issue.comments if each.body.startswith(PLAN_MARK)]

    @property
    def mentions(self):
        return [each.body for each in self.issue.comments if "-->\n@maintainer" in each.body]

    @property
    def steps(self):
        return [each.title for each in self.issue.sub_issues]

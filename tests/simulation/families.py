"""What people do to parents, their steps and plans. Only a plot that names these verbs has them."""

from contextlib import suppress

from agent_dispatch.sandbox.github.links import LinkRefused
from tests.simulation.people import ATTN, READY, Ask, toggle_veto

#: The first letter of the word in the title of a plan's step.
PLANNED = "p"
_MOST_STEPS = 4


class Families:
    def __init__(self, rng, sandbox, people):
        self._rng, self._sandbox, self._people = rng, sandbox, people
        self._parents = []
        self._authors = rng.setting("authors", (*["owner"] * 4, "stranger"))
        self._approvers = rng.setting("approvers", (*["maintainer"] * 5, "triager", "lead", "lead", "stranger"))
        self._sizes = rng.setting("steps", (2, 3))
        #: Every issue that has been a parent or a step, or was asked for a plan.
        self.members = set()
        self.verbs = {
            self._open_parent: 0.5,
            self._add_step: 3,
            self._remove_step: 1,
            self._reorder: 3,
            self._block: 3,
            self._drop_step: 2,
            self._outsider_edits: 2,
            self._approve_parent: 3,
            self._stop_parent: 2,
            self._finish_step: 14,
            self._ask_for_a_plan: 1,
            self._agent_plans: 14,
            self._approve_plan: 14,
        }
        sandbox.github.add_person("lead")
        people.repos[0].grant("lead", "triage")  # And in no other repository.

    def _join(self, issue):
        self.members.add(issue)
        if issue not in self._people.issues:
            self._people.issues.append(issue)

    def take_in_new_steps(self):
        """Those that the dispatcher has just made."""
        new = [step for parent in self._parents for step in parent.sub_issues if step not in self.members]
        for step in new:
            self._join(step)
        return new

    def _some_parent(self, fits=lambda parent: True):
        return self._people.some_open_issue(lambda issue: issue in self._parents and fits(issue))

    def _some_step(self, fits=lambda step: True):
        return self._people.some_open_issue(lambda issue: issue.parent and fits(issue))

    def _open_root(self, author):
        issue = self._people.repos[0].open_issue(*self._people.text(risky=False), author=author)
        self._parents.append(issue)
        self._join(issue)
        return issue

    def _new_step(self, parent):
        rng = self._rng
        home, author = rng.choice([parent.repo, *self._people.repos]), rng.choice(self._authors)
        self._join(parent.open_sub_issue(*self._people.text(rng.random() < 0.3), repo=home, author=author))

    def _open_parent(self):
        if len(self._parents) >= 2:
            return None
        rng = self._rng
        parent = self._open_root(rng.choice(self._authors))
        for _ in range(rng.choice(self._sizes)):
            self._new_step(parent)
        self._sandbox.clock.advance(seconds=rng.choice((0, 2, 2)))
        approval = self._approve_parent(parent) if rng.random() < 0.85 else "nobody approves it"
        return f"{parent} is opened with {parent.sub_issues}; {approval}"

    def _add_step(self):
        if (parent := self._some_parent(lambda parent: len(parent.sub_issues) < _MOST_STEPS)) is None:
            return None
        loose = self._people.some_open_issue(lambda issue: not issue.parent and issue is not parent)
        if loose and self._rng.random() < 0.5:
            with suppress(LinkRefused):
                parent.add_sub_issue(loose, by="triager")
                self._join(loose)
                return f"triager puts {loose} under {parent}"
        self._new_step(parent)
        return f"{parent} gains {parent.sub_issues[-1]}"

    def _remove_step(self):
        if step := self._some_step(lambda step: step.history[0].by != "dispatcher"):
            step.parent.remove_sub_issue(step)
            return f"maintainer takes {step} from its parent"
        return None

    def _reorder(self):
        if step := self._some_step(lambda step: len(step.parent.sub_issues) > 1):
            step.parent.move_sub_issue(step, self._rng.randrange(len(step.parent.sub_issues)))
            return f"the order of {step.parent} becomes {step.parent.sub_issues}"
        return None

    def _block(self):
        """It may close a circle."""
        if (step := self._some_step()) is None:
            return None
        if step.blockers and self._rng.random() < 0.5:
            step.unblock(step.blockers[0])
            return f"{step} loses its first blocker"
        others = [each for each in self._people.issues if each is not step and each not in step.blockers]
        if not others:
            return None
        siblings = [each for each in others if each.parent is step.parent]
        step.block_on(self._rng.choice(others + siblings * 2))
        return f"{step} is blocked by {step.blockers[-1]}"

    def _drop_step(self):
        if step := self._some_step():
            step.close(reason=(reason := self._rng.choice(("not_planned", "duplicate"))))
            return f"maintainer closes {step}: {reason}"
        return None

    def _outsider_edits(self):
        issue = self._people.some_open_issue(lambda issue: issue.parent or issue.sub_issues)
        return issue and self._people.rewrite(issue, "stranger")

    def _approve_parent(self, parent=None):
        if (parent := parent or self._some_parent(lambda parent: parent.sub_issues)) is None:
            return None
        by = self._rng.choice(self._approvers)
        if self._rng.random() < 0.3:
            return self._command(parent, "/agent start", by)
        parent.unlabel(READY, by=by)
        parent.label(READY, by=by)
        return f"{by} adds {READY} to {parent}"

    def _stop_parent(self):
        if (parent := self._some_parent()) is None:
            return None
        match how := self._rng.choice(("veto", "cancel", "close", "unlabel")):
            case "veto":
                toggle_veto(parent)
            case "cancel":
                self._people.excused.update(self._people.sessions(parent))
                parent.comment("/agent cancel")
            case "close":
                parent.close()
            case "unlabel":
                parent.unlabel(READY)
        return f"maintainer stops {parent}: {how}"

    def _finish_step(self):
        """Takes one a stage on, so that the next gets its turn."""
        people = self._people
        if (step := self._some_step(lambda step: any(not x.is_planning for x in people.sessions(step)))) is None:
            return None
        session = people.sessions(step)[-1]
        if session.alive and not (session.target or session.pull_requests):
            people.have(session, "deliver")
            if self._rng.random() < 0.3:
                return f"{session}: deliver"
        people.excused.add(session)
        if pulls := [pull for pull in session.pull_requests if pull.state == "open"]:
            pulls[0].merge()
            return f"maintainer merges {pulls[0]}, of {step}"
        step.close()
        return f"maintainer closes {step} as done"

    def _command(self, issue, text, by):
        if by != "stranger":
            self._people.asks[issue].append(Ask(self._sandbox.world.serial()))
        issue.comment(text, by=by)
        return f"{by} comments {text!r} on {issue}"

    def _ask_for_a_plan(self):
        """A stranger's issue, so that nothing else approves it."""
        issue = self._some_parent(lambda issue: not issue.sub_issues)
        if issue is None and len(self._parents) < 2:
            issue = self._open_root("stranger")
            self._sandbox.clock.advance(seconds=2)
        return issue and self._command(issue, "/agent plan", "maintainer")

    def _agent_plans(self):
        rng, people = self._rng, self._people
        if not (planning := [each for each in people.sessions() if each.is_planning and each.alive]):
            return None
        session = rng.choice(planning)
        if rng.random() < 0.1:
            return people.have(session, "answer", rng.choice(("FINDING: It is fixed.", "STEP 1: Cut short")))
        titles = [f"Do {PLANNED}{self._sandbox.world.serial()}x" for _ in range(rng.choice((1, *self._sizes * 2)))]
        return f"{people.have(session, 'answer_with_plan', *titles)} {titles}"

    def _approve_plan(self):
        issue = self._some_parent(lambda issue: ATTN in issue.labels)
        by = self._rng.choice(self._approvers)
        return issue and self._command(issue, "/agent approve", by)

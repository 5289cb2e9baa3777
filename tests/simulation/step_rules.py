"""What must hold of parents and plans, judged from the fakes' own records.

A run reads a step and its parent at different moments, and creates at a third. So an objection counts only if it held
at every read since the run began, and still holds.
"""

from dataclasses import dataclass

from tests.simulation import step_approval, step_order
from tests.simulation.families import PLANNED
from tests.simulation.people import ATTN, DISP, DONE
from tests.simulation.reviewers import words_in
from tests.simulation.safety import require


@dataclass(frozen=True)
class Standing:
    serial: int
    words: frozenset
    against_a_change: frozenset
    against_a_plan: frozenset
    out_of_order: frozenset


def _words(version):
    return frozenset(words_in(f"{version.title} {version.body}", f"[w{PLANNED}]"))


class StepRules:
    def __init__(self, sim):
        self._sim, self._people, self._families = sim, sim.people, sim.families
        #: By issue, oldest first.
        self._standings = {}

    def judges(self, issue):
        return issue in self._families.members

    def answered(self, call):
        if call.path != "/graphql" or not self._families.members:
            return
        for step in self._families.take_in_new_steps():
            self._made_once(step)
        for issue in self._people.issues:
            self._note(issue)

    def _note(self, issue):
        now = Standing(
            self._sim.sandbox.world.serial(),
            _words(issue.now),
            frozenset(step_approval.objections(issue)),
            frozenset(step_approval.objections(issue, only_to_plan=True)),
            frozenset((*step_order.objections(issue, self._people), *self._under_way_beside(issue))),
        )
        self._standings.setdefault(issue, []).append(now)

    def _under_way_beside(self, step):
        """One that is moved to the front still waits for the one that has begun."""
        beside = step_order.neighbours(step) if step_order.goes_by_order(step) else []
        busy = self._sim.safety.surely_in_flight() if beside else set()
        return [f"{each.url} is under way" for each in beside if each is not step and each in busy]

    def _made_once(self, step):
        self._sim.faults.count("sub-issues made from plans")
        [word] = words_in(step.title, PLANNED)
        twins = [each for each in self._people.issues if word in each.versions[0].title]
        require(twins == [step], "a sub-issue was made twice", *twins)
        approved = any(word in each.planned for each in step_approval.ever_given(step.parent))
        require(approved, "a sub-issue was made from a plan that nobody approved", step)

    def session_made(self, session, issue, worker):
        self._sim.faults.count("plans asked of agents" if session.is_planning else "starts in a family")
        self._note(issue)
        seen = [each for each in self._standings[issue] if each.serial > worker.serial]
        against = [each.against_a_plan if session.is_planning else each.against_a_change for each in seen]
        unapproved = frozenset.intersection(*against)
        require(not unapproved, "a step started unapproved", session, *sorted(unapproved))
        early = frozenset.intersection(*(each.out_of_order for each in seen))
        require(not early, "a step started out of order", session, *sorted(early))
        sent = set(words_in(session.text, f"[w{PLANNED}]"))
        require(any(each.words <= sent for each in seen), "a step started with an old text", session)
        self.only_approved_words(session, session.text)

    def only_approved_words(self, session, text):
        """A prompt may quote the parent and other steps too."""
        for word in words_in(text, "w"):
            issue, written = self._source_of(word)
            approved = any(each.serial > written.serial for each in step_approval.ever_given(issue))
            was_freed = any(change.kind.endswith("_issue_removed") for change in issue.history)
            automatic = was_freed and issue.history[0].by == "owner"
            require(written.by != "stranger" or approved or automatic, "a step started unapproved", session, word)
            require(session.repo.private or not issue.repo.private, "private text was sent elsewhere", session, word)

    def _source_of(self, word):
        return next((x, change) for x in self._people.issues for change in x.revisions if word in _words(change.after))

    def may_wait(self, issue):
        """Once all has settled. Only a step is ever sure to be due, and not where the design leaves a choice."""
        if issue.parent is None or any(step_approval.objections(issue)) or not step_approval.is_surely_covered(issue):
            return True
        parent, beside = issue.parent, step_order.neighbours(issue)
        ahead = beside[: beside.index(issue)] if step_order.goes_by_order(issue) else []
        if any(each.state == "open" or step_order.is_dropped(each) for each in (*issue.blockers, *ahead)):
            return True
        if any(DISP in each.labels and each.state == "open" for each in beside if each is not issue):
            return True
        if issue.closed_by or not step_order.is_unfinished(issue, self._people):
            return True
        return bool(parent.parent or parent.blockers) or self._is_in_doubt(issue)

    def _is_in_doubt(self, step):
        """Its parent has an attempt of its own, or an approval shares its second with what may have come after."""
        parent = step.parent
        if {DISP, ATTN, DONE} & set(parent.labels):
            return True
        approvals = [each for issue in (step, parent) for each in step_approval.ever_given(issue)]
        links = [change for change in step.history if change.kind == "parent_issue_added"]
        changes = (*links, *step_approval.outsiders_hand(step), *step_approval.outsiders_hand(parent))
        times = {*(change.time for change in changes), *step_approval.stops(parent)}
        return len(links) > 1 or any(each.time in times for each in approvals)

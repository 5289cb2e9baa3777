"""What CI and people do to an agent's pull request. Each text has a word of its own, so a prompt shows its sources."""

import re
from functools import partial

#: The first letter of the word in a failed check, a request for changes and a command; and in what must never be sent.
CHECK, REVIEW, COMMAND, UNTRUSTED = "c", "v", "r", "u"
#: And in a comment of a review thread.
THREAD = "t"
PROTECTED = ".github/workflows/ci.yml"


def words_in(text, kind):
    return re.findall(rf"\b{kind}[0-9]+x", text)


def latest_checks(pull):
    """Those of the newest run for each event. There is one workflow."""
    runs = {suite.run.event: suite for suite in pull.commits[-1].suites}
    return [check for suite in runs.values() for check in suite.checks]


class Reviewers:
    def __init__(self, rng, sandbox, people):
        self._rng, self._sandbox, self._people = rng, sandbox, people
        #: By word: the check or the review that holds it, or the pull request that its command is for.
        self.sources = {}
        #: By review: the serial number at which it was dismissed.
        self.dismissed = {}
        #: People's commits that no agent was at work to be credited with.
        self.plainly_peoples = []
        #: Bots' commits and merges of the base, which end no rounds.
        self.harmless = []
        self.verbs = {
            self._fail_a_check: 8,
            self._check: 5,
            self._twin_runs: 3,
            self._request_changes: 5,
            self._comment_inline: 5,
            self._resolve: 1,
            self._butt_in: 3,
            self._dismiss: 1,
            self._conflict: 3,
            self._revise: 4,
            self._push: 2,
            self._format: 1.5,
            self._update_branch: 1.5,
            self._break_the_base: 0.7,
        }

    def _word(self, kind):
        return f"{kind}{self._sandbox.world.serial()}x"

    def _some_pull(self):
        pulls = [x for session in self._people.sessions() for x in session.pull_requests if x.state == "open"]
        return self._rng.choice(pulls) if pulls else None

    def _fail_a_check(self):
        return self._check("failure")

    def _check(self, conclusion=None):
        if (pull := self._some_pull()) is None:
            return None
        rng, word = self._rng, self._word(CHECK)
        if running := [check for check in latest_checks(pull) if check.conclusion is None]:
            running[0].complete(conclusion := conclusion or rng.choice(("success", "failure")))
            return f"check {running[0].name} of {pull} ends: {conclusion}"
        name = rng.choice(("test", "test", "lint"))
        conclusion = conclusion or rng.choice(("success", "success", None, None, "cancelled"))
        log = f"Error: it broke\nTOKEN=ghp_{self._word(UNTRUSTED):A<36}\n"
        self.sources[word] = pull.check(name, conclusion, log, [f"Expected {word}."])
        return f"check {name} of {pull} at {pull.sha[:7]}: {conclusion} {word}"

    def _twin_runs(self):
        """The workflow runs on `push` and on `pull_request`, and the later run passes."""
        if (pull := self._some_pull()) is None:
            return None
        word, (first, second) = self._word(CHECK), self._rng.sample(("push", "pull_request"), 2)
        conclusion = self._rng.choice(("failure", "failure", "success", None))
        self.sources[word] = pull.check("test", conclusion, "Error: it broke", [f"Expected {word}."], event=first)
        pull.check("test", "success", event=second)
        return f"twin runs of {pull} at {pull.sha[:7]}: {conclusion} on {first} {word}"

    def _break_the_base(self):
        if pull := self._some_pull():
            pull.repo.base_check("test", conclusion := self._rng.choice(("failure", "success")))
            return f"check test of the base of {pull}: {conclusion}"
        return None

    def _request_changes(self):
        if pull := self._some_pull():
            word, by = self._word(REVIEW), self._rng.choice(("maintainer", "owner"))
            inline = self._word(THREAD)
            body = f"Rename {word}. <!-- {self._word(UNTRUSTED)} -->"
            self.sources[word] = pull.review(body=body, by=by, comments=[("src/app.py", 1, inline)])
            self.sources[inline] = pull.threads[-1].remarks[0]
            if self._rng.random() < 0.5:
                pull.threads[-1].reply(f"And {self._word(UNTRUSTED)}.", by="stranger")
            return f"{by} requests changes to {pull}: {word}"
        return None

    def _comment_inline(self):
        if (pull := self._some_pull()) is None:
            return None
        word, by = self._word(THREAD), self._rng.choice(("maintainer", "owner"))
        if pull.threads and self._rng.random() < 0.4:
            self.sources[word] = self._rng.choice(pull.threads).reply(word, by=by)
        else:
            (self.sources[word],) = pull.review("COMMENTED", by=by, comments=[("src/app.py", (2, 4), word)]).remarks
        return f"{by} writes in a thread of {pull}: {word}"

    def _resolve(self):
        if (pull := self._some_pull()) and pull.threads:
            (thread := self._rng.choice(pull.threads)).resolve()
            return f"maintainer resolves thread {thread.remarks[0].id} of {pull}"
        return None

    def _butt_in(self):
        """Nothing that is a cause."""
        if (pull := self._some_pull()) is None:
            return None
        word, by = self._word(UNTRUSTED), self._rng.choice(("stranger", "triager", "helper[bot]"))
        acts = {
            f"{by} requests changes": lambda: pull.review(body=word, by=by, comments=[("src/app.py", 1, word)]),
            f"{by} gives a command": lambda: pull.comment(f"/agent revise {word}", by=by),
            "maintainer comments": lambda: pull.comment(word),
            "maintainer drafts a review": lambda: pull.review("PENDING", word),
        }
        acts[act := self._rng.choice(list(acts))]()
        return f"{act} on {pull}: {word}"

    def _dismiss(self):
        pull = self._some_pull()
        if reviews := [review for review in (pull.reviews if pull else ()) if review.state == "CHANGES_REQUESTED"]:
            (review := self._rng.choice(reviews)).dismiss()
            self.dismissed[review] = self._sandbox.world.serial()
            return f"maintainer dismisses {review.body[:16]!r} on {pull}"
        return None

    def _conflict(self):
        if pull := self._some_pull():
            pull.conflicts = self._rng.choice((True, True, True, None))
            pull.repo.push()
            return f"the base moves, and {pull} conflicts: {pull.conflicts}"
        return None

    def _revise(self):
        if pull := self._some_pull():
            word, issue = self._word(COMMAND), self._people.issue_of(pull)
            place = pull if issue.gone or self._rng.random() < 0.5 else issue
            self.sources[word] = pull
            ways = [place.comment]
            if place is pull:
                ways += [partial(pull.review, "COMMENTED"), *(each.reply for each in pull.threads[-1:])]
            self._rng.choice(ways)(f"/agent revise {word}")
            return f"maintainer comments '/agent revise {word}' on {place}"
        return None

    def _format(self):
        if pull := self._some_pull():
            self.harmless.append(pull.push(by="autofix-ci[bot]"))
            return f"a formatter pushes {pull.commits[-1]} to {pull}"
        return None

    def _update_branch(self):
        if (pull := self._some_pull()) and not pull.conflicts:
            self.harmless.append(pull.update_branch(by=self._rng.choice(("maintainer", "updater[bot]"))))
            return f"the base is merged into {pull}: {pull.commits[-1]}"
        return None

    def own_commits(self, pull, up_to=None):
        """The agent's and people's."""
        commits = (each for each in pull.commits if up_to is None or each.serial <= up_to.serial)
        return [each for each in commits if each not in self.harmless]

    def _push(self):
        if (pull := self._some_pull()) is None:
            return None
        self._sandbox.clock.advance(seconds=35)  # Nearer to a session's end, a push is taken for that session's.
        commit = pull.push(files=[PROTECTED] if self._rng.random() < 0.2 else None)
        if not any(session.alive for session in self._people.sessions(self._people.issue_of(pull))):
            self.plainly_peoples.append(commit)
        return f"maintainer pushes {commit} to {pull}"

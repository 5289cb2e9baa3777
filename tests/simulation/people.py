"""What people and agents do, at any moment, and the notes that the checks need about it."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta

from agent_dispatch.core.render.comment import STATUS_MARK
from tests.simulation.troubles import MOST_LABELS

READY, DISP, ATTN, DONE, VETO = "agent-ready", "agent:dispatched", "agent:needs-attention", "agent:completed", "blocked"
RISKY = "It holds the admin password."


@dataclass(frozen=True)
class Ask:
    """A maintainer's request for another attempt."""

    serial: int
    forced: bool = False


def toggle_veto(issue):
    if VETO in issue.labels:
        issue.unlabel(VETO)
    elif len(issue.labels) < MOST_LABELS:
        issue.label(VETO)


def attempt_of(session):
    return re.match(r"\[\S+ \S+ (\w+)\]", session.text)[1]


def status_comments(issue):
    return [c.body for c in issue.comments if c.author == "dispatcher" and c.body.startswith(STATUS_MARK)]


class People:
    def __init__(self, rng, sandbox, repos, providers):
        self._rng, self._sandbox, self.repos, self._providers = rng, sandbox, repos, providers
        self.issues = []
        self.asks = defaultdict(list)
        #: Sessions that did, or whose issue met, something for which the design frees their review slot.
        self.excused = set()
        self.strangers = []
        #: By session: when a person last woke it at the provider, as a serial number and a time.
        self.woken = {}
        #: Those of them that have done nothing since but work.
        self.at_work = set()
        #: By session: the serial number at which it last stopped work. And how many messages it had when it asked.
        self.ended, self._asked = {}, {}
        #: By session: how many calls had been made by then. And those woken before any call had read them as ended.
        self._calls_at_end, self.woken_unread = {}, set()
        #: By an issue that was transferred here: the issue that it was.
        self.moved = {}
        self.others_pulls = []
        #: By repository: each default branch, with the serial number from which it was that.
        self.branches = {repo: [(0, repo.default_branch)] for repo in repos}
        self._kept, self.only_by_name = {}, {}
        self.verbs = {
            self.open_issue: 3,
            self._approve: 2,
            self._edit: 2,
            self._veto: 0.5,
            self._close_or_reopen: 1.5,
            self._meddle_with_labels: 1.5,
            self._ask_again: 6,
            self._command: 1,
            self._rename: 0.3,
            self._agent_acts: 7,
            self._deliver: 1,
            self._agent_revises: 20,
            self._merge_or_close: 2,
            self._use_the_account: 1,
            self._load_ci: 0.3,
            self._wake: 4,
            self._transfer: 2,
            self._send_a_pull_request: 1,
            self._change_the_default_branch: 0.4,
        }

    @property
    def _all_verbs(self):
        return self.verbs | self.only_by_name

    def _verb(self, name):
        return {verb.__name__.lstrip("_"): verb for verb in self._all_verbs}[name]

    def keep_to(self, names):
        self._kept = {verb: self._all_verbs[verb] or 2 for verb in map(self._verb, names)}

    def act(self, name=None):
        """Does one thing, and says what."""
        verbs = {self._verb(name): 1} if name else self._kept or self.verbs
        tries = (self._rng.choices(list(verbs), list(verbs.values()))[0]() for _ in range(30))
        return next(filter(None, tries), "nobody does anything")

    def _serial(self):
        return self._sandbox.world.serial()

    def _pick(self, things, fits=lambda thing: True):
        fitting = [thing for thing in things if fits(thing)]
        return self._rng.choice(fitting) if fitting else None

    def some_open_issue(self, fits=lambda issue: True):
        return self._pick(self.issues, lambda x: x.state == "open" and not (x.gone or x.repo.archived) and fits(x))

    def sessions(self, issue=None):
        ours = (session for session in self._sandbox.sessions if session not in self.strangers)
        return [s for s in ours if issue is None or (s.repo, s.issue_number) == (issue.repo, issue.number)]

    def issue_of(self, pull):
        session = next(session for session in self.sessions() if pull in session.pull_requests)
        return session.repo.issues[session.issue_number]

    def is_busy(self, session):
        return session.alive and self._asked.get(session) != len(getattr(session, "messages", ()))

    def text(self, risky):
        """Every wording is unlike any other, so that a prompt shows which one was sent."""
        word = f"w{self._serial()}x"
        return f"Fix typo {word} in README.md", f"It says '{word}' instead of 'package'. {RISKY * risky}".strip()

    def open_issue(self):
        if len(self.issues) >= 5:
            return None
        rng, repo = self._rng, self._rng.choice(self.repos)
        author = rng.choice(("owner", "stranger"))
        labels = [READY] if rng.random() < 0.15 else []
        issue = repo.open_issue(*self.text(rng.random() < 0.2), author=author, labels=labels, age=timedelta(seconds=1))
        self.issues.append(issue)
        if author == "stranger" and not labels and rng.random() < 0.7:
            issue.label(READY)
        return f"{author} opens {issue}"

    def open_simple_issue(self, repo):
        self.issues.append(repo.open_issue(*self.text(risky=False), age=timedelta(seconds=1)))
        return f"owner opens {self.issues[-1]}"

    def _approve(self):
        if issue := self.some_open_issue(lambda issue: not self.sessions(issue)):
            by = self._rng.choice(("maintainer", "maintainer", "triager", "triage[bot]"))
            issue.unlabel(READY, by=by)
            issue.label(READY, by=by)
            return f"{by} adds {READY} to {issue}"
        return None

    def _edit(self):
        if issue := self.some_open_issue(lambda issue: not self.sessions(issue) or self._rng.random() < 0.3):
            author = issue.history[0].by.replace("dispatcher", "maintainer")
            return self.rewrite(issue, self._rng.choice((author, author, "maintainer")))
        return None

    def rewrite(self, issue, by):
        """The hidden first line of an issue that the dispatcher made is left alone."""
        title, body = self.text(self._rng.random() < 0.5)
        hidden = re.match(r"(<!--.*-->\n\n)?", issue.body)[0]
        change = self._rng.choice(({"title": title}, {"body": hidden + body}))
        issue.edit(**change, by=by)
        return f"{by} edits {issue}: {change}"

    def _veto(self):
        if issue := self.some_open_issue():
            toggle_veto(issue)
            return f"maintainer toggles the veto of {issue}"
        return None

    def _close_or_reopen(self):
        issue = (
            self._pick(self.issues, lambda x: x.state == "closed" and not x.gone) if self._rng.random() < 0.5 else None
        )
        if issue := issue or self.some_open_issue():
            issue.close() if issue.state == "open" else issue.reopen()
            return f"maintainer closes or reopens {issue}"
        return None

    def _meddle_with_labels(self):
        if issue := self.some_open_issue(lambda issue: {DISP, ATTN, DONE} & set(issue.labels)):
            label = self._pick((DISP, ATTN, DONE), lambda label: label in issue.labels)
            issue.unlabel(label, by="maintainer" if label == DISP else "stale[bot]")
            return f"{label} is taken off {issue}, which asks for nothing"
        return None

    def _ask_again(self):
        issue = self.some_open_issue(lambda issue: {ATTN, DONE} & set(issue.labels))
        if issue and self._rng.random() < 0.5:
            self.asks[issue].append(Ask(self._serial()))
            issue.unlabel(ATTN if ATTN in issue.labels else DONE, by="triager")
            return f"triager unflags {issue}"
        if issue := issue or (self._rng.random() < 0.3 and self.some_open_issue(self.sessions)):
            forced = self._rng.random() < 0.2
            self.asks[issue].append(Ask(self._serial(), forced))
            issue.comment("/agent retry" + " --force" * forced)
            return f"maintainer retries {issue}" + " by force" * forced
        return None

    def _command(self):
        if issue := self.some_open_issue(self.sessions):
            text, by = self._rng.choice(
                (
                    ("/agent retry --force", "stranger"),
                    ("> /agent retry --force", "maintainer"),
                    (f"{STATUS_MARK}\nForged", "stranger"),
                    (f"/agent reply r{self._serial()}x", "maintainer"),
                    ("/agent cancel", "maintainer"),
                )
            )
            self.excused.update(self.sessions(issue) if "cancel" in text else ())
            if "reply" in text and any(session.is_planning for session in self.sessions(issue)):
                self.asks[issue].append(Ask(self._serial()))  # It corrects the plan, in a new attempt.
            issue.comment(text, by=by)
            return f"{by} comments {text!r} on {issue}"
        return None

    def _rename(self):
        repo = self._rng.choice(self.repos)
        repo.rename(f"app{self._serial()}")
        return f"renamed to {repo}"

    def _agent_acts(self):
        session = self._pick(self.sessions(), lambda session: session.alive and not session.target)
        verb = self._rng.choice(("work", "deliver", "deliver", "fail", "fail", "finish", "ask"))
        if session and session.is_planning and verb == "deliver":
            return None
        return session and self.have(session, verb)

    def _deliver(self):
        session = self._pick(self.sessions(), lambda x: x.alive and not (x.target or x.pull_requests))
        return session and self.have(session, "deliver")

    def _agent_revises(self):
        session = self._pick(self.sessions(), lambda x: x.alive and (x.target or x.pull_requests))
        return session and self.have(session, self._rng.choice((*["revise"] * 6, "work", "finish", "fail", "ask")))

    def finish_revising(self):
        at_work = [x for x in self.sessions() if x.alive and (x.target or x.pull_requests)]
        return [self.have(session, self._rng.choice(("revise", "revise", "finish"))) for session in at_work]

    def end(self, session):
        return self.have(session, "finish")

    def have(self, session, verb, *words):
        if verb == "ask" and not (session.can_ask or session.provider == "actions"):
            return None
        self._asked.pop(session, None)
        session.ask("Which one?") if verb == "ask" else getattr(session, verb)(*words)
        if verb == "ask" and session.alive:
            self._asked[session] = len(session.messages)
        if verb != "work":
            self.ended[session], self._calls_at_end[session] = self._serial(), len(self._sandbox.calls)
            self.at_work.discard(session)
        self.excused.update([session] if verb not in ("work", "deliver", "revise") else ())
        return f"{session}: {verb}"

    def _wake(self):
        """A run is run again, or an agent is written to at its provider."""
        if session := self._pick(self.sessions(), lambda session: not session.alive):
            self._sandbox.clock.advance(seconds=2)  # Providers date their sessions to the second.
            self.woken[session] = self._serial(), self._sandbox.clock.now()
            self.at_work.add(session)
            since = self._sandbox.calls[self._calls_at_end.get(session, 0) :]
            if not any(session.id in call.path and not call.fault for call in since):
                self.woken_unread.add(session)
            self.ended[session] = self._serial()
            if session.provider == "actions":
                session.work()
            else:
                getattr(session, "follow_up" if session.provider == "copilot" else "message")(f"m{self._serial()}x")
            return f"someone wakes {session}"
        return None

    def _transfer(self):
        """The work is then another repository's, so it counts as asking for an attempt there."""
        issue = self.some_open_issue(lambda issue: issue not in self.moved)
        if target := issue and self._pick(self.repos, lambda repo: repo is not issue.repo and not repo.archived):
            moved = issue.transfer(target)
            self.issues.append(moved)
            self.moved[moved] = issue
            self.asks[moved] = [*self.asks[issue], Ask(self._serial())]
            return f"maintainer transfers {issue} to {moved}"
        return None

    def _send_a_pull_request(self):
        if (pull := self._pick(self.others_pulls, lambda pull: pull.state == "open")) and self._rng.random() < 0.7:
            return self._decide_on(pull)
        if issue := self.some_open_issue():
            author, fork = self._rng.choice((("stranger", True), ("maintainer", False), ("helper[bot]", True)))
            draft = self._rng.random() < 0.3
            self.others_pulls.append(
                issue.repo.open_pull_request(closes=issue, author=author, from_fork=fork, draft=draft)
            )
            return f"{author} opens {self.others_pulls[-1]} for {issue}"
        return None

    def _change_the_default_branch(self):
        repo, name = self._rng.choice(self.repos), f"trunk{self._serial()}x"
        if self._rng.random() < 0.5:
            repo.branches.discard(repo.default_branch)
        repo.default_branch = name
        repo.branches.add(name)
        self.branches[repo].append((self._serial(), name))
        return f"the default branch of {repo} becomes {name}"

    def _merge_or_close(self):
        if session := self._pick(self.sessions(), lambda s: any(pull.state == "open" for pull in s.pull_requests)):
            self.excused.add(session)
            return self._decide_on(self._pick(session.pull_requests, lambda pull: pull.state == "open"))
        return None

    def _decide_on(self, pull):
        verb = self._rng.choice(("merge", "close", "merge and leave open"))
        pull.closes = None if verb == "merge and leave open" else pull.closes
        pull.close() if verb == "close" else pull.merge()
        return f"maintainer decides on {pull}: {verb}"

    def _use_the_account(self):
        if (session := self._pick(self.strangers, lambda session: session.alive)) and self._rng.random() < 0.6:
            session.finish()
            return f"someone's {session} ends"
        agent = self._sandbox.agents[self._rng.choice(self._providers)]
        self.strangers.append(agent.add_session(repo=self.repos[0]))
        return f"someone starts {self.strangers[-1]}"

    def _load_ci(self):
        repo = self._rng.choice(self.repos)
        runs = [
            run
            for run in repo.unfinished_runs.values()
            if run.workflow.file == "ci.yml" and run.event != "pull_request"
        ]
        for run in runs:
            run.complete()
        repo.add_runs(0 if runs else 2, "queued")
        return f"CI of {repo} {'empties' if runs else 'fills'}"

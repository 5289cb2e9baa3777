"""Someone who types `agent-dispatch run` in their clone. Sessions and git are real, and only the clock is played."""

import copy
import io
from unittest import mock

from agent_dispatch.core.claim.issue_claims import text as claim_text
from tests.local_lane.world import FIX
from tests.support.world import ACTIONS_LANE

CLAIM_MARK = claim_text("name").partition("name")[0]


class Terminal(io.StringIO):
    """Each answer is a word, or a function that does something while the question stands and then gives the word."""

    def __init__(self, answers):
        super().__init__()
        self.answers = list(answers)

    def isatty(self):
        return True

    def answer(self, *_):
        assert self.answers, "it asked one question too many"
        answer = self.answers.pop(0)
        return answer() if callable(answer) else answer


class User:
    def __init__(self, world):
        self.world, self.clone = world, world.git.clone(world.folder / "app")
        self.agent_does(FIX)
        #: What CI makes of each push, in turn. After the last, it passes.
        self.ci = []
        world.sandbox.after("github", "POST", "/pulls$|receive-pack$", self._run_ci, times=None)

    def agent_does(self, script):
        """In every session from now on."""
        file = self.world.strings / "agent.sh"
        file.write_text(f'echo "${{AGENT_DISPATCH_SESSION##*/}}" >> {self.world.strings}/starts\n{script}')
        self.world.configure(lanes=[self.world.local | {"command": ["sh", str(file)]}])

    def _run_ci(self):
        for pull in self.world.repo.pull_requests:
            if not pull.commits[-1].checks:
                pull.check("test", self.ci.pop(0) if self.ci else "success", log="##[error]notes.txt is missing")

    def run(self, issue, *options, answers=None):
        """With `answers` there is a terminal, and all must be used."""
        arguments = ("run", getattr(issue, "number", issue), *options)
        if answers is None:
            return self.world.cli(*arguments, cwd=self.clone)
        terminal = Terminal(answers)
        with (
            mock.patch("agent_dispatch.cli.running.starting.sys", stdin=terminal),
            mock.patch("builtins.input", terminal.answer),
            mock.patch("typer._click.termui.visible_prompt_func", terminal.answer),
        ):
            result = self.world.cli(*arguments, cwd=self.clone)
        assert terminal.answers == [], result
        return result

    def elsewhere(self):
        """The same person, with another store."""
        other = copy.copy(self)
        other.world = dispatcher(self.world, store="elsewhere", lanes=self.world.policy["lanes"])
        return other


def dispatcher(world, store=None, lanes=(ACTIONS_LANE,)):
    """Another process, with a policy of its own. By default it shares the store, and has no local lane."""
    other = copy.copy(world)
    other.folder = world.folder / f"dispatcher-{world.sandbox.world.serial()}"
    other.folder.mkdir()
    other.env = world.env | {"AGENT_DISPATCH_POLICY": str(other.folder / "policy.json")}
    if store:
        other.env["AGENT_DISPATCH_STORE"] = f"sqlite:///{other.folder}/{store}.db"
    other.policy = dict(world.policy)
    other.configure(lanes=list(lanes))
    return other


def claims(issue):
    return [comment for comment in issue.comments if comment.body.startswith(CLAIM_MARK)]

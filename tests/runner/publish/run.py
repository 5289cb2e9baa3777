"""A run in which a shell script is the agent, and the real publishing step follows over HTTP."""

import shutil
from dataclasses import replace

from agent_dispatch.runner.git import Git
from agent_dispatch.runner.github import GitHub
from agent_dispatch.runner.handover import Result, Work
from agent_dispatch.runner.proof import CommandRun, Proof
from agent_dispatch.runner.publish import publish, recovery_commands
from agent_dispatch.runner.task import Task
from tests.runner.origin import Origin

BRANCH = "agent-dispatch/12-ab12cd34"
RUN_URL = "https://github.example/acme/app/actions/runs/99"
PROOF = Proof(
    verdict="proved",
    summary="The tests pass, and one of them fails without the fix.",
    commit="c" * 40,
    proving_tests=("tests/test_app.py::test_two",),
    runs=(
        CommandRun(key="test", command="pytest -q", tree="change", ending="passed", seconds=3.2, note="9 tests"),
        CommandRun(key="test", command="pytest -q", tree="new_tests_on_base", ending="failed", seconds=3),
    ),
)


def account(title="fix(app): say two", commit="fix(app): say two\n\nOne was wrong.", description="It says **two**."):
    return f"TITLE: {title}\nCOMMIT MESSAGE:\n{commit}\nDESCRIPTION:\n{description}"


class Run(Origin):
    def __init__(self, root, url):
        super().__init__(root)
        self.url, self.work, self.folder = url, root / "work", self.artifacts / "agent-patch"
        self.patch = self.folder / "agent.patch"
        self.head = self.merge_base = self.pr_token = None
        self.token = "job-token"

    def tip(self, branch=BRANCH):
        return self.git(f"for-each-ref --format='%(objectname)' refs/heads/{branch}")

    def new_task(self):
        task = Task("acme/app", 12, BRANCH, "main", self.tip("main"))
        self.task = replace(task, head=self.head, merge_base=self.merge_base)
        return self.task

    def agent(self, script, says="Changed a word.", verdict="proved", **work):
        task, tree = self.new_task(), self.root / "agent"
        for folder in (tree, self.folder):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        self.shell(f"git clone -q ../origin.git .; git switch -q --detach {task.start}", tree)
        if task.merge_base:
            self.shell(f"git merge -q --no-commit --no-ff origin/{task.merge_base} || true", tree)
            (self.folder / "base-commit").write_text(f"{self.tip(task.merge_base)}\n")
        diff = f"git diff --cached --binary --ignore-submodules=none {task.start} > {self.patch}"
        self.tree = self.shell(f"({script}) >&2; git add -A; {diff}; git write-tree", tree)
        proof = PROOF.model_copy(update={"verdict": verdict})
        work = Work(**{"agent": "Claude Code", "message": says, "proof": proof, "tree": self.tree} | work)
        result = Result(outcome="changed", summary=says, cost_usd=0.42, tokens=12_345, proof=proof)
        (self.folder / "work.json").write_text(work.model_dump_json())
        (self.folder / "result.json").write_text(result.as_json())

    def check_out(self):
        """As actions/checkout does, with no credentials left behind."""
        shutil.rmtree(self.work, ignore_errors=True)
        self.work.mkdir()
        commit = self.task.default_commit
        wanted = "'+refs/heads/*:refs/remotes/origin/*'" if self.task.merge_base else f"--depth=1 {commit}"
        self.shell(
            f"git init -q; git fetch -q file://{self.path} {wanted}; git switch -q --detach {commit}\n"
            f"git remote add origin {self.url}/acme/app.git",
            self.work,
        )
        return Git(self.work, self.env)

    def publish(self):
        github = GitHub(self.url, "acme/app", self.token)
        return publish(self.task, self.folder, self.check_out(), github, pr_token=self.pr_token, run_url=RUN_URL)

    def both(self, script, **how):
        self.agent(script, **how)
        return self.publish()

    def round(self, script, **how):
        self.head = self.tip()
        return self.both(script, **how)

    def recover(self):
        self.shell("\n".join(recovery_commands(self.task, self.folder, 99)))

    def edit_pull(self, **changes):
        self.github(pulls=[self.pull | changes])

    @property
    def pull(self):
        [pull] = self.pulls
        return pull

    @property
    def message(self):
        return self.git(f"log -1 --format=%B {BRANCH}")

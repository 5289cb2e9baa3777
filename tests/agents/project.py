"""Joins the two halves: the dispatcher starts a run in the sandbox, `act` runs it, and the sandbox is told the end.

Git is the truth about commits: the sandbox's pull request takes its head, files and conflicts from the real repository.
"""

import io
import zipfile

import yaml

from agent_dispatch.workflows import AGENTS
from tests.agents import act, model
from tests.runner.origin import Origin
from tests.support.world import ACTIONS_LANE, SIMPLE

BOT = "github-actions[bot]"
#: The others have a default model.
MODELS = {"gemini": "gemini-2.5-pro", "opencode": "anthropic/claude-sonnet-4-5"}


class Project(Origin):
    def __init__(self, world, root, agent, *, workflow=None, model_name=None, **lane):
        """`workflow` is the text of agent.yml, by default what `template` prints. `lane` has keys of the policy."""
        super().__init__(root)
        self.world, self.central, self.pull, self.variables = world, None, None, []
        self.secrets = {AGENTS[agent].secrets[0]: model.KEY}
        workflow = workflow or world.cli("template", agent).out
        (self.clone / ".github/workflows/agent.yml").write_text(workflow)
        self.push("true")
        self.git("config core.logAllRefUpdates true")
        inputs = yaml.safe_load(workflow)[True]["workflow_dispatch"]["inputs"]
        required = [name for name, spec in inputs.items() if spec["required"]]
        world.repo.add_workflow("agent.yml", inputs=list(inputs), required=required)
        if name := model_name or MODELS.get(agent):
            lane["models"] = dict.fromkeys(("T1", "T2", "T3", "T4"), name)
        world.configure(lanes=[ACTIONS_LANE | lane], follow_up=None)  # The stories about rounds turn them on.

    def serve_central(self, folder):
        """Makes the folder acme/ci, with Claude Code's central workflow."""
        self.central, file = folder, folder / ".github/workflows/agent-claude.yml"
        file.parent.mkdir(parents=True)
        file.write_text(self.world.cli("template", "claude", "--reusable").out)

    def solve(self, *script, title=SIMPLE[0], body=SIMPLE[1]):
        """From a new issue until the dispatcher has seen its run end. The model plays `script`."""
        self.issue, self.session = self.world.started(title, body)
        self.github(issue=self.issue.number, title=self.issue.title)
        finished = self.play(self.session.run, script)
        self.world.wait(minutes=1)
        self.world.reconcile()
        return finished

    def revise(self, *script):
        """From a cause, through the one round that the dispatcher sends for it, until it has seen that run end."""
        before = len(self.runs)
        self.settle()
        [run] = self.runs[before:]
        finished = self.play(run, script)
        self.settle()
        return finished

    def settle(self):
        """The dispatcher looks and acts, for longer than a pull request must be quiet."""
        for _ in range(3):
            self.world.wait(minutes=1)
            self.world.reconcile()
            self.world.sweep()

    def push(self, script):
        super().push(script)
        if self.pull:
            self.world.repo.push()
            self._follow_git()

    def play(self, run, script):
        """Runs a dispatched run for real, and gives the sandbox its artifacts, pull requests and conclusion."""
        run.start()
        before = len(self.pulls)
        finished = act.run(
            self, run.inputs, script, secrets=self.secrets, central=self.central, variables=self.variables
        )
        print(finished.log)  # pytest shows it when a test fails.
        for folder in self.artifacts.iterdir():
            packed = io.BytesIO()
            with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
                for path in folder.rglob("*"):
                    archive.write(path, path.relative_to(folder))
            run.upload(folder.name, packed.getvalue())
        opened = self.pulls[before:]
        for pull in opened:
            closes = int(pull["body"].splitlines()[0].removeprefix("Closes #"))
            self.pull = run.repo.open_pull_request(pull["title"], closes=closes, head=pull["head"], author=BOT)
        if self.pull:
            if not opened and self.git(f"rev-parse {self.pull.head}") != self.pull.sha:
                self.pull.push(by=BOT)
            self._follow_git()
        run.complete("success" if finished.ok else "failure")
        for key in self.secrets.values():
            assert key.strip() not in finished.log + self.kept + str(
                [(pull["title"], pull["body"]) for pull in self.pulls]
            )
        return finished

    def _follow_git(self):
        pull, head = self.pull, self.pull.commits[-1]
        pull.draft = self.pulls[-1].get("draft", False)
        head.sha = self.git(f"rev-parse {pull.head}")
        pull.repo.commits[head.sha] = head
        pull.files = self.git(f"diff --name-only main...{pull.head}").splitlines()
        pull.conflicts = "CONFLICT" in self.git(f"merge-tree --write-tree main {pull.head} || true")

    @property
    def runs(self):
        return self.world.repo.workflows["agent.yml"].runs

    @property
    def state(self):
        return self.world.state(self.issue)

    @property
    def comment(self):
        return self.world.status_comment(self.issue)

    def published(self, path):
        return self.git(f"show {self.session.run.inputs['branch']}:{path}")

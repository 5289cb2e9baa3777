"""The repository acme/app as the runner sees it: a real git remote, and the state that `github_server` serves."""

import json
import os
import subprocess

FIRST_COMMIT = """
    git init -q -b main . && mkdir -p .github/workflows .gemini
    echo one > app.txt; echo old > old.txt; echo true > tool.sh; echo '*.log' > .gitignore; echo v1 > deps.lock
    echo 'name: CI' > .github/workflows/ci.yml; echo '{}' > .gemini/settings.json
    git add . && git commit -qm first && git clone -q --bare . ../origin.git && git remote add origin ../origin.git
"""
#: A token without the `workflows` permission. GitHub documents that it may push a workflow that another branch has, and
#: is reported to compare a new branch with the default one. With the file `strict`, it refuses any change, as is also
#: reported.
PRE_RECEIVE = """#!/bin/sh
refuse() { echo 'refusing to allow a GitHub App to create or update workflow without `workflows` permission'; exit 1; }
[ "$GIT_AUTHOR_NAME" = dev ] && exit 0
while read -r old new ref; do
  git cat-file -e "$new" 2> /dev/null || continue
  git cat-file -e "$old" 2> /dev/null || { git diff --quiet main "$new" -- .github/workflows || refuse; continue; }
  for file in $(git diff --name-only "$old" "$new" -- .github/workflows); do
    [ ! -e strict ] && git diff --quiet main "$new" -- "$file" || refuse
  done
done
"""
#: The one use of `gh` that a run's summary asks of a person.
GH = """#!/bin/sh
[ "$1 $2 $4 $5 $6 $7 $8" = "run download --repo acme/app --name agent-patch --dir" ] || exit 2
cp -r "{artifacts}/agent-patch" "$9"
"""


def executable(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


class Origin:
    def __init__(self, root):
        self.root, self.path, self.clone, self.bin = root, root / "origin.git", root / "clone", root / "bin"
        self.artifacts = root / "artifacts"
        for folder in (self.clone, self.artifacts, root / "home"):
            folder.mkdir(parents=True)
        executable(self.bin / "gh", GH.format(artifacts=self.artifacts))
        (root / "github.json").write_text(json.dumps({"title": "Fix the typo", "actions_may_open": True, "pulls": []}))
        self.env = {
            "PATH": f"{self.bin}{os.pathsep}{os.defpath}",
            "HOME": str(root / "home"),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.shell(FIRST_COMMIT)
        executable(self.path / "hooks/pre-receive", PRE_RECEIVE)
        self.git("config receive.denyNonFastForwards true")

    def shell(self, script, cwd=None):
        """Act as a person, who unlike the workflow has a git identity."""
        who = {f"GIT_{role}_{part}": "dev" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
        command = ["bash", "-ec", script]
        done = subprocess.run(command, cwd=cwd or self.clone, env=self.env | who, stdout=subprocess.PIPE, check=True)
        return done.stdout.decode().strip()

    def push(self, script):
        """A person's commit to the default branch."""
        self.shell(f"{script}\ngit add --all; git commit -qm more; git push -q origin main")

    def settings(self, **keys):
        (self.clone / ".github/agent-dispatch.yml").write_text(json.dumps(keys))
        self.push("true")

    def push_to(self, branch, script):
        """A person's commit to another branch."""
        self.shell(f"git fetch -q origin {branch}; git switch -q --detach FETCH_HEAD\n{script}")
        self.shell(f"git add --all; git commit -qm theirs; git push -q origin HEAD:{branch}; git switch -q main")

    def parents(self, commit):
        return self.git(f"rev-parse {commit}^@").split()

    def git(self, arguments):
        return self.shell(f"git {arguments}", self.path)

    def branches(self):
        return self.git("branch --format='%(refname:short)'").split()

    def changes(self, branch):
        return self.git(f"diff --no-renames --name-status main...{branch}").replace("\t", " ").splitlines()

    def github(self, **changes):
        path = self.root / "github.json"
        state = json.loads(path.read_text()) | changes
        path.write_text(json.dumps(state))
        return state

    @property
    def pulls(self):
        return self.github()["pulls"]

    @property
    def result(self):
        return json.loads((self.artifacts / "agent-result/result.json").read_bytes())

    @property
    def kept(self):
        """Every byte of every artifact."""
        return b"".join(path.read_bytes() for path in self.artifacts.rglob("*") if path.is_file()).decode("latin-1")

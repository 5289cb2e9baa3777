"""A real git repository with no working tree. None of the machine's git configuration applies to it."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

#: By path. None deletes the file.
Files = Mapping[str, str | None]


class BareRepository:
    def __init__(self, folder: Path, default_branch: str) -> None:
        self.folder = folder.absolute()
        self.folder.mkdir(parents=True)
        self.line("init", "--quiet", "--bare", "--template=", f"--initial-branch={default_branch}")
        self.line("config", "uploadpack.allowAnySHA1InWant", "true")
        self.line("config", "uploadpack.allowFilter", "true")
        self.line("config", "receive.autogc", "false")

    def run(self, *arguments: str, stdin: bytes = b"", **variables: str) -> subprocess.CompletedProcess[bytes]:
        path = os.environ.get("PATH", os.defpath)
        env = {"PATH": path, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull, **variables}
        return subprocess.run(["git", *arguments], cwd=self.folder, env=env, input=stdin, capture_output=True)

    def line(self, *arguments: str, stdin: str = "", **variables: str) -> str:
        done = self.run(*arguments, stdin=stdin.encode(), **variables)
        if done.returncode:
            raise ValueError(f"git {arguments[0]}: {done.stderr.decode(errors='replace')}")
        return done.stdout.decode(errors="replace").strip()

    def refs(self) -> dict[str, str]:
        """The commit of each branch."""
        listed = self.line("for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads")
        return dict(line.split() for line in listed.splitlines())

    def tip(self, branch: str) -> str | None:
        return self.refs().get(branch)

    def read(self, revision: str, path: str) -> bytes | None:
        done = self.run("cat-file", "blob", f"{revision}:{path}")
        return None if done.returncode else done.stdout

    def changes(self, base: str, head: str) -> dict[str, int]:
        """How many lines `head` has changed in each file since it left `base`."""
        listed = self.line("diff", "--numstat", "--no-renames", "-z", f"{base}...{head}")
        rows = (row.split("\t", 2) for row in listed.split("\0") if row)
        return {path: sum(int(count) for count in counts if count != "-") for *counts, path in rows}

    def conflict(self, base: str, head: str) -> bool:
        return self.run("merge-tree", "--write-tree", base, head).returncode == 1

    def commit(self, files: Files, message: str, branch: str, parent: str | None, author: str) -> str:
        who = {"NAME": author, "EMAIL": f"{author}@users.noreply.github.com"}
        identity = {f"GIT_{role}_{part}": who[part] for role in ("AUTHOR", "COMMITTER") for part in who}
        parents = ["-p", parent] if parent else []
        commit = self.line("commit-tree", self._tree(files, parent), *parents, stdin=message, **identity)
        self.line("update-ref", f"refs/heads/{branch}", commit)
        return commit

    def _tree(self, files: Files, parent: str | None) -> str:
        texts = {text for text in files.values() if text is not None}
        blobs = {text: self.line("hash-object", "-w", "--stdin", stdin=text) for text in texts}
        entries = [
            f"0 {'0' * 40}\t{path}\0" if text is None else f"{_mode(text)} {blobs[text]}\t{path}\0"
            for path, text in files.items()
        ]
        with TemporaryDirectory() as scratch:
            index = f"{scratch}/index"
            self.line("read-tree", parent or "--empty", GIT_INDEX_FILE=index)
            self.line("update-index", "-z", "--index-info", stdin="".join(entries), GIT_INDEX_FILE=index)
            return self.line("write-tree", GIT_INDEX_FILE=index)


def _mode(text: str) -> str:
    return "100755" if text.startswith("#!") else "100644"

"""Reads a change from git and builds its mixed trees, with the same few commands however many files there are."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from agent_dispatch.core.model.path_patterns import path_matcher
from agent_dispatch.runner.git import Git
from agent_dispatch.runner.proof import Tree
from agent_dispatch.runner.prove.change import DEFAULT_TEST_PATHS, Change, Edit, Version

_MAX_FILE_BYTES = 2**20
_MAX_TOTAL_BYTES = 32 * 2**20
#: Finding files that were both renamed and edited takes time in the square of their number.
_MAX_RENAMES = 1000
_ABSENT = "000000"


def read_change(git: Git, base: str, head: str, test_paths: Sequence[str]) -> Change:
    fields = git.paths("diff-tree", "-r", "-z", "-M", f"-l{_MAX_RENAMES}", "--ignore-submodules=none", base, head)
    edits = list(_edits(iter(fields), path_matcher(test_paths or DEFAULT_TEST_PATHS)))
    tests_first = sorted(edits, key=lambda edit: not edit.versions[0].is_test)
    texts = _texts(git, [version.blob for edit in tests_first for version in edit.versions])

    def with_text(version: Version | None) -> Version | None:
        return version and replace(version, text=texts.get(version.blob))

    return Change(tuple(Edit(with_text(edit.old), with_text(edit.new)) for edit in edits))


def commit_of(tree: Tree, git: Git, base: str, head: str, change: Change) -> str:
    match tree:
        case "change":
            return head
        case "base":
            return base
        case "new_tests_on_base":
            return _with_tests(git, base, [(edit.old, edit.new) for edit in change.tests])
        case "old_tests_on_change":
            return _with_tests(git, head, [(edit.new, edit.old) for edit in change.tests])


def _with_tests(git: Git, commit: str, swaps: Sequence[tuple[Version | None, Version | None]]) -> str:
    entries = [f"0 {out.blob}\t{out.path}\0" for out, _ in swaps if out and out.is_test]
    entries += [f"{put.mode} {put.blob}\t{put.path}\0" for _, put in swaps if put and put.is_test]
    with tempfile.TemporaryDirectory(prefix="agent-dispatch-") as folder:
        apart = git.with_env(GIT_INDEX_FILE=str(Path(folder, "index")))
        apart("read-tree", commit)
        apart("update-index", "-z", "--index-info", stdin="".join(entries))
        return git.scratch_commit(apart.line("write-tree"), commit)


def _edits(fields: Iterator[str], is_test: Callable[[str], bool]) -> Iterator[Edit]:
    def version(path: str, mode: str, blob: str) -> Version | None:
        return None if mode == _ABSENT else Version(path, mode, blob, is_test(path))

    for heading in fields:
        old_mode, new_mode, old_blob, new_blob, status = heading.removeprefix(":").split()
        old_path = next(fields)
        new_path = next(fields) if status.startswith("R") else old_path
        yield Edit(version(old_path, old_mode, old_blob), version(new_path, new_mode, new_blob))


def _texts(git: Git, blobs: Sequence[str]) -> dict[str, str]:
    sizes, room = {}, _MAX_TOTAL_BYTES
    for line in git("cat-file", "--batch-check", stdin="".join(f"{b}\n" for b in dict.fromkeys(blobs))).splitlines():
        blob, kind, *size = line.split()
        if kind == "blob" and int(size[0]) <= min(room, _MAX_FILE_BYTES):
            sizes[blob] = int(size[0])
            room -= sizes[blob]
    printed = os.fsencode(git("cat-file", "--batch", stdin="".join(f"{blob}\n" for blob in sizes)))
    texts, end = {}, -1
    for blob, length in sizes.items():
        start = printed.index(b"\n", end + 1) + 1
        end = start + length
        if b"\0" not in printed[start:end]:
            texts[blob] = printed[start:end].decode("utf-8-sig", errors="replace")
    return texts

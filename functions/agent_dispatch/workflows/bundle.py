"""The runner's files, packed for each job. A workflow carries them, so it needs no package of ours.

As plain text they would pass the 500 KB that GitHub allows a workflow.
"""

import ast
import base64
import gzip
import io
import json
import tarfile
from functools import cache
from pathlib import Path

from agent_dispatch.runner.agents.catalogue import Agent
from agent_dispatch.runner.agents.install import LOCK, lock_for

_PACKAGE = Path(__file__).resolve().parents[1]
REQUIREMENTS = Path(__file__).with_name("requirements.txt")
_PART_CHARACTERS = 16_000
_MAIN = """\
import sys

if sys.version_info < (3, 11):
    sys.exit("::error::The runner needs Python 3.11 or newer as python3.")

from {module} import main

sys.exit(main())
"""


def for_the_agent(agent: Agent) -> dict[str, str]:
    lock = {f"agent_dispatch/runner/agents/{LOCK}": json.dumps(lock_for(agent), indent=1) + "\n"}
    return _files("agent_dispatch.runner.actions.agent_job") | lock


def for_publishing() -> dict[str, str]:
    return _files("agent_dispatch.runner.actions.publish_job")


def packed(files: dict[str, str]) -> list[str]:
    """The base64, in parts, of a .tar.gz with no times or owners in it."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.USTAR_FORMAT) as tar:
        for path, text in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(text.encode())
            tar.addfile(entry, io.BytesIO(text.encode()))
    encoded = _encoded(archive.getvalue())
    return [encoded[start : start + _PART_CHARACTERS] for start in range(0, len(encoded), _PART_CHARACTERS)]


@cache
def _encoded(archive: bytes) -> str:
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", mtime=0) as file:
        file.write(archive)
    return base64.b64encode(packed.getvalue()).decode()


@cache
def _files(module: str) -> dict[str, str]:
    """The text of each file, by its path: the module, all of ours that it imports, and the libraries' pins."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        file = _file_of(name)
        if file is None or (path := file.relative_to(_PACKAGE.parent).as_posix()) in sources:
            continue
        sources[path] = file.read_text(encoding="utf-8")
        waiting += [name.rpartition(".")[0], *_imported_by(sources[path])]
    around = {"__main__.py": _MAIN.format(module=module), "requirements.txt": REQUIREMENTS.read_text(encoding="utf-8")}
    return around | dict(sorted(sources.items()))


def _file_of(module: str) -> Path | None:
    package, *parts = module.split(".")
    if package != _PACKAGE.name:
        return None
    path = _PACKAGE.joinpath(*parts)
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


def _imported_by(source: str) -> list[str]:
    """Also the names in each `from` import, since any of them may be a module."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names

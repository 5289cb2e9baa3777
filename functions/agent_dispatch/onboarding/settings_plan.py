"""Decides what `.github/agent-dispatch.yml` gains. What the user wrote there is never changed."""

import re
import sys
from dataclasses import dataclass, field
from textwrap import indent

import yaml

from agent_dispatch.core.model.settings_file import PATH, InvalidFile, decode
from agent_dispatch.core.policy.repo_config import OwnRules, parse
from agent_dispatch.onboarding.project import Project

KEYS = ("setup", "test", "checks")
_HEADING = "# How agent-dispatch installs and tests this project. Each command runs in bash, at the top of the tree.\n"
_WITHOUT = {
    "setup": "How to install this project's dependencies is not known. If it has any, add `setup: COMMAND` to {path}.",
    "test": "How to run this project's tests is not known, so no fix can be proved. Add `test: COMMAND` to {path}.",
}

Value = str | list[str]


@dataclass(frozen=True)
class SettingsPlan:
    #: What the file holds afterwards.
    content: bytes
    #: Those of `KEYS` that the user wrote, and those that are added.
    kept: dict[str, Value] = field(default_factory=dict)
    added: dict[str, Value] = field(default_factory=dict)
    #: What the user must still do to the file.
    left: tuple[str, ...] = ()

    @property
    def has_setup(self) -> bool:
        return bool((self.kept | self.added).get("setup"))


def plan(existing: bytes, project: Project) -> SettingsPlan:
    """`existing` is empty where there is no file."""
    try:
        parsed = parse(decode(existing, len(existing)))
    except InvalidFile as error:
        return SettingsPlan(existing, left=(f"Mend {error} It was left as it is. Then run init again.",))
    written = _values(parsed.rules)
    kept = {key: written[key] for key in KEYS if (key,) in parsed.lines}
    found = _values(project)
    content, added = existing, {}
    left = []
    for key in (key for key in KEYS if key not in kept):
        if not found[key]:
            left += [_WITHOUT[key].format(path=PATH)] if key in _WITHOUT else []
            continue
        try:
            content = _appended(content, key, found[key])
            added[key] = found[key]
        except InvalidFile:
            left.append(f"`{key}` could not be added to {PATH}. Add it yourself:\n{_as_yaml(key, found[key]).rstrip()}")
    if kept.get("setup", found["setup"]) != found["setup"] and added:
        left.append(f"Check that your `setup` in {PATH} installs what the added commands need.")
    return SettingsPlan(content, kept, added, tuple(left))


def _values(source: OwnRules | Project) -> dict[str, Value]:
    return {"setup": source.setup, "test": source.test, "checks": list(source.checks)}


def _appended(content: bytes, key: str, value: Value) -> bytes:
    """Raises `InvalidFile` if the result is not valid, as for a file in braces or a command past its limit."""
    text = content.decode("utf-8-sig")
    first_key = re.search(r"(?m)^( *)(?!---)[^\s#]", text)
    addition = indent(_as_yaml(key, value), first_key[1] if first_key else "")
    if not text:
        addition = _HEADING + addition
    elif not text.endswith("\n"):
        addition = "\n" + addition
    longer = content + addition.replace("\n", "\r\n" if "\r\n" in text else "\n").encode()
    parse(decode(longer, len(longer)))
    return longer


def _as_yaml(key: str, value: Value) -> str:
    if isinstance(value, list):
        return f"{key}:\n" + indent(yaml.safe_dump(value, width=sys.maxsize, allow_unicode=True), "  ")
    if "\n" in value:
        return f"{key}: |-\n{indent(value, '  ')}\n"
    return yaml.safe_dump({key: value}, width=sys.maxsize, allow_unicode=True)

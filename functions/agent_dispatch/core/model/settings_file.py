"""Reads `.github/agent-dispatch.yml` so that every mistake is reported with its line."""

import re
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from agent_dispatch.core.model.strict import Strict, UnknownKey

PATH = ".github/agent-dispatch.yml"
#: Workflows may have either ending, so people give it this one too.
MISNAMED = ".github/agent-dispatch.yaml"
#: Its text is kept in the repository's record, which every run reads.
MAX_BYTES = 32 * 2**10
_MAX_DEPTH = 8
_PLAIN_TAGS = {f"tag:yaml.org,2002:{x}" for x in ("str", "int", "float", "bool", "null", "timestamp", "seq", "map")}
#: Keys whose text may have a comma, or run on over several lines.
_COMMANDS, _PROSE = ("setup", "test", "checks"), "instructions"
_GOES_ON = re.compile(r"(?:&&|\||\\)\s*\n|\n\s*(?:&&|\||-\S)")

#: The keys and list positions that lead to a value.
Place = tuple[str | int, ...]
_Model = TypeVar("_Model", bound=Strict)


class InvalidFile(ValueError):
    def __init__(self, line: int | None, what: str) -> None:
        where, sentence = f"{PATH}, line {line}" if line else PATH, what.rstrip(".")[:600]
        super().__init__(f"{where}: {sentence}" if sentence.endswith("?") else f"{where}: {sentence}.")


def line_of(lines: dict[Place, int], place: Place) -> int:
    return next((lines[place[:end]] for end in range(len(place), 0, -1) if place[:end] in lines), 1)


def decode(content: bytes, size: int) -> str:
    if size > MAX_BYTES:
        raise InvalidFile(None, f"it is larger than the limit of {MAX_BYTES // 2**10} KiB. Shorten it")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1  # Its position leaves out a byte-order mark.
        raise InvalidFile(line, "it is not UTF-8 text. Save it as UTF-8") from None


def read(text: str) -> tuple[dict[str, Any], dict[Place, int]]:
    """The file's keys and values, and the line of each."""
    lines: dict[Place, int] = {}
    root = _compose(text)
    data = {} if root is None else _plain(root, (), lines, set()) or {}
    if not isinstance(data, dict):
        raise InvalidFile(lines[()], "write keys and values, as in `max_in_flight: 2`")
    return data, lines


def validated(model: type[_Model], data: dict[str, Any], lines: dict[Place, int]) -> _Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        cause, place = first.get("ctx", {}).get("error"), first["loc"]
        line = line_of(lines, (*place, cause.key) if isinstance(cause, UnknownKey) else place)
        what = "write a list, as in [a, b]" if first["type"] == "tuple_type" else str(cause or first["msg"])
        where = ".".join(part for part in place if isinstance(part, str) and part != "[key]")
        raise InvalidFile(line, f"{where}: {what}" if where else what) from None


def _compose(text: str) -> yaml.Node | None:
    """Nodes and not values: they know their lines, and nothing in the file gets to construct an object."""
    try:
        node: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        # An unclosed bracket or quote is found only at the end, but began where its context did.
        unclosed = error.context_mark and "block" not in (error.context or "")
        mark = error.context_mark if unclosed else error.problem_mark
        fix = "Use plain spaces, not tabs or no-break spaces, and quote text that has a colon or starts with *"
        raise InvalidFile(mark.line + 1 if mark else None, f"it is not valid YAML ({error.problem}). {fix}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InvalidFile(line, "it has a control character. Remove that, and save it as UTF-8") from None
    except RecursionError:
        raise InvalidFile(None, "it is nested too deeply") from None
    return node


def _plain(node: yaml.Node, place: Place, lines: dict[Place, int], seen: set[int]) -> Any:
    """Scalars stay text for the model to judge: YAML would read the key `on` and the label `no` as switches."""
    line = lines.setdefault(place, node.start_mark.line + 1)
    if id(node) in seen or len(place) > _MAX_DEPTH:
        raise InvalidFile(line, "aliases and deep nesting are not supported. Write the value out")
    seen.add(id(node))
    if node.tag not in _PLAIN_TAGS:
        raise InvalidFile(line, "tags are not supported. Put quotes around text that starts with !")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*place, index), lines, seen) for index, item in enumerate(node.value)]
    if not isinstance(node, yaml.MappingNode):
        if slip := _slip_in(node, place):
            raise InvalidFile(node.start_mark.line + 1, slip)
        return None if node.tag.endswith(":null") else node.value
    found: dict[str, Any] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise InvalidFile(key.start_mark.line + 1, "a key must be a word")
        if node.flow_style and value.tag.endswith(":null") and not value.value:
            fix = "Put a space after each colon and no comma in a number, as in {USD: 1000}"
            raise InvalidFile(key.start_mark.line + 1, f'"{key.value[:100]}" is read as a key with no value. {fix}')
        if key.value.lower() in map(str.lower, found):
            raise InvalidFile(key.start_mark.line + 1, f'the key "{key.value[:100]}" appears twice; keep one')
        lines[*place, key.value] = key.start_mark.line + 1
        found[key.value] = _plain(value, (*place, key.value), lines, seen)
    # A key with a colon in it is a key and its value with no space between, so the model must see it.
    return {key: value for key, value in found.items() if value is not None or ":" in key}


def _slip_in(scalar: yaml.Node, place: Place) -> str | None:
    """Text without quotes that YAML takes, but not as its writer meant it."""
    if not place or getattr(scalar, "style", None):
        return None
    text, end = scalar.start_mark.buffer or "", scalar.end_mark.index
    written, after = text[scalar.start_mark.index : end], text[end : end + 200]
    if place[0] == _PROSE:
        is_cut = re.match(r" +#\d", after)
        return "everything from # on is read as a comment. Put the text in quotes" if is_cut else None
    if written.count("\n") > len(_GOES_ON.findall(written)):
        return "this line and the next are read as one. Begin each with `- `, at the same indentation"
    if place[0] in _COMMANDS:
        return None
    if isinstance(place[-1], int) and "," in written:
        return "this is read as one item. Give each item its own line, or put quotes around one that has a comma"
    if isinstance(place[-1], str) and re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", written):
        return f"{written[:100]} can be read in two ways. Write the number with no mark between its thousands"
    return None

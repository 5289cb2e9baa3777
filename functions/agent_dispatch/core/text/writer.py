"""Writes what a parsed page shows as Markdown. An agent reads the result as text, so prose is not escaped."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple
from urllib.parse import quote, unquote

from selectolax.lexbor import LexborNode

from agent_dispatch.core.text.characters import INVISIBLE
from agent_dispatch.core.text.drawn import LANGUAGES, shown_code, shown_formula, shown_prose
from agent_dispatch.core.text.limits import MAX_WRITTEN, require

# A browser hides the content of the first two. The rest GitHub shows as text, or removes whole if one slips its filter.
_HIDES_CONTENT = {"rp", "video", "iframe", "noembed", "noframes", "plaintext", "script", "style", "xmp"}
_CHILDLESS = {"hr", "img", *_HIDES_CONTENT}
_MARKS = {
    **dict.fromkeys(("b", "strong"), ("**", "**")),
    **dict.fromkeys(("i", "em"), ("*", "*")),
    **dict.fromkeys(("s", "del", "strike"), ("~~", "~~")),
    **{tag: (f"<{tag}>", f"</{tag}>") for tag in ("ins", "kbd", "sub", "sup")},
}
_HEADINGS = {f"h{level}": "#" * level for level in range(1, 7)}
_BLOCKS = {
    *("blockquote", "caption", "dd", "details", "div", "dl", "dt", "figcaption", "figure", "li", "ol", "p", "pre"),
    *("summary", "table", "td", "th", "tr", "ul", *_HEADINGS),
}
# Deeper elements keep their text and lose their shape. Links and code are the last to lose it.
_MAX_DEPTH = dict.fromkeys((*_MARKS, *_BLOCKS), 40) | dict.fromkeys(("a", "code", "pre"), 44)

_SCHEME = re.compile(r"([^/?#:]*+):")
_LINK_SCHEMES = {"http", "https", "mailto", "xmpp", "irc", "ircs", "github-mac", "github-windows"}
_IMAGE_SCHEMES = {"http", "https"}
_BACK_TO_REFERENCE = re.compile("\N{LEFTWARDS ARROW WITH HOOK}[0-9]*")
_INLINE = ""


class _Part(NamedTuple):
    block: str  # the tag of a block, or _INLINE
    text: str
    clickable: bool = False  # whether it holds a character or a picture, and not only our marks


def write(body: LexborNode) -> str:
    return _joined(_parts(body, 0, False))


def _children(parent: LexborNode, depth: int) -> Iterator[LexborNode | str]:
    """Text and the elements that have a shape. Any other element loses only its tag, as in GitHub's sanitizer."""
    pending: list[LexborNode | str | None] = [parent.first_child]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            yield node
        elif node is not None:
            pending.append(node.next)
            tag = node.tag
            is_field = tag == "input" and node.first_child is None  # Inside <svg> it is an unknown tag, and holds text.
            if tag == "-text":
                text, before = node.text_content or "", node.prev
                yield text.removeprefix("\n") if before is not None and before.tag == "br" else text
            elif tag == "br":
                yield "\n"
            elif is_field or tag in _CHILDLESS or depth < _MAX_DEPTH.get(tag or "", 0):
                yield node
            else:
                pending += ["\n", node.first_child, "\n"] if tag in _BLOCKS else [node.first_child]


def _parts(parent: LexborNode, depth: int, in_code: bool) -> list[_Part]:
    parts: list[_Part] = []
    for is_text, run in groupby(_children(parent, depth), lambda child: isinstance(child, str)):
        if is_text:
            text = "".join(map(str, run))
            parts.append(_Part(_INLINE, text if in_code else shown_prose(text), bool(INVISIBLE.sub("", text).strip())))
        else:
            parts += (part for node in run if not isinstance(node, str) for part in _element(node, depth + 1, in_code))
    require(sum(len(part.text) for part in parts) <= MAX_WRITTEN)
    return parts


def _element(node: LexborNode, depth: int, in_code: bool) -> list[_Part]:
    tag = node.tag or ""
    if tag in _CHILDLESS or tag == "input":
        text = _childless(node)
        return [_Part(tag, "---") if tag == "hr" else _Part(_INLINE, text, bool(text) and tag != "input")]
    parts = _parts(node, depth, in_code or tag in ("code", "pre"))
    clickable = any(part.clickable for part in parts)
    if tag in _BLOCKS:
        return [_Part(tag, _block(node, parts), clickable)]
    inline = not any(part.block for part in parts)
    text = _text(parts) if inline else _joined(parts)
    if tag == "a" and clickable:
        return [_Part(_INLINE if inline else "p", _link(node, text), True)]
    can_be_marked = inline and clickable and not in_code
    if not can_be_marked or node.attributes.get("class") == "footnote-ref":
        return parts
    if tag == "code":
        return [_Part(_INLINE, _code_span(node, text), True)]
    opening, closing = _MARKS[tag]
    return [_Part(_INLINE, text.replace(text.strip(), opening + text.strip() + closing, 1), True)]


def _text(parts: list[_Part]) -> str:
    return "".join(part.text for part in parts)


def _joined(parts: list[_Part]) -> str:
    """The blocks and the runs of text between them, a blank line apart. Items, rows and sublists stay together."""
    blocks: list[_Part] = []
    for block, group in groupby(parts, lambda part: part.block):
        run = list(group)
        blocks += run if block else [_Part(_INLINE, _text(run).strip(" \t\n"))]
    written, previous = [], None
    for block, text, _ in blocks:
        if text:
            next_item = previous == block and block in ("li", "tr")
            sublist = previous == _INLINE and block in ("ol", "ul")
            written += ["\n" if next_item or sublist else "\n\n", text]
            previous = block
    return "".join(written[1:])


def _block(node: LexborNode, parts: list[_Part]) -> str:
    match node.tag:
        case "pre":
            return _fenced(node, parts)
        case "ol" | "ul":
            return _list(node, parts)
        case "table":
            return _table(parts)
        case "tr":
            return "| " + " | ".join(_cell(part.text) for part in parts if part.block or part.text.strip()) + " |"
        case "li":
            return re.sub(r"\A(\[[x ]\])\n\n", r"\1 ", _joined(parts))
        case "blockquote":
            return "\n".join(f"> {line}" if line else ">" for line in _joined(parts).split("\n"))
        case "details":
            return f"<details>\n{_joined(parts)}\n\n</details>"
        case "summary":
            return f"<summary>{_joined(parts)}</summary>"
        case tag if tag in _HEADINGS:
            return f"{_HEADINGS[tag]} {_joined(parts)}"
    return _joined(parts)


def _list(node: LexborNode, parts: list[_Part]) -> str:
    start = node.attributes.get("start") or ""
    number = int(start) if re.fullmatch("[0-9]{1,9}", start) else 1
    footnotes = node.parent is not None and "data-footnotes" in node.parent.attributes
    items = []
    for block, text, _ in parts:
        if block == "li":
            marker = f"[^{number}]: " if footnotes else f"{number}. " if node.tag == "ol" else "- "
            text, number = marker + re.sub("\n(?=.)", "\n" + " " * len(marker), text), number + 1
        if block or text.strip():
            items.append(_Part(block, text))
    return _joined(items)


def _table(parts: list[_Part]) -> str:
    parts = [part for part in parts if part.block or part.text.strip()]
    for index, (block, row, _) in enumerate(parts):
        if block == "tr":
            parts[index] = _Part(block, row + "\n|" + " --- |" * row.count(" |"))
            break
    return _joined(parts)


def _cell(text: str) -> str:
    return f"\n{text}\n" if "```" in text else text.replace("|", "\\|").replace("\n", "<br>")


def _fenced(node: LexborNode, parts: list[_Part]) -> str:
    label = node.attributes.get("lang") or ""
    language = label if LANGUAGES.fullmatch(label) else ""
    code = shown_code("".join(f"\n{text}\n" if block else text for block, text, _ in parts), language.lower())
    fence = _backticks(code, 3)
    return f"{fence}{language}\n" + code.removesuffix("\n") + f"\n{fence}"


def _code_span(node: LexborNode, code: str) -> str:
    before, after = (sibling.text_content or "" if sibling is not None else "" for sibling in (node.prev, node.next))
    if before.endswith("$") and after.startswith("$"):
        code = shown_formula(code)
    ticks, padding = _backticks(code, 1), " " if "`" in code else ""
    return ticks + padding + code + padding + ticks


def _backticks(code: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", INVISIBLE.sub("", code))), default=0))


def _childless(node: LexborNode) -> str:
    attributes = node.attributes
    if node.tag in ("img", "video"):
        source = _address(attributes.get("src"), _IMAGE_SCHEMES)
        return f"![]({source})" if source else ""
    is_checkbox = node.tag == "input" and attributes.get("type") == "checkbox"
    if is_checkbox and node.parent and node.parent.tag == "li":
        return "[x]" if "checked" in attributes else "[ ]"
    return ""


def _link(node: LexborNode, text: str) -> str:
    attributes = node.attributes
    if "data-footnote-ref" in attributes:
        return f"[^{text}]"
    if "data-footnote-backref" in attributes:
        return "" if _BACK_TO_REFERENCE.fullmatch(text) else text
    address = _address(attributes.get("href"), _LINK_SCHEMES)
    spelled_out = unquote(address) in (unquote(scheme + text) for scheme in ("", "http://", "mailto:"))
    return text if spelled_out or not address else f"[{text}]({address})"


def _address(value: str | None, schemes: set[str]) -> str:
    """Where a link or picture points, or nothing if GitHub would remove it."""
    address = (value or "").strip()
    scheme = _SCHEME.match(address)
    return "" if scheme and scheme[1].lower() not in schemes else quote(address, safe="!#$%&'()*+,/:;=?@[]")

"""Rewrites untrusted Markdown so that it renders, and does nothing else.

It is parsed and written anew from a few plain constructs, with all text escaped. So what GitHub shows does not depend
on its parser agreeing with ours about the original.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from agent_dispatch.core.text.characters import visible_characters
from agent_dispatch.runner.publish import wording

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_PARSER_OF_NO_HTML = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_CUT_SHORT = "\n\n*The rest is left out, for length.*"

#: Left out. Any other tag is shown as text, since it may be a type, as in List<String>.
_COMMENT_OR_LAYOUT = re.compile(
    r"<!--.*?(?:-->|\Z)|</?(?:details|summary|br|p|div|b|i|em|strong|kbd|sub|sup|code)(?: open| ?/)?>",
    re.IGNORECASE | re.DOTALL,
)
#: GitHub draws these code blocks instead of showing their text.
_DRAWN = ("math", "mermaid", "geojson", "topojson", "stl", "suggestion")
#: GitHub turns a link to an upload into a player.
_UPLOAD = re.compile(r"user-attachments|githubusercontent|/assets/|/storage/user/", re.IGNORECASE)
_LINKABLE = re.compile(r"https?://|mailto:|[^:]*$", re.IGNORECASE)
_ADDRESS_OR_MENTION = re.compile(
    r"(?P<address>https?://[A-Za-z0-9][^\s<>`|$\\\"\[\]]*(?<![.,:;!?)'*_~]))|[\w.+-]{0,64}@[\w@/.-]*[A-Za-z0-9]"
)
_SYNTAX = re.compile(r"[\\*~\[\]^]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|:(?=//)|(?<=www)\.|[!#]$|&(?=[#\w])|[<`|]")
#: A backslash does not hide these from every step of GitHub's parser.
_ENTITIES = {"&": "&amp;", "<": "&lt;", "`": "&grave;", "|": "&vert;"}
_OPENS_A_BLOCK = re.compile(r"^\d+(?=[.)](?: |$))|^(?=[-+=>:]|#+(?: |$)|~~~|\*+ |[* ]+$)")
_TASK = re.compile(r"\\\[([ xX])\\\] (?=\S)")
_OUR_MARKER = re.compile(r"<!--(?=\s*/?agent-dispatch)", re.IGNORECASE)
_OUR_HEADING = re.compile(r"\W*(?:proof|proved|evidence|verdict)\b|.*agent\W?dispatch")


def rewritten(source: str, limit: int) -> str:
    """In at most `limit` characters."""
    source = visible_characters(re.sub(r"\r\n?", "\n", source))
    size, ending = min(len(source), limit), _CUT_SHORT if len(source) > limit else ""
    while size > 0:
        written = _Writer().document(source[:size]) + ending
        if len(written) <= limit:
            return written
        size, ending = min(size * limit // len(written), size * 9 // 10), _CUT_SHORT
    return ""


def text(words: str, limit: int = 300) -> str:
    """Plain text on one line, in which only backticks mean anything: they set off code."""
    writer, line = _Writer(), wording.one_line(words, limit)
    for index, piece in enumerate(re.split(r"`([^`]+)`", line)):
        (writer.code if index % 2 else writer.words)(piece)
    return _as_paragraph(writer.take())


def code(words: str, limit: int = 120) -> str:
    writer = _Writer()
    writer.code(wording.one_line(words, limit))
    return writer.take()


def _escaped(words: str) -> str:
    escaped = _SYNTAX.sub(lambda found: _ENTITIES.get(found[0], f"\\{found[0]}"), words)
    # GitHub looks for formulas after it has read the backslashes, and a formula can hide text.
    return escaped.replace("$", "<span>$</span>")


def _as_paragraph(markdown: str) -> str:
    lines = [line.strip() for line in markdown.split("\n")]
    return "\n".join(_OPENS_A_BLOCK.sub(r"\g<0>\\", line, count=1) for line in lines if line)


def _indented(block: str, first: str, others: str) -> str:
    head, *rest = block.split("\n")
    return "\n".join([first + head, *(others + line if line else others.rstrip() for line in rest)])


def _flattened(tokens: Sequence[Token]) -> Iterator[Token]:
    """With HTML as text, and with neighbouring texts as one, since a mention may be split between them."""
    pending = ""
    for token in tokens:
        if token.type in ("text", "text_special"):
            pending += token.content
        elif token.type == "html_inline":
            pending += " " if token.content.lower().startswith("<br") else _COMMENT_OR_LAYOUT.sub("", token.content)
        else:
            yield Token("text", "", 0, content=pending)
            yield token
            pending = ""
    yield Token("text", "", 0, content=pending)


class _Writer:
    def __init__(self) -> None:
        self._written: list[str] = []
        #: The end of the text so far, where the verb of "fixes #3" may be.
        self._said = ""
        #: What ends each link that is open.
        self._links: list[str] = []

    def document(self, source: str, parser: MarkdownIt = _PARSER) -> str:
        tokens = parser.parse(source)
        for token in tokens:
            # Inline tokens stay out of the tree, since emphasis can nest deeper than Python's stack.
            token.meta["inline"], token.children = token.children or [], None
        return self._blocks(SyntaxTreeNode(tokens))

    def _blocks(self, parent: SyntaxTreeNode) -> str:
        written, follows_tight_text = "", False
        for node in parent.children:
            if block := self._block(node):
                gap = "\n" if follows_tight_text and node.type == "bullet_list" else "\n\n"
                written += gap + block if written else block
                follows_tight_text = node.hidden
        return written

    def _block(self, node: SyntaxTreeNode) -> str:
        match node.type:
            case "paragraph":
                return _as_paragraph(self._inline(node))
            case "heading":
                return self._heading(node)
            case "fence" | "code_block":
                return self._fence(node)
            case "blockquote":
                quoted = self._blocks(node)
                return _indented(quoted, "> ", "> ") if quoted else ""
            case "bullet_list" | "ordered_list":
                return self._list(node)
            case "table":
                return self._table(node)
            case "html_block":
                shown = _COMMENT_OR_LAYOUT.sub("", node.content)
                return self.document(shown, _PARSER_OF_NO_HTML)
            case _:
                return "___"

    def _heading(self, node: SyntaxTreeNode) -> str:
        words = " ".join(self._inline(node).split())
        if _OUR_HEADING.match(re.sub(r"</?\w+>|[*~`\\]", "", unicodedata.normalize("NFKC", words).casefold())):
            words = f"In the agent's words: {words}"
        return f"{'#' * max(int(node.tag[1]), 2)} {words}" if words else ""

    def _fence(self, node: SyntaxTreeNode) -> str:
        language = "".join(node.info.split()[:1]).lower()
        if language in _DRAWN or not re.fullmatch(r"[a-z0-9]{1,12}", language):
            language = ""
        content = _OUR_MARKER.sub("<!- -", self._inert(node.content.rstrip("\n")))
        # GitHub's parser counts a fence's length only so far.
        content = re.sub(r"`{40}(?=`)", r"\g<0> ", content)
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", content))])
        return f"{fence}{language}\n{content}\n{fence}"

    def _list(self, node: SyntaxTreeNode) -> str:
        items = [item for item in map(self._blocks, node.children) if item]
        written = []
        for number, item in enumerate(items, min(int(node.attrs.get("start", 1)), 10**6)):
            bullet = f"{number}. " if node.type == "ordered_list" else "- "
            if task := _TASK.match(item):
                item = f"[{task[1]}] {item[task.end() :]}"
            written.append(_indented(item, bullet, " " * len(bullet)))
        return "\n".join(written)

    def _table(self, node: SyntaxTreeNode) -> str:
        rows = [[self._inline(cell) for cell in row.children] for part in node.children for row in part.children]
        rows.insert(1, ["---"] * len(rows[0]))
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)

    def _inline(self, node: SyntaxTreeNode) -> str:
        for token in _flattened(node.children[0].meta["inline"]):
            match token.type:
                case "text":
                    self.words(token.content)
                case "code_inline":
                    self.code(token.content)
                case "softbreak" | "hardbreak":
                    self._break()
                case "link_open":
                    self._open_link(str(token.attrs["href"]))
                case "link_close":
                    self._close_link()
                case "image":
                    self._open_link(str(token.attrs["src"]))
                    self.words(token.content or "image")
                    self._close_link()
                case _:
                    self._add(token.markup.replace("_", "*"))
        return self.take()

    def take(self) -> str:
        written, self._written = "".join(self._written), []
        return written

    def words(self, words: str) -> None:
        words, done = self._inert(re.sub(r"\s+", " ", visible_characters(words))), 0
        for found in _ADDRESS_OR_MENTION.finditer(words):
            self._add(_escaped(words[done : found.start()]))
            if found["address"] and not self._links and not _UPLOAD.search(found[0]):
                self._add(f"<{found[0]}>")
            else:
                self._add_code(found[0])
            done = found.end()
        self._add(_escaped(words[done:]))

    def code(self, words: str) -> None:
        self._add_code(self._inert(re.sub(r"\s", " ", words)))

    def _add_code(self, words: str) -> None:
        follows_code = bool(self._written) and self._written[-1].endswith("`")
        if not words.strip():
            self._add(words)
        elif follows_code or re.search(r"[`<|]|\]:", words):
            self._add(f"<code>{_escaped(words)}</code>")
        else:
            self._add(f"`{words}`")

    def _open_link(self, address: str) -> None:
        address = quote(address, safe="%/:?#=&+,;@!-._")
        if self._links or not address or not _LINKABLE.match(address):
            self._part()
            self._links.append("")
        elif _UPLOAD.search(address) or wording.closing_nothing(address, after=self._said) != address:
            self._part()
            self._links.append(address)
        else:
            self._add("[")
            self._links.append(f"]({address})")

    def _close_link(self) -> None:
        ending = self._links.pop()
        if not ending.startswith("]"):
            self._part()
            self.code(ending)
            return
        opened = len(self._written) - self._written[::-1].index("[")
        label = "".join(self._written[opened:])
        if not re.search(r"\w", label):
            self._add("link")
        elif wording.skipping_nothing(f"[{label}]") != f"[{label}]":
            self._add(" (link)")
        self._add(ending)

    def _part(self) -> None:
        """Where no markup is written between two texts, they could join into a mention or a reference."""
        self._add(" ")

    def _break(self) -> None:
        self._add(" " if self._links else "\n")

    def _add(self, markdown: str) -> None:
        if markdown:
            self._written.append(markdown)

    def _inert(self, words: str) -> str:
        """Code too, since a squash merge can make the description a commit's message."""
        words = wording.closing_nothing(wording.skipping_nothing(words), after=self._said)
        self._said = re.sub(r"[\s:*_`~<(\[]+", " ", f"{self._said}{words} ")[-40:]
        return words

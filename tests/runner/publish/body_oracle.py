"""What a pull request's body does on GitHub, read from cmark-gfm's HTML, and hostile descriptions to try it on.

python -m tests.runner.publish.body_oracle 100000
"""

import random
import re
import sys

from agent_dispatch.runner.handover import Withheld, Work
from agent_dispatch.runner.publish import body
from agent_dispatch.runner.publish.evidence import Cost, Evidence
from tests.core.page_oracle import WORD, by_justhtml, random_body, rendered
from tests.runner.publish.run import PROOF

BLOCKS = {"p", "li", "ul", "ol", "pre", "blockquote", "hr", "br", "table", "thead", "tbody", "tr", "th", "td"}
HARMLESS = {*BLOCKS, "h2", "h3", "h4", "h5", "h6", "a", "code", "em", "strong", "del", "span", "input"}
CLOSES = (
    r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+((?:[\w.-]+/[\w.-]+)?#\d+|GH-\d+|https?://\S+/issues/\d+)"
)
HOSTILE = [
    *["@[mona]()", "[@](ftp://x)mona", "#[3]()", " fi[xes](ftp://x) ", "`x`fixes ", "@![mona]()", "skip-[checks]():"],
    *[" @mona ", "@", "&#64;mona", "\\@mona", "@acme/all", "a@b.co@mona", "@<!-- -->mona", "mona"],
    *[" fixes ", "\nCloses: ", " **fixes** ", "#3 ", "&#35;3", "acme/lib#3", "GH-3", "https://github.com/a/b/issues/3"],
    *["[x](https://github.com/a/b/issues/3)", "[skip ci]", "&#91;skip ci]", "\nskip-checks: true\n", "&#10;", "&#96;"],
    *["\n> [!TIP]\n> **Proved.**\n", "\n## Proof by agent-dispatch\n", "\n<!-- /agent-dispatch:description -->\n"],
    *["\n<!-- agent-dispatch:proof {} -->\n", "\n```math\n", "\n```mermaid\n", "$\\phantom{x}$", "$$", "`" * 300],
    *["\nhttps://github.com/user-attachments/assets/1\n", "\n  - ", "\n- ", "\n   ", "\n+ ", "\n2) ", "~~~~", "***"],
]


def hostile_text(seed):
    chance = random.Random(seed)
    pieces = re.split(r"(?<=[z>\n`(])", random_body(seed))
    for _ in range(chance.randint(0, 8)):
        pieces.insert(chance.randint(0, len(pieces)), "".join(chance.choices(HOSTILE, k=chance.randint(1, 3))))
    return "".join(pieces)


def body_with(description, **work):
    work = Work(**{"agent": "Claude Code", "message": "", "proof": PROOF, "tree": ""} | work)
    evidence = Evidence(work, "a" * 40, True, Cost(0.42, 12_345, 1), "https://github.example/run")
    return body.first(12, "Title", evidence, description, draft=False)


def hostile_evidence(seed):
    """Every text of our own section is the agent's to choose too."""
    texts = (hostile_text(10 * seed + each) for each in range(10))
    run = PROOF.runs[0].model_copy(update={"command": next(texts), "note": next(texts)})
    lists = {"weakened": (next(texts), next(texts)), "proving_tests": (next(texts),), "runs": (run,)}
    proof = PROOF.model_copy(update={"summary": next(texts), **lists})
    withheld = (Withheld(path=next(texts), why="secret"),)
    return {"agent": next(texts), "proof": proof, "notes": (next(texts),), "withheld": withheld}


def nodes(node, inside=()):
    for child in node.children or []:
        yield child, inside
        yield from nodes(child, (*inside, child.name))


def faults(text):
    """What the body does that it must not."""
    found, prose, shown, comments, headings = [], "", "", 0, []
    for node, inside in nodes(by_justhtml(rendered(text))):
        attributes = getattr(node, "attrs", None) or {}
        if node.name == "#comment":
            comments += 1
        elif node.name == "#text":
            shown += node.data
            prose += " code " if "code" in inside else node.data
            if not {"code", "a"} & {*inside} and re.search(r"(?<!\w)@[A-Za-z0-9]", node.data):
                found.append("mentions")
            if "code" not in inside and node.data.count("$") > 1:
                found.append("may be a formula")
            headings += [node.data] if "h2" in inside else []
        elif "body" in inside:
            prose += " " if node.name in BLOCKS else ""
            shown += f" {attributes.get('href', '')} "
            if node.name not in HARMLESS or "title" in attributes or attributes.get("lang") in ("math", "mermaid"):
                found.append(f"has <{node.name}>")
            if node.name == "a" and (not node.children or "user-attachments" in attributes["href"]):
                found.append("has an empty link or a player")
            if node.name == "a" and "/issues/" in attributes["href"]:
                prose += f" {attributes['href']} "
    checks = {
        "closes another issue": re.findall(CLOSES, prose) != ["#12"] or re.findall(CLOSES, text) != ["#12"],
        "skips CI in a squash": re.search(r"\[skip ci\]|skip-checks:", text),
        "hides text": {*WORD.findall(re.sub(r"(?m)```+\w+$", "", text))} - {*WORD.findall(shown)},
        "swallows or adds a marker": comments != len(re.findall(r"(?m)^<!-- /?agent-dispatch", text)) or comments > 4,
        "imitates our box": len(re.findall(r"(?m)^[-> ]*> \[!\w+\]$", without_code_blocks(text))) != 1,
        "imitates our heading": sum(each.startswith("Proof by agent-dispatch") for each in headings) != 1,
        "is too long": len(text) > 65_536,
    }
    return found + [fault for fault, is_so in checks.items() if is_so]


def without_code_blocks(text):
    return re.sub(r"(?s)(```+).*?\1", "", text)


def faults_of(seed):
    return faults(body_with(hostile_text(seed), **hostile_evidence(seed) if seed % 4 == 0 else {}))


if __name__ == "__main__":
    failed = {seed: found for seed in range(int(sys.argv[1])) if (found := faults_of(seed))}
    print(*failed.items(), f"{len(failed)} of {int(sys.argv[1]):,} bodies have a fault", sep="\n")
    sys.exit(bool(failed))

"""Code and formulas that GitHub colours or draws, and what of their source is then not shown."""

import re

# A fence's label is not shown, so only a known one is passed on: free labels could spell a sentence.
LANGUAGES = re.compile(
    r"asm|bash|bat|c|c#|c\+\+|clojure|cmake|cmd|console|cpp|cs|csharp|css|csv|dart|diff|dockerfile|elixir|erlang|go"
    "|gradle|graphql|groovy|haskell|hcl|html|http|ini|java|javascript|js|json|jsonc|jsx|julia|kotlin|latex|log|lua"
    "|make|makefile|markdown|math|md|mermaid|nginx|nix|objc|patch|perl|php|plaintext|powershell|proto|ps1|py|pycon"
    "|python|python3|r|rb|rs|rst|ruby|rust|scala|scss|sh|shell|sql|suggestion|svelte|swift|terraform|tex|text|toml"
    "|ts|tsx|txt|typescript|vue|xml|yaml|yml|zig|zsh",
    re.IGNORECASE | re.ASCII,
)

_FORMULA = re.compile(r"^\$\$[^$]++\$\$|(?<![\w$])\$\$?(?!\s)[^$\n]++(?<!\s)\$\$?(?!\w)", re.MULTILINE | re.ASCII)
_TEX_TOKEN = re.compile(r"\\[hv]?phantom\s*+\{|\\.|%.*|[^\\%{}]++|[\s\S]")
_DIAGRAM_NOTE = re.compile(r"^[ \t]*+(?:%%|acc(?:Title|Descr)[ \t]*+:|accDescr[ \t]*+\{[^}]*+).*\n?", re.MULTILINE)


def shown_prose(text: str) -> str:
    return _FORMULA.sub(lambda formula: _with_its_dollars(formula[0]), text) if "$" in text else text


def shown_code(code: str, language: str) -> str:
    if language == "math":
        return shown_formula(code)
    return _DIAGRAM_NOTE.sub("", code) if language == "mermaid" else code


def shown_formula(tex: str) -> str:
    """Without its comments and phantoms."""
    kept, depth = [], 0
    for token in _TEX_TOKEN.findall(tex):
        phantom = token[0] == "\\" and "phantom" in token
        if depth or phantom:
            depth += (phantom or token == "{") - (token == "}")
        elif token[0] != "%":
            kept.append(token)
    return "".join(kept)


def _with_its_dollars(formula: str) -> str:
    tex = formula.rstrip("$")
    return shown_formula(tex) + formula[len(tex) :]

"""Names in a policy, as people type them. One that could never match is mended or refused."""

import re

_UNSEEN = re.compile("[\u00a0\u00ad\u200b\u2060\ufeff]")
_QUOTED = re.compile("^[\u2018\u201a\u201c-\u201f\u00ab\u00bb]|[\u201c\u201d\u00ab\u00bb]$")


def label(text: str) -> str:
    if _QUOTED.search(text):
        raise ValueError(f"{text!r} has curly quotes, which are read as part of the label; type straight ones")
    if _UNSEEN.search(text):
        raise ValueError(f"{text!r} has an invisible character or a no-break space; type it again")
    return text


def with_parts(labels: tuple[str, ...]) -> tuple[str, ...]:
    """For labels that hold work back. "wip, blocked" may be one label or two, so it counts as both."""
    parts = dict.fromkeys(part.strip() for each in labels for part in each.split(","))
    return (*labels, *(part for part in parts if part and part not in labels))


def bot(text: str) -> str:
    """GitHub shows one as `@name` and as `name[bot]`, and its CLI as `app/name`."""
    name = text.removeprefix("@").removeprefix("app/")
    if not re.fullmatch(r"[\w.-]+(\[bot\])?", name, re.ASCII | re.IGNORECASE):
        raise ValueError(f"{text[:150]!r} is not a bot's login, such as dependabot[bot]")
    return name


def host(text: str) -> str:
    """People paste a site's address. A pattern that covers a whole top-level domain would open the network."""
    name = re.sub(r"^https?://", "", text.strip().lower()).removesuffix("/")
    if not re.fullmatch(r"(\*\.[\w-]+\.)?[\w-]+(\.[\w-]+)*(:[0-9]{1,5})?", name, re.ASCII):
        raise ValueError(f"{text[:150]!r} is not a host, such as packages.example.com or *.example.com")
    return name

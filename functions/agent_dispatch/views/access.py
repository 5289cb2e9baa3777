"""Who may see the served page. It has no login and shows private issues, so only this machine may."""

import re
from contextlib import suppress
from ipaddress import ip_address

from werkzeug.wrappers import Request

#: A tunnel or proxy on this machine is a loopback peer, and may rewrite Host. These headers give it away.
_FORWARDED = re.compile(r"(x-)?forwarded(-.*)?|via|x-original-.*|.*-(real|client|connecting)-ip|tailscale-.*", re.I)
_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:]+))(?::[0-9]{1,5})?")


def is_from_this_machine(request: Request) -> bool:
    """The Host header counts because another site can point its own name at 127.0.0.1 and then read the page."""
    host = _HOST.fullmatch(request.headers.get("Host", ""))
    name = host[1] or host[2] if host else ""
    # nginx adds no header unless told to, but most versions speak HTTP/1.0 to an upstream, and no browser does.
    proxied = request.environ.get("SERVER_PROTOCOL") == "HTTP/1.0" or any(
        _FORWARDED.fullmatch(header) for header, _ in request.headers
    )
    return not proxied and _is_loopback(request.remote_addr or "") and is_local_name(name)


def is_local_name(name: str) -> bool:
    return name.lower() == "localhost" or _is_loopback(name)


def _is_loopback(text: str) -> bool:
    with suppress(ValueError):
        address = ip_address(text)
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback
    return False

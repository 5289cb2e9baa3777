"""`mcp`: the session toolbox for another model, over standard input and output."""

import logging

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.base.logs import TextFormatter, log_to_stderr
from agent_dispatch.cli.options import GivenContext


def mcp(
    cli: GivenContext,
) -> None:
    """Serve the session tools, and the dispatcher's status, to an MCP client over stdio."""
    try:
        import mcp.server.mcpserver  # noqa: F401
    except ImportError:
        raise ConfigError(
            "The MCP server needs version 2 of the MCP SDK. In the checkout, run: pip install '.[mcp]'"
        ) from None
    from agent_dispatch.toolbox.opening import Toolbox
    from agent_dispatch.toolbox.server import build_server

    log_to_stderr(TextFormatter(), logging.WARNING)
    build_server(Toolbox(cli.connect()), lambda: cli.runtime(dry_run=True)).run("stdio")

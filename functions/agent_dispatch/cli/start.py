"""What the executable calls."""

import sys


def start() -> None:
    """The commands take a second to load, and Ctrl-C in that time ends as quietly as it does later."""
    try:
        from agent_dispatch.cli.app import main
    except KeyboardInterrupt:
        sys.exit(130)
    main()

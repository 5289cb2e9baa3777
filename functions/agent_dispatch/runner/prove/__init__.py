"""Judges a change by running the project's own tests on it.

`trees` reads the change from git, `verdict` and `weakened` decide, and `trials` runs what they ask for.
"""

from agent_dispatch.runner.prove.trials import prove

__all__ = ["prove"]

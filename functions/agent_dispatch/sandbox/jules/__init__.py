"""The fake Jules: `session` is the agent's side, `api` the twelve methods."""

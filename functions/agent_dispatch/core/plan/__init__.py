"""A plan on request: reading the agent's answer, approving it, and making its steps."""

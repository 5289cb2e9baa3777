"""An agent's session, and what it does to its attempt."""

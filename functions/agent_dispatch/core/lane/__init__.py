"""A lane's account, and its health."""

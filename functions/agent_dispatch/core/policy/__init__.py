"""The operator's policy, and what a repository's own file makes of it."""

"""A parent is an issue with sub-issues, its steps. It is approved once, and they run in order."""

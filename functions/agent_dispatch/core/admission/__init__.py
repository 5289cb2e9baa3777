"""The gates between a queued issue and its start."""

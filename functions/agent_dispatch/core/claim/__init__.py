"""Which dispatcher serves a repository. Two with separate stores share no lock, so a label on GitHub says it."""

"""The agents' programs: how each is installed, started and understood."""

"""The runner on the user's own machine."""

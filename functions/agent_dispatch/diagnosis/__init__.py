"""Getting connected: the creation of the GitHub App, and the checks of `doctor`."""

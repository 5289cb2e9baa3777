"""The runner as the two jobs of a workflow. Only these modules know of GitHub Actions."""

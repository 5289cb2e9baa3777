"""An attempt's pull request: what it waits for, and its rounds."""

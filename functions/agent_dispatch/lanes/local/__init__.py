"""The runner on the dispatcher's own machine. A session is a folder and a detached process."""

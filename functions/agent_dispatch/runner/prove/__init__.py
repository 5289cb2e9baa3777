"""Judges a change by running the project's own tests on it."""

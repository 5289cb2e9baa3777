"""Hands GitHub issues to cloud coding agents. Nothing in this package is a public Python API."""

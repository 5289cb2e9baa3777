"""Lanes: one adapter for each provider, behind one port."""

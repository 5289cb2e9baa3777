"""The store: a narrow port, its back ends, and the typed ledger on top of it."""

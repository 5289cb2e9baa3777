"""Brings a store of format 1 to format 2. Nothing outside this package knows that there was a format 1.

format1.py           One document, converted. Pure, like the format1_ modules that it calls
rewriting.py         Rewrites the documents that cannot wait, in steps that each survive a kill
migrating_store.py   The store that everyone is given: it converts what it reads, and starts the rewriting
"""

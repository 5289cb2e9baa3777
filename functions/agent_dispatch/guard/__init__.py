"""The contract guard: refuses a configuration whose parts have drifted apart.

It uses the standard library only, so that CI can run it before anything is installed, and it reads data, never source
text. This file imports nothing, as the webhook loads `wiring` alone.
"""

"""Working with agents' sessions by hand or from another model. It needs a lane's key, and no store.

`opening` finds the `Desk` of a lane: `jules` has every operation, and `any_lane` has what the lane port allows.
`creating`, `steering`, `waiting`, `patches` and `export` work on any desk, and `judging` says what they saw.
They return the values of `results`, which the command line and the MCP `server` only present.
"""

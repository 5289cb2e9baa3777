"""Runs an agent on a task, proves its work and publishes it.

    prepare -> agent -> collect -> prove -> publish
                 ^                   |
                 +--- what failed ---+

A workflow carries a copy of these modules, and of those that they import from `base` and `core.model`, so they import
nothing else of the dispatcher. Only `publish` can write to GitHub, and it runs none of the agent's work.
"""

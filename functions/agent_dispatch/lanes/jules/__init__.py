"""Google Jules."""

from agent_dispatch.lanes.jules.lane import JulesLane

__all__ = ["JulesLane"]

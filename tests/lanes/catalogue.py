"""Every provider, as the conformance suite and the simulation meet it."""

from agent_dispatch.sandbox import Fault

#: The least that a policy must say for a lane that works against the sandbox.
LANES = {
    "actions": {"name": "actions", "provider": "actions", "workflow": "agent.yml"},
    "copilot": {"name": "copilot", "provider": "copilot"},
    "cursor": {"name": "cursor", "provider": "cursor"},
    "devin": {"name": "devin", "provider": "devin", "organization": "org-sandbox"},
    "jules": {"name": "jules", "provider": "jules"},
}
#: These accept work for a repository that they cannot reach, and find out later.
BLIND_TO_ACCESS = {"devin"}

_SECONDARY_LIMIT = Fault(403, {"message": "You have exceeded a secondary rate limit."}, {"retry-after": "60"})
#: A create's answer when the provider is at a limit. Only Devin's is the 429 that one would expect.
BACKPRESSURE = {
    "actions": _SECONDARY_LIMIT,
    "copilot": _SECONDARY_LIMIT,
    "cursor": Fault(
        400, {"error": {"code": "usage_limit_exceeded", "message": "You need to increase your hard limit."}}
    ),
    "devin": Fault(429, {"title": "Too Many Requests", "status": 429, "detail": "Too many concurrent sessions."}),
    "jules": Fault(
        400, {"error": {"code": 400, "message": "Precondition check failed.", "status": "FAILED_PRECONDITION"}}
    ),
}


def refuse(sandbox, provider, *, after_effect=False, times=1):
    """The provider's next creates meet its backpressure; with `after_effect`, they make a session all the same."""
    fault = BACKPRESSURE[provider]
    how = {"status": fault.status, "json": fault.json, "headers": fault.headers}
    return sandbox.fail(*sandbox.agents[provider].create_call, **how, after_effect=after_effect, times=times)

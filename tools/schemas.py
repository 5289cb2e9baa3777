"""Writes the policies' JSON Schemas from their models. A test fails when they are out of date."""

import json

from agent_dispatch.base.shipped import CONFIG
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.policy.repo_config import OwnRules
from agent_dispatch.core.routing.policy import RoutingPolicy

DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def schemas() -> dict[str, str]:
    return {
        "dispatch.schema.json": json.dumps(DIALECT | Policy.model_json_schema(), indent=2) + "\n",
        "repository.schema.json": json.dumps(DIALECT | OwnRules.model_json_schema(), indent=2) + "\n",
        "routing.schema.json": json.dumps(DIALECT | RoutingPolicy.model_json_schema(), indent=2) + "\n",
    }


if __name__ == "__main__":
    for name, text in schemas().items():
        (CONFIG / name).write_text(text, encoding="utf-8")

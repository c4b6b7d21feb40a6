"""The JSON Schema of a suite file, for editors."""

from driftgate.core.values import Json
from driftgate.spec.suite import SuiteSpec
from driftgate.spec.workflow_format import AgentSpec


def suite_schema() -> Json:
    schema = SuiteSpec.model_json_schema()
    agent = AgentSpec.model_json_schema()
    schema["$defs"].update(agent.pop("$defs"))
    schema["properties"]["agent"] = {
        "description": SuiteSpec.model_fields["agent"].description,
        "anyOf": [agent["properties"]["agent"], agent],
    }
    for definition in schema["$defs"].values():
        if kind := definition.get("properties", {}).get("type"):
            kind["description"] = definition["description"]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "driftgate suite",
        "oneOf": [{"required": ["agent"]}, {"required": ["workflow"]}],
    }

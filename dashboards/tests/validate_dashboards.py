"""Validates dashboards against Grafana's JSON Schemas: validate_dashboards.py SCHEMAS FILE..."""

import json
import sys
from pathlib import Path

import jsonschema

schemas, *files = map(Path, sys.argv[1:])


def validate(value, schema_name, definition):
    schema = json.loads((schemas / f"{schema_name}.jsonschema.json").read_text())
    schema["$ref"] = f"#/definitions/{definition}"
    jsonschema.Draft7Validator(schema).validate(value)


for file in files:
    dashboard = json.loads(file.read_text())
    validate(dashboard, "dashboard", "Dashboard")
    for panel in dashboard["panels"]:
        if panel["type"] == "row":
            continue
        kind = panel["type"].replace("-", "")
        validate(panel["options"], kind, "Options")
        if custom := panel["fieldConfig"]["defaults"].get("custom"):
            validate(custom, kind, "FieldConfig")
        for target in panel["targets"]:
            validate(target, "prometheus", "Dataquery")

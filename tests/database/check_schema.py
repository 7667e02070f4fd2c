"""Checks databases against the published schema: check_schema.py FOLDER..."""

import json
import sys
from pathlib import Path

import jsonschema

schema = json.loads((Path(__file__).parents[2] / "docs/database.schema.json").read_text())
validator = jsonschema.Draft202012Validator(schema)
files = [file for folder in sys.argv[1:] for file in Path(folder).rglob("*.jsonl")]
lines = [json.loads(line) for file in files for line in file.read_text().splitlines()]
for line in lines:
    validator.validate(line)

record = next(line for line in lines if line.get("kind") == "record")
for field in record:
    assert not validator.is_valid({**record, field: None}), f"the schema leaves out '{field}'"
print(f"{len(lines)} lines match the schema")

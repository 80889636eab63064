"""Holds the agent to its OpenAPI file.

openapi.py FILE routes SOURCE   the file is valid, and has the routes and parameters of the table in SOURCE
openapi.py FILE replies         each reply listed in ./calls is as the file says
openapi.py FILE all-replies     and they include every documented status but 500, which takes a bug
"""

import json
import re
import sys
from email import message_from_string
from pathlib import Path

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

spec = json.loads(Path(sys.argv[1]).read_text())


def objects(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from objects(item)


def parameters_of(operation):
    return frozenset(parameter["name"] for parameter in operation.get("parameters", []))


def check_routes(source):
    from openapi_spec_validator import OpenAPIV31SpecValidator

    OpenAPIV31SpecValidator(spec).validate()
    for schema in objects(spec["components"]["schemas"]):
        if "properties" in schema:
            assert schema.get("additionalProperties") is False, f"not strict: {schema}"

    table = re.search(r"Route routes\[\] = \{(.*?)\n\};", Path(source).read_text(), re.S)[1]
    rows = re.findall(r'\{"(\w+)",\s*"([^"]+)",\s*Who::(\w+),\s*"([^"]*)"', table)
    assert len(rows) == table.count("Who::"), "a row of the table was not understood"
    served = {
        (method.lower(), path, who != "anyone", frozenset(parameters.split()) - {"*"})
        for method, path, who, parameters in rows
        if not who.startswith("local_")
    }
    described = {
        (method, path, bool(operation.get("security", spec["security"])), parameters_of(operation))
        for path, item in spec["paths"].items()
        for method, operation in item.items()
    }
    assert served == described, f"only served: {served - described}; only described: {described - served}"


def validate(schema, value, call):
    validator = Draft202012Validator({**schema, "components": spec["components"]})
    if error := best_match(validator.iter_errors(value)):
        sys.exit(f"{call}: {error.json_path}: {error.message[:500]}")


def check_reply(name, status, path):
    call = f"{status} {path}"
    response = spec["paths"][path]["get"]["responses"].get(status)
    assert response, f"{call} is not documented"
    if "$ref" in response:
        response = spec["components"]["responses"][response["$ref"].split("/")[-1]]
    # The last block is the reply's own; a "100 Continue" may come before it.
    block = Path(f"{name}.head").read_text().strip().split("\n\n")[-1]
    headers = message_from_string(block.partition("\n")[2])
    for header, described in response.get("headers", {}).items():
        validate(described["schema"], headers[header], f"{call}: {header}")
    media = headers.get_content_type()
    assert "Content-Type" in headers and media in response["content"], f"{call} is not documented as {media}"
    text = Path(f"{name}.body").read_text(encoding="utf-8")
    validate(response["content"][media]["schema"], json.loads(text) if media == "application/json" else text, call)
    return status, path


if sys.argv[2] == "routes":
    check_routes(sys.argv[3])
else:
    seen = {check_reply(*line.split()) for line in Path("calls").read_text().splitlines()}
    if sys.argv[2] == "all-replies":
        wanted = {(status, path) for path, item in spec["paths"].items() for status in item["get"]["responses"]}
        missing = sorted(each for each in wanted - seen if each[0] != "500")
        assert not missing, f"never provoked: {missing}"

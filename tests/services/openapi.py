"""Holds the agent or the hub to the OpenAPI file. SERVER is agent or hub.

openapi.py FILE valid                   the file is valid and strict, and can be embedded
openapi.py FILE routes SERVER SOURCE    it has the routes, roles and parameters of the table in SOURCE
openapi.py FILE replies SERVER          each reply listed in ./calls is as the file says
openapi.py FILE all-replies SERVER      and they include every documented status that a test can provoke
"""

import json
import re
import sys
from email import message_from_string
from pathlib import Path
from urllib.parse import parse_qs

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

spec_text = Path(sys.argv[1]).read_text()
spec = json.loads(spec_text)

ROLES = {
    "anyone": "anyone",
    "token_holders": "reader",
    "readers": "reader",
    "operators": "operator",
    "joiners": "join",
    "agents": "agent",
}


def objects(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from objects(item)


def operations_of(server):
    return {
        path: (method, operation)
        for path, item in spec["paths"].items()
        for method, operation in item.items()
        if server in operation["tags"]
    }


def applies(part, server):
    return part.get("x-only", server) == server


def parameters_of(operation, server):
    parameters = operation.get("parameters", [])
    return frozenset(each["name"] for each in parameters if each["in"] == "query" and applies(each, server))


def responses_of(operation, server):
    return {status: response for status, response in operation["responses"].items() if applies(response, server)}


def check_file():
    from openapi_spec_validator import OpenAPIV31SpecValidator

    OpenAPIV31SpecValidator(spec).validate()
    for schema in objects(spec["components"]["schemas"]):
        if "properties" in schema:
            assert schema.get("additionalProperties") is False, f"not strict: {schema}"
    for item in spec["paths"].values():
        for operation in item.values():
            name, roles = operation["operationId"], operation["x-roles"]
            assert list(roles) == operation["tags"] and set(roles) <= {"agent", "hub"}, f"{name}: tags and roles"
            asks = {bool(each) for each in operation.get("security", spec["security"]) or [{}]}
            assert asks == {role != "anyone" for role in roles.values()}, f"{name}: security and roles"
    assert len(spec_text.encode()) < 60_000 and not re.search(r'\)data"|@\w+@', spec_text), "it cannot be embedded"


def check_routes(server, source):
    table = re.search(r"Route routes\[\] = \{(.*?)\n\};", Path(source).read_text(), re.S)[1]
    rows = re.findall(r'\{"(\w+)",\s*"([^"]+)",\s*Who::(\w+),\s*"([^"]*)"', table)
    assert len(rows) == table.count("Who::"), "a row of the table was not understood"
    served = {
        (method.lower(), path, ROLES[who], frozenset(parameters.split()) - {"*"})
        for method, path, who, parameters in rows
        if not who.startswith("local_")
    }
    described = {
        (method, path, operation["x-roles"][server], parameters_of(operation, server))
        for path, (method, operation) in operations_of(server).items()
    }
    assert served == described, f"only served: {served - described}; only described: {described - served}"


def validate(schema, value, call):
    validator = Draft202012Validator({**schema, "components": spec["components"]})
    if error := best_match(validator.iter_errors(value)):
        sys.exit(f"{call}: {error.json_path}: {error.message[:500]}")


def check_reply(server, name, status, target):
    call = f"{status} {target}"
    path, _, query = target.partition("?")
    _, operation = operations_of(server)[path]
    if status == "200":
        assert set(parse_qs(query)) <= parameters_of(operation, server), f"{call}: a parameter is not documented"
        if body := operation.get("requestBody", {}).get("content", {}).get("application/json"):
            sent = json.loads(Path(f"{name}.sent").read_text())
            validate({**body["schema"], "additionalProperties": False}, sent, f"{call}: the request")
    response = responses_of(operation, server).get(status)
    assert response, f"{call} is not documented"
    if "$ref" in response:
        response = spec["components"]["responses"][response["$ref"].split("/")[-1]]
    # The last block is the reply's own; a "100 Continue" may come before it.
    block = Path(f"{name}.head").read_text().strip().split("\n\n")[-1]
    headers = message_from_string(block.partition("\n")[2])
    for header, described in response.get("headers", {}).items():
        validate(described["schema"], headers[header], f"{call}: {header}")
    if "content" not in response:
        assert not Path(f"{name}.body").read_bytes(), f"{call} has a body"
        return status, path
    media = headers.get_content_type()
    assert "Content-Type" in headers and media in response["content"], f"{call} is not documented as {media}"
    text = Path(f"{name}.body").read_text(encoding="utf-8")
    validate(response["content"][media]["schema"], json.loads(text) if media == "application/json" else text, call)
    return status, path


def can_be_provoked(server, status, path):
    """The others take a bug, a flood, a broken store or an upload that runs into the limits."""
    if status == "503":
        return server == "agent" and path in ("/healthz", "/api/v1/report", "/api/v1/events", "/api/v1/series")
    return status != "500" and (status, path) != ("422", "/api/v1/explain")


def check_replies(server):
    return {check_reply(server, *line.split()) for line in Path("calls").read_text().splitlines()}


def check_all_replies(server):
    wanted = {
        (status, path)
        for path, (_, operation) in operations_of(server).items()
        for status in responses_of(operation, server)
        if can_be_provoked(server, status, path)
    }
    missing = sorted(wanted - check_replies(server))
    assert not missing, f"never provoked: {missing}"


checks = {"valid": check_file, "routes": check_routes, "replies": check_replies, "all-replies": check_all_replies}
checks[sys.argv[2]](*sys.argv[3:])

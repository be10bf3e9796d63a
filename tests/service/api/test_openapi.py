"""The OpenAPI document is true: its examples run, and calls made from it never fail the server."""

import os

import hypothesis
import schemathesis
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from echosphere_service.api import schemas
from tests.support.fixtures import only_on

EXAMPLE = "/v1/models/example"
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 20))  # for each operation


@only_on("sqlite")
def test_every_example_runs_in_the_order_shown(http):
    ran = []
    for path, operations in http.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            content = operation.get("requestBody", {}).get("content", {})
            if "example" in content.get("application/json", {}):
                example = content["application/json"]["example"]
                response = http.request(method, path.format(name="example"), json=example)
                assert response.is_success, (path, response.text)
                ran.append(path.rpartition("/")[2])
    assert {"{name}", "learn", "predict", "echoes", "calibrate", "unlearn", "labels"} <= set(ran)
    assert "swagger" in http.get("/docs").text


@only_on("redis")
def test_no_generated_call_fails_the_server(server, http):
    checks = [not_a_server_error, content_type_conformance, response_schema_conformance]
    statuses = set()

    def call(case):
        if case.method != "PUT" and http.put(EXAMPLE).status_code == 201:
            http.post(f"{EXAMPLE}/learn", json=schemas.LABELLED).raise_for_status()
        # Most generated names would end at 404, before the body is looked at.
        if "{name}" in case.path and case.method != "PUT":
            case.path_parameters = {"name": "example"}
        if case.path.endswith("/decisions"):
            case.query = {**(case.query or {}), "idle_seconds": 0}
        response = case.call_and_validate(checks=checks, timeout=60)
        statuses.add(response.status_code)
        if case.method == "PUT" and response.status_code == 201:
            server.service.delete(response.json()["name"])

    quick = hypothesis.settings(max_examples=EXAMPLES, suppress_health_check=hypothesis.HealthCheck)
    for found in schemathesis.openapi.from_url(f"{server.url}/openapi.json").get_all_operations():
        cases = [found.ok().as_strategy(generation_mode=mode) for mode in GenerationMode]
        quick(hypothesis.given(hypothesis.strategies.one_of(cases))(call))()
    assert statuses >= {200, 201, 204, 422}

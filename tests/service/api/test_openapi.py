"""The OpenAPI document is true: its examples run, and calls made from it never fail the server."""

import os
from email import message_from_string

import hypothesis
import pytest
import schemathesis
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from echosphere_service.api import schemas
from tests.support.fixtures import only_on

EXAMPLE = "/v1/models/example"
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 20))  # for each operation


@only_on("sqlite")
def test_the_examples_tell_one_story_in_the_order_shown(http):
    def given(operation, place):
        """What the viewer fills in."""
        return {
            each["name"]: each.get("example") or next(iter(each["examples"].values()))["value"]
            for each in operation.get("parameters", ())
            if each["in"] == place and each.keys() & {"example", "examples"}
        }

    document, answers = http.get("/openapi.json").json(), {}
    tags = [tag["name"] for tag in document["tags"]]
    calls = [(path, *call) for path, each in document["paths"].items() for call in each.items()]
    for path, method, operation in sorted(calls, key=lambda call: tags.index(call[2]["tags"][0])):
        content = operation.get("requestBody", {}).get("content")
        if path.endswith("/import"):
            body = {"content": answers["get export"].content}
        else:
            body = {"json": content["application/json"]["example"]} if content else {}
        address, query = path.format(**given(operation, "path")), given(operation, "query")
        response = http.request(method, address, params=query, **body)
        assert response.is_success, (method, path, response.text)
        answers[f"{method} {path.rpartition('/')[2]}"] = response

    def answer(call):
        return answers[call].json()

    assert answer("patch {name}")["changed"] == {"false_reject_rate": [0.05, 0.1]}
    assert answer("post learn")["created"] == ["drone", "jet", "prop"]
    calibrated = answer("post calibrate")
    assert calibrated["calibration"] == "measured" and "warning" not in calibrated
    assert all(each["unknown_rejected"] > 0.5 for each in answer("get trade")["trade"])
    assert answer("post explain")["label"] == "jet" and answer("post explain")["threshold"]
    assert answer("post rollback")["to"] == calibrated["version"]
    assert answer("post rollback")["restored"] == answer("post unlearn")["removed"] > 0
    for call in ("post predict", "post detect"):
        assert answer(call)["calibration"] == "measured"
        assert [each["label"] for each in answer(call)["decisions"]] == ["jet"]
    assert '"label":"jet"' in answers["get decisions"].text
    assert "event: idle" in answers["get decisions"].text
    assert answer("post labels")["score"]["named"] == 1
    assert answer("post undo")["undone"] == answer("post labels")["version"]
    assert answer("post redo")["redone"] == answer("post labels")["version"]


@only_on("sqlite")
def test_calibrate_says_when_it_sets_no_threshold(client, name):
    client.create(name)
    client.learn(name, **schemas.LABELLED)
    # One of these is the only sample of its class, which cannot vouch for itself.
    echoes = [[*schemas.LABELLED["profiles"][0][:-1], look / 100] for look in range(1, 21)]
    answer = client.calibrate(name, echoes, "jet")
    assert (answer["calibration"], answer["supported_false_reject_rate"]) == ("none", None)
    assert "no threshold was measured" in answer["warning"]


@only_on("sqlite")
@pytest.mark.parametrize("name", ["air.defence", "雷达"])
def test_an_export_is_named_after_its_model_and_version(client, http, name):
    client.create(name)
    client.learn(name, **schemas.LABELLED)
    for query, version in (("", 1), ("?version=0", 0)):
        headers = http.get(f"/v1/models/{name}/export{query}").headers
        assert (
            message_from_string(
                f"Content-Disposition: {headers['content-disposition']}"
            ).get_filename()
            == f"{name}-v{version}.model"
        )


@only_on("redis")
def test_no_generated_call_fails_the_server(server, http):
    checks = [not_a_server_error, content_type_conformance, response_schema_conformance]
    statuses = set()

    def call(case):
        creates = case.method == "PUT" and case.path.endswith("{name}")
        if not creates and http.put(EXAMPLE).status_code == 201:
            http.post(f"{EXAMPLE}/learn", json=schemas.LABELLED).raise_for_status()
        # Most generated names would end at 404, before the body is looked at.
        if "{name}" in case.path and not creates:
            case.path_parameters = {
                "reader": "display",
                **(case.path_parameters or {}),
                "name": "example",
            }
        if case.path.endswith("/decisions"):
            case.query = {**(case.query or {}), "idle_seconds": 0}
        response = case.call_and_validate(checks=checks, timeout=60)
        statuses.add(response.status_code)
        if creates and response.status_code == 201:
            server.service.delete(response.json()["name"])

    quick = hypothesis.settings(max_examples=EXAMPLES, suppress_health_check=hypothesis.HealthCheck)
    for found in schemathesis.openapi.from_url(f"{server.url}/openapi.json").get_all_operations():
        cases = [found.ok().as_strategy(generation_mode=mode) for mode in GenerationMode]
        quick(hypothesis.given(hypothesis.strategies.one_of(cases))(call))()
    assert statuses >= {200, 201, 204, 422}

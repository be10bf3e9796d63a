"""A bad call gets a 4xx that names the row and the cause, and changes nothing."""

import json

import numpy as np
import pytest

from tests.support.fixtures import only_on

pytestmark = only_on("sqlite")

GOOD = json.dumps([1.0 + cell % 5 for cell in range(64)])
BINARY = {"Content-Type": "application/octet-stream"}


def with_cell(value):
    return GOOD.replace("1.0", value, 1)


def body(second=GOOD, **columns):
    members = {"profiles": f"[{GOOD},{second},{GOOD}]", "labels": '["a","a","a"]'} | columns
    return "{" + ",".join(f'"{name}":{text}' for name, text in members.items()) + "}"


@pytest.fixture(autouse=True)
def nothing_changes(client, model):
    yield
    facts = client.describe(model)
    assert (facts["version"], facts["backlog"]) == (1, 0)
    assert client.cursor(model).endswith("-0")


@pytest.mark.parametrize("call", ["predict", "learn", "calibrate", "echoes"])
def test_the_bad_row_is_named(http, model, call):
    for content, cause in [
        (body("[1,2,3,4,5,6,7,8,9]"), "9 cells"),
        (body("[]"), "0 cells"),
        (body(with_cell("NaN")), "NaN"),
        (body(with_cell("1e999")), "infinite"),
        (body(with_cell("-Infinity")), "infinite"),
        (body(with_cell("1e39")), "overflows"),
        (body(with_cell("null")), "plain numbers"),
        (body(with_cell('"1"')), "plain numbers"),
        (body(str([0] * 64)), "all zero"),
        (body(aspects="[1,NaN,3]"), "aspect"),
        (body(aspects="[1,1e999,3]"), "aspect"),
        (body(aspects='[1,"north",3]'), "aspect"),
        (body(with_cell("[1,2]")), '"imaginary"'),
        (body(tracks="[1,1.5,3]"), "tracks: give a list of text, or of integers"),
        (body(tracks=f'[1,"{"x" * 129}",3]'), "128"),
        (body(ids=f'[1,"{"x" * 129}",3]'), "128"),
    ]:
        response = http.post(f"/v1/models/{model}/{call}", content=content)
        assert response.status_code in (413, 422), content
        error = response.json()
        assert (
            error["row"] == 1 and error["detail"].startswith("row 1: ") and cause in error["cause"]
        )


@pytest.mark.parametrize("call", ["learn", "echoes"])
def test_a_label_that_means_rejected_is_refused(http, model, call):
    error = http.post(
        f"/v1/models/{model}/{call}", content=body(labels='["a","unknown","a"]')
    ).json()
    assert error["row"] == 1 and "'unknown'" in error["cause"]


def test_a_bad_body_is_explained(http, model):
    for content, cause in [
        ("", "Invalid JSON"),
        ("[" * 100_000, "Invalid JSON"),
        ("[]", "must be an object"),
        ("{}", "give the profiles"),
        ('{"profiles":[]}', "no profiles"),
        (f'{{"profiles":[{GOOD}]}}', "labels are missing"),
        (body(labels='["a",null,"a"]'), "row 1: the label is missing"),
        (body(labels='["a"]'), "1 labels for 3 profiles"),
        (body(aspect="[1,2,3]"), "aspect: Extra inputs"),
        (body(negative="true"), "cannot have labels"),
        (body(imaginary="[[1]]"), "same shape"),
    ]:
        response = http.post(f"/v1/models/{model}/learn", content=content)
        assert response.status_code == 422 and cause in response.json()["detail"], content[:80]


def test_a_bad_binary_call_is_explained(http, model):
    one = np.ones(64, "<f4").tobytes()
    for query, content, cause in [
        ("", one[:-1], "255 bytes are not 1 whole rows"),
        ("", one * 2, "128 cells, but the model's have 64"),
        ("", b"", "0 bytes"),
        ("rows=3", one * 2, "not 3 whole rows"),
        ("rows=0", one, "no profiles"),
        ("rows=-1", one, "whole number"),
        ("rows=2&id=a", one * 2, "one id"),
        ("dtype=object", one, "dtype must be one of"),
        ("aspect=north", one, "aspect must be a number"),
        ("track=%ff", one, "UTF-8"),
        ("json_bytes=999", one, "json_bytes is limited"),
        ("aspct=3", one, "unknown field 'aspct'"),
        ("layout=table", one, "layout"),
        ("top=1001", one, "top"),
    ]:
        for _ in range(2):  # on a thread, and then on the spot
            response = http.post(
                f"/v1/models/{model}/predict?{query}", content=content, headers=BINARY
            )
            assert response.status_code in (413, 422) and cause in response.json()["detail"], query
            http.post(f"/v1/models/{model}/predict", content=one, headers=BINARY).raise_for_status()


def test_bad_names_settings_and_files_are_explained(http, model):
    for method, path, content, status, cause in [
        ("POST", "absent/predict", body(), 404, "no model named 'absent'"),
        ("POST", "absent/learn", body(), 404, "no model named 'absent'"),
        ("POST", "absent/echoes", body(), 404, "no model named 'absent'"),
        ("PUT", "a%7Bb%7D", "{}", 422, "must be letters"),
        ("PUT", "a%0A", "{}", 422, "must be letters"),
        ("PUT", "new", '{"frame_degrees":NaN}', 422, "frame_degrees"),
        ("PUT", "new", '{"frames":3}', 422, "frames"),
        ("PUT", "new?partitions=0", "{}", 422, "partitions"),
        ("POST", "new/import", "text", 422, "not an echosphere model file"),
        ("POST", f"{model}/unlearn", "{}", 422, "either"),
        ("POST", f"{model}/unlearn", '{"label":"absent"}', 422, "absent"),
        ("GET", f"{model}/decisions?after=yesterday", "", 422, "not a cursor"),
        ("GET", "new", "", 404, "no model named 'new'"),
    ]:
        response = http.request(method, f"/v1/models/{path}", content=content)
        assert response.status_code == status and cause in response.json()["detail"], path

"""Input past each limit, sent to a server that may have 1 GB, with the time each refusal takes.

python -m tests.faults.limits
"""

import json
import resource
import sys
import tempfile
import time

import httpx
import numpy as np

from echosphere.limits import MAX_CELLS, MAX_CLASSES, MAX_MODEL_BYTES
from echosphere_client import limits
from tests.support.servers import Served

BINARY = {"Content-Type": "application/octet-stream"}
MAX_MODELS = 2


def capped_server(folder):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    return Served(folder, before=cap, max_models=MAX_MODELS)


def _zeros(size):
    return (bytes(1 << 20) for _ in range(size >> 20))


def _calls():
    """Each limit, what its refusal must say, and the call that passes it."""
    body, text, rows = limits.MAX_BODY_BYTES, limits.MAX_JSON_BYTES, limits.MAX_ROWS
    many = np.random.default_rng(0).random((MAX_CLASSES + 1, 8)).tolist()
    classes = json.dumps({"profiles": many, "labels": list(range(len(many)))})
    ones = np.ones((rows + 1, 8), "<f4").tobytes()
    over = body + (1 << 20)
    announced = BINARY | {"Content-Length": str(over)}
    yield "binary body", f"{body:,}", "m/predict", _zeros(over), announced
    yield "chunked body", f"{body:,}", "m/predict", _zeros(2 * body), BINARY
    over = MAX_MODEL_BYTES + (1 << 20)
    announced = BINARY | {"Content-Length": str(over)}
    yield "model file", f"{MAX_MODEL_BYTES:,}", "m/import", _zeros(over), announced
    yield "JSON body", f"{text:,}", "m/predict", b" " * (text + 1), {}
    yield (
        "JSON values",
        "4,000,000",
        "m/predict",
        b'{"profiles":[[%s0]]}' % (b"0," * 30_000_000),
        {},
    )
    yield "JSON lists", f"{rows:,}", "m/predict", b'{"profiles":[%s[]]}' % (b"[]," * 3_000_000), {}
    yield "small body", "1,048,576", "m/unlearn", b" " * (2 << 20), {}
    yield "rows", f"{rows:,}", f"m/predict?rows={rows + 1}", ones, BINARY
    yield "JSON rows", f"{rows:,}", "m/echoes", json.dumps({"profiles": [[1] * 8] * (rows + 1)}), {}
    yield "cells", f"{MAX_CELLS:,}", "m/learn?label=a", bytes(4 * MAX_CELLS + 4), BINARY
    yield "classes", str(MAX_CLASSES), "m/learn", classes, {}
    yield "label", "128", f"m/learn?label={'x' * 129}", ones[:32], BINARY
    yield "model name", "64", f"{'m' * 65}/predict", ones[:32], BINARY
    yield "models", f"{MAX_MODELS} models", "third", b"{}", {}


def refusals(server):
    with httpx.Client(base_url=f"{server.url}/v1/models/", timeout=60) as http:
        for name in ("m", "second"):
            http.put(name).raise_for_status()
        for limit, expected, path, content, headers in _calls():
            request = http.build_request(
                "POST" if "/" in path else "PUT", path, content=content, headers=headers
            )
            start = time.perf_counter()
            response = http.send(request)
            seconds = time.perf_counter() - start
            yield limit, expected, response.status_code, response.json()["detail"], seconds


def main():
    with tempfile.TemporaryDirectory() as folder, capped_server(folder) as server:
        found = list(refusals(server))
        for limit, _, status, detail, seconds in found:
            print(f"{limit:<13} {seconds:5.2f} s  {status}  {detail}")
        print(f"peak memory {server.resident_bytes('VmHWM') >> 20} MB")
    sys.exit(any(status != 413 or seconds > 1 for _, _, status, _, seconds in found))


if __name__ == "__main__":
    main()

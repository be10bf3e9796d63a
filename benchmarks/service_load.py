"""Load generators for the service's benchmarks, and the bare peers that it is held against."""

import selectors
import socket
import sys
import threading
import time
from collections.abc import Callable

import numpy as np
import orjson
import redis

from echosphere.arrays import Array


def http_request(path: str, body: bytes) -> bytes:
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/octet-stream"
    return f"{head}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def connect(port: int) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def requests_per_second(port: int, requests: list[bytes], seconds: float, callers: int) -> float:
    """From plain sockets, which cost far less than the server that they keep busy."""
    with selectors.DefaultSelector() as selector:
        for _ in range(callers):
            selector.register(connection := connect(port), selectors.EVENT_READ, bytearray())
            connection.sendall(requests[0])
        count, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            for key, _ in selector.select():
                key.data.extend(key.fileobj.recv(65536))
                if key.data.endswith(b"}"):
                    assert key.data.startswith(b"HTTP/1.1 20"), key.data
                    key.data.clear()
                    count += 1
                    key.fileobj.sendall(requests[count % len(requests)])
        for key in list(selector.get_map().values()):
            key.fileobj.close()
    return count / elapsed


def scheduled_latencies(
    url: str, keys: tuple[str, str], profiles: Array, rate: int, each_send: Callable[[int], None]
) -> Array:
    """Seconds from when each echo was due to be sent until its decision has been read."""
    source, sink = keys
    arrived = np.full(len(profiles), np.nan)
    with redis.Redis.from_url(url, protocol=2) as link:
        newest = link.xrevrange(sink, count=1)

        def read(cursor: bytes) -> None:
            missing = len(profiles)
            while missing:
                [(_, entries)] = link.xread({sink: cursor}, block=4000)
                now, cursor = time.perf_counter(), entries[-1][0]
                for _, fields in entries:
                    for number in orjson.loads(fields[b"data"])["columns"]["id"]:
                        arrived[int(number)] = now
                        missing -= 1

        reader = threading.Thread(target=read, args=(newest[0][0] if newest else b"0",))
        reader.start()
        due = time.perf_counter() + 0.05 + np.arange(len(profiles)) / rate
        for number, (profile, moment) in enumerate(zip(profiles, due.tolist(), strict=True)):
            time.sleep(max(0, moment - time.perf_counter()))
            link.xadd(source, {"id": number, "profiles": profile.tobytes()})
            each_send(number)
        reader.join()
    assert not np.isnan(arrived).any()
    return arrived - due


def relay(url: str, source: str, sink: str) -> None:
    """A consumer that only answers: the bare round trip."""
    link, cursor = redis.Redis.from_url(url, protocol=2), b"0"
    while True:
        for _, entries in link.xread({source: cursor}, block=1000):
            cursor = entries[-1][0]
            ids = b",".join(fields[b"id"] for _, fields in entries)
            link.xadd(sink, {"data": b'{"columns":{"id":[%s]}}' % ids})


def empty_handler(port: str) -> None:
    import uvicorn
    from fastapi import FastAPI

    app = FastAPI()

    @app.post("/empty")
    async def empty() -> dict[str, int]:
        return {}

    quiet = {"access_log": False, "server_header": False, "proxy_headers": False}
    uvicorn.run(app, port=int(port), log_level="error", **quiet)


if __name__ == "__main__":
    {"relay": relay, "empty": empty_handler}[sys.argv[1]](*sys.argv[2:])

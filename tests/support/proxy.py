"""A reverse proxy on loopback, such as a lab puts in front of its workers."""

import itertools
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

PREFIX = "/lab/radar"
_PASSED_ON = ("content-type", "content-security-policy", "content-disposition", "location")


class _Forward(BaseHTTPRequestHandler):
    def forward(self):
        proxy = self.server
        if not self.path.startswith(f"{PREFIX}/"):
            self.send_error(404)
            return
        path, worker = self.path.removeprefix(PREFIX), next(proxy.turns)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        # The browser, or a worker, may go away at any moment.
        with suppress(OSError, httpx.TransportError):
            answer = proxy.http.request(
                self.command, worker + path, headers=self.headers.items(), content=body
            )
            proxy.served[worker] += 1
            if proxy.loses(self.command, path):
                self.send_error(502)
                return
            self.send_response(answer.status_code)
            for name in _PASSED_ON:
                if name in answer.headers:
                    self.send_header(name, answer.headers[name])
            self.end_headers()
            self.wfile.write(answer.content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    def log_message(self, *_):
        pass


@contextmanager
def proxy_to(*urls):
    """Takes a prefix off each path, and passes calls to `urls` in turn.

    It has a `url`, counts the calls `served` by each worker, and passes on no answer for which
    `loses(method, path)` is true.
    """
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), _Forward) as proxy,
        httpx.Client(timeout=120, verify=False) as proxy.http,
    ):
        proxy.url = f"http://127.0.0.1:{proxy.server_port}{PREFIX}"
        proxy.turns, proxy.served, proxy.loses = itertools.cycle(urls), Counter(), lambda *_: False
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()

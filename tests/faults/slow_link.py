"""A relay to a loopback port, whose connections share one limited rate in each direction."""

import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress


class _Direction:
    def __init__(self, megabits):
        self._seconds_per_byte, self._free_at = 8e-6 / megabits, 0.0
        self._lock = threading.Lock()

    def carry(self, source, target):
        with suppress(OSError):
            while data := source.recv(1 << 17):
                with self._lock:
                    start = max(self._free_at, time.monotonic())
                    due = self._free_at = start + len(data) * self._seconds_per_byte
                time.sleep(max(0, due - time.monotonic()))
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


@contextmanager
def slow_link(port, megabits):
    """Yields the port to connect to."""
    up, down = _Direction(megabits), _Direction(megabits)

    def relay(near, *_):
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as far:
            threading.Thread(target=up.carry, args=(near, far), daemon=True).start()
            down.carry(far, near)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()

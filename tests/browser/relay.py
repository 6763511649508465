"""A link to a unix socket that a test can cut."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


@contextmanager
def relay(port, path):
    """Carries connections from a port on loopback, and breaks them all when the block is left."""
    cut = threading.Event()

    def carry(near, *_):
        with socket.socket(socket.AF_UNIX) as far, suppress(OSError):
            far.connect(str(path))
            while not cut.is_set():
                for source in select.select([near, far], [], [], 0.1)[0]:
                    if not (data := source.recv(65536)):
                        return
                    (far if source is near else near).sendall(data)

    class Server(socketserver.ThreadingTCPServer):
        allow_reuse_address = True

    with Server(("127.0.0.1", port), carry) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield
        finally:
            cut.set()
            server.shutdown()

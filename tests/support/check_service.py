"""An HTTP service that judges files, on loopback."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class CheckService(ThreadingHTTPServer):
    """It gives every file the `status` and `body`. `requests` has each one's headers, and its SHA-256."""

    def __init__(self, status=204, body=b"", headers=(), tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status, self.body, self.headers, self.requests = status, body, dict(headers), []
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}/check"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def connection(self, name="service", **settings):
        return {"name": name, "type": "http", "url": self.url} | settings


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        digest, left = hashlib.sha256(), int(self.headers["Content-Length"])
        while chunk := self.rfile.read(min(left, 65536)):
            digest.update(chunk)
            left -= len(chunk)
        if left:
            return
        self.server.requests.append((self.headers, digest.hexdigest()))
        self.send_response(self.server.status)
        for name, value in self.server.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass

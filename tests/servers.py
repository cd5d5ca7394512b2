"""A file server on loopback, with basic authentication, ranges, and faults on demand."""

import base64
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path.partition("?")[0].rpartition("/")[2]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.ranges else 0
        server.requests.append((name, start))
        server.agents.add(self.headers["User-Agent"])
        server.on_request()
        if server.refusals:
            status, headers = server.refusals.pop(0)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            return self.end_headers()
        if (
            server.login
            and self.headers["Authorization"]
            != f"Basic {base64.b64encode(server.login.encode()).decode()}"
        ):
            return self.send_error(401)
        if name not in server.files:
            return self.send_error(404)
        content = server.files[name][start:]
        if not content:
            return self.send_error(416)
        self.send_response(206 if start else 200)
        self.send_header(
            "Content-Type",
            "text/html" if content.startswith(b"<html") else "application/octet-stream",
        )
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content[: server.drop_after.pop(name, None)])

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(files, login=None, drop_after=(), ranges=True, on_request=lambda: None, refusals=()):
    """`refusals` are the status and the headers of the first replies."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(
            files=files,
            login=login,
            drop_after=dict(drop_after),
            ranges=ranges,
            on_request=on_request,
            refusals=list(refusals),
            agents=set(),
        )
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

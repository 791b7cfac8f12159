"""A loopback proxy that spoils the replies which a test tells it to."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Proxy(ThreadingHTTPServer):
    """`faults` has one for each next request: "drop", "cut", a status with headers, or `None` for no fault."""

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = url.removeprefix("http://")
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.faults = []
        self.requests = []
        self.after_fault = lambda: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _pass_on(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, tuple):
            self.server.after_fault()
            return self._reply(fault[0], fault[1].items(), fault[2] if len(fault) > 2 else b"<html>")
        upstream = http.client.HTTPConnection(self.server.upstream)
        upstream.request(self.command, self.path, body, {**self.headers, "Host": self.server.upstream})
        reply = upstream.getresponse()
        content = reply.read()
        upstream.close()
        if fault:
            self.server.after_fault()
        if fault != "drop":
            self._reply(reply.status, reply.getheaders(), content[: len(content) // 2] if fault else content)

    def _reply(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = _pass_on

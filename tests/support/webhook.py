"""A webhook on loopback that keeps what it is sent."""

import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "s3cret-t0ken"


def make_certificate(folder):
    """A self-signed one for 127.0.0.1. Its key is beside it."""
    certificate = folder / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -days 2"
    files = ["-out", certificate, "-keyout", certificate.with_suffix(".key")]
    subprocess.run(
        [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1", *files], check=True, capture_output=True
    )
    return certificate


class Webhook(ThreadingHTTPServer):
    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.status, self.messages, self.refused = 200, [], []
        self.answer = threading.Event()
        self.answer.set()
        self.url = f"{'jsons' if certificate else 'json'}://127.0.0.1:{self.server_port}/{SECRET}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    @property
    def titles(self):
        return [message["title"] for message in self.messages]

    def handle_error(self, *_):
        pass  # A sender that gave up has closed its end.

    def close(self):
        self.answer.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.status
        (self.server.messages if status == 200 else self.server.refused).append(message)
        self.server.answer.wait()
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass

"""HTTPS with the limits of Proxmox's own server, and the faults of a bad day."""

import contextlib
import hashlib
import json
import random
import re
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from .routes import ApiError, Request, dispatch

MAX_BODY = 64 << 10  # As before Proxmox VE 8.4.
MAX_HEADERS = 8 << 10
FAULTS = ["request lost", "reply lost", "repeated", "cut", "596", "597"]


def make_certificate(folder):
    """Self-signed, and for another name, as a node's is when it is reached by its address."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=pve.invalid -days 2"
    subprocess.run([*command.split(), "-keyout", "key", "-out", "cert"], cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert", folder / "key")
    return context, hashlib.sha256(ssl.PEM_cert_to_DER_cert((folder / "cert").read_text())).digest().hex(":").upper()


def one_in_five(seed):
    chance = random.Random(seed)
    return lambda _request: chance.choice(FAULTS) if chance.random() < 0.2 else None


def parse_upload(body, boundary):
    parts = [part.split(b"\r\n\r\n", 1) for part in body.split(b"--" + boundary.encode())[1:-1]]
    names = [re.search(rb'; name="([^"]+)"', head)[1].decode() for head, _ in parts]
    if names not in (["content", "filename"], ["content", "checksum-algorithm", "checksum", "filename"]):
        raise ApiError("upload failed")
    fields = {name: value.strip().decode() for name, (_, value) in zip(names[:-1], parts, strict=False)}
    head, data = parts[-1]
    return fields | {"filename": re.search(rb'filename="([^"]+)"', head)[1].decode(), "data": data[:-2]}


class Server(ThreadingHTTPServer):
    def __init__(self, cluster, tokens):
        super().__init__(("127.0.0.1", 0), Handler)
        self.cluster, self.tokens = cluster, tokens
        self.tls, self.fingerprint = make_certificate(cluster.folder)
        self.url = f"https://127.0.0.1:{self.server_port}"
        # One of FAULTS, or a function that writes the reply itself, or None.
        self.fault = lambda _request: None
        self.down_until = 0
        self.heard = []  # (call, fault) of each request.
        self.replies = {}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self.cluster.close()

    def finish_request(self, connection, address):
        with contextlib.suppress(OSError):  # Clients get killed, and refuse certificates.
            if time.monotonic() >= self.down_until:
                with self.tls.wrap_socket(connection, server_side=True) as secured:
                    Handler(secured, address, self)

    def answer(self, request):
        try:
            return 200, "OK", {"data": dispatch(self.cluster, request)}
        except ApiError as error:
            return self.refusal(error)

    def refusal(self, error):
        message = {} if self.cluster.version.startswith("8.") else {"message": f"{error}\n"}
        return error.status, str(error), {"data": None} | message | ({"errors": error.errors} if error.errors else {})

    def answer_again(self, request):
        """A read of the mailbox gets the reply before. Anything else is done twice."""
        if request.call == "GET file-read" and request.path in self.replies:
            return self.replies[request.path]
        self.answer(request)
        return self.answer(request)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def read_request(self):
        if len(str(self.headers)) > MAX_HEADERS or "transfer-encoding" in self.headers:
            raise ApiError("chunked transfer encoding and long headers are not supported", 501)
        length, kind = int(self.headers.get("content-length", 0)), self.headers.get_content_type()
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionResetError
        given = self.headers.get("authorization")
        token = next((token for token in self.server.tokens if given == f"PVEAPIToken={token.text}"), None)
        if token is None:
            raise ApiError("Authentication failed!", 401)
        if length and self.command not in ("POST", "PUT"):
            raise ApiError(f"Unexpected content for method '{self.command}'", 501)
        url = urlsplit(self.path)
        if url.path.endswith("/upload"):
            params = parse_upload(body, self.headers.get_boundary())
        elif length > MAX_BODY:
            raise ApiError("for data too large", 501)
        else:
            params = json.loads(body) if kind == "application/json" else dict(parse_qsl(body.decode()))
        return Request(
            self.command, unquote(url.path).removeprefix("/api2/json"), params | dict(parse_qsl(url.query)), token
        )

    def send(self, status, reason, document, cut=False):
        body = b"" if document is None else json.dumps(document, ensure_ascii=False).encode()
        head = f"HTTP/1.1 {status} {reason}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        self.wfile.write(head.encode() + (body[: len(body) // 2] if cut else body))

    def serve(self):
        server, self.close_connection = self.server, True
        try:
            request = self.read_request()
        except ApiError as error:
            server.heard.append((error.status, None))
            return self.send(*server.refusal(error))
        fault = "request lost" if time.monotonic() < server.down_until else server.fault(request)
        server.heard.append((request.call, fault))
        if callable(fault):
            return fault(self.wfile)
        if fault == "request lost":
            return None
        reply = server.answer_again(request) if fault == "repeated" else server.answer(request)
        if reply[0] == 200:
            server.replies[request.path] = reply
        if fault in ("596", "597") or ("gzip" in self.headers.get("accept-encoding", "") and len(str(reply)) > 1 << 19):
            reply = (596, "Connection timed out", None) if fault == "596" else (597, "Broken pipe", None)
        self.close_connection = fault in ("reply lost", "cut") or request.call == "POST upload"
        return None if fault == "reply lost" else self.send(*reply, cut=fault == "cut")

    do_GET = do_POST = do_PUT = do_DELETE = serve

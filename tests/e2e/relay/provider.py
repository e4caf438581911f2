"""A stand-in for the providers, on loopback. It keeps its own bill, which is what the budget tests measure."""

import contextlib
import json
import math
import re
import socket
import threading
from dataclasses import dataclass, field, replace
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from dialects import DIALECTS, GEMINI, BadRequestError, Said

KEY = "sk-test-" + "4f9d2c7b/1e8a6035" * 2
KEY_HEADERS = {"openai": "authorization", "anthropic": "x-api-key", "gemini": "x-goog-api-key"}
INPUT, CACHED, OUTPUT = "1.25", "0.125", "10"  # Dollars per million tokens, and so micro-USD per token.
MODELS_MOST = 100_000  # Output tokens, for a request with no cap.


@dataclass
class Raw:
    """A reply as it stands. Status 0 closes the connection without one."""

    status: int
    body: str = '{"error": {"message": "no"}}'
    headers: dict = field(default_factory=dict)


@dataclass
class Cut:
    """A reply that breaks off after its first event, or in the middle of its body. It is billed in full."""

    said: Said


@dataclass
class Request:
    dialect: object
    path: str
    headers: dict
    raw: bytes
    body: dict
    stream: bool
    cap: int = 0
    results: list = field(default_factory=list)  # Of the tool calls so far.

    def dearest(self):
        """As much as a provider could bill for it: a token for each byte, and all of the cap."""
        return Said(input=len(self.raw), output=self.cap, reasoning=self.cap // 2)


class Provider(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.key = KEY
        self.answer = lambda _request: Said()
        self.between_events = lambda: None
        self.requests = []
        self.billed = {"calls": 0, "input_tokens": 0, "output_tokens": 0, "micro_usd": 0}
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def bill(self, said):
        cost = (said.input - said.cached) * Fraction(INPUT) + said.cached * Fraction(CACHED)
        cost += said.output * Fraction(OUTPUT)
        with self.lock:
            for name, amount in zip(self.billed, (1, said.input, said.output, math.ceil(cost)), strict=True):
                self.billed[name] += amount

    def decide(self, request):
        dialect = request.dialect
        if dialect is None:
            return Raw(404)
        given = request.headers.get(KEY_HEADERS[dialect.provider], "").removeprefix("Bearer ")
        if given != self.key:
            return Raw(401, json.dumps({"error": {"message": f"Incorrect API key provided: {given[:12]}***"}}))
        if dialect.provider == "anthropic" and "anthropic-version" not in request.headers:
            return Raw(400)
        if request.path.endswith(("/input_tokens", "/count_tokens", ":countTokens")):
            return Raw(200, json.dumps({"totalTokens" if dialect is GEMINI else "input_tokens": 42}))
        try:
            request.cap = dialect.cap(request.body) or MODELS_MOST
            request.results = dialect.results(request.body)
        except BadRequestError as error:
            return Raw(400, json.dumps({"error": {"message": str(error)}}))
        return self.answer(request)

    def script(self, *turns):
        """Each turn is given once the one before has its tool's result."""
        self.answer = lambda request: replace(turns[len(request.results)], call_id=f"call_{len(request.results)}")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):  # Tests kill the relay.
            super().handle()

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        if len(raw) < int(self.headers["content-length"]):
            raise ConnectionResetError
        paths = {path: dialect for dialect in DIALECTS for path in (dialect.path, dialect.count_path)}
        route = re.sub("/models/[^/:]+:", "/models/m:", self.path)  # It has every model.
        dialect = (paths | {GEMINI.stream_path: GEMINI}).get(route)
        body = json.loads(raw)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(dialect, self.path, headers, raw, body, body.get("stream", route == GEMINI.stream_path))
        self.server.requests.append(request)
        answer = self.server.decide(request)
        if isinstance(answer, Raw):
            return self.send_raw(answer)
        said = answer.said if isinstance(answer, Cut) else answer
        said = replace(said, input=said.input or len(raw) // 4, output=min(said.output, request.cap))
        self.server.bill(said)
        return (self.send_events if request.stream else self.send_whole)(request, said, isinstance(answer, Cut))

    def send_head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def hang_up(self):
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)

    def send_raw(self, raw, cut=False):
        data = raw.body.encode()
        if raw.status:
            self.send_head(raw.status, {"content-type": "application/json", "content-length": len(data)} | raw.headers)
            self.wfile.write(data[: len(data) // 2] if cut else data)
        if cut or not raw.status:
            self.hang_up()

    def send_whole(self, request, said, cut):
        self.send_raw(Raw(200, json.dumps(request.dialect.whole(said))), cut)

    def send_events(self, request, said, cut):
        self.send_head(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for event in request.dialect.events(said, request.body):
            name = f"event: {event['type']}\n" if "type" in event else ""
            end = "\r\n\r\n" if request.dialect is GEMINI else "\n\n"
            data = f"{name}data: {event if isinstance(event, str) else json.dumps(event)}{end}".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            if cut:
                return self.hang_up()
            self.server.between_events()
        return self.wfile.write(b"0\r\n\r\n")

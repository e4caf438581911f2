"""A real `proctor relay` in front of the stand-in provider, and a client that plays controller and agent."""

import hashlib
import http.client
import json
import secrets
import subprocess
from dataclasses import dataclass

from dialects import CHAT, GEMINI
from harness import BIN, wait_until
from provider import CACHED, INPUT, KEY, OUTPUT

PLENTY = {"calls": 100_000, "input_tokens": 10**12, "output_tokens": 10**12, "micro_usd": 10**12}


def private_file(path, text):
    path.touch(0o600)
    path.write_bytes(text.encode())
    return path


def model_flags(folder, provider, dialect=CHAT, key=True):
    """For the model `m`, at the stand-in's prices."""
    model = f"{dialect.provider}/m"
    prices = folder / "prices.toml"
    prices.write_text(
        f'[models."{model}"]\napi = "{dialect.name}"\ncontext_tokens = 50000\n'
        f"input = {INPUT}\ncache_read = {CACHED}\ncache_write = {INPUT}\ncache_write_1h = {INPUT}\noutput = {OUTPUT}\n"
    )
    flags = ["--model", model, "--prices", prices, "--upstream", provider.url]
    return flags + (["--key-file", private_file(folder / "key", KEY + "\n")] if key else [])


@dataclass
class Reply:
    status: int  # 0 if the connection failed or broke.
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def error(self):
        return self.json["error"]


class Relay:
    def __init__(self, folder, *flags, programs=BIN, **options):
        self.folder, self.flags, self.programs, self.options = folder, flags, programs, options
        self.log = folder / "relay.log"
        self.port = 0
        self.start()
        self.secret = (folder / "secret").read_text().strip()

    def start(self):
        files = ["--secret-file", self.folder / "secret", "--ledger", self.folder / "ledger.sqlite"]
        command = [self.programs / "proctor", "relay", "--listen", f"127.0.0.1:{self.port}", *files, *self.flags]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self.options)
        wait_until(lambda: "listening on" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        self.port = int(self.log.read_text().rsplit(":", 1)[1])

    def kill(self):
        self.process.kill()
        self.process.wait()

    def connect(self, source="127.0.0.1"):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120, source_address=(source, 0))

    def post(self, path, body, headers, method="POST", source="127.0.0.1"):
        connection = self.connect(source)
        try:
            connection.request(method, path, body if isinstance(body, bytes) else json.dumps(body), headers)
            reply = connection.getresponse()
            return Reply(reply.status, dict(reply.getheaders()), reply.read().decode())
        except (ConnectionError, http.client.IncompleteRead) as error:
            return Reply(0, {}, getattr(error, "partial", b"").decode())
        finally:
            connection.close()

    def control(self, route, body, **options):
        return self.post(f"/proctor/v1/{route}", body, {"authorization": f"Bearer {self.secret}"}, **options)

    def trial(self, **caps):
        trial = Trial(self)
        assert trial.open(**caps).status == 200
        return trial

    def memory_kb(self, name="VmRSS"):
        with open(f"/proc/{self.process.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith(name))


class Trial:
    def __init__(self, relay):
        self.relay, self.id, self.token = relay, secrets.token_hex(16), secrets.token_hex(24)
        self.headers = {"authorization": f"Bearer {self.token}"}

    def open(self, run=None, run_caps=None, seconds=600, terms=None, **caps):
        grant = {"run": run or secrets.token_hex(16), "run_caps": PLENTY | (run_caps or {}), "caps": PLENTY | caps}
        grant |= {"trial": self.id, "token_sha256": hashlib.sha256(self.token.encode()).hexdigest()}
        return self.relay.control("open", grant | {"seconds": seconds} | (terms or {}))

    def post(self, path, body, headers=None, **options):
        return self.relay.post(path, body, self.headers | (headers or {}), **options)

    def send(self, path, body):
        """Leaves the reply to be read from the connection."""
        connection = self.relay.connect()
        connection.request("POST", path, json.dumps(body), self.headers)
        return connection

    def call(self, dialect=CHAT, body=None, stream=False):
        return self.post(*target_and_body(dialect, body or dialect.request(cap=100), stream))

    def close(self):
        return self.relay.control("close", {"trial": self.id}).json


def target_and_body(dialect, body, stream):
    if not stream:
        return dialect.path, body
    return (GEMINI.stream_path, body) if dialect is GEMINI else (dialect.path, body | {"stream": True})

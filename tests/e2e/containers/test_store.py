"""The download store, with registries of the test's own."""

import http.server
import io
import json
import threading
import zipfile

import pytest
from container_tasks import harbor_task, reward_if

WHEEL = "uv-1.2.3-py3-none-manylinux_2_17_x86_64.whl"
INSTALL_UV = "curl -LsSf https://astral.sh/uv/1.2.3/install.sh | sh; source ~/.local/bin/env"


def uv_wheel():
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as wheel:
        for name in ("uv", "uvx"):
            wheel.writestr(f"uv-1.2.3.data/scripts/{name}", f"#!/bin/sh\necho {name}\n")
    return content.getvalue()


class Registry(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, self.headers))
        index = {"files": [{"filename": WHEEL, "url": f"https://files.pythonhosted.org/{WHEEL}"}]}
        pages = {"/simple/uv/": json.dumps(index).encode(), f"/{WHEEL}": uv_wheel()}
        body = pages.get(self.path, self.path[1:].encode())
        self.send_response({"/moved": 302, "/broken": 503}.get(self.path, 200))
        self.send_header("Location", f"http://127.0.0.1:{self.server.server_port}/elsewhere")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        server.asked = []
        hosts = ("pypi.org", "files.pythonhosted.org", "registry.npmjs.org", "tools.example")
        server.flags = [f"--allow-host={host}=http://127.0.0.1:{server.server_port}" for host in hosts]
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def task(here, registry):
    files = {
        "solution/solve.sh": "curl -s https://registry.npmjs.org/42 > answer",
        "tests/test.sh": reward_if(
            f"{{ {INSTALL_UV}; }} >&2; [[ $(uvx)$(< answer)$(curl -s tools.example/x) == uvx42x ]]"
        ),
    }
    task = here.prepared(files, flags=registry.flags)
    assert sorted(path for path, _ in registry.asked) == ["/42", "/simple/uv/", f"/{WHEEL}", "/x"]
    registry.asked.clear()
    return task


def downloads(result):
    return {item["url"]: item["outcome"] for item in result.record("execution-traces.json")["downloads"]}


def test_a_trial_replays_what_was_recorded_and_asks_nobody(here, registry, task):
    oracle = here.oracle(task)
    assert (oracle["score"], downloads(oracle)) == (1, {})
    result = here.run(task, "curl -s -o /dev/null -w %{http_code} https://pypi.org/new; echo 42 > answer")
    assert (result.printed, result["score"], downloads(result)) == ("404", 1, {"https://pypi.org/new": "missed"})
    assert registry.asked == []


def test_fetch_lets_only_plain_reads_of_a_registry_through(here, registry, task):
    line = """ask() { curl -s -o /dev/null -w '%{http_code} ' "$@"; }
    ask -H 'X-Secret: a' -H 'Accept: secret' https://pypi.org/new; ask https://pypi.org/new; ask https://pypi.org/moved
    ask -d secret https://pypi.org/upload; ask 'https://pypi.org/a?secret'; ask https://tools.example/new
    ask -H 'Host: example.org' http://pypi.org/new; ask https://pypi.org/broken
    head -c 100000 /dev/urandom > /dev/tcp/pypi.org/443"""
    result = here.run(task, line, "--fetch")
    assert result.printed == "200 200 302 403 403 404 404 502 "
    assert [path for path, _ in registry.asked] == ["/new", "/moved", "/broken"]
    assert "secret" not in str(registry.asked[0][1]).lower()
    assert list(downloads(result).values()) == [
        "fetched",
        "fetched",
        "refused",
        "refused",
        "missed",
        "missed",
        "failed",
    ]
    assert downloads(here.run(task, "curl -s https://pypi.org/new")) == {"https://pypi.org/new": "missed"}


def test_a_phase_without_a_network_has_no_store(here, registry):
    files = {"tests/test.sh": reward_if("[[ $(curl -s https://pypi.org/42) == $(< answer) ]]")}
    task = here.prepared(files, more='[agent]\nnetwork_mode = "no-network"', flags=registry.flags)
    assert here.oracle(task)["score"] == 1
    assert here.run(task, "curl -s https://pypi.org/42 || echo closed", "--fetch").printed == "closed\n"


def test_a_download_that_fails_in_prepare_is_named(here, registry):
    task = harbor_task(here.folder / "task", {"solution/solve.sh": "curl -s https://pypi.org/broken"})
    problem = here.prepare(task, *registry.flags, status=3)["problem"]
    assert problem == "cannot download https://pypi.org/broken: status 503"

"""Registries of our own for the real pip and npm: a folder of wheels, and a server on loopback."""

import base64
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from harness import simple_task


def archive(top, files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(f"{top}/{name}")
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


class Wheels:
    def __init__(self, folder, monkeypatch):
        self.folder = folder
        folder.mkdir()
        monkeypatch.setenv("PIP_NO_INDEX", "1")
        monkeypatch.setenv("PIP_FIND_LINKS", str(folder))

    def add(self, name, version, code="", requires=(), tag="py3-none-any", command=None):
        info = f"{name}-{version}.dist-info"
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        with zipfile.ZipFile(self.folder / f"{name}-{version}-{tag}.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", code)
            wheel.writestr(f"{info}/METADATA", metadata + "".join(f"Requires-Dist: {other}\n" for other in requires))
            wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
            wheel.writestr(f"{info}/RECORD", "")
            if command:
                wheel.writestr(f"{info}/entry_points.txt", f"[console_scripts]\n{command} = {name}:main\n")

    def add_source(self, name, version, code):
        """Building it runs `code`, and needs nothing from a registry."""
        project = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
        path = self.folder / f"{name}-{version}.tar.gz"
        path.write_bytes(archive(f"{name}-{version}", {"pyproject.toml": project, "backend.py": code}))
        return path


def task_with_a_wheel(folder, monkeypatch):
    """It is solved from the start, if the runner has the library."""
    Wheels(folder / "wheels", monkeypatch).add("carried", "1.0", "def f(): return 1")
    files = {"workspace/m.py": "from carried import f"}
    return simple_task(folder / "pinned", '[environment]\npip = ["carried==1.0"]', files)


class NpmRegistry(ThreadingHTTPServer):
    def __init__(self, folder, monkeypatch):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        monkeypatch.setenv("npm_config_registry", self.url)
        monkeypatch.setenv("npm_config_cache", str(folder / "npm-cache"))
        monkeypatch.setenv("npm_config_fetch_retries", "0")
        self.versions = {}
        self.archives = {}
        self.asked = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add(self, name, version, code="", **fields):
        manifest = {"name": name, "version": version, **fields}
        path = f"{name}/-/{name.split('/')[-1]}-{version}.tgz"
        self.archives[path] = archive("package", {"package.json": json.dumps(manifest), "index.js": code})
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(self.archives[path]).digest()).decode()
        manifest["dist"] = {"tarball": f"{self.url}/{path}", "integrity": integrity}
        self.versions.setdefault(name, {})[version] = manifest


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        path = unquote(self.path[1:])
        self.server.asked.append(path)
        body = self.server.archives.get(path)
        if versions := self.server.versions.get(path):
            body = json.dumps({"name": path, "dist-tags": {"latest": max(versions)}, "versions": versions}).encode()
        self.send_response(200 if body else 404)
        self.end_headers()
        self.wfile.write(body or b'{"error": "Not found"}')

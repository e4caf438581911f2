"""The settings, the pinned certificate and the token."""

import os
import socket

import pytest
from harness import proctor, write
from pve import SOLVE


def test_a_server_with_another_certificate_never_hears_the_token(bare):
    real = bare.server.fingerprint
    bare.configure(fingerprint=("0" if real[0] != "0" else "1") + real[1:])
    assert f"is not the pinned one, but {real}" in bare.proctor("cleanup", status=2).stderr
    assert list(bare.doctor(status=1)) == ["certificate"]
    assert bare.server.heard == []
    bare.configure(fingerprint=real.replace(":", "").lower())
    assert (bare.cleanup(), bare.server.heard) == ({}, [("GET version", None)])


def test_neither_a_redirect_nor_a_proxy_variable_is_followed(bare):
    with socket.create_server(("127.0.0.1", 0)) as other:
        other.setblocking(False)
        url = f"http://127.0.0.1:{other.getsockname()[1]}"
        bare.proctor("cleanup", env=os.environ | {"https_proxy": url, "ALL_PROXY": url, "no_proxy": "", "NO_PROXY": ""})
        redirect = f"HTTP/1.1 307 Moved\r\nLocation: {url}\r\nContent-Length: 0\r\n\r\n"
        bare.on_first("GET version", lambda out: out.write(redirect.encode()))
        assert "answered 307" in bare.proctor("cleanup", status=3).stderr
        with pytest.raises(BlockingIOError):
            other.accept()
        socket.create_connection(other.getsockname()).close()
        other.accept()[0].close()


def test_the_token_must_be_private_and_right_and_is_never_shown(bare):
    bare.token_file.chmod(0o640)
    assert "chmod 600" in bare.proctor("cleanup", status=2).stderr
    bare.token_file.chmod(0o600)
    bare.token_file.write_text(bare.token.secret)
    assert "it must hold USER@REALM!NAME=SECRET" in bare.proctor("cleanup", status=2).stderr
    assert bare.server.heard == []
    bare.token_file.write_text(bare.token.text + "0")
    assert "the token is wrong" in bare.proctor("cleanup", status=2).stderr
    assert list(bare.doctor(status=1)) == ["token"]
    bare.token_file.write_text(f"\ufeffPVEAPIToken={bare.token.text}\r\n")
    bare.proctor("cleanup")
    bare.on_first("GET version", lambda out: out.write(f"HTTP/1.1 500 Bad {bare.token.text}\r\n\r\n".encode()))
    assert "holds the token" in bare.proctor("cleanup", status=3).stderr
    bare.configure(token_file=bare.token.text)
    assert "must name a file" in bare.proctor("cleanup", status=2).stderr


def test_bad_settings_are_refused_with_their_line(bare):
    good = dict(bare.settings)
    for key, value, cause in [
        ("url", bare.server.url.replace("https", "http"), "https://HOST:8006"),
        ("url", bare.server.url.replace("//", "//root:x@"), "no user or path"),
        ("fingerprint", "AB:CD", "32 pairs"),
        ("nodes", [], "at least one"),
        ("cpu", "host,flags=+aes", "not a name"),
        ("nodes", ["pve1", "pve1"], "twice"),
        ("nodes", ["../access"], "not a name"),
        ("storage", "a,import-from=b", "not a name"),
        ("clone", "ful", "did you mean 'full'"),
        ("ids", [500, 400], "500"),
        ("ids", [500], "[first, last]"),
        ("pools", "x", "did you mean 'pool'"),
    ]:
        bare.settings = dict(good)
        bare.configure(**{key: value})
        said = bare.proctor("cleanup", status=2).stderr
        assert f"proxmox.toml:{list(bare.settings).index(key) + 1}:" in said
        assert cause in said
    assert bare.server.heard == []


def test_settings_come_from_the_users_folder_and_never_from_the_current_one(pve, task, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    assert "config/proctor/proxmox.toml is missing" in proctor("cleanup", status=2, cwd=pve.folder).stderr
    write(task, {"proctor.toml": f'proxmox = "{pve.file}"\n'})
    assert "proxmox" in proctor("cleanup", status=2, cwd=task).stderr
    pve.configure(token_file=str(pve.token_file), url=pve.server.url + "/#v1:0:18")
    saved_on_windows = "\ufeff# Büro\r\n\r\n" + pve.file.read_text().replace("\n", "\r\n")
    write(tmp_path / "config/proctor", {"proxmox.toml": saved_on_windows})
    run = ["run", task, "--agent-cmd", SOLVE, "--backend", "proxmox", "--out", tmp_path / "run"]
    assert "run `proctor image upload`" in proctor(*run, status=2).stderr
    pve.pins_file.rename(tmp_path / "config/proctor/proxmox.pins.toml")
    proctor(*run)
    assert len(pve.cluster.started) == 1


def test_only_a_qcow2_disk_is_uploaded(bare, tmp_path):
    assert "not a qcow2 disk" in bare.proctor("image", "upload", bare.file, status=2).stderr
    assert "not a qcow2 disk" in bare.proctor("image", "upload", tmp_path, status=2).stderr
    assert "No such file" in bare.proctor("image", "upload", tmp_path / "absent", status=2).stderr
    assert bare.server.heard == []
    write(tmp_path, {"broken.qcow2": b"QFI\xfb" + bytes(100)})
    assert "a Proxmox task failed" in bare.proctor("image", "upload", tmp_path / "broken.qcow2", status=3).stderr
    assert bare.is_tidy()


def test_the_token_never_goes_to_a_guest(pve, task, tmp_path):
    agent = write(tmp_path / "agent", {"run": ""})
    run = ["run", task, "--agent-cmd", SOLVE, "--agent-dir", agent, "--backend", "proxmox", "--out"]
    pve.proctor(*run, tmp_path / "control")
    for folder in (agent, task / "workspace"):
        pve.token_file = pve.token_file.rename(folder / "token")
        pve.configure(token_file=str(pve.token_file))
        assert str(pve.token_file) in pve.proctor(*run, tmp_path / "run", status=2).stderr

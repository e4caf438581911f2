import io
import os
import re
import signal
import subprocess
import sys
import threading
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from shutil import copytree

import proctor
import pytest
from harness import BIN, ROOT, descendants, write


@pytest.fixture
def session():
    with proctor.Session("local", command=str(BIN / "proctor")) as started:
        yield started


def test_threads_run_commands_that_overlap(session):
    sandbox = session.sandbox()

    def echo(number):
        """None gets past the barrier before all have started."""
        data = os.urandom(2 << 20)
        line = f"touch /tmp/{number}; until [ $(ls /tmp | wc -l) = 6 ]; do sleep 0.05; done; tee /dev/stderr; exit $N"
        done = sandbox.run(["sh", "-c", line], input=data, environment={"N": str(number)}, timeout_sec=120)
        return done.exit_code, done.stdout == data, done.stderr == data, done.truncated

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(echo, range(6))) == [(number, True, True, False) for number in range(6)]
    assert list(session._channel.listeners) == [sandbox.name]


def test_run_is_not_held_up_by_input_output_or_a_daemon(session):
    sandbox = session.sandbox()
    assert sandbox.run(["true"], input=bytes(4 << 20)).exit_code == 0
    done = sandbox.run(["yes"], timeout_sec=0.5, max_output=5)
    assert (done.end, done.stdout, done.truncated) == ("timeout", b"y\ny\ny", True)
    assert sandbox.run(["sh", "-c", "echo up; yes >&2 &"]).stdout == b"up\n"
    assert sandbox.run(["sh", "-c", "until grep -qx yes /proc/[0-9]*/comm; do :; done"], timeout_sec=30).exit_code == 0


def test_processes_terminals_and_connections(session):
    with session.sandbox(port=80) as sandbox:
        shell = sandbox.exec(["sh", "-c", "read line; stty size"], terminal=(3, 4))
        with pytest.raises(TimeoutError):
            shell.wait(0.01)
        shell.resize(5, 6)
        shell.stdin.write(b"\r")
        assert (shell.stdout.read_all(), shell.wait().exit_code) == (b"\r\n5 6\r\n", 0)
        with pytest.raises(BrokenPipeError):
            shell.stdin.write(b"late")
        shell.kill()

        client = sandbox.exec(["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/80; echo ping >&3; wc -c <&3"], stdout=True)
        with sandbox.accept() as connection:
            assert (connection.port, connection.read()) == (80, b"ping\n")
            connection.write(bytes(1_000_000))
        assert client.stdout.read_all() == b"1000000\n"
        sandbox.run(["unshare", "-U", "true"])
        assert sandbox.next_trip()["name"] == "unshare"
    assert (sandbox.destroy().end, sandbox.accept(), sandbox.next_trip()) == ("stopped", None, None)


def test_closing_stdin_delivers_what_was_written(session):
    counter = session.sandbox().exec(["sh", "-c", "sleep 0.3; wc -c"], stdin=True, stdout=True)
    with counter.stdin:
        counter.stdin.write(bytes(200_000))
    assert counter.stdout.read_all() == b"200000\n"


def test_a_mistaken_call_raises_at_once_and_the_session_goes_on(session):
    sandbox, volume = session.sandbox(), session.volume()
    process = sandbox.exec(["sleep", "60"], stdout=True, stderr=True)
    for mistake in (lambda: process.stdout.write(b"x"), process.stderr.end):
        with pytest.raises(io.UnsupportedOperation):
            mistake()
    for mistake in (lambda: list(volume.get("a")), lambda: volume.copy_from(volume, paths="a")):
        with pytest.raises(TypeError, match="paths is a list"):
            mistake()
    assert sandbox.run(["true"]).exit_code == 0


def test_ctrl_c_in_the_middle_of_a_line_leaves_the_session_whole(session):
    sandbox, process = session.sandbox(), session._channel.process
    main = threading.main_thread().ident

    def interrupt():
        time.sleep(0.3)
        signal.pthread_kill(main, signal.SIGINT)
        time.sleep(0.3)
        process.send_signal(signal.SIGCONT)

    process.send_signal(signal.SIGSTOP)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it as ignored.
    with ThreadPoolExecutor(1) as threads:
        threads.submit(interrupt)
        with pytest.raises(KeyboardInterrupt):
            sandbox.exec(["true", *["x" * 100_000] * 3])  # More than the pipe holds.
    signal.signal(signal.SIGINT, handler)
    assert sandbox.run(["echo", "alive"]).stdout == b"alive\n"


def test_files_go_in_and_out(session):
    files = {"a/large": os.urandom(3 << 20), "empty": b"", **{f"many/{number:04}": b"x" for number in range(1100)}}
    volume, copy = session.volume(), session.volume()
    volume.put(files)
    volume.put([proctor.Entry("link", "link", target="empty")])
    with session.sandbox(["cat", "/v/link", "/v/many/0001"], mounts={"/v": proctor.Mount(volume)}, stdout=True) as one:
        assert (one.stdout.read_all(), one.wait().exit_code, one.landlock_abi > 0) == (b"x", 0, True)
    assert copy.copy_from(volume) == 0
    assert {entry.path: entry.data for entry in copy.get() if entry.kind == "file"} == files
    assert next(copy.get()) == proctor.Entry("a", "directory")
    for code, wrong in (("exists", files), ("invalid", {"../f": b"x"}), ("invalid", {"\udcff": b""})):
        with pytest.raises(proctor.RequestError) as raised:
            volume.put(wrong)
        assert raised.value.code == code


def test_a_request_that_fails_raises_and_the_session_goes_on(session):
    sandbox = session.sandbox()
    for code, argv in (("not-found", ["none"]), ("limit", ["x" * (3 << 20)]), ("invalid", ["x"] * 100_000)):
        with pytest.raises(proctor.RequestError) as raised:
            sandbox.run(argv)
        assert raised.value.code == code
    with pytest.raises(TypeError):
        sandbox.run("true")
    assert (sandbox.run(["true"]).exit_code, list(session._channel.listeners)) == (0, [sandbox.name])


def test_those_who_wait_are_woken_by_a_reset_a_close_or_a_death(session):
    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(session.sandbox().exec(["sleep", "600"]).wait, 60)
        session.reset()
        assert waiting.result().end == "stopped"
        waiting = threads.submit(session.sandbox().wait, 60)
        os.kill(descendants(session._channel.process.pid)[0], 15)
        assert "proctord ended" in str(waiting.exception())
        with proctor.Session("local", command=str(BIN / "proctor")) as other:
            waiting = threads.submit(other.sandbox().wait, 60)
        assert isinstance(waiting.exception(), proctor.SessionError)
    with pytest.raises(proctor.SessionError):
        other.volume()


def test_a_missing_or_mismatched_command_gets_one_message(tmp_path):
    newer = write(tmp_path, {"newer": """#!/bin/sh\necho '{"event": "ready", "format": 2}'; exec cat"""}) / "newer"
    newer.chmod(0o755)
    for command, flags, said in (
        (tmp_path / "none", [], "install Proctor"),
        (newer, [], "of format 1"),
        (BIN / "proctor", ["--polcy"], "did you mean '--policy'"),
    ):
        with pytest.raises(proctor.SessionError, match=said):
            proctor.Session("local", command=str(command), flags=flags)


def test_the_package_installs_and_the_manuals_examples_run(tmp_path):
    source = copytree(ROOT / "python", tmp_path / "source")
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-build-isolation", "--target", "site"]
    subprocess.run([*pip, source], cwd=tmp_path, check=True)
    assert (tmp_path / "site/proctor/py.typed").exists()
    version = tomllib.loads((source / "pyproject.toml").read_text())["project"]["version"]
    assert subprocess.check_output([BIN / "proctor", "--version"], text=True).split() == ["proctor", version]

    manual = (ROOT / "docs/session.md").read_text()
    environment = os.environ | {"PATH": f"{BIN}:/usr/bin", "PYTHONPATH": "site", "PROCTOR_BACKEND": "local"}
    [example] = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    printed = subprocess.check_output([sys.executable, "-c", example], cwd=tmp_path, env=environment, text=True)
    assert printed.splitlines() == re.findall(r"print\(.*  # (.*)", example)

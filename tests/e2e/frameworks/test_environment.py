"""The asyncio client, and the sessions with containers that it stands on."""

import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, simple_task, write
from harness import proctor as command
from session_wire import Wire

sys.path.append(str(ROOT / "python"))
import proctor

ALONE = "services:\n  a:\n    image: proctor:debian\n"


def within(work, *source, **options):
    async def main():
        async with proctor.Environment(*source, **options) as environment:
            return await work(environment)

    return asyncio.run(main())


def test_commands_overlap_and_carry_their_streams():
    async def echo(host, number):
        """None gets past the barrier before all have started."""
        data = os.urandom(1 << 20)
        line = f"touch /mnt/{number}; until [ $(ls /mnt | wc -l) = 8 ]; do sleep 0.05; done; tee /dev/stderr; exit $N"
        done = await host.exec(["sh", "-c", line], input=data, environment={"N": str(number)}, timeout_sec=100)
        return done.status == number and done.stdout == done.stderr == data

    async def work(environment):
        host = environment.default
        assert await asyncio.gather(*(echo(host, number) for number in range(8))) == [True] * 8
        done = await host.exec(["seq", "100000"], max_output=7)
        assert (done.stdout, done.truncated) == (b"100000\n", True)
        assert (await host.exec(["true"], input=bytes(4 << 20))).status == 0
        late = await host.exec(["sh", "-c", "(sleep 0.1; echo late) &"])
        assert late.stdout == b"late\n"
        for _ in range(300):  # More than a session has room for at once.
            await host.exec(["true"])

    within(work)


def test_a_daemon_outlives_its_command_unless_that_is_cancelled():
    async def work(environment):
        host = environment.default
        await host.exec(["sh", "-c", "setsid sh -c 'while echo a; do sleep 0.01; done' kept &"])
        call = asyncio.create_task(host.exec(["sh", "-c", "setsid sleep 601 & sleep 602"]))
        while b"sleep 601" not in (await host.exec(["ps", "-eo", "args"])).stdout.split(b"\n"):
            await asyncio.sleep(0.01)
        call.cancel()
        async with asyncio.timeout(30):
            while b"sleep 60" in (running := (await host.exec(["ps", "-eo", "args"])).stdout):
                await asyncio.sleep(0.01)
        assert b"done kept" in running

    within(work)


def test_a_file_without_an_end_is_refused_and_leaves_no_part(tmp_path):
    async def work(environment):
        host = environment.default
        with pytest.raises(proctor.OutputLimitError):
            await host.download("/dev/zero", tmp_path / "out/zero", limit=1 << 20)
        await host.write_file("-a b/é", b"1")
        await host.download("/-a b/é", tmp_path / "out/one")
        await host.stop()
        with pytest.raises(proctor.SessionError, match="has ended"):
            await host.exec(["true"])

    (tmp_path / "out").mkdir()
    within(work)
    assert {path.name: path.read_text() for path in (tmp_path / "out").iterdir()} == {"one": "1"}


def test_a_machine_that_dies_ends_every_call():
    async def work(environment):
        call = asyncio.create_task(environment.default.exec(["sleep", "600"]))
        await environment.default.exec(["true"])
        environment._channel._process.kill()
        for waiting in (call, environment.default.exec(["true"])):
            with pytest.raises(proctor.SessionError):
                await waiting

    within(work)


@pytest.mark.parametrize(("mode", "status"), [("", b"404"), ("    network_mode: none\n", b"000")])
def test_only_the_download_store_answers_and_not_with_no_network(tmp_path, mode, status):
    async def work(environment):
        words = ["curl", "-so", "/dev/null", "-w", "%{http_code}", "https://pypi.org/simple/six/"]
        return (await environment.default.exec(words)).stdout

    assert within(work, write(tmp_path, {"compose.yaml": ALONE + mode}) / "compose.yaml") == status


def test_a_compose_files_limits_apply_however_it_is_saved(tmp_path):
    async def work(environment):
        return (await environment.default.exec(["python3", "-c", "b'a' * (400 << 20)"])).end

    policy = write(tmp_path, {"p.json": '{"extends": "agent", "limits": {"storage_mb": 64}}'}) / "p.json"
    text = "\ufeff" + (ALONE + "    deploy: {resources: {limits: {memory: 0.125GB}}}\n").replace("\n", "\r\n\r\n")
    write(tmp_path, {"small.yaml": text, "usual.yaml": ALONE})
    assert [within(work, name, policy=policy) for name in ("small.yaml", "usual.yaml")] == ["oom", "exited"]


def test_the_default_service_runs_its_images_command_and_no_other_hosts_limit_binds_it(tmp_path):
    async def work(environment):
        assert "s3cret" not in Path(f"/proc/{environment._channel._process.pid}/cmdline").read_text()
        line = "until [ -s /ran ]; do sleep 0.05; done; python3 -c \"b'a' * (400 << 20)\" && cat /ran"
        return (await environment.default.exec(["sh", "-c", line], timeout_sec=60)).stdout

    compose = """services:
      small: {image: 'proctor:debian', mem_limit: 67108864, command: null, network_mode: bridge}
      default: {build: ., environment: [WORD]}
    """
    write(tmp_path, {"own/compose.yaml": compose, "own/Dockerfile": "FROM proctor:debian\nCMD echo $WORD > /ran\n"})
    policy = write(tmp_path, {"p.json": '{"extends": "agent", "limits": {"storage_mb": 64}}'}) / "p.json"
    assert within(work, "own/compose.yaml", policy=policy, variables={"WORD": "s3cret"}) == b"s3cret\n"


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("  b:\n    image: b\n", "compose.yaml:1: one service must be named 'default'"),
        ("    network_mode: host\n", "compose.yaml:4: 'network_mode' can be honoured only as 'none'"),
        ("    mem_limit: lots\n", "compose.yaml:4: 'mem_limit' must be a size"),
        ("    privileged: true\n", "compose.yaml:4: the key 'privileged' cannot be honoured"),
        ("    user: ${HOME}\n", "HOME"),
        ("    build: .\n", "RUN echo the cause"),
        ("    healthcheck: {test: echo unwell; false, retries: 1, interval: 1ms}\n", "status 1: unwell"),
    ],
)
def test_an_environment_that_cannot_start_says_why(tmp_path, more, message):
    write(tmp_path, {"compose.yaml": ALONE + more, "Dockerfile": "FROM proctor:debian\nRUN echo the cause; false\n"})
    with pytest.raises(proctor.SessionError, match=re.escape(message)):
        within(None, "compose.yaml")


def test_a_missing_or_mismatched_command_gets_one_message_from_the_plug_ins_client(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin")
    with pytest.raises(proctor.SessionError, match="no `proctor` command on PATH"):
        within(None)
    write(tmp_path, {"proctor": "#!/bin/sh\necho \"proctor: unknown command '$1'\" >&2; exit 2\n"})
    (tmp_path / "proctor").chmod(0o755)
    with pytest.raises(proctor.SessionError, match="does not match this package"):
        within(None)


def test_a_session_builds_nothing_and_lists_its_hosts(tmp_path):
    write(tmp_path, {"Dockerfile": "FROM proctor:debian\nWORKDIR /work\n"})
    assert "Run: proctor prepare Dockerfile" in command("session", "Dockerfile", status=2).stderr
    assert "it is no Harbor" in command("session", simple_task(tmp_path / "task"), status=2).stderr
    command("prepare", "Dockerfile", "--backend", "local")
    with Wire("Dockerfile") as wire:
        assert wire.ready["hosts"] == [{"name": "main", "sandbox": "agent", "directory": "/work"}]
        wire.call("exec", exec="who", sandbox="agent", argv=["sh", "-c", "exit $(id -u)"], user="daemon")
        assert wire.take(event="exited")["exit_code"] == 1


def test_the_manuals_example_runs(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    printed = subprocess.check_output([sys.executable, "-c", example], text=True)
    assert printed.splitlines() == re.findall(r"print\(.*  # (.*)", example)

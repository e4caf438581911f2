"""Where the key comes from, where it goes, and where it must never be found."""

import json
import os
import resource
import ssl
import subprocess
from pathlib import Path

import pytest
from dialects import CHAT, GEMINI, MESSAGES, Said
from harness import BIN, proctor, simple_task
from provider import KEY, Provider, Raw
from rig import model_flags, private_file

VARIABLES = {"OPENAI_API_KEY": CHAT, "ANTHROPIC_API_KEY": MESSAGES, "GEMINI_API_KEY": GEMINI, "GOOGLE_API_KEY": GEMINI}


@pytest.mark.parametrize("variable", VARIABLES)
def test_the_key_comes_from_the_providers_variable_which_is_then_wiped(start_relay, variable):
    relay = start_relay(VARIABLES[variable], key=False, env={variable: KEY, "OTHER": "stays"})
    assert relay.trial().call(VARIABLES[variable]).status == 200
    environment = Path(f"/proc/{relay.process.pid}/environ").read_text()
    assert ("stays" in environment, KEY in environment) == (True, False)


def test_the_key_command_runs_once_and_sees_no_other_key(start_relay, tmp_path):
    line = f"env >> {tmp_path}/seen; cat {private_file(tmp_path / 'key', KEY)}"
    trial = start_relay(CHAT, "--key-command", line, key=False, env={"A": "once", "GEMINI_API_KEY": "other"}).trial()
    assert [trial.call().status for _ in range(2)] == [200, 200]
    assert [(tmp_path / "seen").read_text().count(word) for word in ("=once", "=other")] == [1, 0]


def test_the_key_comes_from_a_credentials_folder(start_relay, tmp_path):
    private_file(tmp_path / "proctor-key", KEY).chmod(0o440)  # As systemd leaves it.
    assert start_relay(key=False, env={"CREDENTIALS_DIRECTORY": tmp_path}).trial().call().status == 200


def test_a_key_file_is_read_once_and_may_come_from_windows(start_relay, tmp_path):
    file = private_file(tmp_path / "clé à moi", f"\ufeff{KEY}\r\n\r\n")
    relay = start_relay(CHAT, "--key-file", file, key=False)
    file.unlink()
    assert relay.trial().call().status == 200


@pytest.mark.parametrize(
    ("mode", "text", "cause"),
    [
        (0o640, KEY, "chmod 600"),
        (0o604, KEY, "chmod 600"),
        (0o600, "", "empty"),
        (0o600, f"{KEY}\nx-evil: 1", "one word"),
        (0o600, f"OPENAI_API_KEY={KEY}", "the key alone"),
    ],
)
def test_a_bad_key_file_is_refused_without_being_shown(tmp_path, provider, mode, text, cause):
    flags = model_flags(tmp_path, provider)
    private_file(tmp_path / "key", text).chmod(mode)
    error = proctor("run", simple_task(tmp_path / "task"), "--agent", "shell", *flags, status=2, cwd=tmp_path).stderr
    assert (f"{tmp_path}/key: " in error, cause in error, KEY in error) == (True, True, False)
    assert not (tmp_path / "runs").exists() or not any((tmp_path / "runs").iterdir())


def test_a_key_file_in_proctor_toml_is_only_for_that_files_provider(start_relay, provider, tmp_path):
    private_file(tmp_path / "key", KEY)
    (tmp_path / "proctor.toml").write_text('model = "openai/other"\nkey_file = "~/key"\n')
    for dialect, status in ((CHAT, 200), (MESSAGES, 401)):
        relay = start_relay(dialect, key=False, cwd=tmp_path, env={"HOME": tmp_path})
        assert relay.trial().call(dialect).status == status
    assert "x-api-key" not in provider.requests[-1].headers


def test_a_failing_key_command_is_not_quoted(tmp_path, provider):
    line = f"cat {private_file(tmp_path / 'key', KEY)} | tee /dev/stderr; exit 7"
    flags = [*model_flags(tmp_path, provider, key=False), "--key-command", line]
    error = proctor("run", simple_task(tmp_path / "task"), "--agent", "shell", *flags, status=2, cwd=tmp_path).stderr
    assert ("status 7" in error, KEY in error) == (True, False)


def test_the_key_command_inherits_no_descriptor_on_a_kernel_without_close_range(tmp_path, provider):
    old_kernel = ["strace", "-fqqo", tmp_path / "calls", "-e", "close_range", "-e", "inject=close_range:error=ENOSYS"]
    files = ["--secret-file", tmp_path / "secret", "--ledger", tmp_path / "ledger", "--listen", "127.0.0.1:0"]
    relay = [BIN / "proctor", "relay", *model_flags(tmp_path, provider, key=False), *files, "--key-command"]
    with (tmp_path / "stray").open("w") as stray:
        line = f"test -e /proc/self/fd/{stray.fileno()} && exit 7; exit 8"
        options = {"pass_fds": [stray.fileno()], "capture_output": True, "text": True}
        assert subprocess.run(["sh", "-c", line], check=False, **options).returncode == 7
        assert "status 8" in subprocess.run([*old_kernel, *relay, line], check=False, **options).stderr
    assert "INJECTED" in (tmp_path / "calls").read_text()


def echoes(text):
    escaped = "".join(f"\\u{ord(letter):04x}" for letter in text)

    def pieces(event):
        halves = (json.dumps(event(half)) for half in Said(text=text).halves)
        return Raw(200, "".join(f"data: {half}\n\n" for half in halves), {"content-type": "text/event-stream"})

    return {
        "reasoning": pieces(lambda half: {"choices": [{"delta": {"reasoning_content": half}}]}),
        "arguments": pieces(lambda half: {"type": "response.function_call_arguments.delta", "delta": half}),
        "text": Said(text=f"{text} and then a long tail, so that the first half of a stream holds all of it"),
        "halves": Said(text=text),
        "argument": Said(tool=("bash", {"command": text})),
        "error": Raw(400, json.dumps({"error": {"message": f"bad {text}"}})),
        "escaped": Raw(500, f'{{"error": {{"message": "{escaped}"}}}}'),
        "slashes": Raw(500, json.dumps({"error": {"message": text}}).replace("/", "\\/")),
        "page": Raw(503, f"<p>{text}</p>", {"x-echo": text, "retry-after": text, "content-type": text}),
    }


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "stream"])
@pytest.mark.parametrize("form", echoes(""))
def test_an_echo_of_the_key_goes_no_further(start_relay, provider, dialect, form, stream):
    relay = start_relay(dialect)
    for text, gets_through in ((KEY, False), (KEY.upper(), True)):
        provider.answer = lambda _, text=text: echoes(text)[form]
        trial = relay.trial()
        reply = trial.call(dialect, stream=stream)
        seen = (reply.text + str(reply.headers)).replace("\\/", "/").encode().decode("unicode_escape")
        assert (text[len(text) // 2 :] in seen) == gets_through
        recorded = text in json.dumps(trial.close())
        is_kept = {"reasoning": dialect is CHAT, "arguments": False}.get(form, True)  # Of those two, in a transcript.
        assert recorded == (gets_through and is_kept)
    for file in [*relay.folder.glob("ledger*"), relay.log]:
        assert KEY.encode() not in file.read_bytes()


def test_a_refusal_that_quotes_a_part_of_the_key_is_replaced(start_relay):
    reply = start_relay(key=False, env={"OPENAI_API_KEY": "sk-wrong-0123456789"}).trial().call()
    assert (reply.status, reply.error["message"]) == (401, "proctor relay: the provider refused the key")


def test_the_relay_dumps_no_core_and_cannot_be_inspected(start_relay, provider, open_folder):
    def allow_cores():
        resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)

    assert resource.prlimit(start_relay(preexec_fn=allow_cores).process.pid, resource.RLIMIT_CORE) == (0, 0)
    # The kernel hands /proc/PID/mem of a process that is not dumpable to root.
    subprocess.run(["cp", "-R", BIN, BIN.parent / "share", open_folder], check=True)
    os.chown(open_folder, 65534, 65534)
    flags = [*model_flags(open_folder, provider, key=False), "--listen", "127.0.0.1:0"]
    relay = ["bin/proctor", "relay", *flags, "--secret-file", "secret", "--ledger", "ledger"]
    for command, owner in ((relay, 0), (["sh", "-c", "echo listening >&2; exec sleep 60"], 65534)):
        with subprocess.Popen(command, cwd=open_folder, user=65534, group=65534, stderr=subprocess.PIPE) as process:
            assert any(b"listening" in line for line in process.stderr)
            found = os.stat(f"/proc/{process.pid}/mem").st_uid
            process.kill()
        assert found == owner


def certified(folder, address):
    """A provider on 127.0.0.1 whose certificate, which is its own authority, names `address`."""
    certificate, key = folder / f"{address}.pem", folder / f"{address}.key"
    request = f"openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:{address}"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return Provider(context), certificate


@pytest.mark.parametrize(
    ("address", "trusted", "status"), [("127.0.0.1", True, 200), ("127.0.0.1", False, 502), ("127.0.0.2", True, 502)]
)
def test_tls_checks_the_chain_and_the_name(start_relay, tmp_path, address, trusted, status):
    provider, certificate = certified(tmp_path, address)
    with provider:
        trial = start_relay(CHAT, *(["--upstream-ca", certificate] if trusted else []), upstream=provider).trial()
        assert (trial.call().status, len(provider.requests)) == (status, status == 200)
        assert trial.close()["used"]["micro_usd"] == provider.billed["micro_usd"]


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_neither_a_redirect_nor_a_proxy_variable_moves_the_key(start_relay, provider, status):
    with Provider() as elsewhere:
        provider.answer = lambda _: Raw(status, "", {"location": elsewhere.url + CHAT.path})
        reply = start_relay(env={"http_proxy": elsewhere.url, "ALL_PROXY": elsewhere.url}).trial().call()
        assert (reply.status, "location" in reply.headers, "redirect" in reply.text) == (400, False, True)
        assert (len(provider.requests), elsewhere.requests) == (1, [])
        assert start_relay(upstream=elsewhere).trial().call().status == 200

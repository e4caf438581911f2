import os
import re

import pytest
from authority import openssl
from harness import proctor, simple_task, write
from run_folders import entries, problems, run, verify


def test_a_key_is_made_on_first_use_and_others_need_its_public_half(tmp_path):
    me, other = (os.environ | {"XDG_CONFIG_HOME": str(tmp_path / name)} for name in ("me", "other"))
    flags = ["--agent", "nop", "--backend", "local", "--out", tmp_path / "run"]
    said = [proctor("run", simple_task(tmp_path / name), *flags, env=me).stderr for name in "ab"]
    assert ["made your signing key" in text for text in said] == [True, False]
    key = tmp_path / "me/proctor/signing-key"
    assert key.stat().st_mode & 0o777 == 0o600
    proctor("verify", tmp_path / "run", env=me)
    assert "--pubkey" in proctor("verify", tmp_path / "run", env=other, status=2).stderr
    proctor("verify", tmp_path / "run", "--pubkey", f"{key}.pub", env=other)
    secret = key.read_text().split("\n")[1].encode()
    assert not any(secret in path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file())


def test_keygen_and_openssl_make_keys_that_each_other_read(tmp_path):
    task = simple_task(tmp_path / "t")
    fingerprint = re.search(r"\w{64}", proctor("keygen", "--out", tmp_path / "ours").stdout)[0]
    assert openssl(tmp_path, "pkey -in ours -pubout") == (tmp_path / "ours.pub").read_bytes()
    assert "exists already" in proctor("keygen", "--out", tmp_path / "ours", status=2).stderr
    openssl(tmp_path, "genpkey -algorithm ed25519 -out theirs")
    write(
        tmp_path, {"theirs.pub": b"\xef\xbb\xbf" + openssl(tmp_path, "pkey -in theirs -pubout").replace(b"\n", b"\r\n")}
    )
    for name, wrong in (("theirs", "ours"), ("ours", "theirs")):
        run(task, tmp_path / f"run-{name}", "--agent", "nop", "--signing-key", tmp_path / name)
        verify(tmp_path / f"run-{name}", "--pubkey", tmp_path / f"{name}.pub")
        assert (
            "another key" in problems(tmp_path / f"run-{name}", "--pubkey", tmp_path / f"{wrong}.pub")["ledger.jsonl:1"]
        )
    assert entries(tmp_path / "run-ours")[0]["key_sha256"] == fingerprint


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256", "not an unencrypted Ed25519 private key"),
        ("genpkey -algorithm ed25519 -aes128 -pass pass:word", "not an unencrypted Ed25519 private key"),
        ("genpkey -algorithm ed25519", "others can read"),
    ],
)
def test_a_bad_key_is_refused_before_any_trial(line, cause, tmp_path):
    write(tmp_path, {"key": openssl(tmp_path, line)})
    (tmp_path / "key").chmod(0o644)
    flags = ["--agent", "nop", "--signing-key", tmp_path / "key"]
    assert f"key: {cause}" in run(simple_task(tmp_path / "t"), tmp_path / "run", *flags, status=2).stderr
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("folder", ["t/workspace", "t/tests", "agent", "submission", "run"])
def test_the_key_cannot_lie_where_a_sandbox_or_a_reader_gets_it(folder, tmp_path):
    simple_task(tmp_path / "t")
    write(tmp_path, {"agent/a": "", "submission/a": "", f"{folder}/a": ""})
    use = ["grade", "t", "--submission", "submission"]
    if folder != "submission":
        use = ["run", "t", "--agent-cmd", "true", "--agent-dir", "agent"]
    for key, status in ((f"{folder}/key", 2), ("key", 0)):
        proctor("keygen", "--out", key, cwd=tmp_path)
        done = proctor(*use, "--backend", "local", "--out", "run", "--signing-key", key, cwd=tmp_path, status=status)
        assert ("key" in done.stderr.split("warning")[0]) == (status == 2)

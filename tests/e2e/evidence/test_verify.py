import hashlib
import json
import random
import re
import shutil
import subprocess

import pytest
from authority import authority, openssl
from harness import BIN, ROOT, proctor, simple_task, write
from run_folders import SOLVE, entries, files_in, problems, replay, run, verify

MODES = ["--mode", "a=nop", "--mode", "b=shell"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verify")
    simple_task(folder / "t")
    with authority(folder) as url:
        done = run(folder / "t", folder / "run", *MODES, "--repeat", "2", *replay(folder, SOLVE), "--tsa", url)
    (folder / "head").write_text(re.search(r"^Ledger head: (\w+)$", done.stdout, re.MULTILINE)[1])
    return folder


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original / "run", tmp_path / "run")


def test_an_untouched_run_verifies_and_so_does_one_repeat(original, copy, own_key):
    head = (original / "head").read_text()
    found = verify(copy, "--pubkey", f"{own_key}.pub", "--head", head.upper(), "--tsa-ca", original / "ca.pem")
    assert (found["trials"], found["head"], found["notes"]) == (4, head, [])
    assert entries(copy)[-1]["at"][:13] <= found["stamped_at"]
    assert [entry["kind"] for entry in entries(copy)] == ["begin", *["attempt", "trial"] * 4, "end"]
    assert "one repeat" in verify(copy / "t/1")["notes"][0]
    assert "ledger.jsonl" in problems(copy / "t/1", "--head", head)


def test_a_change_of_one_byte_in_any_file_is_named(copy):
    places = random.Random(1)
    assert len(files_in(copy)) == 47
    for name in files_in(copy):
        bytes_ = (copy / name).read_bytes()
        for at in (0, places.randrange(len(bytes_)), len(bytes_) - 1):
            (copy / name).write_bytes(bytes_[:at] + bytes([bytes_[at] ^ 1]) + bytes_[at + 1 :])
            assert any(name in f"{place} {cause}" for place, cause in problems(copy).items()), (name, at)
        (copy / name).write_bytes(bytes_)
    verify(copy)


def test_a_file_that_is_removed_added_or_replaced_by_a_link_is_named(copy, tmp_path):
    for name in files_in(copy):
        (copy / name).rename(tmp_path / "aside")
        assert problems(copy)[name] == "it is missing"
        (tmp_path / "aside").rename(copy / name)
    for name in ("x", "t/x", "t/1/x", "t/1/a/x", "t/.partial-1", "ledger-1.sqlite", "report.html"):
        (copy / name).touch()
        assert list(problems(copy)) == [name]
        (copy / name).unlink()
    for name in ("t/1/a/usage.json", "t/1/a", "t/1", "t"):
        (copy / name).rename(tmp_path / "aside")
        (copy / name).symlink_to(tmp_path / "aside")
        assert list(problems(copy)) == [name]
        (copy / name).unlink()
        (tmp_path / "aside").rename(copy / name)


def test_a_trial_that_is_dropped_added_or_swapped_is_named(original, copy, tmp_path):
    shutil.copytree(copy / "t/2", copy / "t/3")
    assert list(problems(copy)) == ["t/3"]
    shutil.rmtree(copy / "t/2")
    assert list(problems(copy)) == ["t/2", "t/3"]
    (copy / "t/1").rename(copy / "t/2")
    (copy / "t/3").rename(copy / "t/1")
    assert problems(copy) == {f"t/{a}/manifest.json": f"it was swapped: it belongs to t/{b}" for a, b in ("12", "21")}

    run(original / "t", tmp_path / "again", "--mode", "a=oracle", "--mode", "b=oracle")
    shutil.rmtree(copy / "t/1")
    shutil.copytree(tmp_path / "again/t/1", copy / "t/1")
    assert "the ledger has another" in problems(copy)["t/1/manifest.json"]


def forge(folder):
    """What an administrator can do to an unsigned manifest."""
    summary = folder / "run-summary.json"
    summary.write_text(summary.read_text().replace('"score": 0.0', '"score": 1.0'))
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["files"][summary.name]["sha256"] = hashlib.sha256(summary.read_bytes()).hexdigest()
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_a_recomputed_manifest_fails_even_with_a_new_signature_and_its_key_in_the_run(copy, own_key):
    forge(copy / "t/1")
    assert list(problems(copy)) == ["t/1/manifest.json"]
    proctor("keygen", "--out", copy / "key")
    for key in (copy / "key", own_key):  # Even the real key cannot change a trial and keep the ledger.
        openssl(copy / "t/1", f"pkeyutl -sign -rawin -inkey {key} -in manifest.json -out manifest.sig")
        assert list(problems(copy)) == ["t/1/manifest.json", "key", "key.pub"]
        verify(copy / "t/1", "--pubkey", f"{key}.pub")


def test_a_ledger_that_is_reordered_or_cut_is_named(original, copy):
    lines = (copy / "ledger.jsonl").read_text().splitlines(keepends=True)
    for changed in ([*lines[:3], *lines[5:]], [*lines[:3], *lines[5:7], *lines[3:5], *lines[7:]]):
        write(copy, {"ledger.jsonl": "".join(changed)})
        assert "dropped, moved or swapped" in problems(copy)["ledger.jsonl:4"]
    write(copy, {"ledger.jsonl": "".join(lines[:5])})
    shutil.rmtree(copy / "t/2")
    assert "the ledger was cut" in problems(copy)["ledger.jsonl"]
    assert verify(copy, "--allow-unfinished")["trials"] == 2
    assert (
        "pinned head" in problems(copy, "--allow-unfinished", "--head", (original / "head").read_text())["ledger.jsonl"]
    )


def test_the_keys_holder_can_make_a_run_anew_but_not_its_head_or_stamp(original, tmp_path):
    run(original / "t", tmp_path / "run", "--agent", "oracle")
    verify(tmp_path / "run")
    assert "pinned head" in problems(tmp_path / "run", "--head", (original / "head").read_text())["ledger.jsonl"]
    assert "no time stamp" in problems(tmp_path / "run", "--tsa-ca", original / "ca.pem")["ledger.jsonl"]


def test_the_keys_holder_cannot_hang_a_new_trial_on_an_attempt_that_was_left_open(copy, own_key):
    lines = (copy / "ledger.jsonl").read_text().splitlines(keepends=True)
    write(copy, {"ledger.jsonl": "".join(lines[:8])})
    head = hashlib.sha256(lines[7].strip().encode()).hexdigest()
    assert "t/2 is signed, but never entered the ledger" in verify(copy, "--allow-unfinished")["notes"]
    assert "does not cover it" in problems(copy, "--allow-unfinished", "--head", head)["t/2/manifest.json"]
    manifest = copy / "t/1/manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"attempt": head}))
    openssl(copy / "t/1", f"pkeyutl -sign -rawin -inkey {own_key} -in manifest.json -out manifest.sig")
    assert list(problems(copy, "--allow-unfinished")) == ["t/1/manifest.json"]


def test_a_stamp_of_another_head_or_authority_fails(original, copy, own_key, tmp_path):
    with authority(tmp_path) as url:
        run(original / "t", tmp_path / "other", "--agent", "oracle", "--tsa", url)
    assert "certificate verify error" in problems(copy, "--tsa-ca", tmp_path / "ca.pem")["stamp-10.tsr"]
    for suffix in ("tsr", "sig"):
        shutil.copy(tmp_path / f"other/stamp-4.{suffix}", copy / f"stamp-10.{suffix}")
    assert "imprint mismatch" in problems(copy, "--tsa-ca", tmp_path / "ca.pem")["stamp-10.tsr"]


def test_an_authority_that_fails_costs_the_stamp_and_no_evidence(original, tmp_path):
    with authority(tmp_path, alter=lambda query: query[:-4] + bytes([query[-4] ^ 1]) + query[-3:]) as url:
        assert "nonce mismatch" in run(original / "t", tmp_path / "a", "--agent", "nop", "--tsa", url, status=3).stderr
    assert "gave no time stamp" in run(original / "t", tmp_path / "b", "--agent", "nop", "--tsa", url, status=3).stderr
    assert verify(tmp_path / "a")["trials"] == verify(tmp_path / "b")["trials"] == 1
    assert "not an http" in run(original / "t", tmp_path / "c", "--agent", "nop", "--tsa", "file:///a", status=2).stderr


def test_the_documented_lines_check_the_same_with_stock_tools(original, copy, own_key):
    script = "\n".join(re.findall(r"```bash\n(.*?)```", (ROOT / "docs/verify.md").read_text(), re.DOTALL))
    variables = {"KEY": f"{own_key}.pub", "CA": original / "ca.pem", "PATH": "/usr/bin"}

    def check():
        return subprocess.run(
            ["bash", "-c", script], cwd=copy, env=variables, capture_output=True, text=True, check=False
        )

    done = check()
    assert (done.returncode, (original / "head").read_text() in done.stdout) == (0, True), done.stderr
    for name in (
        "t/1/a/usage.json",
        "t/2/manifest.json",
        "t/2/manifest.sig",
        "summary.json",
        "ledger.jsonl",
        "stamp-10.tsr",
    ):
        bytes_ = (copy / name).read_bytes()
        (copy / name).write_bytes(bytes_[:-9] + (b"B" if bytes_[-9:-8] == b"A" else b"A") + bytes_[-8:])
        assert check().returncode != 0, name
        (copy / name).write_bytes(bytes_)
    ledger = (copy / "ledger.jsonl").read_text()
    write(copy, {"ledger.jsonl": ledger + '{"kind":"end","files":{}}'})
    assert "Head: " not in check().stdout
    write(copy, {"ledger.jsonl": ledger})
    shutil.rmtree(copy / "t/2")
    assert check().returncode != 0


def test_nothing_passes_for_verified(copy, tmp_path):
    for flag in ("--tsa-ca", "--pubkey", "--head"):
        assert flag in proctor("verify", copy, flag, "", status=2).stderr
    with open(copy / "ledger.jsonl", "a") as ledger:
        ledger.write("junk")
    assert "cut short" in verify(copy, "--allow-unfinished")["notes"][0]
    write(tmp_path / "empty", {"ledger.jsonl": ""})
    assert "ledger.jsonl" in problems(tmp_path / "empty", "--allow-unfinished")


def test_a_run_that_would_not_verify_is_refused_or_warned_of(original, tmp_path):
    write(tmp_path, {"used/notes": ""})
    assert "used/notes" in run(original / "t", tmp_path / "used", "--agent", "nop").stderr
    for name in ("ledger.jsonl", "t/events"):
        assert (
            "--events"
            in run(
                original / "t", tmp_path / "run", "--agent", "nop", "--events", tmp_path / "run" / name, status=2
            ).stderr
        )
    assert "UTF-8" in run(simple_task(tmp_path / "bad\udcff"), tmp_path / "run", "--agent", "nop", status=2).stderr
    run(original / "t", tmp_path / "run", "--agent", "nop", "--events", tmp_path / "run/events")
    verify(tmp_path / "run")


def test_runs_with_one_key_can_share_a_folder_even_at_once(tmp_path):
    tasks = [simple_task(tmp_path / name) for name in "abcd"]
    flags = ["--agent", "nop", "--repeat", "3", "--backend", "local", "--out", tmp_path / "run"]
    running = [
        subprocess.Popen([BIN / "proctor", "run", task, *flags], stderr=subprocess.DEVNULL) for task in tasks[:3]
    ]
    assert [process.wait() for process in running] == [0] * 3
    head = verify(tmp_path / "run")["head"]
    proctor("keygen", "--out", tmp_path / "key")
    assert "ledger.jsonl:1: " in proctor("run", tasks[3], *flags, "--signing-key", tmp_path / "key", status=2).stderr
    proctor("run", tasks[3], *flags)
    assert verify(tmp_path / "run")["trials"] == 12
    assert "8 entries were added" in problems(tmp_path / "run", "--head", head)["ledger.jsonl"]

"""No figure says more than is known."""

import base64
import csv
import hashlib
import json
import shutil
import subprocess

from harness import proctor, pytest_task, simple_task, write
from run_folders import entries, problems, run, verify


def signature(key, folder, text):
    write(folder, {"unsigned": text})
    return subprocess.check_output(["openssl", "pkeyutl", "-sign", "-rawin", "-inkey", key, "-in", folder / "unsigned"])


def sign_again(out, key, change):
    """As the key's holder can."""
    head, text = "0" * 64, ""
    for entry in entries(out):
        del entry["sig"]
        change(entry)
        body = json.dumps(entry | {"prev": head})
        line = f'{body[:-1]},"sig":"{base64.b64encode(signature(key, out.parent, body)).decode()}"}}'
        head, text = hashlib.sha256(line.encode()).hexdigest(), f"{text}{line}\n"
    write(out, {"ledger.jsonl": text})


def test_each_trials_task_is_compared_with_the_signed_plan(tmp_path, own_key):
    out = tmp_path / "run"
    run(simple_task(tmp_path / "t"), out, "--agent=oracle")
    sign_again(out, own_key, lambda _: None)
    assert any("signed plan" in claim for claim in verify(out)["checked"])
    sign_again(out, own_key, lambda entry: entry.get("plan", {}).update(tasks={"t": "0" * 64}))
    assert problems(out) == {"t/1": "mode a was graded on another task than the one in the signed plan"}
    sign_again(out, own_key, lambda entry: entry.get("plan", {}).pop("tasks", None))
    assert any("signed plan" in claim for claim in verify(out)["not_checked"])


def test_verify_says_that_only_the_head_shows_a_later_run_that_was_cut_off(tmp_path):
    out = tmp_path / "run"
    run(simple_task(tmp_path / "good"), out, "--agent=oracle")
    first = shutil.copytree(out, tmp_path / "cut")  # Anybody can make this from the folder as it is afterwards.
    run(simple_task(tmp_path / "bad"), out, "--agent=nop")
    head = verify(out)["head"]
    assert "Not checked: that no later run or sitting was cut off" in proctor("verify", first).stdout
    assert "Only `verify --head` can show" in proctor("report", first).stdout
    assert "it was cut" in problems(first, "--head", head)["ledger.jsonl"]
    pinned = verify(out, "--head", head)
    assert [any("cut off" in claim for claim in pinned[key]) for key in ("checked", "not_checked")] == [True, False]
    assert len(verify(out / "bad/1")["checked"]) == 2


def test_verify_does_not_vouch_for_what_an_unfinished_run_left(tmp_path):
    out = tmp_path / "run"
    run(simple_task(tmp_path / "t"), out, "--agent=oracle")
    assert "that no file was added" in verify(out)["checked"]
    ledger = out / "ledger.jsonl"
    ledger.write_text("".join(ledger.read_text().splitlines(keepends=True)[:-1]))
    assert any("no file was added" in claim for claim in verify(out, "--allow-unfinished")["not_checked"])


def test_the_csv_says_whether_its_run_is_verified(tmp_path):
    def row():
        proctor("report", tmp_path / "run")
        [only] = csv.DictReader((tmp_path / "run.csv").read_text().splitlines())
        return only["score"], only["verified"]

    run(simple_task(tmp_path / "t"), tmp_path / "run", "--agent=nop")
    assert row() == ("0.0", "true")
    record = tmp_path / "run/t/1/a/run-summary.json"
    record.write_text(record.read_text().replace('"score": 0.0', '"score": 1.0'))
    assert row() == ("1.0", "false")


def test_the_label_stands_by_each_score_with_a_mean_for_each(tmp_path):
    vector = "import dataclasses\n@dataclasses.dataclass\nclass V: x: int\n"
    assisted = pytest_task(tmp_path, "import m\ndef test_it(): assert m.V(1) == m.V(1)\n", vector)
    write(assisted, {"workspace/m.py": vector})
    tasks = [assisted, simple_task(tmp_path / "plain"), "--agent=nop", "--backend=local"]
    means = "mean score 0.500, partly candidate-assisted (0.000 over 1 separated, 1.000 over 1 candidate-assisted)"
    table = proctor("run", *tasks, "--out", tmp_path / "a").stdout.splitlines()
    assert [row.split()[6] for row in table[1:3]] == ["candidate-assisted", "separated"]
    assert means in table[-2]
    assert means in proctor("run", *tasks, "--json", "--out", tmp_path / "b").stderr

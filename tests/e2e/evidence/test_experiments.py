import base64
import hashlib
import json
import math
import shutil
import statistics
import subprocess

import pytest
from harness import BIN, ROOT, jsonl, proctor, simple_task, write
from run_folders import SOLVE, entries, replay, run, verify

T_QUANTILES = {2: 4.302653, 3: 3.182446}  # From tables, by degrees of freedom.


def student(values):
    half = T_QUANTILES[len(values) - 1] * statistics.stdev(values) / math.sqrt(len(values))
    mean = statistics.mean(values)
    return {"mean": mean, "low": mean - half, "high": mean + half, "n": len(values)}


def test_modes_are_compared_over_tasks_with_paired_differences(tmp_path):
    for name, count in (("x", 20), ("y", 22), ("z", 27)):
        cases = [{"name": str(i), "function": "f", "expect": int(i >= count // 2)} for i in range(count)]
        simple_task(tmp_path / "tasks" / name, files={"tests/cases.jsonl": jsonl(*cases)})
    flags = ["--mode", "idle=nop", "--mode", "B_2=shell", "--repeat", "2", *replay(tmp_path, "echo é", SOLVE)]
    done = run(tmp_path / "tasks", tmp_path / "run", *flags)
    idle, model = json.loads((tmp_path / "run/summary.json").read_text())["modes"]
    assert [idle[key] for key in ("mode", "trials", "tasks", "errors")] == ["idle", 6, 3, 0]
    assert idle["by_grading"] == {"separated": {"tasks": 3, "means": idle["means"]}}
    assert idle["means"]["tests_passed"] == pytest.approx(student([10, 11, 13]))
    assert model["differences"]["tests_passed"] == pytest.approx(student([0, 0, 1]), abs=1e-5)
    assert model["means"]["solved"] == pytest.approx({"mean": 0, "low": 0, "high": 0.561497, "n": 3}, abs=1e-6)
    results = len("é\n\n[exit status 0]".encode()) + len("\n[exit status 0]")
    assert [model["means"][key]["mean"] for key in ("turns", "tool_output_bytes")] == [3, results]
    assert ("B_2 - idle" in done.stdout, "11.3 (7.5 to 15.1)" in done.stdout) == (True, True)
    assert "[2/12] x: B_2=shell (spent so far: $0.00)" in done.stderr
    names = {path.name for path in (tmp_path / "run/x/2").glob("*.json")}
    artifacts = {
        "run-summary",
        "usage",
        "execution-traces",
        "independent-tests",
        "actions",
        "mode-idle-bundle",
        "mode-B_2-bundle",
    }
    assert names == {f"{name}.json" for name in (*artifacts, "manifest")}


def test_one_task_is_compared_over_its_repeats_and_mutants_are_counted_apart(tmp_path):
    run(ROOT / "examples/shipping", tmp_path / "run", "--mode", "a=nop", "--mode", "b=oracle")
    idle, oracle = json.loads((tmp_path / "run/summary.json").read_text())["modes"]
    assert (idle["means"]["mutants_killed"]["mean"] < 6, oracle["means"]["tests_passed"]["mean"]) == (True, 0)
    assert oracle["means"]["mutants_killed"] == {"mean": 6, "low": None, "high": None, "n": 1}
    run(simple_task(tmp_path / "t"), tmp_path / "repeats", "--agent-cmd", "sleep 0.1", "--repeat", "4")
    seconds = [entry["figures"]["agent_sec"] for entry in entries(tmp_path / "repeats") if entry["kind"] == "trial"]
    [mode] = json.loads((tmp_path / "repeats/summary.json").read_text())["modes"]
    assert mode["means"]["agent_sec"] == pytest.approx(student(seconds) | {"low": max(student(seconds)["low"], 0)})


@pytest.mark.parametrize(
    "modes", [["nop"], ["=nop"], ["../a=nop"], ["a.b=nop"], ["a=nop", "A=nop"], ["a=nope"], ["a=shell"]]
)
def test_a_bad_mode_is_refused(modes, tmp_path):
    run(simple_task(tmp_path / "t"), tmp_path / "run", *[f"--mode={mode}" for mode in modes], status=2)
    assert not (tmp_path / "run").exists()


def sha256(path):
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def test_the_manifest_says_what_each_mode_ran_with(tmp_path):
    write(tmp_path, {"agent/go": SOLVE, "lax.json": '{"extends": "agent", "landlock": "off"}'})
    flags = [
        "--mode",
        "a=nop",
        "--mode",
        "b=cmd:sh /agent/go",
        "--agent-dir",
        tmp_path / "agent",
        "--policy",
        tmp_path / "lax.json",
    ]
    run(simple_task(tmp_path / "t", "[environment]\nmemory_mb = 99"), tmp_path / "run", *flags)
    a, b = json.loads((tmp_path / "run/t/1/manifest.json").read_text())["modes"].values()
    assert (a["agent"]["dir_sha256"], len(b["agent"]["dir_sha256"]), a["task_sha256"]) == (None, 64, b["task_sha256"])
    assert b["agent"]["sha256"] == hashlib.sha256(f"cmd:sh /agent/go\n{b['agent']['dir_sha256']}".encode()).hexdigest()
    assert b["policies"]["scorer"]["sha256"] == sha256(ROOT / "policies/scorer.json")
    assert b["policies"]["agent"]["limits"]["memory_mb"] == 99
    assert b["machine"]["before"]["image"]["proctord"] == sha256(BIN / "proctord")
    assert {box["role"]: box["landlock_abi"] > 0 for box in b["guards"]["sandboxes"]} == {
        "agent": False,
        "scorer": True,
        "runner": True,
    }
    assert [b["guards"]["test_sandbox"][key] for key in ("CapBnd", "NoNewPrivs", "Seccomp")] == ["0" * 16, "1", "2"]


def test_an_image_that_changes_during_a_trial_makes_it_an_error(open_folder):
    for part in ("bin", "libexec", "share"):
        shutil.copytree(BIN.parent / part, open_folder / part)
    helpers = open_folder / "libexec/proctor"
    helpers.joinpath("runner").chmod(0o777)
    bind = {"type": "bind", "path": "/open", "source": str(helpers / "runner"), "writable": True}
    write(open_folder, {"open.json": json.dumps({"extends": "agent", "mounts": [bind]})})
    simple_task(open_folder / "t")
    flags = [
        "--mode=a=nop",
        "--mode=b=cmd:touch /open/new",
        "--policy=open.json",
        "--backend=local",
        "--out=run",
        "--json",
    ]
    done = subprocess.run(["bin/proctor", "run", "t", *flags], cwd=open_folder, capture_output=True, check=False)
    untouched, changed = map(json.loads, done.stdout.splitlines())
    assert (untouched["status"], changed["status"], "changed during the trial" in changed["error"]) == (
        "graded",
        "error",
        True,
    )
    assert verify(open_folder / "run")["trials"] == 2


ODD_WORK = rf"""{SOLVE}; printf '\xff\0' > $'\xfe\e[2J\n'; rm old; rm -r gone; ln -s m.py link; mkdir -p a/b
echo > a/run; chmod +x a/run; rm was-file; mkdir was-file; printf 'one\n2\nthree' > text"""


@pytest.fixture
def stored(local, tmp_path):
    files = {f"workspace/{name}": "one\ntwo\nthree\n" for name in ("old", "gone/deep/file", "was-file", "text")}
    task = simple_task(tmp_path / "t", files=files)
    return task, local.run(task, ODD_WORK)


def test_a_stored_bundle_gives_the_same_submission_and_score(local, stored):
    task, first = stored
    [again] = local.many("grade", task, "--submission", first.folder / "mode-a-bundle.json")
    assert (again["score"], again.bundle) == (1, first.bundle)
    changed = {item.get("path"): item for item in first.bundle["changed"]}
    assert [base64.b64decode(changed[None][key]) for key in ("path_base64", "text_base64")] == [
        b"\xfe\x1b[2J\n",
        b"\xff\0",
    ]
    patch = ["patch", "--quiet", "--output=-", task / "workspace/text"]
    assert subprocess.check_output(patch, input=changed["text"]["diff"], text=True) == "one\n2\nthree"
    write(task, {"tests/cases.jsonl": jsonl({"function": "f", "expect": 2})})
    done = proctor("grade", task, "--bundle", first.folder / "a/bundle.json", *local.flags, cwd=task.parent)
    assert (json.loads(done.stdout)["score"], "has changed since" in done.stderr) == (0, True)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("return 1", "return 2", ": it was changed"),
        ('"path": "m.py"', '"path": "../m.py"', ": changed[4]: '../m.py' is not a path"),
        ('"workspace_sha256": "', '"workspace_sha256": "0', ": it was made from another workspace"),
        ('"format": 1', '"format": 2', ": it is not a bundle of format 1"),
        ('"deleted": [', '"deleted": [[', ": "),
    ],
)
def test_a_bad_bundle_gets_file_place_and_cause(old, new, cause, stored, tmp_path):
    task, first = stored
    write(tmp_path, {"b.json": (first.folder / "a/bundle.json").read_text().replace(old, new)})
    assert f"b.json{cause}" in proctor("grade", task, "--bundle", "b.json", cwd=tmp_path, status=2).stderr

import base64
import json
import os
import subprocess

import pytest
from harness import BIN, ROOT, proctor, simple_task, write


def test_the_result_line(local, tmp_path):
    [result] = local.many("run", simple_task(tmp_path / "t"), "--agent", "oracle")
    assert result.folder.parts[-2:] == ("t", "1")
    assert result.line == {
        "task": "t",
        "mode": "a",
        "repeat": 1,
        "status": "graded",
        "agent_end": "exited",
        "agent_status": 0,
        "score": 1,
        "passed": 1,
        "total": 1,
        "isolation": "namespaces",
        "grading": "separated",
        "violations": [],
        "micro_usd": 0,
        "evidence": str(result.folder),
    }


def test_the_bundle_keeps_exact_bytes_and_records_what_was_dropped(local, tmp_path):
    task = simple_task(tmp_path / "t", files={"workspace/old": ""})
    script = r"""printf '\xff\0' > $'\xfe\e[2J'; rm old; ln -s m.py inside; ln -s /etc/passwd $'out\e[2J'; mkfifo fifo
                 truncate -s 100M huge; printf '\xff'"""
    done = proctor("run", task, "--agent-cmd", script, "--backend", "local", "--out", tmp_path / "run")
    assert "dropped out\\x1b[2J" in done.stderr
    assert "\x1b" not in done.stdout + done.stderr
    result = local.run(task, script)
    link, odd = result.bundle["changed"]
    assert link == {"path": "inside", "type": "link", "target": "m.py"}
    assert [base64.b64decode(odd[key]) for key in ("path_base64", "text_base64")] == [b"\xfe\x1b[2J", b"\xff\0"]
    assert result.bundle["deleted"] == [{"path": "old"}]
    assert [item["path"] for item in result.bundle["dropped"]] == ["fifo", "huge", "out\x1b[2J"]
    assert result.agent["stdout"]["text_base64"] == "/w=="


def test_a_deletion_reaches_the_runner(local, tmp_path):
    task = simple_task(tmp_path / "t", files={"workspace/m.py": "def f(): return 1"})
    assert local.run(task, "true")["score"] == 1
    assert local.run(task, "rm m.py")["score"] == 0


def test_writable_takes_folders_and_new_files_and_binds_grade_too(local, tmp_path):
    task = simple_task(tmp_path / "t", '[agent]\nwritable = ["src", "new/a", "untouched"]', {"workspace/src/x": ""})
    bundle = local.run(task, "mv src/x src/y; echo > new/a; echo > new/b").bundle
    assert [change["path"] for change in bundle["changed"]] == ["new", "new/a", "src/y"]
    graded = local.grade(task, {"m.py": "def f(): return 1"})
    assert (graded["score"], graded.bundle["dropped"]) == (0, [{"path": "m.py", "reason": "not writable"}])


PATCH = "--- a/d/m.py\n+++ b/d/m.py\n@@ -1 +1 @@\n-one = 0\n+one = 1\n"


@pytest.mark.parametrize(
    "edit", ["sed -i s/0/1/ d/m.py", "git apply fix", "patch -sp1 < fix", "echo 'one = 1' > d/t; mv d/t d/m.py"]
)
def test_editors_work_on_a_writable_file(local, tmp_path, edit):
    files = {"workspace/m.py": "from d.m import one\nf = lambda: one", "workspace/d/m.py": "one = 0\n"}
    task = simple_task(tmp_path / "t", '[agent]\nwritable = ["d/m.py"]', files | {"workspace/fix": PATCH})
    result = local.run(task, f'{edit} && cat "$PROCTOR_WRITABLE"')
    assert (result["score"], result.bundle["dropped"], result.printed) == (1, [], "d/m.py\n")


def test_other_changes_are_dropped_and_recorded(local, tmp_path):
    files = {f"workspace/{name}": "old" for name in ("edited", "gone/a", "mode", "same", "mine")}
    task = simple_task(tmp_path / "t", '[agent]\nwritable = ["m.py", "mine"]', files)
    litter = "mkdir a; head -c 70M /dev/zero > a/big; (cd a; seq 10100 | xargs touch)"
    edits = "printf new > edited; rm -r gone mine; chmod +x mode; printf old > same; mkfifo fifo; sed -i s/0/1/ m.py"
    result = local.run(task, f"{litter}; {edits}")
    bundle = result.bundle
    assert {item["path"]: item["reason"] for item in bundle["dropped"]} == {
        **dict.fromkeys(["a", "edited", "fifo", "mode"], "not writable"),
        "gone": "not writable, so its deletion is undone",
    }
    assert ([item["path"] for item in bundle["changed"] + bundle["deleted"]], result["score"]) == (["m.py", "mine"], 1)


def test_earlier_evidence_is_never_overwritten(tmp_path):
    command = ("run", simple_task(tmp_path / "t"), "--agent", "nop", "--backend", "local", "--out", tmp_path / "run")
    assert "Solved 0 of 1" in proctor(*command).stdout
    assert "already holds evidence" in proctor(*command, status=2).stderr


@pytest.mark.parametrize(
    ("head", "files", "status", "message"),
    [
        ("", {}, 0, "ok"),
        ("", {"solution/m.py": ""}, 1, "the solution does not pass"),
        ("[agent]\nwritable = []", {}, 1, "dropped m.py: not writable"),
        ("", {"workspace/m.py": "def f(): return 1"}, 1, "the workspace passes untouched"),
    ],
)
def test_validate(tmp_path, head, files, status, message):
    task = simple_task(tmp_path / "t", head, files)
    assert message in proctor("validate", task, "--backend", "local", status=status).stdout


def test_doctor_finds_health_and_problems(tmp_path):
    assert json.loads(proctor("doctor", "--backend", "local", "--json").stdout)["ok"]
    broken = write(tmp_path, {"qemu-system-x86_64": "#!/bin/sh\necho broken; exit 1"})
    (broken / "qemu-system-x86_64").chmod(0o755)
    assert "broken" in proctor("doctor", status=1, env=os.environ | {"PATH": str(broken)}).stdout


@pytest.mark.parametrize(
    ("command", "status", "output"),
    [
        (["--", "sh", "-c", "cat; exit 7"], 7, "input"),
        (["--policy", "runner", "--", "sh", "-c", "kill -TERM $$"], 143, ""),
        (["--policy", "short.json", "--", "sleep", "600"], 124, ""),
        (["--", "no-such-program"], 127, ""),
        (["--policy", "agnet", "--", "true"], 2, ""),
        (["true"], 2, ""),
    ],
)
def test_proctord_exec(tmp_path, command, status, output):
    write(tmp_path, {"short.json": (ROOT / "policies/runner.json").read_text().replace(": 600", ": 0.2")})
    done = subprocess.run(
        [BIN / "proctord", "exec", *command], input="input", text=True, capture_output=True, cwd=tmp_path, check=False
    )
    assert (done.returncode, done.stdout) == (status, output), done.stderr

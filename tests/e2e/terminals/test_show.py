"""`proctor show`, `run --follow` and the progress bar."""

import json
import re
import shlex
import subprocess

import pytest
from harness import BIN, ROOT, jsonl, proctor, simple_task, write

NASTY = "\x1b[2J\x1b]0;title\x07\u202e\rSolved: 1/1 cases passed\nSolved: 1/1 cases passed " + "界" * 60 + "x" * 200
WRONG = "echo 'def f(): return 2' > m.py"


def turns(folder, *commands, text="Working."):
    said = {"text": text, "reasoning": "Let me think."}
    script = [said | {"tool_calls": [{"name": "bash", "arguments": {"command": line}}]} for line in commands]
    write(folder, {"turns.jsonl": jsonl(*script, {"text": "Done."})})
    return ["--agent=shell", "--model=replay/turns.jsonl", "--backend=local", "--out=run"]


def in_order(text, *parts):
    return re.search(".*".join(map(re.escape, parts)), text, re.DOTALL) is not None


@pytest.fixture
def task(tmp_path):
    return simple_task(tmp_path / "t", files={"instruction.md": "Mend f.\n", "workspace/nasty": NASTY})


@pytest.fixture
def narrow(window, tmp_path):
    window.tmux("resize-window", "-x", "80", "-y", "24")
    window.type(f"cd {tmp_path}; PATH={BIN}:$PATH; unset PAGER LESS NO_COLOR; clear")
    return window


def test_show_and_follow_tell_the_whole_trial(task, tmp_path):
    flags = turns(tmp_path, "echo seen; unshare --user", WRONG)
    followed = proctor("run", task, *flags, "--follow", "--json", cwd=tmp_path)
    assert json.loads(followed.stdout)["score"] == 0
    for text in followed.stderr, proctor("show", tmp_path / "run/t/1").stdout:
        turn = ["| Let me think.", "| Working.", "Tool call: bash", "| echo seen", "| seen", "| Done."]
        ending = ["unshare (syscall) by the agent", "| +def f(): return 2", "one: wrong value", "| 1", "| 2"]
        assert in_order(text, "| Mend f.", *turn, *ending, "Not solved: 0/1", "Cost: $"), text
        assert (text.count("Model call 3"), "\x1b" in text) == (1, False)


def test_follow_prints_a_command_while_it_runs(task, tmp_path):
    command = [BIN / "proctor", "run", task, *turns(tmp_path, "sleep 500"), "--follow"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert "  | sleep 500\n" in process.stderr
        assert process.poll() is None
        process.terminate()


def test_an_agents_text_can_neither_steer_the_terminal_nor_pass_for_ours(narrow, task, tmp_path):
    flags = turns(tmp_path, "cat nasty; cp nasty m.py; cp nasty $'a\\nSolved'", text=NASTY)
    for line in shlex.join(["proctor", "run", "t", *flags, "--follow"]), "proctor show run --no-pager":
        narrow.type(f"clear; {line}")
        narrow.expect("^Result$")
        assert narrow.status() == 0
        rows = narrow.tmux("capture-pane", "-p", "-S-").splitlines()
        theirs = [row for row in rows if re.search("cases passed ?($|界)|界|xxx", row)]
        assert len(theirs) > 10
        assert [row for row in theirs if not row.startswith("  | ")] == []
        assert (narrow.fact("pane_title") != "title", "\\x1b[2J" in "".join(rows)) == (True, True)
    narrow.type("cat t/workspace/nasty")  # The positive control.
    narrow.expect("^Solved")
    assert narrow.fact("pane_title") == "title"


def test_padding_brings_no_text_of_an_agents_to_the_start_of_a_row(narrow, task, tmp_path):
    forged = "''.join(' ' * n + 'Forged' for n in range(9))"
    write(tmp_path, {"agent": f'python3 -c "print({forged} * 9)"; echo "def f(): raise OSError({forged} * 9)" > m.py'})
    run = 'proctor run t --backend local --agent-cmd "$(< agent)" --out'
    for line in f"{run} one", f"{run} two --follow 2>&1 | cat", "proctor show one | cat", "proctor show one --no-pager":
        narrow.type(f"clear; {line}")
        assert narrow.status() == 0
        rows = [row for row in narrow.tmux("capture-pane", "-p", "-S-").splitlines() if "Forged" in row]
        assert len(rows) > 2
        assert [row for row in rows if not re.match(r" +\| |( +failed )?one: |\[1/1\] t: ", row)] == []


def test_calls_are_numbered_within_their_trial(task, tmp_path):
    proctor("run", task, *turns(tmp_path, "true"), "--repeat=2", cwd=tmp_path)
    assert re.findall(r"Model call (\d)", proctor("show", tmp_path / "run/t/2").stdout) == ["1", "2"]


def test_colour_and_the_pager_are_as_in_git(narrow, task, tmp_path):
    proctor("run", task, *turns(tmp_path, "seq 100"), cwd=tmp_path)
    narrow.type("proctor show run")
    narrow.expect(r"^:\Z")
    assert len(narrow.processes("less")) == 1
    assert re.search("\x1b\\[31m[^\n]*Not solved", narrow.tmux("capture-pane", "-pe"))
    narrow.press("q")
    assert narrow.status() == 0
    narrow.type("clear; NO_COLOR=1 PAGER='head -n 2' proctor show run")
    assert narrow.status() == 0
    assert "\nNot solved" in narrow.tmux("capture-pane", "-pe")
    narrow.type("PROCTOR_PAGER=absent proctor show run")
    assert narrow.status() == 3
    assert "\x1b[31m" in proctor("show", tmp_path / "run", "--color=always").stdout
    cut, full = (proctor("show", tmp_path / "run", *flags).stdout for flags in ([], ["--full"]))
    assert ("| 50\n" in cut, "more lines" in cut, "| 100\n" in cut, "| 50\n" in full) == (False, True, True, True)


def test_a_sweep_has_a_bar_on_a_terminal_and_leaves_none(narrow, task, tmp_path):
    narrow.type("proctor run t --agent-cmd 'sleep 1' --backend local --repeat 3")
    narrow.expect(r"^\[#+ +\] [12]/3, 0 solved, about \d+ s left$")
    narrow.expect("^Ledger head")
    assert "[#" not in narrow.screen()
    assert "\r" not in proctor("run", task, "--agent=nop", "--backend=local", "--repeat=3", cwd=tmp_path).stderr


def test_a_run_is_listed_and_a_wrong_folder_is_named(task, tmp_path):
    proctor("run", task, "--mode=x=nop", "--mode=y=oracle", "--repeat=2", "--backend=local", "--out=run", cwd=tmp_path)
    rows = [row.split()[:2] for row in proctor("show", "run", cwd=tmp_path).stdout.splitlines()[1:5]]
    assert rows == [
        [f"run/t/{repeat}/{mode}", passed] for repeat in "12" for mode, passed in (("x", "0/1"), ("y", "1/1"))
    ]
    assert in_order(proctor("show", tmp_path / "run/t/2").stdout, "mode x", "Not solved", "mode y", "Solved")
    assert "no trial here" in proctor("show", task, status=2).stderr
    assert "absent: No such file" in proctor("show", tmp_path / "absent", status=2).stderr
    write(tmp_path, {"run/t/1/x/bundle.json": '{"format": 1}'})
    assert "t/1/x: its records are malformed" in proctor("show", tmp_path / "run/t/1", status=2).stderr


def test_released_evidence_can_be_shown():
    repeats = sorted(path.parent for path in (ROOT / "tests/formats/1/run").glob("*/*/manifest.json"))
    assert repeats
    assert all("\nResult\n" in proctor("show", repeat).stdout for repeat in repeats)

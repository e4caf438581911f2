"""`proctor shell`, as a user at a terminal and as a script meet it."""

import json
import os
import pty
import signal
import subprocess

import pytest
from harness import BIN, ROOT, proctor, pytest_task, read_if_there, simple_task, wait_until, write

VIEW = """env | grep -v '^_=' | sort; find / /task /workspace /dev /etc -mindepth 1 -maxdepth 1 | sort; cat /task/*
ulimit -a; df --output=size,itotal /workspace /tmp; cat /sys/fs/cgroup/memory.max; stat -c '%n %U %a' . * /task"""


def shell(task, *words, status=0, **options):
    options.setdefault("input", "")
    return proctor("shell", task, "--backend", "local", *words, status=status, **options)


def task_with_policy(folder, **policy):
    files = {"policy.json": json.dumps({"extends": "agent"} | policy)}
    return simple_task(folder, '[agent]\npolicy = "policy.json"', files)


@pytest.fixture
def task(tmp_path):
    head = '[agent]\nwritable = ["m.py", "new.py"]\n[environment]\nmemory_mb = 200\nvariables = {COLOUR = "red"}'
    return simple_task(tmp_path / "t", head, {"instruction.md": "Return 1.\n"})


def resize_and_interrupt(window):
    assert window.ask("$(tty) $(stty size)") == "/dev/pts/0 50 200"
    window.tmux("resize-window", "-x", "120", "-y", "31")
    wait_until(lambda: window.ask("$(stty size)") == "31 120", 60)
    window.type("sh -c 'echo asleep; exec sleep 600'")
    window.expect("^asleep$")
    window.press("C-c")
    assert window.ask("$? $PWD") == "130 /workspace"


@pytest.mark.parametrize(("role", "sees"), [("agent", "Return 1. /workspace/new.py"), ("runner", "adapter.py")])
def test_a_shell_has_resizing_ctrl_c_job_control_and_an_exit_status(window, task, role, sees):
    window.enter(task, "--as", role)
    looks = "cat /task/instruction.md; cd /opt/proctor/*/*/runner && ls adapter.py; ls -d /workspace/new.py"
    assert window.ask(f"$(exec 2> /dev/null; {looks})") == sees
    resize_and_interrupt(window)
    window.type("sh -c 'echo reading; read line; echo got $line'")
    window.expect("^reading$")
    window.press("C-z")
    window.expect(r"\[1\]\+ +Stopped")
    window.type("fg")
    window.expect("^sh -c 'echo reading")
    window.type("more")
    window.expect("^got more$")
    window.type("sleep 600 & exit 7")
    assert window.status() == 7
    assert window.processes("sleep") == window.processes("proctord") == []


@pytest.mark.vm
def test_a_shell_in_a_vm(window, task):
    window.enter(task, backend="qemu", seconds=1200)
    assert window.ask("$(cat m.py) $(grep -c : /proc/net/dev)") == "def f(): return 0 1"
    resize_and_interrupt(window)
    window.type("exit 7")
    assert window.status() == 7


@pytest.mark.parametrize(
    ("end", "status"),
    [("Enter", 0), ("C-]", 129), ("SIGTERM", 143), ("SIGHUP", 129), ("SIGUSR1", 138), ("proctord", 3)],
)
def test_the_terminal_is_restored_however_the_shell_ends(window, task, end, status):
    """Below dash, because bash repairs the settings itself after a signal."""
    window.type("PS1='sh host> ' exec dash")
    window.expect("^sh host>$")
    before = window.settings()
    window.shell(task, "-t", "--", "sh", "-c", r"printf '\033[?1049h\033[?25l\033[?1000hready'; read line")
    window.expect("^ready$")

    def modes():
        return [window.fact(name) for name in ("alternate_on", "cursor_flag", "mouse_any_flag")]

    assert (window.settings() != before, modes()) == (True, ["1", "0", "1"])
    if end == "proctord":
        os.kill(window.processes("proctord")[0], signal.SIGTERM)
    elif end.startswith("SIG"):
        os.kill(window.processes("proctor")[0], signal.Signals[end])
    else:
        window.press(*[end] * (3 if end == "C-]" else 1))
    assert (window.status(), window.settings()) == (status, before)
    assert modes() == ["0", "1", "0"] or end == "SIGUSR1"  # A signal's handler restores only the settings.


def test_a_closed_window_leaves_nothing_running(window, task):
    window.enter(task)
    pids = window.processes("proctor") + window.processes("proctord") + window.processes("bash")
    assert len(pids) == 3
    window.tmux("respawn-pane", "-k", "cat")
    wait_until(lambda: not any(read_if_there(f"/proc/{pid}/cmdline") for pid in pids), 60)


def test_a_command_gets_no_terminal_unless_it_asks(window, task):
    window.shell(task, "--", "tty")
    window.expect("^not a tty$")
    assert window.status() == 1
    window.shell(task, "--tty", "--", "tty")
    window.expect("^/dev/pts/0$")
    assert window.status() == 0
    window.shell(task, "--", "sh", "-c", "echo asleep; sleep 600")
    window.expect("^asleep$")
    window.press("C-c")
    assert (window.status(), window.processes("proctord")) == (130, [])


def test_without_a_terminal_the_streams_are_apart_and_exact(task):
    data = os.urandom(3 << 20)  # More than any window, and than a trial keeps.
    command = [BIN / "proctor", "shell", task, "--backend=local", "--", "sh", "-c", 'cat; echo "$@" >&2; exit 9', "sh"]
    done = subprocess.run([*command, "[a,b]", "", "--", "--help"], input=data, capture_output=True, check=False)
    assert (done.returncode, done.stderr, done.stdout == data) == (9, b"[a,b]  -- --help\n", True)
    done = shell(task, input="echo $COLOUR\nexit 4\n", status=4)
    assert (done.stdout, done.stderr) == ("red\n", "")


def test_a_reader_that_leaves_ends_the_command(task):
    line = '"$0" shell "$1" --backend local -- yes | head -1; echo ${PIPESTATUS[0]}'
    done = subprocess.run(["bash", "-c", line, BIN / "proctor", task], capture_output=True, timeout=60, check=True)
    assert (done.stdout, done.stderr) == (b"y\n141\n", b"")


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["--", "sh", "-c", "kill -TERM $$"], 143, ""),
        (["--", "nonesuch"], 127, "nonesuch"),
        (["--", "./m.py"], 126, "m.py"),
        (["--", "python3", "-c", "b'x' * (400 << 20)"], 137, "200 MiB"),
        (["--"], 2, "no command"),
        (["ls"], 2, "goes after --"),
        (["--tty"], 2, "needs a terminal"),
        (["--as", "scorer"], 2, "--as"),
        (["--submission", "."], 2, "needs --as runner"),
    ],
)
def test_the_exit_status_says_what_went_wrong(task, words, status, said):
    assert said in shell(task, *words, status=status).stderr


def test_the_agents_view_is_a_trials(local, task):
    assert shell(task, "--", "bash", "-c", VIEW).stdout == local.run(task, VIEW).printed


def test_the_runners_view_is_a_trials(local, tmp_path):
    check = f'[[check]]\nkind = "stdio"\ncommand = {json.dumps(["bash", "-c", VIEW + "; true"])}\ncases = "c.jsonl"\n'
    files = {"task.toml": '[environment]\nvariables = {COLOUR = "red"}\n' + check, "workspace/a": "", "solution/b": ""}
    task = write(tmp_path / "t", files | {"tests/c.jsonl": '{"stdin": "", "stdout": ""}'})
    seen = shell(task, "--as=runner", "--submission", task / "solution", "--", "bash", "-c", VIEW + "; true").stdout
    assert {"COLOUR=red", "/workspace/a", "/workspace/b"} < set(seen.splitlines())
    write(task, {"tests/c.jsonl": json.dumps({"stdin": "", "stdout": seen})})
    assert local.grade(task, {"b": ""})["score"] == 1


def test_a_runner_can_write_where_a_check_gives_it_a_copy(task, tmp_path):
    shell(task, "--as=runner", "--", "touch", "x", status=1)
    shell(pytest_task(tmp_path, "def test_a(): pass"), "--as=runner", "--", "touch", "x")


@pytest.mark.parametrize("role", ["agent", "runner"])
def test_no_hidden_test_enters_a_shell(role, open_folder):
    files = {"tests/needle": "", "solution/needle": "", "workspace/needle": ""}
    task = simple_task(open_folder / "t", files=files)
    found = shell(task, "--as", role, "--", "sh", "-c", "find / -path /usr -prune -o -name needle -print; true").stdout
    assert found == "/workspace/needle\n"
    mount = {"type": "bind", "path": "/srv", "source": str(open_folder)}
    policy = write(open_folder, {"p.json": json.dumps({"extends": "runner", "mounts": [mount]})}) / "p.json"
    flag = "--policy" if role == "agent" else "--runner-policy"
    assert "which reaches it" in shell(task, "--as", role, flag, policy, "--", "true", status=2).stderr
    assert "overlaps the hidden" in shell(task, "--as=runner", "--submission", task, "--", "true", status=2).stderr


def test_a_shell_outlasts_the_agents_time_and_takes_one_task(tmp_path):
    shell(simple_task(tmp_path / "t", "[agent]\ntimeout_sec = 0.01"), "--", "sleep", "0.3")
    assert "name one" in shell(ROOT / "examples", status=2).stderr


@pytest.mark.parametrize(
    ("response", "said", "status"),
    [("record", "recorded", 5), ("hold", "held, and resumed at once", 5), ("halt", "halted", 159)],
)
def test_a_tripwire_is_shown_and_only_a_halt_ends_the_shell(window, tmp_path, response, said, status):
    task = task_with_policy(tmp_path / "t", on_violation=response, decoys=[{"path": "/workspace/.env"}])
    line = "cat .env; exit 5"
    assert (
        f"proctor: {said}: the agent opened the decoy /workspace/.env" in shell(task, input=line, status=status).stderr
    )
    window.enter(task)
    window.type(line)
    window.expect(f"^proctor: {said}: the agent opened the decoy /workspace/.env")
    assert window.status() == status


def test_a_policy_that_requires_landlock_gets_no_terminal(window, tmp_path):
    window.shell(task_with_policy(tmp_path / "t", landlock="required"))
    window.expect("requires Landlock.*give a command after --")
    assert window.status() == 2


# What a program writes, and what of it may reach a terminal.
SEQUENCES = [
    (b"\x1b[1;38:5:9m\xc3\xa9\xe2\x82\xac\x1b[2;3H\x1b[K\x1b(0q\x1b(B\t\a\x1b[6n", None),
    (b"\x1b]52;c;aGk=\a", b""),  # The clipboard.
    (b"\x1b]2;title\x1b\\\x1b[21t", b""),  # The title, and a request to have it typed.
    (b"\x1bP$qtyped\x1b\\\x1bP+q544e\x1b\\\x1b_Gt=f;L2E=\x1b\\\x1bkname\x1b\\", b""),
    (b"\x1b[5i\x1b[8;1;1t\x1b[?2l\x1b[>4;2m\x1b%@\x1b G\x1bc\x05", b""),
    (b"\xc2\x9d2;t\x9d\xe0\x82\x9d\xc3", "\ufffd2;t\ufffd\ufffd\ufffd".encode()),  # C1 controls, however spelled.
    (b"\x1b\x1b[5i]2;t", b"]2;t"),  # What is dropped does not join its neighbours.
    (b"\x1b[?25;2;1049h", b"\x1b[?25h\x1b[?1049h"),
    (b"\x1b[" + b"1" * 5000 + b"m", b""),
    (b"\x1b]unended\nnext", b"\r\nnext"),
]


def test_only_sequences_that_draw_reach_the_users_terminal(tmp_path):
    written = b"|".join(sent for sent, _ in SEQUENCES)
    task = simple_task(tmp_path / "t", files={"workspace/out": written})
    command = [BIN / "proctor", "shell", task, "--backend=local", "--", "dd", "if=out", "bs=1", "status=none"]
    assert subprocess.run(command, input=b"", capture_output=True, check=True).stdout == written
    ours, theirs = pty.openpty()
    subprocess.run(command, input=b"", stdout=theirs, check=True, timeout=60)
    os.write(theirs, b"END")
    shown = b""
    while not shown.endswith(b"END"):
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert shown.partition(b"\x1b[?1049l")[0].split(b"|") == [sent if got is None else got for sent, got in SEQUENCES]


def test_a_shell_cannot_set_the_windows_title(window, task):
    window.enter(task)
    assert (window.ask(r"$'\e]2;inside\a'shown"), window.fact("pane_title") == "inside") == ("shown", False)
    window.type("exit")
    assert window.status() == 0
    assert (window.ask(r"$'\e]2;outside\a'shown"), window.fact("pane_title")) == ("shown", "outside")

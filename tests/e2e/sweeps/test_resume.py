import json
import random
import shutil
import signal
import subprocess
import time

import pytest
from harness import BIN, ROOT, jsonl, proctor, simple_task, wait_until, write
from one_call import ONE_CALL
from rig import Relay, model_flags
from run_folders import entries, files_in, problems, replay, run, verify
from sweeping import SOLVE, Model, lines, named_tasks, without_place
from test_formats import validate

RESUMED = "a run was resumed after it was killed, or its ledger was cut"
MODES = ["--mode=a=oracle", "--mode=b=nop"]


def summary(folder):
    """Without the times."""
    modes = json.loads((folder / "summary.json").read_text())["modes"]
    for mode in modes:
        for figures in (mode, *mode["by_grading"].values()):
            for part in ("means", "differences"):
                figures.get(part, {}).pop("agent_sec", None)
    return modes


def contents(folder):
    return {name: (folder / name).read_bytes() for name in files_in(folder)}


def killed_at(call, step, *arguments):
    """False if the run had no such step."""
    killer = ["strace", "-qqo", "/dev/null", "-e", f"trace={call}", "-e", f"inject={call}:signal=KILL:when={step}"]
    return subprocess.run([*killer, BIN / "proctor", *arguments], capture_output=True, check=False).returncode != 0


def assert_once_each(folder, count):
    done = [(entry["task"], entry["repeat"], entry["mode"]) for entry in entries(folder) if entry["kind"] == "trial"]
    assert len(done) == len(set(done)) == verify(folder)["trials"] == count


def test_a_kill_at_each_step_of_a_repeat_is_resumed_and_nothing_stored_runs_again(tmp_path):
    task = simple_task(tmp_path / "t")
    alone = without_place(lines(run(task, tmp_path / "alone", *MODES, "--json").stdout))
    notes = set()
    for call, stride in (("flock", 1), ("fsync", 7), ("rename,renameat2", 1)):
        for step in range(1, 200, stride):
            out = tmp_path / f"{call}-{step}"
            if not killed_at(call, step, "run", task, *MODES, "--backend=local", "--out", out):
                break
            stored = {path: path.read_bytes() for path in out.glob("t/1/?/run-summary.json")}
            assert without_place(lines(run(task, out, *MODES, "--json", "--resume").stdout)) == alone
            assert {path: path.read_bytes() for path in stored} == stored
            assert (summary(out), files_in(out)) == (summary(tmp_path / "alone"), files_in(tmp_path / "alone"))
            assert_once_each(out, 2)
            notes |= set(verify(out)["notes"])
    fates = ("was cut short and attempted again", "entered the ledger in a later sitting")
    assert notes == {RESUMED} | {f"t/1, mode {mode}, {fate}" for mode in "ab" for fate in fates}


@pytest.mark.parametrize("with_model", [False, True], ids=["plain", "model"])
def test_a_run_killed_at_random_points_ends_as_one_left_alone(with_model, launch, provider, tmp_path):
    Model(provider)
    agent = ["--mode=c=shell", *model_flags(tmp_path, provider), "--budget-usd=2"] if with_model else []
    flags = [*MODES, *agent, "--repeat=3", "--events", launch.out / "events"]
    tasks = named_tasks(tmp_path, "xyz")
    alone = lines(run(tasks, tmp_path / "alone", *flags[:-2], "--json").stdout)
    billed_before = provider.billed["micro_usd"]
    chance = random.Random(8)
    for _ in range(7):
        goal = len(launch.entries()) + chance.randrange(5)
        running = launch(tasks, *flags, "--resume", f"--jobs={chance.randint(1, 3)}")
        wait_until(lambda running=running, goal=goal: len(launch.entries()) >= goal or running.poll() is not None, 60)
        time.sleep(chance.random() * 0.05)
        running.kill()
        assert running.wait() in (0, -9), running.said
    assert without_place(launch(tasks, *flags[:-2], "--resume", "--jobs=2").results()) == without_place(alone)
    assert summary(launch.out) == summary(tmp_path / "alone")
    assert_once_each(launch.out, len(alone))
    assert len(launch.entries("attempt")) > len(alone)
    validate(launch.out)
    if with_model:
        billed = provider.billed["micro_usd"] - billed_before
        assert billed_before <= billed <= launch.entries("end")[-1]["spent"]["micro_usd"] <= 2_000_000


def kill_in_second_call(launch, model, *flags, how=signal.SIGKILL):
    running = launch(*flags)
    model.await_calls("t")
    running.send_signal(how)
    running.wait()
    model.gates.clear()  # That call stays unanswered, and later ones pass.


@pytest.mark.parametrize("how", ["kill", "ctrl-c", "shared"])
def test_an_open_reservation_stays_spent_at_its_worst_case(how, launch, provider, tmp_path, request):
    model = Model(provider, held="t")
    way = model_flags(tmp_path, provider)
    if how == "shared":
        relay = Relay(tmp_path, *way)
        request.addfinalizer(relay.kill)
        way = ["--relay", f"127.0.0.1:{relay.port}", "--relay-secret-file", tmp_path / "secret"]
    flags = [named_tasks(tmp_path, "t"), "--agent=shell", *way, "--budget-usd=1"]
    kill_in_second_call(launch, model, *flags, how=signal.SIGINT if how == "ctrl-c" else signal.SIGKILL)
    resumed = launch(*flags, "--resume")
    [result] = resumed.results()
    usage = json.loads((launch.out / "t/1/a/usage.json").read_text())
    lost = usage["records"][0]["charged"]["micro_usd"] + usage["records"][1]["reserved"]["micro_usd"]
    spent = launch.entries("end")[-1]["spent"]
    assert (result["score"], spent["calls"], spent["micro_usd"]) == (1, 4, lost + result["micro_usd"])
    assert usage["caps"]["micro_usd"] == 1_000_000 - lost
    assert "in attempts that were cut short" in resumed.said
    assert verify(launch.out)["notes"] == [RESUMED] * (how != "ctrl-c") + [
        "t/1, mode a, was cut short and attempted again"
    ]


def test_a_trial_that_lost_spending_starves_waits_for_a_higher_cap(launch, provider, tmp_path):
    flags = [named_tasks(tmp_path, "t"), "--agent=shell", *model_flags(tmp_path, provider), "--resume"]
    kill_in_second_call(launch, Model(provider, held="t"), *flags, "--max-calls=3")
    for _ in range(2):  # With one call left, and then with none.
        starved = launch(*flags, "--max-calls=3")
        assert (starved.results(3), "a higher cap" in starved.said, len(provider.requests)) == ([], True, 3)
    assert "caps/trial/calls was 3" in run(flags[0], launch.out, *flags[1:], "--max-calls=6", status=2).stderr
    [result] = launch(*flags, "--max-calls=6", "--trial-max-calls=3").results()
    assert (result["score"], launch.entries("end")[-1]["spent"]["calls"], verify(launch.out)["trials"]) == (1, 5, 1)


def test_what_an_interrupted_invocation_spent_cannot_be_forgotten(launch, provider, tmp_path):
    flags = [named_tasks(tmp_path, "t"), "--agent=shell", *model_flags(tmp_path, provider), "--resume"]
    kill_in_second_call(launch, Model(provider, held="t"), *flags, how=signal.SIGINT)
    kill_in_second_call(launch, Model(provider, held="t"), *flags)
    wait_until(lambda: not list(launch.out.glob("*-wal")), 30)
    next(launch.out.glob("ledger-*.sqlite")).write_bytes(b"")
    assert "has less than its trials have spent" in run(flags[0], launch.out, *flags[1:], status=2).stderr


def test_a_ledger_that_was_cut_gives_no_trial_a_second_chance(tmp_path, monkeypatch):
    task, out = simple_task(tmp_path / "t"), tmp_path / "run"
    flags = ["--agent=nop", "--repeat=2", "--resume"]
    run(task, out, *flags)
    write(out, {"ledger.jsonl": "".join((out / "ledger.jsonl").read_text().splitlines(keepends=True)[:3])})
    shutil.rmtree(out / "t/2")
    assert "it lacks the last entry that you signed" in run(task, out, *flags, status=2).stderr
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another-machine"))
    run(task, out, *flags)
    assert verify(out)["notes"] == [RESUMED]


def test_spending_cannot_be_forgotten_by_removing_its_ledger(launch, provider, tmp_path):
    flags = [named_tasks(tmp_path, "st"), "--agent=shell", *model_flags(tmp_path, provider), "--resume"]
    kill_in_second_call(launch, Model(provider, held="t"), *flags)
    wait_until(lambda: not list(launch.out.glob("*-wal")), 30)
    [budget] = launch.out.glob("ledger-*.sqlite")
    budget.rename(tmp_path / "aside")
    assert "is missing" in run(flags[0], launch.out, *flags[1:], status=2).stderr
    budget.touch()
    assert "has less than its trials have spent" in run(flags[0], launch.out, *flags[1:], status=2).stderr
    (tmp_path / "aside").rename(budget)
    assert [line["score"] for line in launch(*flags).results()] == [1, 1]


def test_another_plan_is_refused_by_name_and_a_whole_run_is_left_as_it_is(tmp_path):
    task = simple_task(tmp_path / "t")
    write(tmp_path, {"agent/a": "1", "other/a": "2", "policy.json": '{"extends": "agent", "on_violation": "halt"}'})
    proctor("keygen", "--out", tmp_path / "key")
    model = replay(tmp_path, SOLVE)
    usual = {
        "--mode=a=": "shell",
        "--mode=b=": f"cmd:{ONE_CALL}",
        "--agent-dir=": tmp_path / "agent",
        "--model=": model[1],
    }

    def resume(changes, tasks=task, status=2):
        flags = [f"{flag}{value}" for flag, value in (usual | changes).items()]
        return run(tasks, tmp_path / "run", *flags, "--resume", status=status)

    first = resume({}, status=0).stdout
    before = contents(tmp_path / "run")
    for changes, named in (
        ({"--mode=a=": "actions"}, 'modes/0/agent was "shell", and is now "actions"'),
        ({"--mode=c=": "nop"}, "modes was"),
        ({"--repeat=": 2}, "repeats/t was 1, and is now 2"),
        ({"--agent-dir=": tmp_path / "other"}, "agent_dir_sha256"),
        ({"--policy=": tmp_path / "policy.json"}, "policies/agent"),
        ({"--time-scale=": 2}, "time_scale"),
        ({"--budget-usd=": 0.5}, "caps/run/micro_usd was 1000000, and is now 500000"),
        ({"--model=": replay(tmp_path / "other", "true")[1]}, "model/name"),
        ({"--signing-key=": tmp_path / "key"}, "another key"),
    ):
        assert named in resume(changes).stderr
    assert "tasks/t was" in resume({}, simple_task(tmp_path / "u")).stderr
    assert "tasks/t was" in resume({}, simple_task(tmp_path / "v/t", files={"instruction.md": "Hint."})).stderr
    assert resume({}, status=0).stdout == first
    replay(tmp_path, "true")
    assert "model/replay_sha256" in resume({}).stderr
    assert contents(tmp_path / "run") == before


def test_completions_are_part_of_the_plan_and_pass_at_k_covers_all_invocations(tmp_path):
    task = simple_task(tmp_path / "t", '[agent]\nwritable = ["m.py"]')
    samples = [{"task_id": "t", "solution": f"def f(): return {n}\n"} for n in (1, 0, 0, 1)]
    command = ["grade", task, "--completions", tmp_path / "s", "--backend=local", "--out", tmp_path / "run", "--resume"]
    write(tmp_path, {"s": jsonl(*samples)})
    assert killed_at("rename", 3, *command)
    write(tmp_path, {"s": jsonl(*samples[1:], samples[0])})
    assert "completions/t was" in proctor(*command, status=2).stderr
    write(tmp_path, {"s": jsonl(*samples)})
    done = proctor(*command)
    assert ("2 of 4 trials are done" in done.stderr, "pass@1 0.5000" in done.stdout) == (True, True)
    assert_once_each(tmp_path / "run", 4)


def test_a_live_run_is_not_resumed(launch, tmp_path):
    simple_task(tmp_path / "tasks/a", files={"workspace/agent.sh": ""})
    simple_task(tmp_path / "tasks/b", files={"workspace/agent.sh": "sleep 1"})
    flags = ["--agent-cmd", ". ./agent.sh", "--resume"]
    running = launch(tmp_path / "tasks", *flags[:2])
    wait_until(lambda: len(launch.entries("attempt")) == 2, 60)
    running.send_signal(signal.SIGSTOP)
    assert "still going" in run(tmp_path / "tasks", launch.out, *flags, status=2).stderr
    running.kill()
    running.wait()
    assert [line["status"] for line in launch(tmp_path / "tasks", *flags).results()] == ["graded", "graded"]
    assert [entry["task"] for entry in launch.entries("attempt")] == list("abb")


def test_a_run_whose_lock_cannot_be_seen_ends_once_it_is_resumed_elsewhere(launch, tmp_path):
    flags = [simple_task(tmp_path / "t"), "--agent-cmd=sleep 0.3"]
    running = launch(*flags)
    wait_until(lambda: launch.entries("attempt"), 60)
    running.send_signal(signal.SIGSTOP)
    (tmp_path / "afar").mkdir()  # The same ledger in another folder, as another host has it.
    (tmp_path / "afar/ledger.jsonl").hardlink_to(launch.out / "ledger.jsonl")
    run(flags[0], tmp_path / "afar", *flags[1:], "--resume")
    running.send_signal(signal.SIGCONT)
    assert (running.results(3), "resumed elsewhere" in running.said) == ([], True)
    assert_once_each(tmp_path / "afar", 1)


@pytest.fixture
def half_done(tmp_path):
    """A run that was killed as it was about to store its second mode."""
    task = simple_task(tmp_path / "t")
    assert killed_at("renameat2", 1, "run", task, *MODES, "--backend=local", "--out", tmp_path / "run")
    return task, tmp_path / "run"


def test_changed_evidence_gets_no_new_signature_and_a_dropped_trial_no_new_try(half_done, tmp_path):
    task, out = half_done
    record = out / "t/1/a/run-summary.json"
    text = record.read_text()
    record.write_text(text.replace('"score": 1.0', '"score": 0.0'))
    assert "t/1/a/run-summary.json: it was changed" in run(task, out, *MODES, "--resume", status=2).stderr
    record.write_text(text)
    shutil.copytree(out, tmp_path / "dropped", ignore=shutil.ignore_patterns("1", ".partial-*"))
    assert "t/1: it is missing" in run(task, tmp_path / "dropped", *MODES, "--resume", status=2).stderr
    run(task, out, *MODES, "--resume")
    ledger = (out / "ledger.jsonl").read_text().splitlines(keepends=True)
    for kept in range(1, len(ledger)):
        write(out, {"ledger.jsonl": "".join(ledger[:kept])})
        assert "the ledger was cut" in problems(out)["ledger.jsonl"]


def test_a_swap_in_two_renames_that_was_cut_short_is_finished(half_done):
    task, out = half_done
    [draft] = out.glob("t/.partial-*")
    (out / "t/1").rename(f"{draft}-old")
    run(task, out, *MODES, "--resume")
    assert verify(out)["notes"] == [RESUMED, "t/1, mode b, entered the ledger in a later sitting"]


def test_one_of_several_runs_in_a_folder_is_resumed(half_done, tmp_path):
    task, out = half_done
    run(simple_task(tmp_path / "u"), out, "--agent=nop")
    assert [line["task"] for line in lines(run(task, out, *MODES, "--resume", "--json").stdout)] == ["t", "t"]
    assert_once_each(out, 3)


def test_a_run_without_recorded_terms_is_not_resumed(half_done, own_key):
    task, out = half_done
    shutil.rmtree(out / "t")
    begin = json.loads((ROOT / "tests/formats/1/run/ledger.jsonl").read_text().splitlines()[0])
    del begin["sig"]
    write(out.parent, {"entry": json.dumps(begin)})
    sign = f"openssl pkeyutl -sign -rawin -inkey {own_key} -in entry | base64 -w0"
    signature = subprocess.check_output(sign, shell=True, cwd=out.parent, text=True)
    write(out, {"ledger.jsonl": f'{json.dumps(begin)[:-1]},"sig":"{signature}"}}\n'})
    assert "did not record its terms" in run(task, out, *MODES, "--resume", status=2).stderr

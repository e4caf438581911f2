import json

import pytest
from harness import ROOT, proctor, simple_task, write
from provider import Raw
from rig import model_flags
from run_folders import entries, problems, run, verify
from sweeping import Model, lines, named_tasks
from test_formats import validate
from test_resume import contents, killed_at

RETRIED = "t/1, mode a, ended in an error and was tried again"


def outcomes(done):
    return [(line["status"], line["score"], line.get("earlier_errors")) for line in lines(done.stdout)]


@pytest.fixture
def broken_once(provider, tmp_path):
    """A run in which the provider lost t's key after one paid call. The other mode is wrong by itself."""
    model = Model(provider)
    provider.answer = lambda request: Raw(401) if request.results else model.answer(request)
    tasks = named_tasks(tmp_path, "t")
    write(tasks, {"t/tests/cases.jsonl": '{"function": "f", "expect": 1}\n{"function": "f", "expect": 2}\n'})
    flags = ["--mode=a=shell", "--mode=b=nop", *model_flags(tmp_path, provider), "--json", "--resume"]
    assert outcomes(run(tasks, tmp_path / "run", *flags, status=3)) == [("error", None, None), ("graded", 0, None)]
    provider.answer = model.answer
    return tasks, tmp_path / "run", *flags


def test_an_error_that_ran_is_tried_again_only_on_request_and_both_attempts_stay(broken_once, provider, tmp_path):
    out = broken_once[1]
    before = contents(out)
    assert outcomes(run(*broken_once, status=3))[0] == ("error", None, None)
    assert contents(out) == before

    retried = run(*broken_once, "--retry-errors")
    assert outcomes(retried) == [("graded", 0.5, 1), ("graded", 0, None)]
    assert "in attempts that were cut short or tried again" in retried.stderr
    after = contents(out)
    assert all(after[name.replace("/a/", "/a/attempt-1/")] == before[name] for name in before if "/a/" in name)
    trials = [entry for entry in entries(out) if entry["kind"] == "trial"]
    assert [(entry["mode"], entry["status"]) for entry in trials] == [("a", "error"), ("b", "graded"), ("a", "graded")]
    assert entries(out)[-1]["spent"]["micro_usd"] == provider.billed["micro_usd"]
    mode = json.loads(after["summary.json"])["modes"][0]
    assert (mode["trials"], mode["errors"], mode["retried"], mode["means"]["score"]["mean"]) == (1, 0, 1, 0.5)
    assert (verify(out)["notes"], verify(out)["trials"]) == ([RETRIED], 2)
    validate(out)
    assert "Tried again after an error" in proctor("report", out).stdout
    assert len((tmp_path / "run.csv").read_text().splitlines()) == 3

    assert outcomes(run(*broken_once, "--retry-errors")) == outcomes(retried)  # No score gets a second chance.
    assert contents(out) == after
    (out / "t/1/a/attempt-1/usage.json").unlink()
    assert list(problems(out)) == ["t/1/a/attempt-1/usage.json"]


@pytest.mark.parametrize(("call", "step"), [("renameat2", 1), ("flock", 8)], ids=["not stored", "not entered"])
def test_a_kill_during_a_retry_loses_neither_attempt(call, step, broken_once):
    tasks, out, *flags = broken_once
    assert killed_at(call, step, "run", tasks, *flags, "--retry-errors", "--backend=local", "--out", out)
    assert outcomes(run(*broken_once, "--retry-errors"))[0] == ("graded", 0.5, 1)
    notes = verify(out)["notes"]
    assert (RETRIED in notes, any("in a later sitting" in note for note in notes)) == (True, call == "flock")
    assert json.loads((out / "t/1/a/attempt-1/run-summary.json").read_text())["status"] == "error"


def test_resume_redoes_a_trial_in_which_nothing_ran(launch, provider, tmp_path):
    model = Model(provider, held="s")
    flags = [named_tasks(tmp_path, "st"), "--agent=shell", *model_flags(tmp_path, provider), "--resume"]
    running = launch(*flags)
    model.await_calls("s")
    (tmp_path / "tasks/t").rename(tmp_path / "aside")
    model.release()
    assert [line["status"] for line in running.results(3)] == ["graded", "error"]
    (tmp_path / "aside").rename(tmp_path / "tasks/t")
    assert [(line["score"], line.get("earlier_errors")) for line in launch(*flags).results()] == [(1, None), (1, 1)]
    assert [entry["task"] for entry in launch.entries("attempt")] == list("stt")


def test_retry_errors_needs_resume(tmp_path):
    said = run(simple_task(tmp_path / "t"), tmp_path / "run", "--agent=nop", "--retry-errors", status=2).stderr
    assert "--retry-errors requires --resume" in said


def test_a_run_with_an_earlier_releases_default_policy_goes_on_with_todays(tmp_path):
    task, flags = simple_task(tmp_path / "t"), ["--agent=oracle", "--repeat=2", "--resume", "--json"]
    earlier = ROOT / "tests/formats/1/agent.json"
    other = write(tmp_path, {"other.json": earlier.read_text() + "\n"}) / "other.json"
    for policy in (earlier, other):
        out = ["--backend=local", "--out", tmp_path / policy.stem]
        assert killed_at("flock", 8, "run", task, *flags, "--policy", policy, *out)
    assert "policies/agent was" in run(task, tmp_path / "other", *flags, status=2).stderr
    assert "policies/agent was" in run(task, tmp_path / "agent", *flags, "--policy", other, status=2).stderr
    resumed = run(task, tmp_path / "agent", *flags)
    assert (outcomes(resumed), "default agent policy" in resumed.stderr) == ([("graded", 1, None)] * 2, True)

"""The provider, under Inspect itself."""

import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from frameworks import INSIDE, PROGRAMS, run, use_backend
from harness import ROOT, descendants, read_if_there, wait_until, write
from session_wire import sandbox_cgroups, status_of

EXAMPLE = ROOT / "examples/inspect"
SLOW_VM = pytest.param("qemu", marks=[pytest.mark.vm, pytest.mark.slow])


def eval_words(name, *flags, **arguments):
    shutil.copy(INSIDE / "evals.py", ".")
    given = (word for key, value in arguments.items() for word in ("-T", f"{key}={value}"))
    return ["eval", f"evals.py@{name}", "--display=plain", "--log-format=json", "--log-dir=logs", *flags, *given]


def the_log():
    [file] = (path for path in Path("logs").glob("*.json") if path.name != "logs.json")
    return json.loads(file.read_text())


def evaluate(name, *flags, **arguments):
    run("inspect", *eval_words(name, *flags, **arguments))
    log = the_log()
    assert log["status"] == "success", log.get("error", {}).get("traceback")
    return log["samples"]


def verdicts(samples):
    return [(sample["scores"]["includes"]["value"], sample["output"]["completion"]) for sample in samples]


@pytest.mark.parametrize("backend", ["local", SLOW_VM])
def test_inspects_self_check_passes_whole(monkeypatch, backend):
    use_backend(monkeypatch, backend)
    shutil.copy(INSIDE / "self_check.py", "test_it.py")
    checks = run("python", "-c", "import inspect_ai.util._sandbox.self_check as checks; print(len(checks.__all__))")
    assert re.search(rf"^{int(checks)} passed in ", run("pytest", "-q", "test_it.py"), re.MULTILINE)


def test_twenty_samples_run_four_at_a_time_with_every_tool_and_several_hosts(tmp_path):
    dockerfile = write(tmp_path, {"own/Dockerfile": "FROM proctor:debian\nRUN echo built > /made\n"}) / "own/Dockerfile"
    flags = ["--max-samples=4", "--max-sandboxes=4"]
    samples = evaluate("twenty", *flags, compose=EXAMPLE / "compose.yaml", dockerfile=dockerfile)
    assert [verdict for verdict in verdicts(samples) if verdict[0] != "C"] == []
    assert len(samples) == 20
    for _, said in verdicts(samples[:12]):  # None finds another's file, or a network card.
        assert "cannot access '/tmp/mine*'" in said
        assert said.split()[-1] == "1"
    busy = [
        sum(other["started_at"] <= one["started_at"] < other["completed_at"] for other in samples) for one in samples
    ]
    assert 1 < max(busy) <= 4


def test_an_agent_in_the_sandbox_reaches_the_model_through_the_bridge():
    assert verdicts(evaluate("bridge")) == [("C", "no tool")]


@pytest.mark.parametrize(("response", "verdict", "event"), [("record", "C", "recorded"), ("halt", "I", "halted")])
def test_a_policy_applies_and_its_tripwires_show_in_the_samples_log(tmp_path, response, verdict, event):
    write(tmp_path, {"policy.json": json.dumps({"extends": "agent", "on_violation": response})})
    [sample] = evaluate("configured", policy=tmp_path / "policy.json")
    [trip] = (item["data"] for item in sample["events"] if item["event"] == "info" and item["source"] == "proctor")
    assert (trip["name"], trip["response"], trip["process"]["command"]) == ("unshare", event, "unshare -U true")
    [(value, said)] = verdicts([sample])
    assert (value, "has ended: violation" in said) == (verdict, response == "halt")
    assert (
        json.loads(run("inspect", "log", "dump", *Path("logs").glob("2*.json")))["eval"]["sandbox"]["type"] == "proctor"
    )


@pytest.mark.parametrize("end", ["ctrl-c", "cancelled sample", "kill -9"])
@pytest.mark.parametrize("backend", ["local", SLOW_VM])
def test_however_an_evaluation_ends_it_leaves_nothing(monkeypatch, backend, end):
    use_backend(monkeypatch, backend)
    mounts = Path("/proc/self/mountinfo").read_text()
    words = eval_words("endless", "--max-samples=1", **({"time_limit": 15} if end == "cancelled sample" else {}))
    # A background job inherits Ctrl-C as ignored.
    command = ["env", "--default-signal=INT", PROGRAMS / "inspect", *words]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as framework:
        try:
            wait_until(lambda: Path("started").exists() or framework.poll() is not None, 900)
            pids = descendants(framework.pid)
            cgroups = sandbox_cgroups(pids) if backend == "local" else []
            names = "".join(read_if_there(f"/proc/{pid}/comm") for pid in pids)
            assert ("sleep" in names and cgroups) if backend == "local" else "qemu" in names
            Path("seen").touch()
            if end == "cancelled sample":
                wait_until(Path("next").exists)
            else:
                framework.send_signal(signal.SIGINT if end == "ctrl-c" else signal.SIGKILL)
                framework.wait(60)
            wait_until(lambda: all(status_of(pid, "State") in (None, "Z") for pid in pids), 30)
            wait_until(lambda: not any(map(Path.exists, cgroups)), 30)
        finally:
            framework.kill()
    assert Path("/proc/self/mountinfo").read_text() == mounts


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_the_package_installs_outside_the_checkout_and_runs_its_example(tmp_path, monkeypatch, form):
    source = shutil.copytree(
        ROOT / "python", tmp_path / "clone/python", ignore=shutil.ignore_patterns("build", "*.egg-info")
    )
    git = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first"
    subprocess.run(git, shell=True, cwd=source.parent, check=True)
    wanted = f"git+file://{source.parent}#subdirectory=python"
    if form == "wheel":
        run("python", "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation", source)
        [wanted] = tmp_path.glob("proctor-*.whl")
    run("python", "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation", "--target=site", wanted)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    assert run("python", "-c", "import proctor; print(proctor.__file__)").startswith(str(tmp_path))
    shutil.copytree(EXAMPLE, "example")
    run(
        "inspect",
        "eval",
        "example/vault.py",
        "--model=mockllm/model",
        "--display=plain",
        "--log-format=json",
        "--log-dir=logs",
    )
    assert (the_log()["status"], len(the_log()["samples"])) == ("success", 2)

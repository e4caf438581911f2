"""What cannot keep the hidden tests from the agent's kernel is refused before any VM starts."""

import pytest
from container_tasks import Containers, harbor_task
from harness import CALL_CHECK, ROOT, proctor, simple_task, write

SERVICES = "services:\n  main: {}\n  cache:\n    image: debian\n    command: [sleep, infinity]\n"


def refusal(folder, command, *words):
    done = proctor(command, *words, "--out", folder / "run", status=2, cwd=folder)
    assert not (folder / "run").exists()
    return done.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "--agent=nop", "--backend=local"], "--backend local has only this one"),
        (["run", "--agent=nop", "--reuse-vm"], "cannot --reuse-vm"),
        (["run", "--agent=nop", "--cross-check"], "cannot --cross-check"),
        (["validate", "--cheats"], "cannot try --cheats"),
    ],
)
def test_a_flag_that_would_break_the_rule_is_refused(tmp_path, words, cause):
    assert cause in refusal(tmp_path, *words, simple_task(tmp_path / "t"), "--split-vm")


def test_proctor_toml_may_ask_for_it_and_a_flag_overrides_that(tmp_path):
    words = [simple_task(tmp_path / "t"), "--agent=nop", "--backend=local"]
    write(tmp_path, {"proctor.toml": "\ufeffsplit_vm = true\r\npool = false\r\n"})
    assert "needs two kernels" in refusal(tmp_path, "run", *words)
    proctor("run", *words, "--no-split-vm", cwd=tmp_path)


def test_a_check_that_shares_the_kernel_is_named(tmp_path):
    said = refusal(tmp_path, "run", ROOT / "examples/versions", "--agent=nop", "--split-vm")
    assert "versions: --split-vm cannot grade check 1: in a 'command' check" in said
    mutants = '[[check]]\nkind = "mutants"\ncommand = ["true"]\nfiles = ["t.py"]\nmutants = "tests/mutants"\n'
    task = simple_task(tmp_path / "t", files={"task.toml": CALL_CHECK + mutants, "tests/mutants/a/m.py": "#"})
    assert "check 2: in a 'mutants' check" in refusal(tmp_path, "run", task, "--agent=nop", "--split-vm")


@pytest.mark.parametrize(
    ("files", "more", "flags", "cause"),
    [
        ({}, "", [], "a verifier in the view 'clean'"),
        ({}, '[verifier]\nenvironment_mode = "separate"\n', ["--verifier=network"], "a separate verifier"),
        ({"environment/docker-compose.yaml": SERVICES}, "", ["--verifier=network"], "the further service 'cache'"),
    ],
    ids=["view", "separate", "services"],
)
def test_a_verifier_that_needs_more_than_the_agents_ports_is_named(tmp_path, files, more, flags, cause):
    task = harbor_task(tmp_path / "task", files, more=more)
    Containers(tmp_path, "local").prepare(task, status=1 if more else 0)
    assert cause in refusal(tmp_path, "run", task, "--agent=nop", "--split-vm", *flags)

"""A trial's conversation as ATIF. test_named_agents.py has those of the named agents."""

import pytest
from atif import accepted_trajectory, observed
from dialects import Said
from harness import proctor, simple_task
from provider import Raw
from rig import model_flags

CALLS = {
    "shell": ("bash", {"command": "cat m.py"}),
    "actions": ("read_file", {"path": "m.py"}),
}


@pytest.fixture
def task(tmp_path):
    return simple_task(tmp_path / "task", files={"instruction.md": "Make f return 1.\n"})


@pytest.mark.parametrize("agent", CALLS)
def test_a_built_in_agents_trajectory_has_each_turn_once(local, task, tmp_path, provider, dialect, agent):
    provider.script(Said(text="Looking.", tool=CALLS[agent], cached=3), Said(text="Done."))
    [result] = local.many("run", task, "--agent", agent, *model_flags(tmp_path, provider, dialect))
    trajectory = accepted_trajectory(result)
    steps = trajectory["steps"]
    assert [step["source"] for step in steps[:4]] == ["system", "user", "agent", "agent"]
    assert ("Make f return 1." in steps[1]["message"], steps[2]["message"]) == (True, "Looking.")
    [call] = steps[2]["tool_calls"]
    assert (call["function_name"], call["arguments"]) == CALLS[agent]
    assert ["def f(): return 0" in text for text in observed({"steps": steps[2:3]})] == [True]
    totals = trajectory["final_metrics"]
    billed = provider.billed["input_tokens"], provider.billed["output_tokens"], 3
    assert (totals["total_prompt_tokens"], totals["total_completion_tokens"], totals["total_cached_tokens"]) == billed


def test_a_failed_call_and_arguments_that_are_no_object_are_kept(local, task, tmp_path, provider):
    answers = iter([Raw(500), Said(tool=("bash", [1])), Said(text="Done.")])
    provider.answer = lambda _: next(answers)
    [result] = local.many("run", task, "--agent", "shell", *model_flags(tmp_path, provider))
    failed, odd, _ = (step for step in accepted_trajectory(result)["steps"] if step["source"] == "agent")
    assert ("500" in failed["extra"]["error"], odd["tool_calls"][0]["arguments"]) == (True, {"input": "[1]"})


def test_a_folder_without_one_conversation_is_refused(local, task):
    first, _ = local.many("run", task, "--mode", "a=nop", "--mode", "b=oracle")
    for folder, message in (
        (first.folder, "it has 2 modes"),
        (first.folder / "a", "called no model"),
        (first.folder.parent, "no trial here"),
    ):
        assert message in proctor("trajectory", folder, status=2).stderr

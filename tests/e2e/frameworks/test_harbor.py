"""The environment, under Harbor itself."""

import json
import shutil
from pathlib import Path

import pytest
from container_tasks import EXAMPLE, harbor_task, reward_if
from dialects import Said
from frameworks import run, use_backend
from harness import write
from provider import KEY, Provider


def harbor(task, *flags):
    words = ["--env", "proctor.harbor:ProctorEnvironment", "--jobs-dir=jobs", "--quiet", "--yes"]
    run("harbor", "run", "-p", task, *words, *flags)
    results = {}
    for file in Path("jobs").glob("*/*/result.json"):
        result = json.loads(file.read_text())
        assert result["exception_info"] is None, result["exception_info"]["exception_traceback"]
        results[result["task_name"]] = result["verifier_result"]["rewards"], file.parent
    return results


def test_the_oracle_solves_tasks_with_steps_users_variables_and_a_separate_verifier(tmp_path, monkeypatch):
    monkeypatch.setenv("FROM_THE_HOST", "41")
    tasks = tmp_path / "tasks"
    harbor_task(
        tasks / "users",
        {
            "solution/solve.sh": "echo $((ONE_LESS + 1)) > answer; id -un > /logs/artifacts/who; unshare -U true\n"
            "for folder in agent artifacts verifier; do ln -s /etc/passwd /logs/$folder/link; done\n",
            "environment/docker-compose.yaml": "services: {main: {command: [sh, -c, 'echo $$ONE_LESS > /start']}}",
            "tests/test.sh": reward_if("[[ $(< /tmp/answer) == 42 && $(< /start) == 41 ]]"),
        },
        'workdir = "/tmp"\nenv = {ONE_LESS = "${FROM_THE_HOST}"}',
        '[agent]\nuser = "nobody"',
    )
    harbor_task(
        tasks / "separate",
        {
            "solution/solve.sh": "touch /logs/artifacts/given /kept\n",
            "tests/Dockerfile": "FROM debian\nCOPY test.sh /tests/\nRUN touch /own\n",
            "tests/test.sh": reward_if("[[ -e /logs/artifacts/given && -e /own && ! -e /kept ]]"),
        },
        more='[verifier]\nenvironment_mode = "separate"',
    )
    steps = {"instruction.md": None, "solution/solve.sh": None, "tests/test.sh": None}
    for name, text in (("first", "a"), ("second", "aa")):
        steps |= {
            f"steps/{name}/instruction.md": "Add an a.\n",
            f"steps/{name}/solution/solve.sh": "printf a >> /text\n",
            f"steps/{name}/tests/test.sh": reward_if(f"[[ $(< /text) == {text} ]]"),
        }
    harbor_task(tasks / "steps", steps, more='[[steps]]\nname = "first"\n[[steps]]\nname = "second"')
    for task in tasks.iterdir():
        (task / "environment").mkdir(exist_ok=True)
    results = harbor(tasks, "--agent=oracle")
    assert [rewards for rewards, _ in results.values()] == [{"reward": 1}] * 3
    folder = results["users"][1]
    assert [path.read_text() for path in folder.rglob("who")] == ["nobody\n"]
    assert not [path for path in folder.rglob("*") if path.is_symlink()]
    assert json.loads((folder / "proctor-events.jsonl").read_text())["name"] == "unshare"


@pytest.mark.parametrize(
    ("backend", "agent", "reward"),
    [("local", "nop", 0), pytest.param("qemu", "oracle", 1, marks=[pytest.mark.vm, pytest.mark.slow])],
)
def test_the_example_with_two_hosts_gets_its_reward(monkeypatch, backend, agent, reward):
    use_backend(monkeypatch, backend)
    assert harbor(EXAMPLE, f"--agent={agent}")["stock-page"][0] == {"reward": reward}


def test_terminus_2_solves_the_example(monkeypatch, tmp_path):
    # With a hash of its own, for other tests prepare the example on a base that has no tmux.
    task = write(shutil.copytree(EXAMPLE, tmp_path / EXAMPLE.name), {"needs-tmux": ""})
    line = "curl -s inventory:8000/stock | sed -n 's/ 0$//p' | sort > sold-out; busybox httpd; echo up-$((6 * 7))\n"

    def answer(request):
        """It is done once its terminal says so."""
        commands = [{"keystrokes": "" if provider.requests[1:] else line, "duration": 1}]
        return Said(
            text=json.dumps(
                {"analysis": "a", "plan": "p", "commands": commands, "task_complete": b"up-42" in request.raw}
            )
        )

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with Provider() as provider:
        provider.answer = answer
        options = [f"--ak=api_base={provider.url}/v1", "--ak=record_terminal_session=false"]
        [(rewards, _)] = harbor(task, "--agent=terminus-2", "--model=openai/gpt-4o", *options).values()
    assert rewards == {"reward": 1}


def test_what_proctor_would_not_see_is_refused():
    with pytest.raises(AssertionError, match="cannot honour override_memory_mb"):
        harbor(EXAMPLE, "--agent=nop", "--override-memory-mb=64")
